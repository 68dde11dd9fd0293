//! A run's history, a line for each event, finding and decision.

use fleetward_proto::{Decision, Event, Finding, Json, Measure, TimelineEntry, Trust};

use super::{Output, format, text};
use crate::error::Result;

/// How much of an argument or a result fits on a line.
const CLIPPED: usize = 120;

#[derive(Clone, Copy, Default)]
pub struct EntryStyle {
    /// Name the agent and the run on each line, for entries of many runs.
    pub names: bool,
    /// Show arguments and results whole.
    pub full: bool,
}

impl EntryStyle {
    pub fn print(self, entry: &TimelineEntry, out: Output) -> Result {
        let line = |at, agent: &str, run: &str, what: String| {
            let names = if self.names { format!("{agent} {run}  ") } else { String::new() };
            out.line(format!("{:24}  {names}{what}", format::time(at)).trim_end())
        };
        if let Some(event) = &entry.event {
            line(event.at, &event.agent, &event.run, self.event(event))?;
        }
        for found in &entry.findings {
            let subject = found.subject.clone().unwrap_or_default();
            line(found.at, &subject.agent, &subject.run, format!("  ! {}", finding(found)))?;
        }
        entry.decisions.iter().try_for_each(|it| {
            let what = format!("  > {} by {}: {}", verdict(it), it.decided_by, it.reason);
            line(it.decided_at, &it.agent, &it.run, what.trim_end_matches([':', ' ']).to_owned())
        })
    }

    fn event(self, event: &Event) -> String {
        let about = if event.is_call() || event.usage_estimated() { "about " } else { "" };
        let length = if self.full { usize::MAX } else { CLIPPED };
        let value = |json: &Json| text::clip(&json.text, length).into_owned();
        let parts = [
            Some(format!("{:14}", event.kind())),
            Some(event.source().to_owned()),
            Some(event.model.clone()),
            (!event.tool_server.is_empty()).then(|| format!("new tools of {}", event.tool_server)),
            Some(text::clip(&event.goal, length).into_owned()),
            event.args.as_ref().map(value),
            event.failed().then(|| "FAILED".to_owned()),
            event
                .origin
                .as_ref()
                .filter(|it| it.trust() == Trust::Untrusted)
                .map(|_| "[untrusted]".to_owned()),
            (!event.beliefs.is_empty())
                .then(|| format!("[relies on {}]", format::list(&event.beliefs))),
            event.result.as_ref().map(|result| format!("-> {}", value(result))),
            (!event.output_violation.is_empty())
                .then(|| format!("[ran, but broke its output schema: {}]", event.output_violation)),
            event.usage.map(|_| format!("[{about}{}]", format::count(event.tokens(), "token"))),
            event.cost_micros.map(|cost| format!("[{about}{}]", format::dollars(cost))),
            event.quality.map(|quality| format!("[quality {quality:.2}]")),
            (event.dropped_before > 0)
                .then(|| format!("[after a gap of {}]", event.dropped_before)),
        ];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

pub fn finding(finding: &Finding) -> String {
    let Finding { dimension, confidence, source, reason, .. } = finding;
    let steps = match finding.evidence.as_slice() {
        [] => String::new(),
        steps => format!(" (steps {})", format::list(steps)),
    };
    format!("{dimension} {} at {confidence:.2} from {source}: {reason}{steps}", finding.status())
}

/// Such as `deny`, `remediate:steer` or `escalate:pause (observed)`.
pub fn verdict(decision: &Decision) -> String {
    let measure = match decision.measure() {
        Measure::Unspecified => String::new(),
        measure => format!(":{measure}"),
    };
    let observed = if decision.observed { " (observed)" } else { "" };
    format!("{}{measure}{observed}", decision.verdict())
}
