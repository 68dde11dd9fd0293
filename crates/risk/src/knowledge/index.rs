//! The user's knowledge joined with the built-in, arranged for look-up.

use foldhash::HashMap;

use super::{Class, Function, Knowledge, Program};
use crate::review::Environment;

const BUILT_IN: [&str; 6] = [
    include_str!("../../knowledge/system.yaml"),
    include_str!("../../knowledge/development.yaml"),
    include_str!("../../knowledge/infrastructure.yaml"),
    include_str!("../../knowledge/languages.yaml"),
    include_str!("../../knowledge/tools.yaml"),
    include_str!("../../knowledge/places.yaml"),
];

#[derive(Debug, Default)]
pub struct Index {
    pub knowledge: Knowledge,
    programs: HashMap<String, Vec<usize>>,
    functions: HashMap<String, usize>,
    meanings: HashMap<String, Meaning>,
}

/// All that one word can mean.
#[derive(Clone, Debug, Default)]
pub struct Meaning {
    classes: u64,
    /// The positions of the actions that have it as a verb.
    pub verb_of: Vec<usize>,
    pub noun: bool,
}

impl Index {
    pub fn new(extra: Knowledge) -> Self {
        let mut index = Self::default();
        index.add(extra);
        for yaml in BUILT_IN {
            index.add(
                serde_saphyr::from_str(yaml).expect("every test loads the built-in knowledge"),
            );
        }
        index
    }

    /// Adds knowledge behind what is already there.
    fn add(&mut self, more: Knowledge) {
        let known = &mut self.knowledge;
        for program in more.programs {
            for name in program.names.iter() {
                self.programs.entry(name.to_lowercase()).or_default().push(known.programs.len());
            }
            known.programs.push(program);
        }
        for function in more.functions {
            for name in function.names.iter() {
                self.functions.entry(name.to_owned()).or_insert(known.functions.len());
            }
            known.functions.push(function);
        }
        for action in more.actions {
            for verb in action.verbs.iter() {
                self.meanings.entry(verb.to_owned()).or_default().verb_of.push(known.actions.len());
            }
            for noun in action.nouns.iter().flat_map(|nouns| nouns.iter()) {
                self.meanings.entry(noun.to_owned()).or_default().noun = true;
            }
            known.actions.push(action);
        }
        for (class, words) in more.words {
            for word in words.iter() {
                self.meanings.entry(word.to_owned()).or_default().classes |= 1 << class as u32;
            }
        }
        for (name, value) in more.variables {
            known.variables.entry(name).or_insert(value);
        }
        known.statements.extend(more.statements);
        known.places.extend(more.places);
    }

    /// The entries for a program, the user's first. `python3.12` falls back on `python`, and `mkfs.ext4` on `mkfs`.
    pub fn programs(&self, name: &str) -> impl Iterator<Item = &Program> + Clone + use<'_> {
        let family = || {
            // A container image may be named after its program, with a tag.
            let stem = name.strip_suffix(".exe").or(name.split(':').next())?;
            let stem = if stem.starts_with("mkfs.") { "mkfs" } else { stem };
            self.programs.get(stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        };
        self.programs
            .get(name)
            .or_else(family)
            .into_iter()
            .flatten()
            .map(|&at| &self.knowledge.programs[at])
    }

    pub fn knows_program(&self, name: &str) -> bool {
        self.programs(name).next().is_some()
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.get(name).map(|&at| &self.knowledge.functions[at])
    }

    pub fn meaning(&self, word: &str) -> Option<&Meaning> {
        self.meanings.get(word)
    }

    pub fn is(&self, word: &str, class: Class) -> bool {
        self.meaning(word).is_some_and(|meaning| meaning.classes & (1 << class as u32) != 0)
    }

    /// The environment that any of `texts` names. Production wins over the others.
    pub fn environment<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Environment {
        let named = |text: &str| {
            let text = text
                .to_ascii_lowercase()
                .replace("non-prod", "nonprod")
                .replace("pre-prod", "preprod");
            let environments =
                text.split(|c: char| !c.is_ascii_alphabetic()).map(|word| match word {
                    _ if self.is(word, Class::Production) => Environment::Production,
                    _ if self.is(word, Class::Sandbox) => Environment::Sandbox,
                    _ => Environment::Unnamed,
                });
            environments.max()
        };
        texts.into_iter().filter_map(named).max().unwrap_or_default()
    }
}
