//! The record, told for a person who has never seen Fleetward.

use std::fmt::Display;

use fleetward_proto::{Decision, Event, GetEscalationResponse, Measure, Verdict};

use super::fleet::Part;
use super::record::{Kill, Record, Scene};
use crate::error::Result;
use crate::output::{Output, format};

const WIDTH: usize = 80;
/// Where the prose of a line begins.
const MARGIN: usize = 24;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn tell(record: &Record, out: Output) -> Result {
    out.line("Five scripted agents have just worked under a real Fleetward plane.")?;
    out.line("This is what happened to them, read back from its store.")?;
    record.scenes.iter().try_for_each(|scene| tell_scene(scene, out))?;
    tell_kill(&record.kill, out)
}

fn tell_scene(scene: &Scene, out: Output) -> Result {
    let plot = match scene.part {
        Part::Healthy => "is healthy, and is left alone",
        Part::Looping => "is stuck in a loop, and is rerouted",
        Part::Runaway => "spends without end, and is paused",
        Part::Drifting => "gets worse and worse, and is handed to a person",
        Part::Reckless => "asks before each command, and not all of them run",
    };
    headline(scene.as_expected, format_args!("{} {plot}", scene.agent), out)?;
    if scene.part == Part::Reckless {
        return scene.commands.iter().try_for_each(|(command, it)| tell_verdict(command, it, out));
    }
    if scene.rulings.is_empty() {
        let calls = format::count(scene.calls_allowed, "call");
        beat("", "allowed", &format!("It made {calls}, and none raised a finding."), out)?;
    }
    for ruling in &scene.rulings {
        beat(&format!("step {}", ruling.step), deed(ruling), &ruling.reason, out)?;
    }
    if let Some(call) = &scene.refused {
        let callee = if call.tool.is_empty() { &call.model } else { &call.tool };
        beat("then", "refused", &format!("Its next call, to {callee}, never ran."), out)?;
    } else if let Some(step) = scene.last_result.as_ref().filter(|_| !scene.rulings.is_empty()) {
        let way_out =
            format!("On {} it tried {}, and got {}.", scene.last_model, step.tool, said(step));
        beat("then", "went on", &way_out, out)?;
    }
    scene.escalation.iter().try_for_each(|escalation| tell_replay(escalation, out))
}

fn tell_verdict(command: &str, decision: &Decision, out: Output) -> Result {
    let Decision { reason, risk, .. } = decision;
    match decision.verdict() {
        Verdict::Approve => beat("", "approved", &format!("An operator said: \"{reason}\"."), out),
        Verdict::Allow if !decision.hold.is_empty() => {
            beat("then", "allowed", "That one call ran, once.", out)
        }
        Verdict::Allow => beat(&format!("risk {risk}"), "allowed", command, out),
        Verdict::Hold => beat(&format!("risk {risk}"), "held", command, out),
        _ => beat(&format!("risk {risk}"), "denied", command, out),
    }
}

fn tell_replay(handed_over: &GetEscalationResponse, out: Output) -> Result {
    let events = || handed_over.replay.iter().filter_map(|entry| entry.event.as_ref());
    let scores: Vec<_> = events().filter_map(|event| event.quality).collect();
    let replay = format::count(events().count(), "event");
    beat("", "replay", &format!("The escalation comes with its last {replay}."), out)?;
    let Some((first, last)) = scores.first().zip(scores.last()) else { return Ok(()) };
    let bar = |score: &f64| BARS[((score * BARS.len() as f64) as usize).min(BARS.len() - 1)];
    let slide: String = scores.iter().map(bar).collect();
    beat("", "", &format!("quality {first:.2} {slide} {last:.2}"), out)
}

fn tell_kill(kill: &Kill, out: Output) -> Result {
    headline(kill.as_expected, "The kill switch stops them all", out)?;
    let order = kill.order.restriction.clone().unwrap_or_default();
    let ordered = format!("An operator killed {}: \"{}\".", format::scope(&order), order.reason);
    beat("", "ordered", &ordered, out)?;

    let acknowledged = &kill.order.acknowledged;
    if let Some((last, ordered)) =
        acknowledged.iter().filter_map(|it| it.at).max().zip(order.ordered_at)
    {
        let runs = format::count(acknowledged.len(), "run");
        let within = last.since(ordered).as_micros().div_ceil(1000);
        beat("", "stopped", &format!("{runs} confirmed it within {within} ms."), out)?;
    }
    let denied = kill.attempts.iter().filter(|it| it.verdict() == Verdict::Deny).count();
    let tried = format::count(kill.attempts.len(), "more call");
    beat("then", "refused", &format!("They tried {tried}; {denied} are on record as denied."), out)
}

/// How to point other commands at a plane that is kept.
pub fn invite(record: &Record, console: &str, out: Output) -> Result {
    out.paragraph("The plane is still running. Open its console:")?;
    out.paragraph(format_args!("    {console}"))?;
    out.paragraph("Or, in another terminal:")?;
    let data = record.data.display().to_string().replace('\'', r"'\''");
    out.paragraph(format_args!("    export FLEETWARD_URL={} FLEETWARD_DATA='{data}'", record.url))?;
    out.line("    unset FLEETWARD_TOKEN")?;
    out.line("    fleetward status")?;
    out.line(format_args!("    fleetward timeline {}", Part::Looping.run()))?;
    let escalations =
        record.scenes.iter().filter_map(|it| it.escalation.as_ref()?.escalation.as_ref());
    for escalation in escalations {
        out.line(format_args!("    fleetward escalations show {}", escalation.id))?;
    }
    out.paragraph("Ctrl-C stops it and deletes its data.")
}

fn deed(ruling: &Decision) -> &'static str {
    match (ruling.verdict(), ruling.measure()) {
        (Verdict::Escalate, _) => "escalated",
        (_, Measure::Steer) => "steered",
        (_, Measure::Reroute) => "rerouted",
        (_, Measure::Rollback) => "reverted",
        (_, Measure::Pause) => "paused",
        _ => "warned",
    }
}

fn said(event: &Event) -> &str {
    event.result.as_ref().map_or("", |result| &result.text)
}

fn headline(as_expected: bool, plot: impl Display, out: Output) -> Result {
    match as_expected {
        true => out.paragraph(format_args!("✓ {plot}")),
        false => out.paragraph(format_args!("✗ Expected, but not in the record: {plot}")),
    }
}

/// When, what, and prose that wraps under itself.
fn beat(when: &str, what: &str, prose: &str, out: Output) -> Result {
    let mut line = format!("{:1$}", format!("    {when:9}{what}"), MARGIN - 1);
    for word in prose.split(' ') {
        let length = line.chars().count();
        if length >= MARGIN && length + 1 + word.chars().count() > WIDTH {
            out.line(std::mem::replace(&mut line, " ".repeat(MARGIN - 1)))?;
        }
        line.extend([" ", word]);
    }
    out.line(line)
}
