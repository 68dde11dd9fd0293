//! What is said in a conversation, in no provider's words.

use std::collections::BTreeMap;

use fleetward_proto::{Json, Usage};
use serde_json::json;

use super::mend::mend;
use crate::json::Raw;

pub const BYTES_PER_TOKEN: usize = 4;
/// No model makes more in one turn.
pub const MOST_CALLS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// What a stream's later pieces of it go by.
    pub slot: u64,
    pub id: String,
    pub tool: String,
    pub args: String,
    /// `args` is free text, and not meant as JSON.
    pub is_free_text: bool,
}

impl Call {
    /// Most providers write arguments as JSON inside a string, and some as they are.
    pub fn add_args(&mut self, args: Raw<'_>) {
        if args.is_string() {
            self.args.push_str(&args.string());
        } else if !args.is_null() {
            self.args.push_str(args.text());
        }
    }

    pub fn new(id: Raw<'_>, tool: &str, args: Raw<'_>) -> Self {
        let mut call = Self { id: id.string().into(), tool: tool.into(), ..Self::default() };
        call.add_args(args);
        call
    }

    /// `None` if they are meant as JSON, and there is no telling what a client would make of them.
    pub fn readable_args(&self) -> Option<Json> {
        let parsed = |text: &str| Raw::parse(text).ok().map(Raw::to_json);
        match self.args.trim() {
            _ if self.is_free_text => Some(json!({ "input": self.args }).into()),
            "" => Some(json!({}).into()),
            args if args.contains('{') => parsed(args).or_else(|| parsed(&mend(args))),
            args => parsed(args).or_else(|| Some(Json::string(args))),
        }
    }

    pub fn args(&self) -> Json {
        self.readable_args().unwrap_or_else(|| Json::string(&self.args))
    }
}

/// What a model says before it next listens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<Call>,
}

impl Turn {
    pub fn call_in(&mut self, slot: u64) -> Option<&mut Call> {
        self.calls.iter_mut().rev().take(MOST_CALLS).find(|call| call.slot == slot)
    }
}

/// What a tool gave back.
#[derive(Debug, Default)]
pub struct Outcome<'a> {
    pub call_id: String,
    pub tool: String,
    pub content: Raw<'a>,
    pub ok: Option<bool>,
}

impl Outcome<'_> {
    /// One string, if it is a list of text blocks.
    pub fn content(&self) -> Json {
        let blocks = self.content.text().starts_with('[').then(|| self.content.objects());
        let texts: Vec<_> = blocks.into_iter().flatten().map(|block| block.get("text")).collect();
        match texts[..] {
            _ if texts.is_empty() || !texts.iter().all(|text| text.is_string()) => {
                self.content.to_json()
            }
            [text] => text.to_json(),
            _ => Json::string(&Vec::from_iter(texts.iter().map(|it| it.string())).join("\n")),
        }
    }
}

#[derive(Debug)]
pub enum Message<'a> {
    Model(Turn),
    /// What the model is told: a person's words, tools' results or both.
    Told {
        text: String,
        results: Vec<Outcome<'a>>,
    },
    Instruction,
}

impl<'a> Message<'a> {
    pub fn words(content: Raw<'_>) -> Self {
        Self::Told { text: text_of(content), results: Vec::new() }
    }

    pub fn result(result: Outcome<'a>) -> Self {
        Self::Told { text: String::new(), results: vec![result] }
    }
}

/// Of a string, or of a list of blocks.
pub fn text_of(content: Raw<'_>) -> String {
    let texts = content.items().into_iter();
    texts.map(|block| if block.is_string() { block } else { block.get("text") }.string()).collect()
}

/// A provider's answer, as far as it has come.
#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    /// If a later request can go on from it by this.
    pub id: String,
    pub choices: BTreeMap<u64, Turn>,
    pub usage: Usage,
    /// `usage` is the bill, and not a count so far.
    pub is_billed: bool,
    pub logprobs: Vec<f32>,
    /// What the provider said went wrong.
    pub error: Option<String>,
    /// It has a tool call in a form that cannot be judged.
    pub is_opaque: bool,
    produced_bytes: usize,
    produced_pieces: usize,
}

impl Answer {
    pub fn choice(&mut self, index: u64) -> &mut Turn {
        self.choices.entry(index).or_default()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.choices.values().flat_map(|turn| &turn.calls)
    }

    pub fn has_calls(&self) -> bool {
        self.calls().next().is_some()
    }

    pub fn say(&mut self, choice: u64, text: &str) {
        self.count(text);
        self.choice(choice).text.push_str(text);
    }

    /// Counts output towards the estimate.
    pub fn count(&mut self, output: &str) {
        self.produced_bytes += output.len();
        self.produced_pieces += usize::from(!output.is_empty());
    }

    pub fn produced_bytes(&self) -> usize {
        self.produced_bytes
    }

    /// Some servers send zeros where they have not counted.
    pub fn bill(&mut self, usage: Usage) {
        if usage != Usage::default() {
            (self.usage, self.is_billed) = (usage, true);
        }
    }

    pub fn add_logprobs(&mut self, tokens: Raw<'_>, key: &str) {
        let logprobs = tokens.objects().map(|token| token.get(key).number().unwrap_or(0.0));
        self.logprobs.extend(logprobs.map(|logprob| logprob as f32));
    }

    pub fn note_error(&mut self, error: Raw<'_>) {
        if !error.is_null() {
            let message = if error.is_string() { error } else { error.get("message") };
            self.error = Some(message.string().into());
        }
    }

    /// The bill, or else the counts so far, with the output no less than what was seen.
    pub fn used(&self, input_estimate: u64) -> Usage {
        if self.is_billed {
            return self.usage;
        }
        let seen = self.produced_bytes.div_ceil(BYTES_PER_TOKEN).max(self.produced_pieces);
        let Usage { input_tokens, output_tokens, .. } = self.usage;
        Usage {
            input_tokens: if input_tokens == 0 { input_estimate } else { input_tokens },
            output_tokens: output_tokens.max(seen as u64),
            ..self.usage
        }
    }
}
