//! What the buttons do. Each answers with a notice, which the page shows as it is.

pub(super) mod jobs;
pub(super) mod trial;
pub(super) mod workers;

use anyhow::{Result, anyhow};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::cluster::object_name;

/// Gives the cause in plain words. What keeps a write from a namesake is the UID in that write.
async fn read_if_same<K>(api: &Api<K>, name: &str, uid: &str) -> Result<K>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug,
{
    match api.get_opt(&object_name(name).map_err(anyhow::Error::msg)?).await? {
        Some(object) if object.uid().as_deref() == Some(uid) => Ok(object),
        Some(_) => Err(anyhow!("it is gone, and the new one of that name was left alone")),
        None => Err(anyhow!("it is gone")),
    }
}
