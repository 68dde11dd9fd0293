//! Values to bind, and queries whose conditions depend on what the caller asked for.

use std::borrow::Cow;
use std::fmt::Write;

use fleetward_proto::{MAX_ROWS, Timestamp};

const DEFAULT_LIMIT: u32 = 100;

/// A null keeps its type, which Postgres needs.
#[derive(Debug)]
pub(crate) enum Param<'a> {
    Bool(Option<bool>),
    Int(Option<i64>),
    Real(Option<f64>),
    Text(Option<Cow<'a, str>>),
    Bytes(Option<Cow<'a, [u8]>>),
}

impl Param<'_> {
    pub(super) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { *number } else { None }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { text.as_deref() } else { None }
    }
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Param::from($value)),*] };
}
pub(crate) use params;

macro_rules! param_from {
    ($($type:ty => $variant:ident($convert:expr),)+) => {$(
        impl<'a> From<$type> for Param<'a> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$type>> for Param<'a> {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

param_from! {
    bool => Bool(bool::from),
    i64 => Int(i64::from),
    u32 => Int(i64::from),
    u64 => Int(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    Timestamp => Int(Timestamp::micros),
    f64 => Real(f64::from),
    &'a str => Text(storable),
    &'a String => Text(storable),
    String => Text(storable),
    &'a [u8] => Bytes(Cow::from),
    Vec<u8> => Bytes(Cow::from),
}

/// Postgres refuses a NUL in text. A look-up would then pass for an outage, and a stage would fail
/// on the same batch for ever.
fn storable<'a>(text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let text = text.into();
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text }
}

/// Protobuf's unset is SQL's null.
pub(super) fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn unless_zero(number: u32) -> Option<u32> {
    Some(number).filter(|number| *number != 0)
}

/// The rows in a page, for the `limit` of a request.
pub fn page_size(limit: u32) -> u32 {
    unless_zero(limit).unwrap_or(DEFAULT_LIMIT).min(MAX_ROWS)
}

/// Only constant text goes into the query; every value is bound.
pub(super) struct Select<'a> {
    pub(super) text: String,
    pub(super) params: Vec<Param<'a>>,
}

impl<'a> Select<'a> {
    pub(super) fn new(select_from: &'static str) -> Self {
        Self { text: format!("{select_from} WHERE TRUE"), params: Vec::new() }
    }

    pub(super) fn push(mut self, text: &'static str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    pub(super) fn bind(mut self, value: impl Into<Param<'a>>) -> Self {
        self.params.push(value.into());
        let _ = write!(self.text, " ${}", self.params.len());
        self
    }

    /// Adds a comparison such as `agent =`, if there is a value to compare with.
    pub(super) fn and(self, comparison: &'static str, value: Option<impl Into<Param<'a>>>) -> Self {
        match value {
            Some(value) => self.push("AND").push(comparison).bind(value),
            None => self,
        }
    }

    pub(super) fn only_if(self, wanted: bool, condition: &'static str) -> Self {
        if wanted { self.push("AND").push(condition) } else { self }
    }

    /// With no values it adds nothing.
    pub(super) fn and_in<P: Into<Param<'a>>>(
        self,
        column: &'static str,
        values: impl IntoIterator<Item = P>,
    ) -> Self {
        let mut values = values.into_iter();
        let Some(first) = values.next() else { return self };
        values
            .fold(self.push("AND").push(column).push("IN (").bind(first), |select, value| {
                select.push(",").bind(value)
            })
            .push(")")
    }

    pub(super) fn page(self, order: &'static str, limit: u32) -> Self {
        self.push("ORDER BY").push(order).push("LIMIT").bind(page_size(limit))
    }
}
