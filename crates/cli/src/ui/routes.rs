//! The pages, the actions, and the files that are built in.

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use http::header::CONTENT_TYPE;

use super::pages::{self, fleet, job, jobs, logs, teams, trial};
use super::{actions, guard, guard::Guard, live::Manager};

macro_rules! assets {
    ($($file:literal),+) => { [$(($file, include_str!(concat!("assets/", $file)))),+] };
}

pub(super) fn router(manager: Manager, guard: Arc<Guard>) -> Router {
    let mut router = Router::new()
        .route("/", get(jobs::page))
        .route("/jobs/{namespace}/{name}/{uid}", get(job::page))
        .route("/jobs/{namespace}/{name}/{uid}/logs", get(logs::page))
        .route("/jobs/{namespace}/{name}/{uid}/logs/download", get(logs::download))
        .route("/fleet", get(fleet::page))
        .route("/teams", get(teams::page))
        .route("/try", get(trial::page))
        .route("/actions/jobs/{action}", post(actions::jobs::post))
        .route("/actions/workers/{switch}", post(actions::workers::post))
        .route("/actions/check", post(actions::trial::check))
        .route("/actions/submit", post(actions::trial::submit));
    let assets =
        assets!["actions.js", "app.js", "icon.svg", "live.js", "morph.js", "style.css", "theme.js"];
    for (file, content) in assets {
        let media_type = match file.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let serve = get(async move || ([(CONTENT_TYPE, media_type)], content));
        router = router.route(&format!("/assets/{file}"), serve);
    }
    router
        .fallback(pages::not_found)
        .with_state(manager)
        .layer(middleware::from_fn_with_state(guard, guard::check))
}
