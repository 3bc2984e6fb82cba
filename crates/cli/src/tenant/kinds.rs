//! The kinds of job, as far as the user can tell.

use std::sync::Arc;

use jobferry_api::{JobKind, OriginRef};
use jobferry_core::Kind;
use kube::api::ListParams;

use crate::cluster::Cluster;

/// Those that the manager describes, if the user may list them, and the built-in ones. Descriptions
/// of one resource stand together, the preferred one first.
pub(crate) async fn known(manager: &Cluster) -> Vec<Arc<Kind>> {
    let described = manager.all::<JobKind>().list(&ListParams::default()).await;
    let described = described.into_iter().flatten().map(|kind| Kind::new(kind.spec));
    let mut kinds: Vec<Arc<Kind>> =
        described.chain(Kind::builtin().into_iter().flatten()).map(Arc::new).collect();
    kinds.sort_by_key(|kind| (kind.resource.group.clone(), kind.resource.plural.clone()));
    kinds
}

pub(crate) fn of<'a>(origin: &OriginRef, known: &'a [Arc<Kind>]) -> Option<&'a Arc<Kind>> {
    known.iter().find(|it| {
        it.resource.api_version == origin.api_version && it.resource.plural == origin.resource
    })
}
