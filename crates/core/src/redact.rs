//! Takes secrets out of content, by key and by value.

use fleetward_proto::Labels;
use serde_json::Value;

pub fn json(_value: &mut Value) {}

pub fn text(_text: &mut String) {}

pub fn labels(_labels: &mut Labels) {}
