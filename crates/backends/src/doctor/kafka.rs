use std::collections::HashMap;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;
use rdkafka::metadata::MetadataTopic;
use rdkafka::types::RDKafkaErrorCode;

use super::Examination;
use crate::connect::kafka;
use crate::log::Topic;
use crate::{Cluster, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
const HOUR_MS: i64 = 3_600_000;
/// An outage of the recorder that begins at night must not cost the record.
const SAFE_RETENTION_MS: i64 = 24 * HOUR_MS;
/// The most that the producer sends at once.
const BATCH_BYTES: i64 = 1_000_000;

type Admin = AdminClient<DefaultClientContext>;
type Settings = HashMap<String, String>;

pub(super) async fn examine(
    exam: &mut Examination,
    cluster: &Cluster,
    rebuilt_from: Duration,
) -> Result<()> {
    let mut settings = kafka::settings(cluster)?;
    kafka::greet(&settings).await?;
    let admin: Admin = settings.set("allow.auto.create.topics", "false").create()?;
    let names = Topic::ALL.map(|topic| format!("{}.{}", cluster.prefix, topic.name()));
    let asked = names.clone();
    let (admin, metadata) = tokio::task::spawn_blocking(move || {
        let metadata = asked.map(|name| admin.inner().fetch_metadata(Some(&name), TIMEOUT));
        (admin, metadata)
    })
    .await
    .map_err(|_| Error::Closed)?;
    let metadata = metadata.into_iter().collect::<Result<Vec<_>, _>>()?;

    let brokers = metadata.first().map(|first| first.brokers()).unwrap_or_default();
    exam.pass("connection", format_args!("brokers: {}", brokers.len()));
    let hosts = brokers.iter().map(|broker| broker.host());
    exam.encryption(cluster.access.kafka.tls.is_some(), hosts, "add --kafka-tls or --kafka-ca");

    let (mut missing, mut partitions) = (Vec::new(), Vec::new());
    let found = metadata.iter().flat_map(|metadata| metadata.topics().first());
    for (topic, found) in Topic::ALL.into_iter().zip(found) {
        let name = found.name();
        match found.error().map(RDKafkaErrorCode::from) {
            None => {}
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                missing.push(name);
                continue;
            }
            Some(code) => {
                let mend = "give this user Describe, Read and Write on the topic";
                exam.fail("topics", format_args!("{name}: {code}"), mend);
                continue;
            }
        }
        if matches!(topic, Topic::Events | Topic::Findings) {
            partitions.push(found.partitions().len());
        }
        let settings = describe(&admin, ResourceSpecifier::Topic(name)).await;
        let before = exam.diagnoses.len();
        if settings.is_empty() {
            let found = format!("the settings of {name} cannot be read");
            exam.warn("topics", found, "give this user DescribeConfigs on the topic");
        }
        let state = State::of(found, settings);
        state.judge_copies(exam);
        state.judge_keeping(exam, topic, rebuilt_from);
        if exam.diagnoses.len() == before {
            exam.pass("topics", format_args!("{name} is replicated, and kept for long enough"));
        }
    }
    if let [events, findings] = partitions[..]
        && events != findings
    {
        let found = format!("{} has {events} and {} has {findings}", names[0], names[1]);
        exam.fail("partitions", found, "make the second anew, with as many as the first");
    }
    if !missing.is_empty() {
        let found = format!("{} not made yet, so not checked", missing.join(", "));
        exam.warn("topics", found, "run `fleetward migrate` with --kafka, or start a replica");
    }
    Ok(())
}

/// Empty if the broker will not say.
async fn describe(admin: &Admin, resource: ResourceSpecifier<'_>) -> Settings {
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let described = admin.describe_configs([&resource], &options).await;
    let entries = described.into_iter().flatten().flatten().flat_map(|resource| resource.entries);
    entries.filter_map(|entry| Some((entry.name, entry.value?))).collect()
}

/// A topic, by its worst partition.
struct State {
    name: String,
    copies: i64,
    in_sync: i64,
    settings: Settings,
}

impl State {
    fn of(topic: &MetadataTopic, settings: Settings) -> Self {
        let partitions = || topic.partitions().iter();
        let copies = partitions().map(|it| it.replicas().len()).min();
        let in_sync = partitions().map(|it| if it.leader() < 0 { 0 } else { it.isr().len() }).min();
        let [copies, in_sync] = [copies, in_sync].map(|count| count.unwrap_or_default() as i64);
        Self { name: topic.name().to_owned(), copies, in_sync, settings }
    }

    fn number(&self, setting: &str) -> Option<i64> {
        self.settings.get(setting)?.parse().ok()
    }

    fn has(&self, setting: &str, word: &str) -> bool {
        self.settings.get(setting).is_some_and(|value| value.contains(word))
    }

    fn alter(&self, setting: &str) -> String {
        format!("kafka-configs.sh --alter --topic {} --add-config {setting}", self.name)
    }

    fn judge_copies(&self, exam: &mut Examination) {
        let Self { name, copies, in_sync, .. } = self;
        let least = self.number("min.insync.replicas");
        if *in_sync < least.unwrap_or(1).min(*copies) {
            let found =
                format!("{name} has {in_sync} of {copies} copies in sync, and takes no writes");
            exam.fail("in_sync", found, "bring its brokers back");
        } else if in_sync < copies {
            let found = format!("{name} has only {in_sync} of {copies} copies in sync");
            exam.warn("in_sync", found, "bring its brokers back");
        }
        if *copies < 3 {
            let found = format!(
                "{name} has a replication factor of {copies}: the loss of a broker stops writes or \
                 loses events"
            );
            let mend = "raise it to 3 with kafka-reassign-partitions.sh; --replication 3 is for new topics";
            exam.warn("replication", found, mend);
        } else if least == Some(1) {
            let found = format!("{name} may acknowledge an event that only one broker has");
            exam.fail("min_isr", found, self.alter("min.insync.replicas=2"));
        } else if least >= Some(*copies) {
            let found = format!("{name} takes no writes while any one broker restarts");
            exam.warn("min_isr", found, self.alter(&format!("min.insync.replicas={}", copies - 1)));
        }
        if self.has("unclean.leader.election.enable", "true") {
            let found = format!("{name} may elect a leader that lacks acknowledged events");
            exam.fail("election", found, self.alter("unclean.leader.election.enable=false"));
        }
    }

    fn judge_keeping(&self, exam: &mut Examination, topic: Topic, rebuilt_from: Duration) {
        let name = &self.name;
        if self.has("cleanup.policy", "compact") {
            let found = format!("{name} is compacted, which keeps only the last record of a run");
            exam.fail("compaction", found, self.alter("cleanup.policy=delete"));
        }
        if let Some(most @ ..BATCH_BYTES) = self.number("max.message.bytes") {
            let found = format!("{name} refuses batches over {most} bytes");
            exam.fail("message_size", found, self.alter("max.message.bytes=1048588"));
        }
        if !matches!(topic, Topic::Events | Topic::Findings) {
            return;
        }
        let needed = i64::try_from(rebuilt_from.as_millis()).unwrap_or(i64::MAX);
        let mend = self.alter(&format!("retention.ms={}", needed.max(7 * SAFE_RETENTION_MS)));
        // A negative limit is none.
        if let Some(kept @ 0..) = self.number("retention.ms") {
            let found = format!("{name} is kept for {:.1} hours", kept as f64 / HOUR_MS as f64);
            if kept < needed {
                let why = "less than `limits.idle_run`, from which detectors rebuild";
                exam.fail("retention", format_args!("{found}, {why}"), mend);
            } else if kept < SAFE_RETENTION_MS {
                let why = "and a longer outage of the recorder or the gate loses records";
                exam.warn("retention", format_args!("{found}, {why}"), mend);
            }
        }
        if let Some(most @ 0..) = self.number("retention.bytes") {
            let found = format!("{name} drops what is past {most} bytes a partition, read or not");
            exam.warn("retention", found, self.alter("retention.bytes=-1"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn troubles(copies: i64, in_sync: i64, setting: &str) -> Vec<String> {
        let sound = ["min.insync.replicas=2", "retention.ms=-1", "retention.bytes=-1"];
        let settings = sound.into_iter().chain([setting]).filter_map(|it| it.split_once('='));
        let settings = settings.map(|(name, value)| (name.into(), value.into())).collect();
        let (state, mut exam) =
            (State { name: "t".into(), copies, in_sync, settings }, Examination::of("kafka"));
        state.judge_copies(&mut exam);
        state.judge_keeping(&mut exam, Topic::Events, Duration::from_hours(2));
        exam.troubles()
    }

    #[test]
    fn each_danger_is_named() {
        assert_eq!(troubles(3, 3, ""), [""; 0]);
        for (copies, in_sync, setting, expected) in [
            (3, 2, "", "in_sync:Warning"),
            (3, 1, "", "in_sync:Failure"),
            (1, 1, "", "replication:Warning"),
            (3, 3, "min.insync.replicas=1", "min_isr:Failure"),
            (3, 3, "min.insync.replicas=3", "min_isr:Warning"),
            (3, 3, "unclean.leader.election.enable=true", "election:Failure"),
            (3, 3, "cleanup.policy=compact,delete", "compaction:Failure"),
            (3, 3, "max.message.bytes=65536", "message_size:Failure"),
            (3, 3, "retention.ms=3600000", "retention:Failure"),
            (3, 3, "retention.ms=36000000", "retention:Warning"),
            (3, 3, "retention.bytes=1000000", "retention:Warning"),
        ] {
            assert_eq!(troubles(copies, in_sync, setting), [expected], "{setting}");
        }
    }
}
