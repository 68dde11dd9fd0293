//! What the server says about its tools.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use fleetward_core::ids;
use fleetward_core::policy::Schema;
use fleetward_proto::{BlastRadius, Contract, Json, Reversibility};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::ambiguity::ambiguous_key;
use crate::json::{self, Object};

const MAX_TOOLS: usize = 10_000;
/// A larger definition is reported as its hash, and teaches nothing.
const MAX_DEFINITION_BYTES: usize = 256 << 10;
const REPORT_BYTES: usize = 1 << 20;
/// The lowest trust level of a call that changes something.
const CHANGES: u32 = 3;

#[derive(Default)]
pub struct Catalog(Mutex<HashMap<String, Arc<Tool>>>);

#[derive(Default)]
pub struct Tool {
    definition: Value,
    /// The server has said that its list has changed, so the schemas may no longer hold.
    stale: AtomicBool,
    input: OnceLock<Option<Schema>>,
    output: OnceLock<Option<Schema>>,
}

impl Catalog {
    /// An unlisted tool declares nothing.
    pub fn tool(&self, name: &str) -> Arc<Tool> {
        self.0.lock().get(name).cloned().unwrap_or_default()
    }

    pub fn doubt(&self) {
        self.0.lock().values().for_each(|tool| tool.stale.store(true, Ordering::Relaxed));
    }

    /// Takes in a page of the list. Gives its definitions by name, in parts that fit in an event.
    pub fn learn(&self, tools: &str) -> Vec<Json> {
        let mut listed = BTreeMap::<_, Vec<_>>::new();
        for text in json::items(tools).unwrap_or_default() {
            let name = Object::parse(text).ok().and_then(|it| json::string(it.member("name")?));
            listed.entry(name.unwrap_or_default()).or_default().push(text);
        }
        let (mut parts, mut room) = (Vec::<Map<_, _>>::new(), 0);
        for (name, texts) in listed {
            // A client may use either of two tools of one name, so both count.
            let text = if let [only] = *texts { only } else { &format!("[{}]", texts.join(",")) };
            let definition = definition(text);
            let bytes = name.len() + text.len().min(MAX_DEFINITION_BYTES);
            if bytes >= room {
                parts.push(Map::new());
                room = REPORT_BYTES;
            }
            room = room.saturating_sub(bytes);
            self.put(&name, &definition);
            if let Some(part) = parts.last_mut() {
                part.insert(name, definition);
            }
        }
        parts.into_iter().map(|part| Value::Object(part).into()).collect()
    }

    fn put(&self, name: &str, definition: &Value) {
        let mut tools = self.0.lock();
        match tools.get(name) {
            Some(known) if known.definition == *definition => {
                known.stale.store(false, Ordering::Relaxed);
            }
            None if tools.len() >= MAX_TOOLS => {}
            _ => {
                let tool = Tool { definition: definition.clone(), ..Tool::default() };
                tools.insert(name.to_owned(), Arc::new(tool));
            }
        }
    }
}

fn definition(text: &str) -> Value {
    // In a report it lies one level deeper, and must still be readable there.
    let wrapped = (text.len() <= MAX_DEFINITION_BYTES).then(|| json::value(&format!("[{text}]")));
    match wrapped.flatten() {
        Some(mut wrapped) => wrapped[0].take(),
        None => json!({ "too_large": ids::derive("hash", &[text]) }),
    }
}

impl Tool {
    pub fn input_schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    /// Only what the server admits to. That a tool is harmless is never taken on its word.
    pub fn hints(&self) -> Option<Contract> {
        let hint = |name: &str| self.definition["annotations"][name].as_bool();
        let mut contract = Contract::default();
        if hint("readOnlyHint") == Some(false) {
            contract.trust_level = CHANGES;
        }
        if hint("destructiveHint") == Some(true) && hint("readOnlyHint") != Some(true) {
            contract.trust_level = CHANGES;
            contract.set_reversibility(Reversibility::Irreversible);
        }
        if hint("openWorldHint") == Some(true) {
            contract.set_blast_radius(BlastRadius::External);
        }
        Some(contract).filter(|contract| *contract != Contract::default())
    }

    /// A server in Go would read `Amount` as `amount`, which a rule about `amount` would not see.
    pub fn misread_argument(&self, arguments: &str) -> Option<String> {
        let declared = self.input_schema()["properties"].as_object().into_iter().flatten();
        let declared: Vec<_> = declared.map(|(name, _)| name.as_str()).collect();
        let arguments = Object::parse(arguments).ok()?;
        let key = ambiguous_key(&arguments, &declared)?;
        Some(format!("`{key}` could be taken for another argument"))
    }

    pub fn input_violation(&self, arguments: &str) -> Option<String> {
        self.schema(&self.input, "inputSchema")?.violation(&json::value(arguments)?)
    }

    pub fn output_violation(&self, structured: Option<&Value>) -> Option<String> {
        let schema = self.schema(&self.output, "outputSchema")?;
        structured.map_or(Some("there is no structured content".into()), |it| schema.violation(it))
    }

    /// Compiled on first use. One that cannot be, such as one with a remote `$ref`, binds nothing.
    fn schema<'a>(&self, compiled: &'a OnceLock<Option<Schema>>, key: &str) -> Option<&'a Schema> {
        let schema = self.definition.get(key).filter(|_| !self.stale.load(Ordering::Relaxed))?;
        compiled.get_or_init(|| Schema::declared(schema)).as_ref()
    }
}
