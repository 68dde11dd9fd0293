//! What `/metrics` shows. Labels come from small fixed sets, never from agents or runs.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

/// A counter with one label.
pub(crate) struct CounterBy {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl CounterBy {
    fn new(registry: &mut Registry, name: &str, label: &'static str, help: &str) -> Self {
        Self { label, family: register(registry, name, help, Family::default()) }
    }

    pub(crate) fn add(&self, value: &'static str, count: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count as u64);
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) admitted: Counter,
    pub(crate) rejected: CounterBy,
    pub(crate) decisions: CounterBy,
    pub(crate) check_seconds: Histogram,
    pub(crate) detectors_behind: Counter,
    pub(crate) unrecorded: Counter,
    pub(crate) processed: CounterBy,
    pub(crate) skipped: CounterBy,
    pub(crate) stage_failures: CounterBy,
    pub(crate) remediations: CounterBy,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("fleetward");
        let all = &mut registry;
        let latency = Histogram::new(exponential_buckets(0.000_25, 2.0, 14));
        Self {
            admitted: register(
                all,
                "records_appended",
                "Records appended to the events log",
                Counter::default(),
            ),
            rejected: CounterBy::new(
                all,
                "events_rejected",
                "code",
                "Events refused at the gateway",
            ),
            decisions: CounterBy::new(
                all,
                "decisions",
                "verdict",
                "Verdicts on checks and rulings of the gate",
            ),
            check_seconds: register(all, "check_seconds", "Time taken to answer a check", latency),
            detectors_behind: register(
                all,
                "checks_ahead_of_detectors",
                "Checks that gave up waiting",
                Counter::default(),
            ),
            unrecorded: register(
                all,
                "checks_unrecorded",
                "Checks answered by the outage rule",
                Counter::default(),
            ),
            processed: CounterBy::new(
                all,
                "records_processed",
                "stage",
                "Records read from the log",
            ),
            skipped: CounterBy::new(
                all,
                "records_skipped",
                "stage",
                "Records of the log that could not be read",
            ),
            stage_failures: CounterBy::new(
                all,
                "stage_failures",
                "stage",
                "Times a stage went back to its stored position",
            ),
            remediations: CounterBy::new(
                all,
                "remediation_attempts",
                "outcome",
                "Calls to remediators",
            ),
            registry,
        }
    }

    pub(crate) fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
