//! Refuses a query that names anything in the database but the views and harmless functions.

use std::collections::HashSet;

use fleetward_core::Refusal;
use fleetward_core::config::Period;
use fleetward_proto::Timestamp;

use super::VIEWS;
use super::tokens::{Kind, Token};

/// Each only computes a value from its arguments. Those that make a long text out of a number,
/// such as `repeat` and `printf`, are left out.
const FUNCTIONS: &str = "
    avg count max min sum total array_agg group_concat string_agg bool_and bool_or every mode
    percentile_cont percentile_disc stddev stddev_pop stddev_samp variance corr
    row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
    coalesce nullif ifnull iif typeof
    abs ceil ceiling floor round trunc sign mod power sqrt exp ln log width_bucket
    length char_length octet_length lower upper trim ltrim rtrim btrim substr substring left right
    replace instr position strpos split_part starts_with concat concat_ws like glob md5
    regexp_replace regexp_match
    now date time datetime julianday unixepoch strftime timediff age extract date_part date_trunc
    date_bin to_char to_timestamp timezone overlaps generate_series unnest
    json jsonb json_extract json_type json_valid json_array_length json_each json_tree json_object
    json_array json_group_array json_group_object json_agg json_build_object to_json to_jsonb
    jsonb_agg jsonb_typeof jsonb_array_length jsonb_array_elements jsonb_array_elements_text
    jsonb_each jsonb_each_text jsonb_object_keys jsonb_build_object
    text name char varchar numeric interval timestamp timestamptz";

/// What the databases keep for themselves, some of which is in no catalogue.
const RESERVED: [&str; 3] = ["pg_", "sqlite_", "pragma_"];

/// The names that mean something to the database, in lower case.
#[derive(Default)]
pub(super) struct Catalogue {
    /// Tables, views and schemas.
    pub(super) places: HashSet<String>,
    pub(super) functions: HashSet<String>,
    /// Those that Postgres also calls for `value.function`.
    pub(super) unary_functions: HashSet<String>,
}

impl Catalogue {
    fn hides(&self, name: &str) -> bool {
        RESERVED.iter().any(|start| name.starts_with(start))
            || (self.places.contains(name) && !VIEWS.contains(&name))
    }

    /// The text to run. `time` writes the moment that an `ago('1h')` stands for.
    pub(super) fn admit(
        &self,
        tokens: &[Token<'_>],
        now: Timestamp,
        time: fn(&str) -> String,
    ) -> Result<String, Refusal> {
        let (mut query, mut rest, mut before) = (String::new(), tokens, "");
        while let [token, after @ ..] = rest {
            rest = after;
            query.push_str(if token.touches { "" } else { " " });
            let (name, is_call) = (token.name(), after.first().is_some_and(|it| it.text == "("));
            match token.kind {
                Kind::Name if name == "ago" && is_call => {
                    query.push_str(&time(&ago(after, now)?));
                    rest = &after[3..];
                }
                Kind::Name => {
                    self.check_name(&name, is_call, before == ".")?;
                    query.push_str(token.text);
                }
                // SQLite takes a text for a table's name, but not an expression.
                Kind::Text if self.hides(&name) => query.extend(["('' || ", token.text, ")"]),
                Kind::Text | Kind::Number | Kind::Sign => query.push_str(token.text),
            }
            before = token.text;
        }
        Ok(query)
    }

    fn check_name(&self, name: &str, is_call: bool, follows_dot: bool) -> Result<(), Refusal> {
        let calls = (is_call && self.functions.contains(name))
            || (follows_dot && self.unary_functions.contains(name));
        if FUNCTIONS.split_whitespace().any(|harmless| harmless == name) && calls {
            Ok(())
        } else if calls {
            Err(Refusal::invalid(format!("the function `{name}` is not allowed")))
        } else if self.hides(name) {
            Err(Refusal::invalid(format!(
                "a query may not use the name `{name}`; it can read {}",
                VIEWS.join(", ")
            )))
        } else {
            Ok(())
        }
    }
}

/// The time that these arguments of `ago` mean, as the SQLite views write times.
fn ago(arguments: &[Token<'_>], now: Timestamp) -> Result<String, Refusal> {
    let [_, length @ Token { kind: Kind::Text, .. }, Token { text: ")", .. }, ..] = arguments
    else {
        return Err(Refusal::invalid("`ago` takes one length of time, as in ago('2h')"));
    };
    let Period(length) = length.name().parse().map_err(Refusal::invalid)?;
    let time = jiff::Timestamp::from((now - length).max(Timestamp::default()));
    Ok(time.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string())
}
