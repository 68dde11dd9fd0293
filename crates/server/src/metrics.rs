//! What `/metrics` shows. Labels come from small fixed sets, never from agents or runs.

use std::sync::atomic::AtomicU64;

use fleetward_proto::Code;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const STAGES: &[&str] = &["ingest", "detector", "gate", "recorder"];

/// A counter with one label.
#[derive(Clone)]
pub(crate) struct CounterBy {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl CounterBy {
    fn new(registry: &mut Registry, name: &str, label: &'static str, help: &str) -> Self {
        Self { label, family: register(registry, name, help, Family::default()) }
    }

    /// Prometheus sees no increase in a series whose first sample is not 0.
    fn starting_at_zero(self, values: &[&'static str]) -> Self {
        values.iter().for_each(|value| self.add(value, 0));
        self
    }

    pub(crate) fn add(&self, value: &'static str, count: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count as u64);
    }
}

/// A gauge with one label.
pub(crate) struct GaugeBy {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Gauge<u64, AtomicU64>>,
}

impl GaugeBy {
    fn new(registry: &mut Registry, name: &str, label: &'static str, help: &str) -> Self {
        Self { label, family: register(registry, name, help, Family::default()) }
    }

    pub(crate) fn set(&self, value: &'static str, level: u64) {
        self.family.get_or_create(&[(self.label, value)]).set(level);
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) lag: GaugeBy,
    pub(crate) waiting: GaugeBy,
    pub(crate) restrictions: GaugeBy,
    pub(crate) store_up: GaugeBy,
    pub(crate) orders_fresh: Gauge,
    pub(crate) config_refused: Gauge,
    pub(crate) append_seconds: Histogram,
    pub(crate) ruling_seconds: Histogram,
    pub(crate) kill_seconds: Histogram,
    pub(crate) lost: Counter,
    pub(crate) judged: CounterBy,
    pub(crate) judge_tokens: Counter,
    pub(crate) spans: CounterBy,
    pub(crate) admitted: Counter,
    pub(crate) rejected: CounterBy,
    pub(crate) decisions: CounterBy,
    pub(crate) check_seconds: Histogram,
    pub(crate) detectors_behind: Counter,
    pub(crate) unrecorded: Counter,
    pub(crate) processed: CounterBy,
    pub(crate) skipped: CounterBy,
    pub(crate) stage_failures: CounterBy,
    pub(crate) notifications: CounterBy,
    pub(crate) remediations: CounterBy,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("fleetward");
        let all = &mut registry;
        // From a quarter of a millisecond to half a minute.
        let latency = || Histogram::new(exponential_buckets(0.000_25, 2.0, 18));
        Self {
            lag: GaugeBy::new(
                all,
                "consumer_lag_records",
                "stage",
                "Records that a stage has yet to finish",
            ),
            waiting: GaugeBy::new(
                all,
                "waiting",
                "kind",
                "What waits for a person or a remediator",
            ),
            restrictions: GaugeBy::new(all, "restrictions", "measure", "Kills and pauses in force"),
            store_up: GaugeBy::new(
                all,
                "store_up",
                "store",
                "Whether this replica reaches a store",
            ),
            orders_fresh: register(
                all,
                "kill_switch_fresh",
                "Whether this replica is sure to know every kill",
                Gauge::default(),
            ),
            config_refused: register(
                all,
                "config_refused",
                "Whether the configuration file has an error, so that an older one is in force",
                Gauge::default(),
            ),
            append_seconds: register(
                all,
                "append_seconds",
                "Time taken to make records durable",
                latency(),
            ),
            ruling_seconds: register(
                all,
                "ruling_seconds",
                "Time from an event to the ruling on it",
                latency(),
            ),
            kill_seconds: register(
                all,
                "kill_propagation_seconds",
                "Time from a person's kill or pause until this replica enforces it",
                latency(),
            ),
            lost: register(
                all,
                "events_lost",
                "Events that senders say they dropped",
                Counter::default(),
            ),
            judged: CounterBy::new(all, "judge_questions", "outcome", "Questions for judges")
                .starting_at_zero(&[
                    "answered",
                    "unknown",
                    "over_budget",
                    "dropped",
                    "nothing_to_show",
                ]),
            judge_tokens: register(
                all,
                "judge_tokens",
                "Tokens spent on judges",
                Counter::default(),
            ),
            spans: CounterBy::new(all, "spans", "outcome", "Spans exported or dropped")
                .starting_at_zero(&["exported", "failed", "overflowed"]),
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
            )
            .starting_at_zero(
                &[Code::Invalid, Code::TooLarge, Code::Forbidden, Code::RateLimited]
                    .map(Code::as_str),
            ),
            decisions: CounterBy::new(
                all,
                "decisions",
                "verdict",
                "Verdicts on checks and rulings of the gate",
            )
            .starting_at_zero(&[
                "allow",
                "hold",
                "deny",
                "warn",
                "remediate",
                "escalate",
            ]),
            check_seconds: register(
                all,
                "check_seconds",
                "Time taken to answer a check",
                latency(),
            ),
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
            )
            .starting_at_zero(STAGES),
            skipped: CounterBy::new(
                all,
                "records_skipped",
                "stage",
                "Records of the log that could not be read",
            )
            .starting_at_zero(STAGES),
            stage_failures: CounterBy::new(
                all,
                "stage_failures",
                "stage",
                "Times a stage went back to its stored position",
            )
            .starting_at_zero(STAGES),
            notifications: CounterBy::new(
                all,
                "notifications",
                "outcome",
                "Attempts to deliver notifications, and those given up on",
            )
            .starting_at_zero(&["sent", "failed", "abandoned"]),
            remediations: CounterBy::new(
                all,
                "remediation_attempts",
                "outcome",
                "Calls to remediators",
            )
            .starting_at_zero(&["done", "failed"]),
            registry,
        }
    }

    /// In Prometheus's own format, which every scraper and `promtool` read. The library writes
    /// OpenMetrics, which differs in that it describes a counter without its `_total`.
    pub(crate) fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &self.registry)?;
        let counters =
            text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
        Ok(counters.fold(text.clone(), |text, name| {
            text.replace(&format!(" {name} "), &format!(" {name}_total "))
        }))
    }
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
