//! Prometheus metrics. No label takes a job's or a namespace's name.

use prometheus::{
    IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

use crate::failure::CallError;

pub(crate) struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    worker_ready: IntGaugeVec,
    pub origins: IntGauge,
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
        Ok(Self {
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
        match ready {
            Some(ready) => self.worker_ready.with_label_values(&[worker]).set(ready.into()),
            None => drop(self.worker_ready.remove_label_values(&[worker])),
        }
    }

    pub(crate) fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: M,
) -> prometheus::Result<M> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}
