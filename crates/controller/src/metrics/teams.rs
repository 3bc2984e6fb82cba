//! The metrics of shared pools. Each has the labels `pool` and `team`.

use jobferry_api::{Ground, view::TeamView};
use jobferry_core::{MetricsDelta, ResourceSeconds};
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry};

use super::{SECONDS, register};

pub(crate) struct TeamMetrics {
    share: GaugeVec,
    entitlement: GaugeVec,
    usage: GaugeVec,
    limit: GaugeVec,
    jobs: GaugeVec,
    queue_time: HistogramVec,
    preemptions: CounterVec,
    resource_seconds: CounterVec,
}

impl TeamMetrics {
    pub(super) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let labels = |more: &[&'static str]| [&["pool", "team"], more].concat();
        let gauges = |name, more, help| {
            register(registry, GaugeVec::new(Opts::new(name, help), &labels(more))?)
        };
        let counters = |name, more, help| {
            register(registry, CounterVec::new(Opts::new(name, help), &labels(more))?)
        };
        let queue_time =
            HistogramOpts::new("team_queue_seconds", "How long a team's jobs waited for a worker.");
        Ok(Self {
            share: gauges(
                "team_share",
                &[],
                "A team's largest fraction of any resource, divided by its weight.",
            )?,
            entitlement: gauges(
                "team_entitlement",
                &[],
                "A team's weight, as a fraction of all that have jobs.",
            )?,
            usage: gauges("team_usage", &["resource"], "What a team's jobs request.")?,
            limit: gauges("team_limit", &["resource"], "The most that a team's jobs may request.")?,
            jobs: gauges("team_jobs", &["state"], "A team's running and waiting jobs.")?,
            queue_time: register(
                registry,
                HistogramVec::new(queue_time.buckets(SECONDS.into()), &labels(&[]))?,
            )?,
            preemptions: counters(
                "team_preemptions_total",
                &["ground"],
                "A team's attempts that were preempted.",
            )?,
            resource_seconds: counters(
                "team_resource_seconds_total",
                &["resource"],
                "A team's usage, summed over time.",
            )?,
        })
    }

    pub(super) fn count(&self, delta: &MetricsDelta) {
        let Some((pool, team)) = &delta.team else { return };
        if let Some(waited) = delta.waited {
            self.queue_time.with_label_values(&[pool, team]).observe(waited.as_secs_f64());
        }
        if let Some(ground) = delta.preempted_for {
            self.preemptions.with_label_values(&[pool, team, ground.as_str()]).inc();
        }
    }

    pub(crate) fn count_use(&self, used: &[ResourceSeconds]) {
        for ResourceSeconds { pool, team, resource, seconds } in used {
            self.resource_seconds.with_label_values(&[pool, team, resource]).inc_by(*seconds);
        }
    }

    pub(super) fn set(&self, teams: &[TeamView]) {
        [&self.share, &self.entitlement, &self.usage, &self.limit, &self.jobs]
            .iter()
            .for_each(|it| it.reset());
        for view @ TeamView { pool, name, .. } in teams {
            self.share.with_label_values(&[pool, name]).set(view.share);
            self.entitlement.with_label_values(&[pool, name]).set(view.entitlement);
            for (state, count) in [("running", view.running), ("waiting", view.waiting)] {
                self.jobs.with_label_values(&[pool, name, state]).set(count as f64);
            }
            for (gauges, amounts) in [(&self.usage, &view.usage), (&self.limit, &view.limit)] {
                for (resource, amount) in amounts {
                    let unit = if resource == "cpu" { 1000.0 } else { 1.0 };
                    gauges.with_label_values(&[pool, name, resource]).set(*amount as f64 / unit);
                }
            }
            // So that a team's first preemption shows as a rise.
            for (ground, _) in Ground::ALL {
                self.preemptions.with_label_values(&[pool, name, ground.as_str()]);
            }
        }
    }
}
