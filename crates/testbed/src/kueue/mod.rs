//! A Kueue queue for one namespace. It is the real Kueue's if `KUEUE_BINARY` and `KUEUE_CRDS` name
//! one, and otherwise a stand-in's.

pub mod real;
mod stand_in;

use anyhow::Result;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{Cluster, Hook, Webhook};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

pub struct Queue {
    _stand_in: Option<(AbortOnDropHandle<()>, Option<Webhook>)>,
}

impl Queue {
    pub const NAME: &str = "team";

    /// It admits `slots` Jobs of one CPU at a time, and sends their pods to nodes with `disk: ssd`.
    pub async fn open(cluster: &Cluster, namespace: &str, slots: usize) -> Result<Self> {
        Self::named(Self::NAME, cluster, namespace, slots).await
    }

    /// The one named `default` gets every new Job that names no queue.
    pub async fn named(
        name: &'static str,
        cluster: &Cluster,
        namespace: &str,
        slots: usize,
    ) -> Result<Self> {
        let api = cluster.admin()?.within(namespace);
        if real::binary().is_some() {
            real::look_after(cluster, namespace).await?;
            real::create_queue(&api, namespace, name, slots).await?;
            return Ok(Self { _stand_in: None });
        }
        let mut webhook = None;
        if name == "default" {
            let hook = Hook::in_namespace(namespace, "batch/v1/jobs", &["CREATE"]);
            webhook = Some(Webhook::start(cluster, hook, stand_in::default_queue).await?);
        }
        let queue = AbortOnDropHandle::new(tokio::spawn(stand_in::run(api, name, slots)));
        Ok(Self { _stand_in: Some((queue, webhook)) })
    }
}

fn flavor_labels() -> Value {
    json!({ "disk": "ssd" })
}
