//! What a job counts for: against its team's share and limit, and against its namespace's quotas.

use serde::Serialize;

use super::quota::{Measure, PodClass, QuotaUsage};
use super::spec::PodTemplate;
use crate::capacity::Resources;

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Charge {
    pub pool: String,
    pub namespace: String,
    pub requests: Resources,
    pub for_quotas: QuotaUsage,
}

/// A team's limit or a ResourceQuota that a job would go past.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Excess {
    pub of: Ceiling,
    pub resource: String,
    pub wanted: i64,
    /// With what is kept for an older job.
    pub taken: i64,
    pub most: i64,
    /// It would be past it with nothing else running.
    pub is_too_large: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type")]
pub(crate) enum Ceiling {
    TeamLimit { team: String },
    ResourceQuota { name: String, key: String },
}

impl Charge {
    pub(crate) fn add_pods(&mut self, template: &PodTemplate, count: i64, is_in_manager: bool) {
        let PodTemplate { shape, limits, priority_class, has_deadline, .. } = template;
        self.requests.add(&shape.requests, count);
        let measures = [(Measure::Requests, &shape.requests), (Measure::Limits, limits)];
        for (measure, amounts) in measures.into_iter().filter(|(_, it)| it.iter().next().is_some())
        {
            let priority_class = priority_class.clone();
            let class =
                PodClass { measure, is_in_manager, priority_class, has_deadline: *has_deadline };
            self.for_quotas.of(&class).add(amounts, count);
        }
    }

    /// For pods of which only the requests are known.
    pub(crate) fn raise_to_requests(&mut self, requests: &Resources) {
        if *requests == Resources::default() {
            return;
        }
        let class = PodClass {
            measure: Measure::Requests,
            is_in_manager: false,
            priority_class: None,
            has_deadline: false,
        };
        self.for_quotas.of(&class).raise_to(requests);
        self.requests.raise_to(requests);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.requests.add(&other.requests, 1);
        self.for_quotas.add(&other.for_quotas, 1);
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.requests.raise_to(&other.requests);
        other.for_quotas.0.iter().for_each(|(class, it)| self.for_quotas.of(class).raise_to(it));
    }
}
