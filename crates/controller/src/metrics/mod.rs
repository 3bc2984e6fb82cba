//! Prometheus metrics. No label takes a value that a tenant can choose, but for the names of the
//! resources that its jobs request in a shared pool.

mod teams;

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use jobferry_api::view::TeamView;
use jobferry_core::MetricsDelta;
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

use self::teams::TeamMetrics;

/// From five milliseconds to a day.
const SECONDS: [f64; 19] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0, 180.0, 600.0, 1800.0,
    3600.0, 10800.0, 28800.0, 86400.0,
];

/// What is known of when a worker's credentials run out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lifetime {
    pub ends: Option<Timestamp>,
    pub renewal_due: Option<Timestamp>,
}

pub(crate) struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    worker_ready: IntGaugeVec,
    credentials_expiry: IntGaugeVec,
    renewal_due: IntGaugeVec,
    /// Locked from when it is filled until it has been rendered.
    jobs: Mutex<IntGaugeVec>,
    placement: HistogramVec,
    status_lag: HistogramVec,
    moves: IntCounterVec,
    replacements: IntCounterVec,
    pub teams: TeamMetrics,
    pub origins: IntGauge,
    pub queue_depth: IntGauge,
    pub mirror_queue_depth: IntGauge,
    pub leader: IntGauge,
}

impl Metrics {
    pub(crate) fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("jobferry".into()), None)?;
        let gauge = |name, help| register(&registry, IntGauge::new(name, help)?);
        let gauges = |name, labels, help| {
            register(&registry, IntGaugeVec::new(Opts::new(name, help), labels)?)
        };
        let counters = |name, labels, help| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?)
        };
        let times = |name, labels, help| {
            let options = HistogramOpts::new(name, help).buckets(SECONDS.into());
            register(&registry, HistogramVec::new(options, labels)?)
        };
        Ok(Self {
            calls: counters(
                "api_calls_total",
                &["worker", "method", "outcome"],
                "Calls to API servers, other than lists and watches. The manager's worker label is empty.",
            )?,
            worker_ready: gauges("worker_ready", &["worker"], "1 for a worker that is Ready.")?,
            credentials_expiry: gauges(
                "worker_credentials_expiry_timestamp_seconds",
                &["worker"],
                "When a worker's token expires, if it does.",
            )?,
            renewal_due: gauges(
                "worker_token_renewal_timestamp_seconds",
                &["worker"],
                "When a worker's token is due to be renewed.",
            )?,
            jobs: gauges("jobs", &["pool", "worker", "reason"], "Jobs, by their Dispatch.")?.into(),
            placement: times("placement_seconds", &["pool"], "How long jobs waited for a worker.")?,
            status_lag: times(
                "status_lag_seconds",
                &["worker"],
                "From news of a copy until its origin's status had it.",
            )?,
            moves: counters("moves_total", &["pool", "cause"], "Jobs that changed workers.")?,
            replacements: counters(
                "pod_replacements_total",
                &["worker"],
                "Pods that replaced one.",
            )?,
            teams: TeamMetrics::new(&registry)?,
            origins: gauge("origins", "Origins that the controller is looking after.")?,
            queue_depth: gauge(
                "queue_depth",
                "Origins with calls in flight, or waiting for their turn.",
            )?,
            mirror_queue_depth: gauge(
                "mirror_queue_depth",
                "The same as queue_depth, for mirror pods.",
            )?,
            leader: gauge("leader", "1 while this controller leads.")?,
            registry,
        })
    }

    pub(crate) fn count(&self, pool: &str, delta: &MetricsDelta) {
        self.teams.count(delta);
        if let Some(waited) = delta.waited {
            self.placement.with_label_values(&[pool]).observe(waited.as_secs_f64());
        }
        if let Some(cause) = delta.moved_after {
            self.moves.with_label_values(&[pool, cause.as_str()]).inc();
        }
        if !delta.worker.is_empty() {
            self.replacements.with_label_values(&[&delta.worker]).inc_by(delta.replacements.into());
        }
    }

    pub(crate) fn time_status(&self, worker: &str, lag: Duration) {
        self.status_lag.with_label_values(&[worker]).observe(lag.as_secs_f64());
    }

    pub(crate) fn count_call(&self, worker: &str, method: &str, outcome: &str) {
        self.calls.with_label_values(&[worker, method, outcome]).inc();
    }

    /// `None` for a worker that is gone.
    pub(crate) fn set_worker_ready(&self, worker: &str, ready: Option<bool>) {
        set_or_remove(&self.worker_ready, worker, ready.map(Into::into));
        if ready.is_none() {
            self.set_lifetime(worker, Lifetime::default());
        }
    }

    pub(crate) fn set_lifetime(&self, worker: &str, lifetime: Lifetime) {
        set_or_remove(&self.credentials_expiry, worker, lifetime.ends.map(Timestamp::as_second));
        set_or_remove(&self.renewal_due, worker, lifetime.renewal_due.map(Timestamp::as_second));
    }

    /// `jobs` are counted by pool, worker and reason.
    pub(crate) fn render(
        &self,
        jobs: HashMap<[String; 3], i64>,
        teams: &[TeamView],
    ) -> prometheus::Result<String> {
        let gauges = self.jobs.lock();
        gauges.reset();
        self.teams.set(teams);
        jobs.iter().for_each(|(labels, count)| gauges.with_label_values(labels).set(*count));
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

/// Counts towards a gauge for as long as it lives.
pub(crate) struct Busy<'a>(&'a IntGauge);

impl<'a> Busy<'a> {
    pub(crate) fn new(gauge: &'a IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn set_or_remove(gauges: &IntGaugeVec, worker: &str, value: Option<i64>) {
    match value {
        Some(value) => gauges.with_label_values(&[worker]).set(value),
        None => drop(gauges.remove_label_values(&[worker])),
    }
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, new: M) -> prometheus::Result<M> {
    registry.register(Box::new(new.clone())).map(|()| new)
}
