//! Compares the objects that a job's pods name with those that a worker has.

use std::sync::Arc;

use jobferry_api::Propagate;
use kube::core::ApiResource;

use super::{namespace, replica};
use crate::action::Target;
use crate::copy::trainjob;
use crate::model::{
    Dependency, Installation, Manager, NotSent, OnWorker, Origin, Presence, Reference,
    ReferenceKind, Verdict, Worker,
};
use crate::rules::access;
use crate::util::Object;

/// The objects that one origin names, and what the manager can send of them.
pub(crate) struct Dependencies<'a> {
    pub(super) installation: &'a Installation,
    pub(super) origin: &'a Origin,
    creates_namespaces: bool,
    pub(super) needs: Vec<Need<'a>>,
}

pub(super) struct Need<'a> {
    pub reference: &'a Reference,
    pub target: Target,
    pub source: Source,
    /// A PriorityClass that orders a shared pool's queue. A copy does without it where it has to.
    pub is_dispensable: bool,
}

pub(super) enum Source {
    Sent(Arc<Object>),
    NotSent(NotSent),
    Pending,
}

impl<'a> Dependencies<'a> {
    pub(crate) fn of(manager: &Manager<'a>, origin: &'a Origin, policy: &Propagate) -> Self {
        let needs = origin.references.iter().map(|reference| {
            let target = reference.kind.target(origin.namespace(), &reference.name);
            let read = || manager.inventory.read(&target, origin.uid());
            let is_dispensable = reference.kind == ReferenceKind::PriorityClass
                && manager.is_pool_shared()
                && matches!(read(), Presence::Present(_));
            Need { reference, source: source(reference.kind, policy, read), target, is_dispensable }
        });
        let (installation, creates_namespaces) = (manager.installation, policy.namespaces);
        Self { installation, origin, creates_namespaces, needs: needs.collect() }
    }

    /// Only a pool that admits the namespace and includes the worker can have anything sent there.
    pub(crate) fn on(manager: &Manager<'a>, origin: &'a Origin, worker: &Worker) -> Option<Self> {
        Some(Self::of(manager, origin, &access::pool_with(manager, origin, worker).ok()?.propagate))
    }

    /// The caveats if the job can start on `worker`, or else what it would lack there.
    pub(crate) fn check(&self, worker: &Worker) -> Result<Vec<Dependency>, Verdict> {
        let mut dependencies = Vec::new();
        if !self.creates_namespaces && namespace::is_missing(self.origin, worker) {
            let target = namespace::target(self.origin);
            dependencies.push(dependency(&target, OnWorker::Missing, Some(NotSent::PoolForbids)));
        }
        for Need { reference, target, source, is_dispensable } in &self.needs {
            if reference.is_optional && !matches!(source, Source::Sent(_)) {
                continue;
            }
            let (on_worker, not_sent) = match (worker.find(target, self.origin), source) {
                (Presence::Pending, _) | (_, Source::Pending) => return Err(Verdict::Awaited),
                (Presence::Late, _) => return Err(Verdict::Unknown),
                (Presence::Unserved, _) => (OnWorker::NotServed, None),
                (Presence::Absent, _) if *is_dispensable => continue,
                (Presence::Unknown, Source::Sent(_)) => (OnWorker::Forbidden, None),
                (Presence::Unknown, _) | (_, Source::Sent(_)) => continue,
                // One that we sent for another job would go with that job.
                (Presence::Present(it), _) if !self.installation.has_marked(&it) => continue,
                (_, Source::NotSent(why)) => (OnWorker::Missing, Some(*why)),
            };
            dependencies.push(dependency(target, on_worker, not_sent));
        }
        if !dependencies.is_empty() {
            return Err(Verdict::Lacks { dependencies });
        }
        let knows_runtime = trainjob::runtime(self.origin, worker) != Presence::Pending;
        knows_runtime.then(|| self.caveats_on(worker)).flatten().ok_or(Verdict::Awaited)
    }

    /// Where the job would not get what the manager has under a name. `None` until that is known.
    pub(crate) fn caveats_on(&self, worker: &Worker) -> Option<Vec<Dependency>> {
        let mut caveats = Vec::new();
        // An account is what the worker makes of it, so the worker's own is no surprise.
        let is_data = |kind: ReferenceKind| kind.travels() && kind != ReferenceKind::ServiceAccount;
        for need in self.needs.iter().filter(|need| is_data(need.reference.kind)) {
            let is_service = need.reference.kind == ReferenceKind::Service;
            let (on_worker, not_sent) = match (worker.find(&need.target, self.origin), &need.source)
            {
                (Presence::Pending, _) | (_, Source::Pending) => return None,
                (Presence::Present(object), _) if self.installation.has_marked(&object) => continue,
                (Presence::Present(_), Source::Sent(source)) => {
                    match worker.inventory().read(&need.target, self.origin.uid()) {
                        Presence::Pending => return None,
                        Presence::Present(own) if self.differs(need, source, &own) => {
                            (OnWorker::Different, None)
                        }
                        _ => continue,
                    }
                }
                // Some operators make the Service themselves.
                (_, Source::NotSent(NotSent::NotInManager)) if is_service => continue,
                (Presence::Present(_), Source::NotSent(why)) => (OnWorker::Own, Some(*why)),
                (Presence::Absent, Source::NotSent(why)) if *why != NotSent::NotInManager => {
                    (OnWorker::MissingButOptional, Some(*why))
                }
                _ => continue,
            };
            caveats.push(dependency(&need.target, on_worker, not_sent));
        }
        Some(caveats)
    }
}

fn dependency(target: &Target, on_worker: OnWorker, not_sent: Option<NotSent>) -> Dependency {
    let ApiResource { api_version, kind, .. } = target.resource.clone();
    Dependency { api_version, kind, name: target.name.clone(), on_worker, not_sent }
}

fn source(kind: ReferenceKind, policy: &Propagate, read: impl Fn() -> Presence) -> Source {
    Source::NotSent(match kind {
        ReferenceKind::ConfigMap if !policy.config_maps => NotSent::PoolForbids,
        ReferenceKind::Secret if !policy.secrets => NotSent::PoolForbids,
        ReferenceKind::ServiceAccount if !policy.service_accounts => NotSent::PoolForbids,
        _ if !kind.travels() => NotSent::NeverTravels,
        _ => match read() {
            Presence::Pending | Presence::Late => return Source::Pending,
            Presence::Absent | Presence::Unserved => NotSent::NotInManager,
            Presence::Unknown => NotSent::Unreadable,
            Presence::Present(source) => match replica::objection(kind, &source) {
                Some(why) => why,
                None => return Source::Sent(source),
            },
        },
    })
}
