//! What sort of call a tool's name and arguments describe.

use std::sync::LazyLock;

use fleetward_proto::Digest;
use regex::bytes::Regex;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::reading::pattern;
use super::words::Words;
use super::{among, present};

const SEARCH_TOOLS: &[&str] = &["ask", "find", "glob", "grep", "retrieve", "rg", "search"];
const SEARCH_KEYS: &[&str] = &["keywords", "pattern", "q", "query", "question", "terms"];
const LOOKUP_TOOLS: &[&str] = &[
    "cat", "curl", "describe", "dig", "exists", "fetch", "get", "head", "list", "load", "lookup",
    "ls", "nslookup", "open", "pgrep", "read", "show", "stat", "view", "wget", "which", "whois",
];
const LOOKUP_KEYS: &[&str] = &["link", "uri", "url"];
const NUDGE_TOOLS: &[&str] = &[
    "click",
    "decrement",
    "increment",
    "keyboard",
    "keyevent",
    "keypress",
    "press",
    "redo",
    "scroll",
    "swipe",
    "tap",
    "undo",
    "xdotool",
    "zoom",
];
/// These are nudges only as the `action` of a tool that drives a screen, a robot or a debugger.
const NUDGE_ACTIONS: &[&str] =
    &["back", "down", "forward", "key", "left", "next", "right", "step", "up"];
const NOTE_TOOLS: &[&str] = &[
    "compact",
    "compaction",
    "condense",
    "reflect",
    "scratchpad",
    "summarise",
    "summarize",
    "think",
    "thinking",
    "todo",
    "todos",
    "todowrite",
];
/// A tool named by one word of each list, such as `trim_history`, compacts the context.
const CONTEXT_TOOLS: [&[&str]; 2] = [
    &["clear", "compress", "prune", "reset", "save", "trim"],
    &["context", "conversation", "history"],
];
const NOTE_KEYS: &[&str] = &["plan", "summary", "thought", "todos"];
const WAIT_TOOLS: &[&str] = &["await", "delay", "pause", "poll", "sleep", "wait", "watch"];
const WAIT_KEYS: &[&str] = &["delay", "interval", "sleep", "wait"];
/// These say how long to wait only when the call does nothing else.
const LENGTH_KEYS: &[&str] =
    &["duration", "minutes", "ms", "s", "sec", "seconds", "secs", "time", "timeout"];
const COMMAND_KEYS: &[&str] = &["action", "cmd", "code", "command", "keystrokes", "script"];
/// A longer text is a program being written, whose sleeps are not this call's.
const LONGEST_COMMAND: usize = 1000;

static SLEEP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bsleep(?: -s(?:econds)?)?[ (]+\d|\bwait .*--timeout[ =]\d"));

pub(super) fn describe(digest: &mut Digest, tool: &str, args: Option<&Value>) {
    let name = Vec::from_iter(parts(tool));
    let is_named = |wanted: &[&str]| name.iter().any(|part| among(wanted, part));
    digest.search = is_named(SEARCH_TOOLS);
    digest.lookup = digest.search || is_named(LOOKUP_TOOLS);
    let compacts = CONTEXT_TOOLS.iter().all(|words| is_named(words));
    digest.note = compacts || (is_named(NOTE_TOOLS) && !digest.lookup);
    digest.nudge = is_named(NUDGE_TOOLS);
    let Some(args) = args else { return };
    let field = |keys: &[&str]| keys.iter().find_map(|key| args.get(key));
    let command = field(COMMAND_KEYS).unwrap_or(args).as_str().unwrap_or_default();
    let fields = || args.as_object().into_iter().flatten().map(|(_, value)| value);
    let sole_field = || fields().next().filter(|_| digest.search && fields().count() == 1);
    let query = field(SEARCH_KEYS).or_else(sole_field).filter(|query| !writes(query));

    // One word, such as `create`, is a verb whose object may well be the description.
    let is_command_line = command.contains(' ');
    let words = if is_command_line { Words::of_command(args) } else { Words::of_call(args) };
    digest.args = present(words.hash());
    digest.form = form(args, program(command));
    let explained = usize::from(args.get("explanation").is_some());
    digest.note |= field(NOTE_KEYS).is_some() && fields().count() == 1 + explained;
    digest.search |= query.is_some() || SEARCH_TOOLS.contains(&program(command));
    digest.lookup |= digest.search || field(LOOKUP_KEYS).is_some() || looks_up(command);
    let action = field(&["action"]).and_then(Value::as_str).unwrap_or_default();
    digest.nudge |= has_part(action, NUDGE_TOOLS) || NUDGE_ACTIONS.contains(&action);
    digest.nudge |= command_words(command).take(4).any(|word| NUDGE_TOOLS.contains(&word));
    if let Some(query) = query {
        // The same words, looked for in another place, are another search.
        let place = fields().filter(|value| !std::ptr::eq(*value, query));
        let place = place.fold(0, |hash, value| hash ^ Words::of_call(value).hash());
        digest.args_sketch = Words::of_call(query).sketch(place).0;
    }
    // Typing nothing into a terminal is how an agent waits for it.
    let only_waits = is_named(WAIT_TOOLS)
        || field(COMMAND_KEYS).is_some_and(|it| it == "" || it == "wait")
        || field(&["block", "wait"]).is_some_and(|it| it == true);
    let seconds = slept(command).or_else(|| declared_wait(args, only_waits));
    digest.wait_ms = (seconds.unwrap_or(0.0) * 1000.0) as u32;
}

pub(super) fn removes(tool: &str) -> bool {
    has_part(tool, &["delete", "remove", "rm"])
}

/// The words of a name such as `kb_search` or `waitMs`.
fn parts(name: &str) -> impl Iterator<Item = &[u8]> {
    let humps =
        name.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
    humps.flat_map(|hump| hump.split(|byte| !byte.is_ascii_alphabetic()))
}

fn has_part(name: &str, wanted: &[&str]) -> bool {
    parts(name).any(|part| among(wanted, part))
}

/// A database's `query` may well change something.
fn writes(query: &Value) -> bool {
    let verb = query.as_str().and_then(|text| text.split_whitespace().next()).unwrap_or_default();
    has_part(verb, &["alter", "create", "delete", "drop", "insert", "mutation", "update"])
}

/// The words of a command line, after any change of folder.
fn command_words(command: &str) -> impl Iterator<Item = &str> {
    let rest = command.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
    rest.map_or(command, |(_, rest)| rest).split_whitespace()
}

fn program(command: &str) -> &str {
    command_words(command).next().unwrap_or_default()
}

/// The verb is the program, or follows it as in `git grep`. A look-up writes to no file.
fn looks_up(command: &str) -> bool {
    let is_verb = |word| LOOKUP_TOOLS.contains(&word) || SEARCH_TOOLS.contains(&word);
    let tests = matches!(program(command), "test" | "[");
    (tests || command_words(command).take(2).any(is_verb))
        && !command.contains(" > ")
        && !command.contains("<<")
}

fn form(args: &Value, program: &str) -> u32 {
    let keys = args.as_object().into_iter().flatten();
    let keys = keys.fold(0, |sum: u64, (key, _)| sum.wrapping_add(xxh3_64(key.as_bytes())));
    xxh3_64_with_seed(program.as_bytes(), keys) as u32
}

/// The seconds of a `sleep` in a command.
fn slept(command: &str) -> Option<f64> {
    let command = (command.len() <= LONGEST_COMMAND).then_some(command)?;
    let (_, length) = command.split_at(SLEEP.find(command.as_bytes())?.end() - 1);
    let length = length.split(|it: char| it != '.' && !it.is_ascii_alphanumeric()).next()?;
    seconds(length, "")
}

/// The seconds of an argument such as `wait_ms`.
fn declared_wait(args: &Value, only_waits: bool) -> Option<f64> {
    let waits = |key: &str| has_part(key, WAIT_KEYS) || (only_waits && has_part(key, LENGTH_KEYS));
    args.as_object()?.iter().filter(|(key, _)| waits(key)).find_map(|(key, value)| match value {
        Value::String(length) => seconds(length, key),
        other => Some(other.as_f64()? * unit(key)),
    })
}

/// Reads `90`, `2m` or `5 minutes`. A bare number takes its unit from `key`.
fn seconds(length: &str, key: &str) -> Option<f64> {
    let digits = length.find(|it: char| it != '.' && !it.is_ascii_digit());
    let (number, suffix) = length.split_at(digits.unwrap_or(length.len()));
    Some(number.parse::<f64>().ok()? * unit(if suffix.is_empty() { key } else { suffix }))
}

/// The seconds in the unit that `name` mentions.
fn unit(name: &str) -> f64 {
    match name {
        _ if has_part(name, &["ms", "millis", "milliseconds"]) => 0.001,
        _ if has_part(name, &["m", "min", "mins", "minute", "minutes"]) => 60.0,
        _ if has_part(name, &["h", "hour", "hours"]) => 3600.0,
        _ => 1.0,
    }
}
