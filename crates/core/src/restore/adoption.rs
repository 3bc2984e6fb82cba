//! Giving a copy to the origin that has its name, on a person's word. One write changes the copy's
//! marks, and the origin then finds it as it would after losing its Dispatch. No pod is touched.

use jobferry_api::{Dispatch, keys};
use serde_json::json;

use super::lost_origin::Evidence;
use super::predecessor;
use crate::action::{Purpose, Request, Step};
use crate::copy::edits;
use crate::model::{Checkpoints, Copy, CopyState, Installation, Origin, Record, Worker};
use crate::util::json;

/// A copy that no origin of this manager has, and what bears on it.
pub struct Unclaimed<'a> {
    pub copy: &'a Copy,
    pub worker: &'a Worker,
    /// The Dispatch of the origin that the copy is marked with, if this manager has one.
    pub dispatch: Option<&'a Dispatch>,
    /// The origin that has the copy's name, with its Dispatch.
    pub successor: Option<(&'a Origin, Option<&'a Dispatch>)>,
    /// Every worker's copy of that name.
    pub namesakes: &'a [Copy],
}

/// Why a copy is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotAdopted {
    NoOrigin,
    OtherTemplates,
    OriginHasStarted,
    OriginHasEnded,
    OriginIsSuspended,
    /// Copies of several origins have the name.
    Ambiguous,
    /// It was this origin's, and another manager has adopted it.
    TakenFromOrigin,
}

impl Unclaimed<'_> {
    /// The write that adopts it. `None` if it holds no work, or clean-up is about to delete it.
    pub fn adoption(
        &self,
        installation: &Installation,
        checkpoints: &Checkpoints,
    ) -> Option<Result<Step, NotAdopted>> {
        let Self { copy, worker, .. } = *self;
        let successor = self.successor.map(|(origin, dispatch)| (origin, Record(dispatch)));
        let evidence = Evidence {
            installation,
            is_deletion_seen: Record(self.dispatch).is_original(),
            successor,
            checkpoints: Some(checkpoints),
        };
        let is_recorded = successor.is_some_and(|(_, record)| record.has(copy));
        let stays = !copy.is_of(installation) || evidence.spares(copy, Some(worker));
        if !stays
            || copy.is_deleting()
            || !copy.is_genuine()
            || !(copy.was_released() || is_recorded)
        {
            return None;
        }
        Some(successor.ok_or(NotAdopted::NoOrigin).and_then(|(origin, record)| {
            let objection = self.objection(origin, record, installation);
            objection.map_or_else(|| Ok(marking(copy, origin, installation)), Err)
        }))
    }

    fn objection(
        &self,
        origin: &Origin,
        record: Record,
        ours: &Installation,
    ) -> Option<NotAdopted> {
        let copy = self.copy;
        let is_running = copy.state == CopyState::Released && copy.ending().is_none();
        let is_rival = |other: &Copy| {
            other.origin_uid() != copy.origin_uid()
                && predecessor::precedes(other, origin, record, ours)
        };
        Some(match () {
            () if predecessor::was_adopted_from(copy, origin, ours) => NotAdopted::TakenFromOrigin,
            () if record.has(copy) => return None,
            () if copy.origin_uid() == Some(origin.uid()) && record.lacks(copy) => return None,
            () if record.last().is_some() => NotAdopted::OriginHasStarted,
            () if !edits::has_same_templates(origin, copy) => NotAdopted::OtherTemplates,
            () if origin.has_ended() && copy.ending().is_none() => NotAdopted::OriginHasEnded,
            () if origin.spec.is_suspended && is_running => NotAdopted::OriginIsSuspended,
            () if self.namesakes.iter().any(is_rival) => NotAdopted::Ambiguous,
            () => return None,
        })
    }
}

fn marking(copy: &Copy, origin: &Origin, ours: &Installation) -> Step {
    let mut former_owners = copy.former_owners();
    former_owners.push(copy.owner());
    let mut changes = vec![
        json::add(&json::label_path(keys::MANAGER_ID), &*ours.manager_id),
        json::add(&json::label_path(keys::ORIGIN_UID), origin.uid()),
        json::add(&json::annotation_path(keys::MANAGER_UID), &*ours.cluster_uid),
        json::add(&json::annotation_path(keys::ADOPTED_FROM), json!(former_owners).to_string()),
    ];
    changes.extend(edits::forgetting_generations(origin, copy));
    copy.step(Purpose::AdoptCopy, Request::Patch(copy.guarded(changes)))
}
