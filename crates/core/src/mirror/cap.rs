//! Which pods are shown when a job has more than its pool's `mirrorPods`.

use std::collections::BTreeMap;

use super::pairing::{Subject, View};
use crate::model::Pod;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    /// A pod in trouble, and the latest pod of its slot.
    Troubled,
    Latest,
    Earlier,
}

/// Keeps troubled slots first, and then low indexes. `views` has the pods oldest first.
pub(super) fn apply(views: &mut Vec<View>, most: usize) {
    if views.len() <= most {
        return;
    }
    let interests = interests(views);
    let mut ranked: Vec<_> = interests.into_iter().zip(views.drain(..)).collect();
    ranked.sort_by_key(|(interest, view)| (*interest, position(view), view.mirror.is_none()));
    views.extend(ranked.into_iter().map(|(_, view)| view));
    // `kubectl exec job/NAME` must find a pod, however many have ended.
    if let Some((first_live, last)) = views.iter().position(is_live).zip(most.checked_sub(1)) {
        views.swap(first_live, first_live.min(last));
    }
    views.truncate(most);
}

fn interests(views: &[View]) -> Vec<Interest> {
    let of_one = |view: &View| match &view.subject {
        Subject::Pod(recorded) if is_troubled(recorded.pod) => Interest::Troubled,
        Subject::Pod(_) | Subject::Slot(_) => Interest::Latest,
        Subject::Unseen => Interest::Earlier,
    };
    let mut interests: Vec<_> = views.iter().map(of_one).collect();
    let mut by_slot = BTreeMap::<_, Vec<_>>::new();
    for (number, view) in views.iter().enumerate() {
        if let Subject::Pod(recorded) = view.subject
            && let Some((id, _)) = &recorded.slot
        {
            by_slot.entry(id).or_default().push(number);
        }
    }
    for pods in by_slot.values() {
        let troubled = pods.iter().rfind(|pod| interests[**pod] == Interest::Troubled);
        for pod in pods {
            interests[*pod] = match (Some(pod) == pods.last(), troubled) {
                (true, None) => Interest::Latest,
                (true, Some(_)) => Interest::Troubled,
                (false, _) if Some(pod) == troubled => Interest::Troubled,
                (false, _) => Interest::Earlier,
            };
        }
    }
    interests
}

fn is_troubled(pod: &Pod) -> bool {
    !pod.is_deleting && (pod.is_stuck || (!pod.may_run() && !pod.has_succeeded()))
}

fn is_live(view: &View) -> bool {
    matches!(view.subject, Subject::Slot(_)) || view.subject.pod().is_some_and(Pod::is_active)
}

fn position(view: &View) -> Option<(u32, u32)> {
    let at = match &view.subject {
        Subject::Pod(recorded) => &recorded.slot.as_ref()?.1,
        Subject::Slot(slot) if slot.is_numbered => &slot.position,
        Subject::Slot(_) | Subject::Unseen => return None,
    };
    Some((at.group, at.index))
}
