//! A slot's whole log as a file: each of its pods in turn, byte for byte.

use anyhow::{Context, Result, ensure};
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jobferry_api::view::LogQuery;
use tokio_util::{compat::FuturesAsyncReadCompatExt, io::ReaderStream};

use crate::failure;
use crate::tenant::slot::{self, Slot};
use crate::ui::live::{JobId, Manager};
use crate::ui::pages::links::Here;

pub(crate) async fn download(State(manager): State<Manager>, id: JobId, here: Here) -> Response {
    let slot = here.get("slot").unwrap_or_default();
    let name = format!("{}-{slot}", id.name).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (CONTENT_TYPE, "text/plain".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename={name}.log")),
    ];
    match open(&manager, &id, Slot::named(slot), here.get("container")).await {
        Ok(log) => (headers, log).into_response(),
        Err(error) => (StatusCode::BAD_GATEWAY, failure::describe(&error)).into_response(),
    }
}

async fn open(
    manager: &Manager,
    id: &JobId,
    mut slot: Slot,
    container: Option<&str>,
) -> Result<Body> {
    let job = manager.pods(&manager.job(id).await.value.flatten().context("the job is gone")?);
    let (run, query) = (
        job.now().await?,
        LogQuery { container: container.map(Into::into), ..LogQuery::default() },
    );
    let pods = Vec::from_iter(slot.pods(&run).into_iter().cloned());
    ensure!(!pods.is_empty(), slot.why_no_pod(&run));
    let has_several = pods.len() > 1;
    let logs = stream::iter(pods).then(move |pod| {
        let (job, query) = (job.clone(), query.clone());
        async move {
            let heading =
                |text: String| stream::iter([Ok(Bytes::from(format!("\n==> {text} <==\n")))]);
            match job.open_log(&pod, &query).await.map(|log| ReaderStream::new(log.compat())) {
                Ok(log) if has_several => heading(slot::name(&pod)).chain(log).boxed(),
                Ok(log) => log.boxed(),
                // A pod on a dead node must not keep the user from its replacement's log.
                Err(error) => heading(failure::describe(&error)).boxed(),
            }
        }
    });
    Ok(Body::from_stream(logs.flatten()))
}
