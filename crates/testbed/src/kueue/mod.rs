//! A Kueue queue for one namespace. It is the real Kueue's if `KUEUE_BINARY` and `KUEUE_CRDS` name
//! one, and otherwise a stand-in's.

pub mod real;
mod stand_in;

use anyhow::Result;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::Cluster;

pub struct Queue {
    _stand_in: Option<AbortOnDropHandle<()>>,
}

impl Queue {
    pub const NAME: &str = "team";

    /// It admits `slots` Jobs of one CPU at a time, and sends their pods to nodes with `disk: ssd`.
    pub async fn open(cluster: &Cluster, namespace: &str, slots: usize) -> Result<Self> {
        let api = cluster.admin()?.within(namespace);
        if real::binary().is_some() {
            real::start(cluster, &json!({}))?;
            real::create_queue(&api, namespace, slots).await?;
            return Ok(Self { _stand_in: None });
        }
        Ok(Self {
            _stand_in: Some(AbortOnDropHandle::new(tokio::spawn(stand_in::run(api, slots)))),
        })
    }
}

fn flavor_labels() -> Value {
    json!({ "disk": "ssd" })
}
