//! Settings as their author wrote them, so that an override changes only what it names.
//!
//! Only a field knows whether `1.10` is a number or a model's name. So such values keep their
//! spelling here, and merged layers are read as YAML again, by the parser that checked each one.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::error::{self, ConfigError};

/// Its `Display` is YAML on one line, with sorted keys and no comments.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Written {
    #[default]
    Nothing,
    /// As it is spelt in YAML.
    Scalar(String),
    List(Vec<Written>),
    Map(BTreeMap<String, Written>),
}

impl Written {
    /// The whole file, less the sections that are left empty.
    pub(super) fn parse(name: &str, yaml: &str) -> Result<Self, ConfigError> {
        let sections: Option<BTreeMap<String, Spanned<Node>>> = error::parse(name, yaml)?;
        let mut sections = Self::entries(sections.unwrap_or_default(), yaml);
        sections.retain(|_, section| *section != Self::Nothing);
        Ok(if sections.is_empty() { Self::Nothing } else { Self::Map(sections) })
    }

    fn entries(nodes: BTreeMap<String, Spanned<Node>>, yaml: &str) -> BTreeMap<String, Self> {
        nodes.into_iter().map(|(key, node)| (key, Self::new(node, yaml))).collect()
    }

    fn new(node: Spanned<Node>, yaml: &str) -> Self {
        match node.value {
            Node::Nothing => Self::Nothing,
            Node::Text(text) => Self::Scalar(Value::from(text).to_string()),
            Node::Bare => {
                let spelling = error::byte_range(node.defined).and_then(|range| yaml.get(range));
                Self::Scalar(spelling.unwrap_or_default().to_owned())
            }
            Node::List(items) => {
                Self::List(items.into_iter().map(|item| Self::new(item, yaml)).collect())
            }
            Node::Map(nodes) => Self::Map(Self::entries(nodes, yaml)),
        }
    }

    pub(super) fn get(&self, key: &str) -> &Self {
        match self {
            Self::Map(entries) => entries.get(key).unwrap_or(&Self::Nothing),
            _ => &Self::Nothing,
        }
    }

    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Maps merge key by key, and an empty section changes nothing. Anything else is replaced.
    pub(super) fn lay_over(&self, below: &mut Self) {
        match (self, below) {
            (Self::Map(above), Self::Map(below)) => {
                for (key, value) in above {
                    value.lay_over(below.entry(key.clone()).or_default());
                }
            }
            (Self::Nothing, Self::Map(_)) => {}
            (above, below) => below.clone_from(above),
        }
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Scalar(spelling) => f.write_str(spelling),
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().try_for_each(|item| write!(f, "{item}, "))?;
                f.write_str("]")
            }
            Self::Map(entries) => {
                f.write_str("{")?;
                for (key, value) in entries {
                    write!(f, "{}: {value}, ", Value::from(key.as_str()))?;
                }
                f.write_str("}")
            }
        }
    }
}

/// What the parser makes of a value when it has no field to go by.
enum Node {
    Nothing,
    Text(String),
    /// It looks like a number or a boolean.
    Bare,
    List(Vec<Spanned<Node>>),
    Map(BTreeMap<String, Spanned<Node>>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value; put this one in quotes")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Nothing)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Node, E> {
        Ok(Node::Bare)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Node, E> {
        Ok(Node::Bare)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Node, E> {
        Ok(Node::Bare)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Node, E> {
        Ok(Node::Bare)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Node, A::Error> {
        Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(items)).map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Node, A::Error> {
        BTreeMap::deserialize(serde::de::value::MapAccessDeserializer::new(entries)).map(Node::Map)
    }
}
