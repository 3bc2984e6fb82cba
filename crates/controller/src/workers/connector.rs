//! What it takes to connect to a worker.

use std::{collections::HashMap, sync::Arc};

use jobferry_api::SecretKey;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::locations::Locations;
use super::{credentials::Feature, profile::Provider};
use crate::manager::{Leadership, Manager};
use crate::metrics::Metrics;
use crate::workqueue::{SchedulerLock, WorkQueue};

/// The same for every worker.
pub(crate) struct Connector {
    pub manager: Arc<Manager>,
    pub leadership: Arc<Leadership>,
    pub queue: Arc<WorkQueue>,
    pub scheduler: Arc<SchedulerLock>,
    pub metrics: Arc<Metrics>,
    pub locations: Arc<Locations>,
    pub kubeconfig_features: Vec<Feature>,
    pub profile_providers: Vec<Provider>,
    /// By worker. It outlasts sessions, since a renewal may begin one.
    pub token_renewed_at: Mutex<HashMap<String, Instant>>,
}

/// What a session is opened with. Other settings need another session, but for a renewed token.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    /// Where the kubeconfig is stored. `None` if it is made from a ClusterProfile.
    pub secret: Option<SecretKey>,
    pub kubeconfig: Vec<u8>,
    pub checks_capacity: bool,
    pub namespaces: Vec<String>,
    /// No longer among `namespaces`, but they had copies when the session was opened.
    pub former_namespaces: Vec<String>,
}
