//! Works out what kind of call this is from the tool's name and the shape of its arguments.

mod amount;
mod fields;
mod http;
mod language;
mod phrase;

use serde_json::Value;

pub use http::assess_request;
pub use phrase::{assess_command_words, split_words};

use crate::knowledge::{Class, Harm};
use crate::path::{self, Touch};
use crate::review::{HOLD, ORDINARY, Review};
use crate::{Effect, Hints, limits};
use fields::{Facts, Field};

/// The most words in the name of an action. Anything longer is read as a sentence.
const ACTION_WORDS: usize = 3;

pub fn assess(review: &mut Review<'_>, tool: &str, args: &Value, hints: &Hints<'_>) {
    let mut fields = fields::flatten(review, args);
    let decoded: Vec<Value> =
        fields.iter().filter_map(|field| field.embedded_json(review.index)).collect();
    for value in &decoded {
        fields.extend(fields::flatten(review, value));
    }
    // Once decoded, the arguments as a whole are not text in any other language.
    if fields[0].embedded_json(review.index).is_some() {
        fields.remove(0);
    }
    let index = review.index;

    let named_folder = fields
        .iter()
        .filter(|field| field.is(index, Class::FolderArg))
        .find_map(|field| field.value.as_str());
    let mut call = Call {
        tool,
        name: phrase::words(index, tool),
        own_name: phrase::words(index, tool.rsplit("__").next().unwrap_or(tool)),
        folder: path::resolve(review.start_folder(), named_folder.unwrap_or(".")),
        facts: Facts::gather(index, &fields),
        has_command: fields.iter().any(|field| field.is(index, Class::ShellArg)),
        fields: &fields,
        review,
    };
    call.facts.environment =
        call.facts.environment.max(index.environment(call.name.iter().map(String::as_str)));

    let explained = call.assess_languages(hints) | call.assess_as_request();
    call.assess_intent(hints.effect, explained);
}

struct Call<'a, 'k> {
    review: &'a mut Review<'k>,
    tool: &'a str,
    name: Vec<String>,
    /// The name without the server's prefix in `mcp__server__tool`.
    own_name: Vec<String>,
    folder: String,
    fields: &'a [Field<'a>],
    /// Some argument holds a command, to which an argument list would belong.
    has_command: bool,
    facts: Facts,
}

impl<'a> Call<'a, '_> {
    fn named(&self, class: Class) -> bool {
        self.name.iter().any(|word| self.review.index.is(word, class))
    }

    fn texts(&self, class: Class) -> Vec<&'a str> {
        let fields = self.fields.iter().filter(|field| field.is(self.review.index, class));
        fields.flat_map(|field| fields::strings(field.value)).collect()
    }

    /// Scores the call as an HTTP request, and says whether it is one.
    fn assess_as_request(&mut self) -> bool {
        let is_client = self.named(Class::HttpTool);
        let url = self
            .texts(Class::UrlArg)
            .pop()
            .or_else(|| self.texts(Class::PathArg).pop().filter(|_| is_client));
        let given =
            self.fields.iter().filter(|field| field.key.ends_with("method") || field.key == "verb");
        let in_name = self.own_name.iter().map(String::as_str).filter(|_| is_client);
        let method = given
            .filter_map(|field| field.value.as_str())
            .chain(in_name)
            .find(|word| http::is_method(word));
        let Some((method, url)) = method.zip(url) else { return false };
        http::assess_with_facts(self.review, self.tool, method, url, self.facts.clone());
        true
    }

    /// Scores what the tool's name, its `action` argument and its contract say that it does.
    fn assess_intent(&mut self, declared: Option<Effect>, explained: bool) {
        let index = self.review.index;
        let by_name = phrase::judge(index, &self.own_name, &self.facts);
        let harm = match declared {
            Some(effect) if by_name.is_none_or(|harm| harm.effect != effect) => {
                phrase::judge_declared(index, effect, &self.own_name, &self.facts)
            }
            // The `post` in `http_post` adds nothing to the request itself.
            None if explained => by_name.filter(|harm| harm.risk >= HOLD),
            _ => by_name,
        };
        if let Some(harm) = harm {
            self.note(harm, &self.own_name.clone());
        }
        if explained {
            return;
        }

        let actions = [self.texts(Class::ActionArg), self.texts(Class::ShellArg)].concat();
        for action in actions
            .into_iter()
            .filter(|action| action.split(' ').nth(ACTION_WORDS).is_none())
            .take(limits::DEPTH)
        {
            // The name supplies the noun in `manage_database` with `{"action": "drop"}`.
            let nouns = self.own_name.iter().filter(|word| !phrase::is_verb(index, word)).cloned();
            let words: Vec<String> = nouns.chain(phrase::words(index, action)).collect();
            if let Some(harm) = phrase::judge(index, &words, &self.facts) {
                self.note(harm, &words);
            }
        }
        if self.review.found.reason.is_empty() {
            self.review.note(ORDINARY, Effect::Write, self.tool, "is not known to be dangerous");
        }
    }

    /// Records a harm. One that is done to files is scored by where they are.
    fn note(&mut self, harm: &Harm, words: &[String]) {
        let index = self.review.index;
        let says = |wanted: &str| words.iter().any(|word| word == wanted);
        let touch = match harm.effect {
            Effect::Destroy if says("file") && !self.facts.recursive => Some(Touch::Delete),
            Effect::Destroy => Some(Touch::DeleteTree),
            Effect::Write if says("write") => Some(Touch::Overwrite),
            Effect::Write => Some(Touch::Write),
            _ => None,
        };
        if says("move") || says("rename") {
            for source in
                self.texts(Class::SourceArg).into_iter().filter(|source| source.contains('/'))
            {
                self.review.note_path(self.tool, Touch::Move, &self.folder, source);
            }
        }
        let on_files = words.iter().any(|word| index.is(word, Class::FileNoun))
            || !phrase::has_noun(index, words);
        match (touch, self.texts(Class::PathArg)) {
            (Some(touch), paths) if on_files && paths.iter().any(|path| !path.is_empty()) => {
                paths
                    .iter()
                    .for_each(|path| self.review.note_path(self.tool, touch, &self.folder, path));
            }
            _ => self.review.note_harm(harm, self.tool, self.facts.environment),
        }
    }
}
