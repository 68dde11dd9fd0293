//! Asks judges, beside the pipeline. Detectors only leave questions here, and never wait.

mod client;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::judge::{Context, Docket, Question};
use fleetward_proto::Timestamp;
use fleetward_proto::record::Entry;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::client::JudgeClient;
pub(crate) use self::client::check_keys;
use crate::plane::{Plane, within};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For the recorder to reach the event in question.
const RECORD_WAIT: Duration = Duration::from_secs(20);
/// Calls in flight may give back some of the budget, and its limit may be raised.
const OVER_BUDGET_REST: Duration = Duration::from_secs(10);
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub(crate) struct Judges {
    plane: Arc<Plane>,
    client: JudgeClient,
    /// By judge.
    dockets: Mutex<HashMap<String, Docket>>,
    filed: Notify,
}

/// What came of a question: a label of the metric, and until when its judge is left alone.
struct Outcome(&'static str, Option<Timestamp>);

impl Judges {
    pub(crate) fn new(plane: Arc<Plane>) -> Arc<Self> {
        let client = JudgeClient::default();
        Arc::new(Self { plane, client, dockets: Mutex::default(), filed: Notify::new() })
    }

    pub(crate) fn file(&self, questions: Vec<Question>) {
        for question in questions {
            self.dockets.lock().entry(question.judge.clone()).or_default().file(question);
            self.filed.notify_one();
        }
    }

    pub(crate) async fn run(self: Arc<Self>) {
        let work = async {
            let mut asking = FuturesUnordered::new();
            loop {
                let (due, more_wait) = self.take_due();
                asking.extend(due.into_iter().map(|question| self.hear(question)));
                tokio::select! {
                    Some(()) = asking.next() => {}
                    () = tokio::time::sleep(LOOK_EVERY), if more_wait => {}
                    () = self.filed.notified(), if !more_wait => {}
                }
            }
        };
        self.plane.shutdown.finished.run_until_cancelled(work).await;
    }

    /// The questions to ask now, and whether others wait.
    fn take_due(&self) -> (Vec<Question>, bool) {
        let (config, now) = (self.plane.config.load(), Timestamp::now());
        let (mut dockets, mut due) = (self.dockets.lock(), Vec::new());
        dockets.retain(|name, docket| {
            let Some(judge) = config.judges.0.get(name) else { return false };
            due.extend(std::iter::from_fn(|| docket.take(judge, now)));
            self.plane.metrics.judged.add("dropped", docket.take_dropped());
            true
        });
        (due, dockets.values().any(|docket| docket.waiting() > 0))
    }

    async fn hear(&self, question: Question) {
        let Outcome(outcome, rest_until) = self.ask(&question).await.unwrap_or_else(|error| {
            tracing::warn!(%error, judge = question.judge, "a question for a judge was dropped");
            Outcome("dropped", None)
        });
        self.plane.metrics.judged.add(outcome, 1);
        if let Some(docket) = self.dockets.lock().get_mut(&question.judge) {
            docket.answered(rest_until);
        }
    }

    async fn ask(&self, question: &Question) -> Result<Outcome> {
        let (sql, name) = (&self.plane.backends.sql, &question.judge);
        let record = within(RECORD_WAIT, "the recorder", async {
            loop {
                tokio::time::sleep(LOOK_EVERY).await;
                if let Some(record) = sql.read().await?.record_for(question).await? {
                    return Ok(record);
                }
            }
        })
        .await?;
        let config = self.plane.config.load_full();
        let Some((judge, context)) = config.judges.0.get(name).and_then(|judge| {
            let bytes = judge.context_bytes.get() as usize;
            Some((judge, Context::of(question, &record, &config, bytes)?))
        }) else {
            return Ok(Outcome("nothing_to_show", None));
        };

        let (request, now) = (judge.request(&context), Timestamp::now());
        let (day, reserved) = (now.micros() / MICROS_PER_DAY, request.most_tokens);
        let limit = judge.tokens_per_day.get().into();
        if !sql.autocommit().await?.reserve_judge_tokens(name, day, reserved, limit).await? {
            tracing::warn!(judge = name, "`tokens_per_day` leaves no room for another question");
            return Ok(Outcome("over_budget", Some(now + OVER_BUDGET_REST)));
        }
        let heard = self.client.ask(judge, &request, &context).await;
        let failure = heard.opinions.iter().find_map(|(_, opinion)| opinion.as_ref().err());
        let outcome = failure.map_or("answered", |why| {
            tracing::warn!(judge = name, why, "a judge gave no answer");
            "unknown"
        });
        let findings =
            heard.opinions.into_iter().map(|(it, opinion)| question.finding(it, opinion));
        self.plane.append(findings.map(Entry::Reported).collect::<Vec<_>>()).await?;
        sql.autocommit().await?.settle_judge_tokens(name, day, reserved, heard.tokens).await?;
        self.plane.metrics.judge_tokens.inc_by(heard.tokens);
        Ok(Outcome(outcome, heard.rest_until))
    }
}
