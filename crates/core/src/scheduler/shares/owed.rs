//! Room comes free in small pieces, which only small jobs can take. A team of small jobs would so
//! stay above its share for ever. So what a team with a starving job is owed is not lent.

use std::sync::Arc;

use foldhash::HashMap;

use super::pool::{Share, SharedPool, Team};
use crate::capacity::Resources;

/// By the resource that starving jobs need most of.
#[derive(Default)]
pub(super) struct Owed(Vec<(String, Creditors)>);

#[derive(Default)]
struct Creditors {
    /// Each team's share, its weight, and how much its starving job asks for.
    teams: HashMap<Arc<str>, (Share, f64, f64)>,
    /// The least share that is known to be refused. Larger ones owe more.
    refused_from: Option<Share>,
}

impl Owed {
    pub(super) fn note(&mut self, pool: &SharedPool, team: &Team, wanted: &Resources) {
        let Some(resource) = pool.scarcest_for(wanted) else { return };
        let at = self.0.iter().position(|(known, _)| known == resource).unwrap_or_else(|| {
            self.0.push((resource.into(), Creditors::default()));
            self.0.len() - 1
        });
        let claim = (pool.share(team, |_| 0), team.weight.into(), wanted.get(resource) as f64);
        self.0[at].1.teams.insert(team.id.name.clone(), claim);
    }

    /// Whether `wanted` is known to be withheld from every team that has at least this share.
    pub(super) fn withholds_from(&self, share: Share, wanted: &Resources) -> bool {
        self.0.iter().any(|(resource, creditors)| {
            creditors.refused_from.is_some_and(|from| share >= from) && wanted.get(resource) > 0
        })
    }

    /// Whether no more is idle of a `wanted` resource than it would take to raise the other teams to
    /// this one's share, or to start their jobs.
    pub(super) fn withholds(&mut self, pool: &SharedPool, team: &Team, wanted: &Resources) -> bool {
        // Half of the job counts, or each team would settle half a job above its share, which is much
        // for a small one. None counts if it is more than the team has, or it might never start.
        let half = |name: &str| {
            Some(wanted.get(name)).filter(|it| *it <= team.usage.get(name)).unwrap_or(0) / 2
        };
        self.0.iter_mut().filter(|(resource, _)| wanted.get(resource) > 0).any(
            |(resource, creditors)| {
                let (own, size) = (pool.share(team, half), pool.size.get(resource) as f64);
                if creditors.refused_from.is_some_and(|from| own >= from) {
                    return true;
                }
                let others = creditors.teams.iter().filter(|(name, _)| **name != team.id.name);
                let owed = others.map(|(_, (share, weight, wanted))| {
                    ((own.value() - share.value()) * weight * size).clamp(0.0, *wanted).floor()
                });
                let (owed, idle) = (owed.sum::<f64>(), size - pool.usage.get(resource) as f64);
                let is_refused = owed > 0.0 && owed >= idle;
                creditors.refused_from = is_refused.then_some(own).or(creditors.refused_from);
                is_refused
            },
        )
    }
}
