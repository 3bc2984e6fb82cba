//! Prometheus metrics. No label takes a job's or a namespace's name.

use prometheus::{
    IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::failure::CallError;

pub(crate) struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    worker_ready: IntGaugeVec,
    credentials_expiry: IntGaugeVec,
    pub origins: IntGauge,
    pub leader: IntGauge,
}

impl Metrics {
    pub(crate) fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("jobferry".into()), None)?;
        let calls = Opts::new(
            "api_calls_total",
            "Calls to API servers, other than lists and watches. The manager's worker label is empty.",
        );
        let worker_ready = Opts::new("worker_ready", "1 for a worker that is Ready, otherwise 0.");
        let origins = IntGauge::new("origins", "Origins that the controller is looking after.")?;
        let expiry = Opts::new(
            "worker_credentials_expiry_timestamp_seconds",
            "When a worker's token expires, if it does.",
        );
        Ok(Self {
            credentials_expiry: register(&registry, IntGaugeVec::new(expiry, &["worker"])?)?,
            leader: register(
                &registry,
                IntGauge::new("leader", "1 while this controller leads.")?,
            )?,
            calls: register(
                &registry,
                IntCounterVec::new(calls, &["worker", "method", "outcome"])?,
            )?,
            worker_ready: register(&registry, IntGaugeVec::new(worker_ready, &["worker"])?)?,
            origins: register(&registry, origins)?,
            registry,
        })
    }

    pub(crate) fn count_call(
        &self,
        worker: &str,
        method: &http::Method,
        error: Option<&CallError>,
    ) {
        let outcome = match error.map(|error| (error, error.code())) {
            None => "ok",
            Some((CallError::TimedOut(_), _)) => "timeout",
            Some((_, Some(404))) => "not_found",
            Some((_, Some(409))) => "conflict",
            Some((_, Some(429 | 500..))) => "unavailable",
            Some((_, Some(_))) => "refused",
            Some((_, None)) => "unreachable",
        };
        self.calls.with_label_values(&[worker, method.as_str(), outcome]).inc();
    }

    /// `None` for a worker that is gone.
    pub(crate) fn set_worker_ready(&self, worker: &str, ready: Option<bool>) {
        set_or_remove(&self.worker_ready, worker, ready.map(Into::into));
        if ready.is_none() {
            self.set_credentials_expiry(worker, None);
        }
    }

    pub(crate) fn set_credentials_expiry(&self, worker: &str, second: Option<i64>) {
        set_or_remove(&self.credentials_expiry, worker, second);
    }

    pub(crate) fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn set_or_remove(gauges: &IntGaugeVec, worker: &str, value: Option<i64>) {
    match value {
        Some(value) => gauges.with_label_values(&[worker]).set(value),
        None => drop(gauges.remove_label_values(&[worker])),
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: M,
) -> prometheus::Result<M> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}
