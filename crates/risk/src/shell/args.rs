//! Sorts a command's arguments into flags and operands.

use crate::knowledge::{Pattern, Pick, Picks, glob};

pub struct Args<'a> {
    all: &'a [String],
    flags: Vec<Flag<'a>>,
    pub operands: Vec<&'a str>,
    /// Where each operand is in `all`.
    positions: Vec<usize>,
}

struct Flag<'a> {
    /// As written, without its value: `--force`, `-delete`, or a cluster such as `-rf`.
    name: &'a str,
    value: Option<&'a str>,
    /// Where the arguments after the flag and its value start.
    end: usize,
}

impl Flag<'_> {
    /// Whether this is `wanted`, or a cluster that includes it.
    fn is(&self, wanted: &str) -> bool {
        match (wanted.as_bytes(), self.name.as_bytes()) {
            (b"--", name) => name == b"--",
            ([b'-', letter], [b'-', cluster @ ..]) => {
                !cluster.starts_with(b"-") && cluster.contains(letter)
            }
            // Long flags can be abbreviated.
            ([b'-', b'-', ..], [b'-', b'-', _, _, _, ..]) if wanted == "--recursive" => {
                wanted.starts_with(self.name)
            }
            _ => glob(wanted, self.name),
        }
    }

    /// Whether the value belongs to `wanted`: in a cluster it belongs to the last letter.
    fn gives_value_to(&self, wanted: &str) -> bool {
        self.is(wanted) && (wanted.len() > 2 || self.name.ends_with(wanted.trim_start_matches('-')))
    }
}

impl<'a> Args<'a> {
    pub fn new(all: &'a [String], takes_value: impl Fn(&str) -> bool, flags_first: bool) -> Self {
        let mut args = Self { all, flags: Vec::new(), operands: Vec::new(), positions: Vec::new() };
        let mut flags_ended = false;
        let mut rest = all.iter().map(String::as_str).enumerate();
        while let Some((at, arg)) = rest.next() {
            // `bash +x` turns an option off.
            if flags_first && !flags_ended && arg.starts_with('+') {
                continue;
            }
            if flags_ended || !arg.starts_with('-') || arg == "-" {
                args.operands.push(arg);
                args.positions.push(at);
                flags_ended |= flags_first;
                continue;
            }
            flags_ended = arg == "--";
            let (name, attached, wants_value) = split_flag(arg, &takes_value);
            let next = if wants_value && attached.is_none() { rest.next() } else { None };
            let end = next.map_or(at, |(at, _)| at) + 1;
            args.flags.push(Flag { name, value: attached.or(next.map(|(_, value)| value)), end });
        }
        args
    }

    /// Whether a flag is present. `--name=pattern` also tests its value.
    pub fn has(&self, wanted: &str) -> bool {
        match wanted.split_once('=') {
            Some((name, pattern)) => self.values(name).any(|value| glob(pattern, value)),
            None => self.flags.iter().any(|flag| flag.is(wanted)),
        }
    }

    pub fn values(&self, wanted: &str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |flag| flag.gives_value_to(wanted))
            .filter_map(|flag| flag.value)
    }

    pub fn matches(&self, pattern: &Pattern) -> bool {
        pattern.matches(&self.operands, |flag| self.has(flag))
    }

    /// Whether the program is asked only to say what it would do.
    pub fn is_rehearsal(&self) -> bool {
        self.flags.iter().any(|flag| {
            matches!(flag.name, "--help" | "-help" | "--dry-run" | "--dryrun" | "-WhatIf")
                && !matches!(flag.value, Some("none" | "false" | "0"))
        })
    }

    /// The arguments from an operand on, flags included.
    pub fn starting_at(&self, operand: usize) -> &'a [String] {
        self.positions.get(operand).map_or(&[], |&at| &self.all[at..])
    }

    /// The picked arguments, one by one.
    pub fn pick(&self, picks: &Picks) -> Vec<&'a str> {
        let mut picked = Vec::new();
        for pick in &picks.0 {
            match pick {
                Pick::Operand(at) => picked.extend(self.operands.get(*at)),
                Pick::From(at) => picked.extend(self.operands.iter().skip(*at)),
                Pick::Last => picked.extend(self.operands.last()),
                Pick::BeforeLast => picked.extend(self.operands.iter().rev().skip(1)),
                Pick::Flag(flag) | Pick::FromFlag(flag) => picked.extend(self.values(flag)),
                Pick::Prefix(prefix) => picked.extend(self.all.iter().filter_map(|arg| {
                    // A form field names its file as `field=@path`.
                    arg.strip_prefix(prefix).or_else(|| arg.split_once('=')?.1.strip_prefix(prefix))
                })),
                Pick::Stdin => {}
            }
        }
        picked
    }

    /// The command line that starts at the first pick that is present.
    pub fn pick_command(&self, picks: &Picks) -> Vec<String> {
        let command = |pick: &Pick| match pick {
            Pick::From(at) => {
                Some(self.starting_at(*at).to_vec()).filter(|command| !command.is_empty())
            }
            Pick::FromFlag(wanted) => {
                let flag = self.flags.iter().find(|flag| flag.gives_value_to(wanted))?;
                Some(
                    flag.value
                        .map(str::to_owned)
                        .into_iter()
                        .chain(self.all[flag.end..].iter().cloned())
                        .collect(),
                )
            }
            _ => None,
        };
        picks.0.iter().find_map(command).unwrap_or_default()
    }
}

/// The flag's name, any value attached to it, and whether it takes one.
fn split_flag(arg: &str, takes_value: impl Fn(&str) -> bool) -> (&str, Option<&str>, bool) {
    if takes_value(arg) {
        return (arg, None, true);
    }
    if !arg.starts_with("--") {
        let letters = arg
            .bytes()
            .enumerate()
            .skip(1)
            .take_while(|(_, letter)| letter.is_ascii_alphanumeric());
        for (at, letter) in letters {
            let listed = |flag: &[u8]| str::from_utf8(flag).is_ok_and(&takes_value);
            let required = listed(&[b'-', letter]);
            if required || listed(&[b'-', letter, b'*']) {
                let (name, value) = arg.split_at(at + 1);
                return (name, Some(value).filter(|value| !value.is_empty()), required);
            }
        }
    }
    arg.split_once('=').map_or((arg, None, false), |(name, value)| (name, Some(value), false))
}
