//! Variables, and the expansion of words into arguments.

use std::rc::Rc;

use super::syntax::{Part, Word, split_assignment};
use super::{Scope, Shell, Stream};
use crate::limits;
use crate::review::UNKNOWN;

/// Separates the items of an array, and the fields of a word while it is being expanded.
const SEPARATOR: &str = "\u{1f}";
const POSITIONAL: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

impl Shell<'_, '_> {
    /// Expands words into arguments.
    pub(super) fn expand(&mut self, words: &[Word], input: &Stream) -> Vec<String> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            let is_assignment =
                matches!(word.first(), Some(Part::Bare(text)) if split_assignment(text).is_some());
            let text = self.expand_word(word, !is_assignment, input);
            let has_braces =
                word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')));
            if has_braces && text.contains(',') {
                self.expand_braces(text, &mut args);
            } else if text.contains(SEPARATOR) && !is_assignment {
                args.extend(
                    text.split(SEPARATOR).filter(|field| !field.is_empty()).map(str::to_owned),
                );
            } else if !text.is_empty() || word.iter().any(|part| matches!(part, Part::Quoted(_))) {
                args.push(text);
            }
        }
        args
    }

    /// Expands a word that is not split, such as the target of a redirection.
    pub(super) fn expand_whole(&mut self, word: &Word, input: &Stream) -> String {
        self.expand_word(word, false, input)
    }

    fn expand_word(&mut self, word: &Word, split: bool, input: &Stream) -> String {
        let mut text = String::new();
        for part in word {
            let (value, quoted) = match part {
                Part::Bare(literal) | Part::Quoted(literal) => {
                    if !self.review.spend(literal.len() + 1) {
                        break;
                    }
                    text += literal;
                    continue;
                }
                Part::Variable { quoted, .. } | Part::Substitution { quoted, .. } => {
                    (self.value(part, input), *quoted)
                }
                _ => (self.value(part, input), true),
            };
            if !self.review.spend(value.len() + limits::STEP / 16) {
                break;
            }
            text +=
                &if split && !quoted { value.replace([' ', '\t', '\n'], SEPARATOR) } else { value };
        }
        text
    }

    fn value(&mut self, part: &Part, input: &Stream) -> String {
        if !self.review.descend() {
            return UNKNOWN.into();
        }
        let value = match part {
            Part::Bare(text) | Part::Quoted(text) => text.clone(),
            Part::Variable { name, default, .. } => {
                let default = default.as_ref().map(|default| self.expand_whole(default, input));
                self.get(name)
                    .filter(|value| !value.is_empty() || default.is_none())
                    .or(default)
                    .unwrap_or(UNKNOWN.into())
            }
            Part::Substitution { script, .. } => {
                match self.subshell(|shell| shell.script(script, input)) {
                    Stream::Text(text) => text.trim_end_matches('\n').to_owned(),
                    other => {
                        self.spliced_secret |= matches!(other, Stream::Secret);
                        UNKNOWN.into()
                    }
                }
            }
            Part::Process(script) => {
                let output = self.subshell(|shell| shell.script(script, input));
                let file = format!("/dev/fd/{}", self.files.len());
                self.files.insert(file.clone(), output);
                file
            }
            Part::Array(items) => self.expand(items, input).join(SEPARATOR),
            Part::Arithmetic(inner) => {
                self.expand_whole(inner, input);
                "0".to_owned()
            }
            Part::Opaque(inner) => {
                self.expand_whole(inner, input);
                UNKNOWN.into()
            }
        };
        self.review.ascend();
        value
    }

    /// Expands `a{b,c}` into `ab` and `ac`. Ranges are left as they are: no number makes a path more dangerous.
    fn expand_braces(&mut self, text: String, args: &mut Vec<String>) {
        let mut pending = vec![text];
        while let Some(text) = pending.pop() {
            let Some((before, choices, after)) = split_braces(&text) else {
                args.extend(
                    text.split(SEPARATOR).filter(|field| !field.is_empty()).map(str::to_owned),
                );
                continue;
            };
            for choice in choices.rsplit(',') {
                if !self.review.spend(text.len() + limits::STEP) {
                    return;
                }
                pending.push([before, choice, after].concat());
            }
        }
    }

    fn get(&self, name: &str) -> Option<String> {
        let name = if name == "*" { "@" } else { name };
        match (self.scope.variables.get(name), name) {
            (Some(value), _) => Some(value.to_string()),
            (None, "PWD") => Some(self.scope.folder.to_string()),
            (None, _) => self.review.index.knowledge.variables.get(name).cloned(),
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        if self.scope.variables.len() >= limits::VARIABLES {
            self.review.note_limit();
        } else if self.review.spend(name.len() + value.len() + self.scope.variables.len()) {
            Rc::make_mut(&mut self.scope.variables).insert(name.into(), value.into());
        }
    }

    /// Carries out `NAME=value`, and says whether the text has that form.
    pub(super) fn assign(&mut self, text: &str) -> bool {
        let Some((target, value)) = split_assignment(text) else { return false };
        let name = target.split(['+', '[']).next().unwrap_or(target);
        if name == target {
            self.set(name, value);
        } else {
            // Whether this extends a string or an array is not tracked, so the value is taken to be both.
            let old = self.get(name).unwrap_or_default();
            self.set(name, &[&old, value, SEPARATOR, value].concat());
        }
        true
    }

    /// `$0` and the arguments after it, as far as they are known.
    pub(super) fn positional(&self) -> Vec<String> {
        let rest = self.get("@").unwrap_or_default();
        let rest = rest.split(SEPARATOR).filter(|arg| !arg.is_empty()).map(str::to_owned);
        self.get("0").into_iter().chain(rest).collect()
    }

    pub(super) fn set_positional(&mut self, argv: &[String]) {
        if self.scope.variables.contains_key("0") {
            Rc::make_mut(&mut self.scope.variables)
                .retain(|name, _| &**name != "@" && !POSITIONAL.contains(&&**name));
        }
        for (name, value) in POSITIONAL.iter().zip(argv) {
            self.set(name, value);
        }
        if let [_, args @ ..] = argv {
            self.set("@", &args.join(SEPARATOR));
        }
    }

    /// After code that may not have run, a variable that it changed may hold either value.
    pub(super) fn doubt_changes_since(&mut self, before: &Scope) {
        if Rc::ptr_eq(&before.variables, &self.scope.variables) {
            return;
        }
        for (name, old) in before.variables.iter() {
            let Some(new) =
                self.scope.variables.get(name).filter(|new| !Rc::ptr_eq(new, old) && *new != old)
            else {
                continue;
            };
            let either = [old, SEPARATOR, new].concat();
            self.set(name, &either);
        }
    }
}

/// Splits around the first innermost pair of braces that holds a comma.
fn split_braces(text: &str) -> Option<(&str, &str, &str)> {
    let (mut open, mut comma) = (None, false);
    for (at, byte) in text.bytes().enumerate() {
        match (byte, open) {
            (b'{', _) => (open, comma) = (Some(at), false),
            (b',', _) => comma = true,
            (b'}', Some(open)) if comma => {
                return Some((text.get(..open)?, text.get(open + 1..at)?, text.get(at + 1..)?));
            }
            (b'}', _) => open = None,
            _ => {}
        }
    }
    None
}
