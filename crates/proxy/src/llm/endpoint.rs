//! What a path is for. One that is not known is taken to cost money.

use fleetward_core::Refusal;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::dialect::{Anthropic, Chat, Dialect, Gemini, Plain, Responses};
use super::halt::Style;

const FREE_ACTIONS: [&str; 5] =
    ["count_tokens", "counttokens", "input_tokens", "cancel", "moderations"];
const FREE_RESOURCES: [&str; 4] = ["files", "uploads", "conversations", "skills"];
/// These start work whose cost is told later, if at all, and not to the proxy.
const DEFERRED: [&str; 14] = [
    "asyncbatchembedcontent",
    "batches",
    "batchgeneratecontent",
    "cachedcontents",
    "containers",
    "evals",
    "fine_tuning",
    "live",
    "predictlongrunning",
    "realtime",
    "sessions",
    "threads",
    "vector_stores",
    "videos",
];
const NOT_IN_A_MODEL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Free,
    Conversation,
    /// Its answer is short, whatever it is asked.
    Embedding,
    Deferred,
    Paid,
}

pub struct Endpoint {
    /// Below the upstream's base, as the client wrote it.
    path: String,
    pub kind: Kind,
    pub dialect: &'static dyn Dialect,
    pub style: Style,
    /// The model and the method, if the path ends in `MODEL:METHOD`.
    named: Option<(String, String)>,
}

impl Endpoint {
    /// `style` is that of the upstream, which may also speak another's dialect.
    pub fn of(method: &Method, path: &str, style: Style) -> Result<Self, Refusal> {
        // It is judged as a server would read it, so no other spelling gets round the checks.
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        if decoded.contains(['\\', ';', '%'])
            || decoded.split('/').any(|it| matches!(it, "." | ".."))
        {
            return Err(Refusal::invalid(
                "the path must not have `.`, `..`, `;` or `\\` as a part",
            ));
        }
        let last = decoded.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let named = last.rsplit_once(':').map(|(model, method)| (model.into(), method.into()));
        let lower = decoded.to_lowercase();
        let words: Vec<_> = lower.split(['/', ':']).filter(|word| !word.is_empty()).collect();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        let only_reads =
            [Method::GET, Method::HEAD, Method::OPTIONS, Method::DELETE].contains(method);

        let (kind, dialect, style): (_, &dyn Dialect, _) = match words[..] {
            _ if only_reads => (Kind::Free, &Plain, style),
            [.., last] if FREE_ACTIONS.contains(&last) => (Kind::Free, &Plain, style),
            _ if has(&DEFERRED) => (Kind::Deferred, &Plain, style),
            [.., "completions"] => (Kind::Conversation, &Chat, Style::OpenAi),
            [.., "responses"] | [.., "responses", "compact"] => {
                (Kind::Conversation, &Responses, Style::Responses)
            }
            [.., "messages"] => (Kind::Conversation, &Anthropic, Style::Anthropic),
            [.., "generatecontent" | "streamgeneratecontent"] => {
                (Kind::Conversation, &Gemini, Style::Google)
            }
            [.., last] if last.contains("embed") => (Kind::Embedding, &Plain, style),
            _ if named.is_none() && has(&FREE_RESOURCES) => (Kind::Free, &Plain, style),
            _ => (Kind::Paid, &Plain, style),
        };
        Ok(Self { path: path.to_owned(), kind, dialect, style, named })
    }

    pub fn model(&self) -> Option<&str> {
        self.named.as_ref().map(|(model, _)| model.as_str())
    }

    pub fn streams(&self) -> bool {
        self.named.as_ref().is_some_and(|(_, method)| method.starts_with("stream"))
    }

    pub fn path(&self, reroute: Option<&str>) -> String {
        let folder = self.path.trim_end_matches('/').rsplit_once('/');
        match (reroute, &self.named, folder) {
            (Some(model), Some((_, method)), Some((folder, _))) => {
                let model =
                    utf8_percent_encode(model.trim_start_matches("models/"), NOT_IN_A_MODEL);
                format!("{folder}/{model}:{method}")
            }
            _ => self.path.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(path: &str) -> Option<Kind> {
        Endpoint::of(&Method::POST, path, Style::OpenAi).ok().map(|it| it.kind)
    }

    #[test]
    fn no_spelling_of_a_path_gets_round_its_checks() {
        for path in [
            "/chat/completions",
            "//chat//Completions/",
            "/chat%2Fc%6Fmpletions",
            "/v1/models/files%3AgenerateContent",
        ] {
            assert_eq!(kind(path), Some(Kind::Conversation), "{path}");
        }
        for path in
            ["/files/../chat/completions", "/%2e%2e/admin", "/chat/completions;/cancel", "/%252e"]
        {
            assert_eq!(kind(path), None, "{path}");
        }
    }

    #[test]
    fn what_is_not_known_costs_money() {
        let paths = [
            "/v1/messages/count_tokens",
            "/files",
            "/v1/messages/batches",
            "/embeddings",
            "/dreams",
        ];
        let kinds = [Kind::Free, Kind::Free, Kind::Deferred, Kind::Embedding, Kind::Paid];
        assert_eq!(paths.map(kind), kinds.map(Some));
    }
}
