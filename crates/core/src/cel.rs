//! The CEL that rules and custom detectors are written in.

use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::{fmt, panic, thread};

use cel::common::types::{CelBool, CelString};
use cel::{Env, ExecutionError, RuntimeOptions, extensions};
use quick_cache::sync::Cache;
use regex::Regex;
use serde::{Deserializer, de};

/// Loops over the arguments can nest, and the caller chooses how long they are.
const MOST_ITERATIONS: u64 = 200_000;
const CACHED_PATTERNS: usize = 1024;
/// The parser refuses to nest past 96 levels, and unoptimised takes some 200 KiB for each.
const PARSER_STACK_BYTES: usize = 64 << 20;

pub(crate) static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings).expect("the extension fits the standard library");
    cel::add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>, id = "matches")
        .expect("the library's own is left out");
    cel::add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)
        .expect("the library's own is left out");
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(env)
});

/// The library's own compiles its pattern on every use, which costs more than the rest of a check.
fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    static COMPILED: LazyLock<Cache<String, Arc<Regex>>> =
        LazyLock::new(|| Cache::new(CACHED_PATTERNS));
    let compiled =
        COMPILED.get_or_insert_with(pattern.inner(), || Regex::new(pattern.inner()).map(Arc::new));
    let compiled = compiled.map_err(|error| ExecutionError::function_error("matches", error))?;
    Ok(compiled.is_match(text.inner()).into())
}

/// Compiles a condition where it stands in the configuration, so that an error has its line.
pub(crate) fn deserialize_condition<'de, D, C>(
    deserializer: D,
    example: &'static str,
) -> Result<C, D::Error>
where
    D: Deserializer<'de>,
    C: FromStr<Err = String> + Send,
{
    struct Visitor<C>(&'static str, PhantomData<C>);

    impl<C: FromStr<Err = String> + Send> de::Visitor<'_> for Visitor<C> {
        type Value = C;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "a condition, such as `{}`", self.0)
        }

        fn visit_str<E: de::Error>(self, source: &str) -> Result<C, E> {
            thread::scope(|scope| {
                let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
                let parser =
                    parser.spawn_scoped(scope, || source.parse::<C>()).map_err(E::custom)?;
                parser.join().unwrap_or_else(|cause| panic::resume_unwind(cause)).map_err(E::custom)
            })
        }

        /// `when: false` is how an override switches a detector off.
        fn visit_bool<E: de::Error>(self, constant: bool) -> Result<C, E> {
            self.visit_str(&constant.to_string())
        }
    }

    deserializer.deserialize_any(Visitor(example, PhantomData))
}
