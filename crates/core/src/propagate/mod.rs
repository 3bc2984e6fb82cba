//! What a job needs on a worker besides its copy: what is sent, and what must be there already.

mod caveats;
pub(crate) mod namespace;
mod needs;
pub(crate) mod runtime_class;
mod send;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jobferry_api::{Propagate, keys};
use needs::{Need, Sort};

use crate::{Copy, Object, Origin, Presence, Snapshot, Step, Worker, access, copy::trainjob, json};

/// One origin's needs, and what the manager can do about each.
pub(crate) struct Dependencies<'a> {
    snapshot: &'a Snapshot,
    origin: &'a Origin,
    creates_namespaces: bool,
    needs: Vec<(Need, Supply)>,
}

enum Supply {
    Sent(Arc<Object>),
    /// With why not, in words that can follow the object's name.
    NotSent(&'static str),
    Missing,
    Pending,
}

pub(crate) enum Lack {
    /// A cache is still being filled.
    Pending,
    Late,
    Of(String),
}

impl<'a> Dependencies<'a> {
    pub(crate) fn for_origin(
        snapshot: &'a Snapshot,
        origin: &'a Origin,
        policy: &Propagate,
    ) -> Self {
        let needs = needs::of(origin).into_iter().map(|need| {
            let supply = supply(snapshot, policy, &need);
            (need, supply)
        });
        Self { snapshot, origin, creates_namespaces: policy.namespaces, needs: needs.collect() }
    }

    /// Only a pool that admits the namespace and includes the worker can have anything sent there.
    pub(crate) fn on(snapshot: &'a Snapshot, origin: &'a Origin, worker: &Worker) -> Option<Self> {
        let pool = access::pool_for(snapshot, origin, worker)?;
        Some(Self::for_origin(snapshot, origin, &pool.spec.propagate))
    }

    /// All that the job could not start without, and that would be missing on `worker`.
    pub(crate) fn lack_on(&self, worker: &Worker) -> Option<Lack> {
        let mut missing = Vec::new();
        if !self.creates_namespaces && namespace::is_missing(self.snapshot, self.origin, worker) {
            missing
                .push(format!("no namespace {} (the pool creates none)", self.origin.namespace()));
        }
        for (need, supply) in &self.needs {
            let (kind, name) = (&need.target.resource.kind, &need.target.name);
            if need.is_optional && !matches!(supply, Supply::Sent(_)) {
                continue;
            }
            match (self.snapshot.find_on(worker, &need.target), supply) {
                (Presence::Pending, _) | (_, Supply::Pending) => return Some(Lack::Pending),
                (Presence::Late, _) => return Some(Lack::Late),
                (Presence::Unserved, _) => missing
                    .push(format!("serves no {kind} in {}", need.target.resource.api_version)),
                (Presence::Unknown, Supply::Sent(_)) => missing
                    .push(format!("cannot be sent the {kind} {name} (its role does not allow it)")),
                (Presence::Unknown, _) | (_, Supply::Sent(_)) => {}
                // One that we sent for another job would go with that job.
                (Presence::Present(object), _) if !self.is_ours(&object) => {}
                (_, Supply::Missing) => {
                    missing.push(format!("no {kind} {name} (nor has the manager)"))
                }
                (_, Supply::NotSent(why)) => missing.push(format!("no {kind} {name}{why}")),
            }
        }
        if !missing.is_empty() {
            return Some(Lack::Of(missing.join(", ")));
        }
        let runtime = trainjob::runtime(self.snapshot, self.origin, worker);
        (runtime == Presence::Pending || self.caveats_on(worker).is_none()).then_some(Lack::Pending)
    }

    /// The writes that `copy` needs, and whether all that will be sent has been.
    pub(crate) fn deliver(&self, worker: &Worker, copy: &Copy) -> (Vec<Step>, bool) {
        let (mut steps, mut is_pending) = (Vec::new(), false);
        for (need, supply) in &self.needs {
            is_pending |= matches!(supply, Supply::Pending);
            if let (Supply::Missing, true) = (supply, need.is_optional)
                && let Presence::Present(replica) = self.snapshot.find_on(worker, &need.target)
            {
                steps.extend(self.is_ours(&replica).then(|| send::delete(copy, need, &replica)));
            }
            let Supply::Sent(source) = supply else { continue };
            let replica = match self.snapshot.find_on(worker, &need.target) {
                Presence::Present(replica) if self.is_ours(&replica) => {
                    self.snapshot.read_on(worker, &need.target)
                }
                other => other,
            };
            match replica {
                Presence::Pending | Presence::Late => is_pending = true,
                Presence::Absent => {
                    steps.extend(send::step(self.snapshot, copy, need, source, None))
                }
                Presence::Present(replica) if replica.metadata.deletion_timestamp.is_some() => {
                    is_pending = true
                }
                Presence::Present(replica) if self.is_ours(&replica) => {
                    steps.extend(send::step(self.snapshot, copy, need, source, Some(&replica)));
                }
                Presence::Present(_) | Presence::Unserved | Presence::Unknown => {}
            }
        }
        let is_complete = steps.is_empty() && !is_pending;
        (steps, is_complete)
    }

    fn is_ours(&self, object: &Object) -> bool {
        json::label(object, keys::MANAGER_ID) == Some(&self.snapshot.installation.manager_id)
    }
}

pub(crate) fn count_needs(origin: &Origin) -> usize {
    needs::of(origin).len()
}

fn supply(snapshot: &Snapshot, policy: &Propagate, need: &Need) -> Supply {
    match need.sort {
        Sort::ConfigMap if !policy.config_maps => {
            return Supply::NotSent(" (the pool sends no ConfigMaps)");
        }
        Sort::Secret if !policy.secrets => return Supply::NotSent(" (the pool sends no Secrets)"),
        sort if !sort.travels() => return Supply::NotSent(""),
        _ => {}
    }
    match snapshot.inventory.read(&need.target, &snapshot.origin_uid) {
        Presence::Pending | Presence::Late => Supply::Pending,
        Presence::Absent | Presence::Unserved => Supply::Missing,
        Presence::Unknown => {
            Supply::NotSent(" (the controller's role does not let it read the manager's)")
        }
        Presence::Present(secret)
            if secret.data["type"] == "kubernetes.io/service-account-token" =>
        {
            Supply::NotSent(" (a ServiceAccount's token is never sent)")
        }
        Presence::Present(service)
            if need.sort == Sort::Service && service.data["spec"]["clusterIP"] != "None" =>
        {
            Supply::NotSent(" (only a headless one is sent)")
        }
        Presence::Present(source) => Supply::Sent(source),
    }
}
