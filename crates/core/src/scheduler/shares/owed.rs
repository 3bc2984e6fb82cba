//! Room comes free in small pieces, which only small jobs can take. A team of small jobs would so
//! stay above its share for ever. So what a team with a starving job is owed is not lent.

use std::collections::HashMap;
use std::sync::Arc;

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

    /// The resources of which no more is idle than it would take to raise those teams to this one's
    /// share, or to start their jobs.
    pub(super) fn withheld_from(&mut self, pool: &SharedPool, team: &Team) -> Vec<String> {
        let own = pool.share(team, |_| 0);
        let withheld = self.0.iter_mut().filter_map(|(resource, creditors)| {
            let size = pool.size.get(resource) as f64;
            let owed = |(share, weight, wanted): &(Share, f64, f64)| {
                ((own.value() - share.value()) * weight * size).clamp(0.0, *wanted).floor()
            };
            let idle = (size - pool.usage.get(resource) as f64).max(0.0);
            if creditors.refused_from.is_none_or(|from| own < from) {
                let owed: f64 = creditors.teams.values().map(owed).sum();
                creditors.refused_from = Some((owed > 0.0 && owed >= idle).then_some(own)?);
            }
            Some(resource.clone())
        });
        withheld.collect()
    }
}
