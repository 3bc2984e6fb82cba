//! Stamps copies, and stores the latest stamp in the manager. `core`'s `Checkpoints` says why.

use std::time::Duration;

use jiff::Timestamp;
use jobferry_api::keys;
use jobferry_core::{Checkpoints, Object, Request, Stamp, Target};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use crate::client::{CallResult, Server};

/// One write covers all the copies of this time, and keeps out of the way of their release.
const GATHER_FOR: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(2);

pub(crate) struct Checkpointer {
    server: Server,
    lease: Target,
    latest: Mutex<Stamp>,
    stamped: Notify,
    /// Why the last write has failed, if it has.
    pub failure: Mutex<Option<String>>,
}

impl Checkpointer {
    pub(super) fn new(server: Server, namespace: &str) -> Self {
        let lease = Target::typed::<Lease>(Some(namespace), keys::CHECKPOINTS_LEASE);
        Self {
            server,
            lease,
            latest: new_process().into(),
            stamped: Notify::new(),
            failure: Mutex::default(),
        }
    }

    /// A checkpoint must be later than every stamp before it, so they never go back with the clock.
    pub(crate) fn stamp(&self, request: &mut Request) {
        let mut latest = self.latest.lock();
        latest.at = Timestamp::now().max(latest.at + Duration::from_micros(1));
        latest.apply(request);
        self.stamped.notify_one();
    }

    pub(crate) async fn read(&self) -> CallResult<Checkpoints> {
        Ok(self.server.get(&self.lease).await?.as_ref().map(Checkpoints::of).unwrap_or_default())
    }

    pub(crate) async fn run(&self) {
        let mut written = Written::default();
        loop {
            self.stamped.notified().await;
            tokio::time::sleep(GATHER_FOR).await;
            while let Err(error) = self.store(&mut written).await {
                if error.code() != Some(409) {
                    tracing::warn!(%error, "cannot store a checkpoint");
                    *self.failure.lock() = Some(error.to_string());
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
            *self.failure.lock() = None;
        }
    }

    async fn store(&self, written: &mut Written) -> CallResult<()> {
        let lease = match written.lease.take() {
            None => self.server.get(&self.lease).await?,
            known => known,
        };
        let mut checkpoints = lease.as_ref().map(Checkpoints::of).unwrap_or_default();
        if written.stamp.take_if(|stamp| !checkpoints.cover(stamp)).is_some() {
            // A later checkpoint under the same name would cover what the manager has lost.
            tracing::warn!("the manager has lost writes, so it may have been restored");
            *self.latest.lock() = new_process();
        }
        let stamp = self.latest.lock().clone();
        checkpoints.advance(&stamp);
        let metadata = json!({
            "name": self.lease.name,
            "resourceVersion": lease.as_ref().and_then(Object::resource_version),
            "annotations": { keys::CHECKPOINTS: checkpoints.encode() },
        });
        let object = json!({ "apiVersion": self.lease.resource.api_version, "kind": "Lease", "metadata": metadata });
        let request =
            if lease.is_some() { Request::Replace(object) } else { Request::Create(object) };
        let answer = self.server.write(&self.lease, &request).await?;
        *written = Written { lease: answer, stamp: Some(stamp) };
        Ok(())
    }
}

/// The last write that the manager has answered.
#[derive(Default)]
struct Written {
    lease: Option<Object>,
    stamp: Option<Stamp>,
}

fn new_process() -> Stamp {
    Stamp { process: format!("{:08x}", fastrand::u32(..)), at: Timestamp::now() }
}
