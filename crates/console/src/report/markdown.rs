//! A report as CommonMark. Whatever an agent may have written goes into a code span or block, the
//! only places in which no renderer finds links, images, mentions or HTML.

use std::fmt::{self, Display, Formatter};

use fleetward_core::text::inert;
use fleetward_proto::Belief;

use super::{Chapter, Part, Report};
use crate::show::*;

pub struct Document<'a>(pub &'a Report);

impl Display for Document<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        for (place, run) in report.chapters.iter().enumerate() {
            let title = if place == 0 { "# Run" } else { "\n# Child run" };
            writeln!(f, "{title} {}\n", code(&run.identity.run))?;
            chapter(f, run)?;
        }
        left_out(f, report.runs_left_out, "more child run")
    }
}

fn chapter(f: &mut Formatter<'_>, run: &Chapter) -> fmt::Result {
    for (fact, value) in &run.facts {
        writeln!(f, "- {fact}: {}", code(value))?;
    }
    if !run.goal.is_empty() {
        let fence = fence(&run.goal, 3);
        let goal: Vec<_> = run.goal.lines().map(inert).collect();
        writeln!(f, "\n## Goal\n\n{fence}text\n{}\n{fence}", goal.join("\n"))?;
    }

    writeln!(f, "\n## Decisions\n")?;
    if run.decisions.is_empty() {
        writeln!(f, "Nothing was held, denied or ruled on.")?;
    }
    for (place, decision) in &run.decisions {
        writeln!(f, "- {place}: {}", note(decision))?;
    }
    left_out(f, run.decisions_left_out, "more decision")?;

    if !run.beliefs.is_empty() {
        writeln!(f, "\n## Beliefs\n")?;
    }
    run.beliefs.iter().try_for_each(|it| belief(f, it))?;
    left_out(f, run.beliefs_left_out, "more belief")?;

    writeln!(f, "\n## Actions and evidence\n")?;
    run.parts.iter().try_for_each(|part| match part {
        Part::Told(told) => line(f, run, told),
        Part::Folded(fold) => writeln!(f, "- *{}:* {}", fold.heading(), code(&fold.contents())),
    })
}

fn line(f: &mut Formatter<'_>, run: &Chapter, line: &Line) -> fmt::Result {
    let step = line.reading.step.map(|step| format!("**Step {step}** ")).unwrap_or_default();
    let tags: String = line.tags().iter().map(|tag| format!(" **{}**", tag.text)).collect();
    writeln!(f, "- {step}{} {}{tags}", line.at.written("%H:%M:%S"), code(&line.name))?;
    for (label, content) in [("Given", &line.args), ("Result", &line.result)] {
        if let Some(content) = content {
            writeln!(f, "  - {label}: {}", code(&run.written(content)))?;
        }
    }
    for id in &line.cites {
        writeln!(f, "  - Relies on: {}", code(&run.cited(id)))?;
    }
    for Opinion { judge, dimension, badge, odds, why, steps, .. } in &line.opinions {
        let answer = code(&format!("{dimension}: {}", badge.text));
        let steps = if steps.is_empty() { String::new() } else { format!(", from steps {steps}") };
        writeln!(f, "  - Judge {}: {answer} {}{steps}: {}", code(judge), code(odds), code(why))?;
    }
    line.notes.iter().try_for_each(|it| writeln!(f, "  - {}", note(it)))
}

fn note(Note { kind, source, badge, reason, aside, .. }: &Note) -> String {
    let said = match *kind {
        // Its badge has the dimension, which anyone can name.
        "finding" => format!("Finding {} from {}, {aside}", code(&badge.text), code(source)),
        "gate" => format!("**{}** by the gate", badge.text),
        "person" => format!("**{}** by {}", badge.text, code(source)),
        _ => format!("**{}** by rule {}", badge.text, code(source)),
    };
    if reason.is_empty() { said } else { format!("{said}: {}", code(reason)) }
}

fn belief(f: &mut Formatter<'_>, belief: &Belief) -> fmt::Result {
    let (claim, state, id) = (code(&belief.statement()), belief.badge().text, code(&belief.id));
    writeln!(f, "- {claim}: **{state}**, confidence {:.2}, {id}", belief.confidence)?;
    belief.evidence.iter().try_for_each(|word| {
        let run =
            if word.run.is_empty() { String::new() } else { format!(" in {}", code(&word.run)) };
        let withdrawn = if word.withdrawn { ", and now says otherwise" } else { "" };
        let (source, times) = (code(&word.source), word.times.of("time"));
        writeln!(f, "  - {source}, {}, said so {times}{run}{withdrawn}", word.trust())
    })
}

fn left_out(f: &mut Formatter<'_>, count: u64, noun: &str) -> fmt::Result {
    if count == 0 { Ok(()) } else { writeln!(f, "\n*`--full` shows {}.*", count.of(noun)) }
}

fn code(text: &str) -> String {
    // Some renderers know no fence of more than 32 backticks.
    let text = inert(text).replace(&"`".repeat(8), &r"\u{60}".repeat(8));
    let fence = fence(&text, 1);
    let padding = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{fence}{padding}{text}{padding}{fence}") }
}

/// More backticks than `text` has in a row.
fn fence(text: &str, at_least: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_ends_a_code_span_early() {
        assert_eq!(code("a `b` c"), "``a `b` c``");
        assert_eq!(code("``\n# x"), r"``` ``\n# x ```");
    }
}
