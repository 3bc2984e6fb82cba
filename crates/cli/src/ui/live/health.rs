//! Whether the manager answers, and whether a controller runs.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{Latest, Manager};
use crate::{cluster::Cluster, failure::Exit, liveness::Liveness};

const EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);

pub(crate) enum Health {
    Good,
    Away(String),
    LoggedOut,
    NoController(String),
}

struct Answered;

impl Manager {
    pub(crate) async fn health(&self) -> Health {
        let client = self.cluster.client.clone();
        let probe = self.feeds.poll(String::new(), EVERY, move || {
            let client = client.clone();
            async move {
                let answer = timeout(PATIENCE, client.list_core_api_versions()).await;
                answer.map_err(|_| Exit::Unavailable.because("it is silent"))??;
                Ok(Answered)
            }
        });
        let (probe, cluster): (Latest<Arc<Answered>>, _) =
            tokio::join!(probe, self.with_liveness());
        match probe.trouble {
            Some(trouble) if trouble.exit == Exit::Denied => Health::LoggedOut,
            Some(trouble) => Health::Away(trouble.cause),
            None => cluster.liveness.complaint().map_or(Health::Good, Health::NoController),
        }
    }

    /// A command looks for the controller once, and a page must go on looking.
    pub(super) async fn with_liveness(&self) -> Cluster {
        let client = self.cluster.client.clone();
        let latest = self.feeds.poll(String::new(), EVERY * 2, move || {
            let client = client.clone();
            async move { Ok(Liveness::of(&client).await) }
        });
        let liveness = latest.await.value.map_or(Liveness::Unknown, |it| *it);
        Cluster { liveness, ..Cluster::clone(&self.cluster) }
    }
}
