//! Teams' limits, and namespaces' ResourceQuotas.

use super::{Shares, pool::Team, team_order::tell_of_limit};
use crate::model::{Ceiling, Charge, Excess, Quota};
use crate::scheduler::order::Rank;

/// An `Excess` that costs no allocation.
pub(in crate::scheduler) struct Breach<'a> {
    /// The quota and its key, unless it is the team's limit.
    quota: Option<(&'a str, &'a str)>,
    resource: &'a str,
    wanted: i64,
    taken: i64,
    most: i64,
}

impl Breach<'_> {
    pub(super) fn is_too_large(&self) -> bool {
        self.wanted > self.most
    }
}

impl Shares {
    pub(in crate::scheduler) fn change_quota(
        &mut self,
        namespace: &str,
        old: Option<&Quota>,
        new: Option<&Quota>,
    ) {
        let quotas = &mut self.namespaces.entry(namespace.into()).or_default().quotas;
        if let Some(at) = quotas.iter().position(|quota| Some(quota) == old) {
            quotas.remove(at);
            self.quotas -= 1;
        }
        quotas.extend(new.cloned());
        self.quotas += usize::from(new.is_some());
        quotas.sort_by(|a, b| a.name.cmp(&b.name));
        self.has_changed = true;
        self.woken.extend(self.restricted.drain());
        // A pass does not look at a team that has no bounds left.
        let freed = self.backlogs.iter().filter(|(_, it)| {
            new.is_none() && it.was_over_limit && it.model.charge.namespace == namespace
        });
        Vec::from_iter(freed.map(|(key, _)| *key))
            .into_iter()
            .for_each(|key| tell_of_limit(self, key));
    }

    /// With a `rank`, what is kept for an older job of its team counts as taken.
    pub(in crate::scheduler) fn excess(
        &self,
        origin_uid: &str,
        charge: &Charge,
        rank: Option<&Rank>,
    ) -> Option<Excess> {
        let team = self.team(&charge.pool, &charge.namespace)?;
        let older = team.starving.as_ref().filter(|(older, _)| rank.is_some_and(|own| older < own));
        let changes = self.charge_of(origin_uid).map(|own| (own, -1)).into_iter();
        let changes: Vec<_> = changes.chain(older.map(|(_, kept)| (&**kept, 1))).collect();
        let breach = self.breaches(team, charge, &changes).max_by_key(Breach::is_too_large);
        breach.map(|breach| to_excess(team, &breach))
    }

    pub(in crate::scheduler) fn excess_of_growth(
        &mut self,
        origin_uid: &str,
        held: &Charge,
        wanted: &Charge,
    ) -> Option<Excess> {
        self.restricted.remove(origin_uid);
        let team = self
            .team_mut(wanted)
            .is_some()
            .then(|| self.team(&wanted.pool, &wanted.namespace))??;
        let own = Vec::from_iter(self.charge_of(origin_uid).map(|own| (own, -1)));
        // What it has already, it keeps, even under a limit that has been lowered since.
        let has_already = |new: &Breach| {
            self.breaches(team, held, &own).any(|old| {
                (old.quota, old.resource) == (new.quota, new.resource) && old.wanted >= new.wanted
            })
        };
        let excess = self
            .breaches(team, wanted, &own)
            .find(|new| !has_already(new))
            .map(|it| to_excess(team, &it));
        self.restricted.extend(excess.is_some().then(|| origin_uid.into()));
        excess
    }

    pub(super) fn is_bounded(&self, team: &Team, namespace: &str) -> bool {
        !team.limit.is_empty()
            || self.namespaces.get(namespace).is_some_and(|it| !it.quotas.is_empty())
    }

    /// The bounds that `charge` would go past, after `changes` to the team's usage: each a charge, and 1 or -1.
    pub(in crate::scheduler) fn breaches<'a>(
        &'a self,
        team: &'a Team,
        charge: &'a Charge,
        changes: &'a [(&'a Charge, i64)],
    ) -> impl Iterator<Item = Breach<'a>> {
        let changed = move |base: i64, amount: &dyn Fn(&Charge) -> i64| {
            changes.iter().fold(base, |sum, (other, sign)| sum.saturating_add(amount(other) * sign))
        };
        let of_team = team.limit.iter().map(move |(resource, most)| {
            let taken = changed(team.usage.get(resource), &|other| other.requests.get(resource));
            Breach {
                quota: None,
                resource,
                wanted: charge.requests.get(resource),
                taken,
                most: *most,
            }
        });
        let namespace = self.namespaces.get(&charge.namespace).into_iter();
        let quotas = namespace.flat_map(|it| it.quotas.iter().map(move |quota| (quota, &it.usage)));
        let of_quotas = quotas.flat_map(move |(quota, usage)| {
            quota.bounds.iter().map(move |bound| {
                let [(of_pod, of_pods), (of_job, of_jobs)] = [true, false].map(|is_in_manager| {
                    let counted = |usage| quota.counted(bound, usage, is_in_manager);
                    let of_other = |it: &Charge| match it.namespace == charge.namespace {
                        true => quota.counted(bound, &it.for_quotas, is_in_manager),
                        false => 0,
                    };
                    (counted(&charge.for_quotas), changed(counted(usage), &of_other))
                });
                // The manager counts a Pod origin from its creation, so `used` has this one already.
                let in_manager = of_pods.max(if of_pod > 0 {
                    bound.used.min(bound.hard) - of_pod
                } else {
                    bound.used
                });
                Breach {
                    quota: Some((&quota.name, &bound.key)),
                    resource: &bound.resource,
                    wanted: of_pod.saturating_add(of_job),
                    taken: in_manager.saturating_add(of_jobs),
                    most: bound.hard,
                }
            })
        });
        of_team
            .chain(of_quotas)
            .filter(|it| it.wanted > 0 && it.taken.saturating_add(it.wanted) > it.most)
    }
}

fn to_excess(
    team: &Team,
    breach @ &Breach { quota, resource, wanted, taken, most }: &Breach,
) -> Excess {
    let of = match quota {
        Some((name, key)) => Ceiling::ResourceQuota { name: name.into(), key: key.into() },
        None => Ceiling::TeamLimit { team: team.id.name.to_string() },
    };
    Excess {
        of,
        resource: resource.into(),
        wanted,
        taken,
        most,
        is_too_large: breach.is_too_large(),
    }
}
