//! What a result reads as, judged by how it opens.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use super::words::is_unspaced;

pub(super) const SUBSTANTIAL_WORDS: usize = 6;
/// A service's error is short. A longer text is some program's output, whatever it mentions.
const OPENING_BYTES: usize = 600;
const DETAILED_BYTES: usize = 160;
const OUTAGE_LINES: usize = 4;
const HEADLINE_BYTES: usize = 120;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:error|exception):|(?:^|[\s\[(<"])(?:errors?|fail(?:ed|ure)|fatal|traceback|not\ found|no\ such|cannot|could\ not|invalid|denied|refused|unable\ to)(?:$|[\s\])>!,:"(]|\.(?:\s|$))"#,
    )
});
static NO_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\b(?:0|no|without) (?:error|fail)|(?:errors?|fail\w*)"?[:=] ?(?:0\b|null|none|false|\[\]|"")"#,
    )
});
static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)
        timed\ out | time-?out(?:error|exception)?\b(?:[^=]|$) | deadline.exceeded | \betimedout
        | connection\ (?:refused|reset|closed|error|failed) | \beconn(?:refused|reset)
        | connect(?:ion)?error | (?:failed|unable|could\ not)\ (?:to\ )?connect | \bunreachable
        | name\ resolution | could\ not\ resolve\ host
        | (?:service|server|temporarily|currently|upstream|backend)\ (?:is\ )?(?:unavailable|down\b)
        | ^\W*unavailable | \boverloaded(?:\b|_?error) | bad\ gateway | internal\ server\ error
        | too\ many\ requests | rate.?limit
        | (?:^|\b(?:http(?:/[\d.]+)?|status|status_?code|code|error|returned)\W{1,4})(?:5[02]\d|429)\b"#,
    )
});
/// Such a failure is the agent's own, even if it speaks of a timeout.
static OWN_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"assert|\btest_|\btests?\b|\d (?:passed|failed)|\bexpected\b|argument|parameter|\binvalid\b|syntax|not defined|no such|command timed",
    )
});
static PENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:pending|queued|in.progress|still running|not (?:yet|ready)|nothing new|no new|waiting)\b|^\W*(?:\S+ ){0,3}running\W*$",
    )
});
static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"not.?found|no.?such|(?:not|n't) exist|\bno .{0,20}(?:match|result|record|found)|\b(?:404|410|enoent|nxdomain)\b",
    )
});
static ALREADY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"already.?(?:exist|been|a member|up.to.date|\w+ed\b)|\bduplicate (?:key|entry)")
});
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:denied|refused|blocked|rejected|forbidden) by (?:\w+ ){0,2}policy|policy violation",
    )
});
static UNCHANGED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:empty|idle|unchanged|nothing|still|no (?:change|update|message|output|mail|job|event)s?)\b",
    )
});
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\W*(?:\w+ )?(?:compacted|condensed|summari[sz]ed)\b"));

/// All that a harness says of a command that printed nothing and ended with status 1.
const SILENT_EXIT: &str = "1 code command error exit exitcode exited failed no output process returncode status stderr stdout with";
const COURTESIES: &str = "ack acknowledged agreed appreciate appreciated bye cheers confirmed copy \
    done glad good goodbye got great gracias danke merci likewise noted ok okay perfect pleasure \
    problem received roger standing sure thank thanks understood welcome will";
const FILLERS: &str = "a again all also am and any anything anytime are by can do else for happy \
    have help here i if in is it know let ll loud m me much my need no nothing of on re ready s so \
    sounds that the thing this to too very we you your";
const UNSPACED_COURTESIES: &[&str] =
    &["了解", "承知", "ありがと", "どういたしまして", "よろしく", "收到", "谢谢", "好的", "不客气"];

/// ASCII only and of any case, which keeps matching in the regex engine's fast path.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the patterns are constants, and are tested")
}

/// The start of a value, as text.
pub(super) struct Opening {
    text: String,
    /// Nothing was left out.
    whole: bool,
}

impl Opening {
    pub(super) fn of(value: &Value) -> Self {
        let mut opening = Self { text: String::new(), whole: true };
        opening.add(value);
        opening
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(text) => self.push(text.trim_start()),
            Value::Array(items) => {
                for item in items.iter().take(OPENING_BYTES) {
                    self.add(item);
                    self.push(" ");
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields.iter().take(OPENING_BYTES) {
                    self.push(key);
                    self.push(": ");
                    self.add(value);
                    self.push(" ");
                }
            }
            scalar if self.whole => self.push(&scalar.to_string()),
            _ => {}
        }
    }

    fn push(&mut self, text: &str) {
        let room = OPENING_BYTES - self.text.len();
        let (fits, rest) = text.split_at(text.floor_char_boundary(room));
        self.text.push_str(fits);
        self.whole &= rest.is_empty();
    }

    fn headline(&self) -> &[u8] {
        let line = self.text.lines().next().unwrap_or_default().as_bytes();
        &line[..line.len().min(HEADLINE_BYTES)]
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole
    }

    pub(super) fn is_detailed(&self) -> bool {
        self.text.len() >= DETAILED_BYTES
    }

    pub(super) fn is_blank(&self) -> bool {
        self.words().next().is_none()
    }

    /// A search that found nothing is not, however many words it takes to say so.
    pub(super) fn is_substantial(&self) -> bool {
        static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\b(?:no|0|not|nothing|none)\b.{0,30}\b(?:match|result|hit|found|find)")
        });
        let long = self.words().nth(SUBSTANTIAL_WORDS - 1).is_some()
            || self.text.chars().filter(|it| is_unspaced(*it)).count() >= 4 * SUBSTANTIAL_WORDS;
        long && !NOTHING.is_match(self.headline())
    }

    pub(super) fn is_outage(&self) -> bool {
        let text = self.text.as_bytes();
        let short = self.whole && self.text.trim_end().lines().count() <= OUTAGE_LINES;
        short && OUTAGE.is_match(text) && !OWN_FAULT.is_match(text)
    }

    pub(super) fn is_pending(&self) -> bool {
        self.whole && PENDING.is_match(self.headline())
    }

    /// A poll's answer that there is nothing to tell.
    pub(super) fn is_unchanged(&self) -> bool {
        self.whole && UNCHANGED.is_match(self.headline())
    }

    /// A missing program is the agent's mistake, and no answer to what it asked.
    pub(super) fn is_absence(&self) -> bool {
        let missing = ABSENT.is_match(self.headline()) && !self.text.contains("command not found");
        missing || self.words().all(|word| among(SILENT_EXIT, word))
    }

    pub(super) fn is_done_already(&self) -> bool {
        !self.is_detailed() && ALREADY.is_match(self.headline())
    }

    pub(super) fn is_refusal(&self) -> bool {
        self.whole && REFUSAL.is_match(self.headline())
    }

    pub(super) fn is_summary(&self) -> bool {
        SUMMARY.is_match(self.headline())
    }

    pub(super) fn is_courtesy(&self) -> bool {
        if !self.whole || self.text.contains(|it: char| it.is_ascii_digit()) {
            return false;
        }
        if UNSPACED_COURTESIES.iter().any(|phrase| self.text.contains(phrase)) {
            return self.text.chars().count() <= 24;
        }
        let (mut courteous, mut other) = (0, 0);
        for word in self.words().take(40) {
            match word {
                _ if among(COURTESIES, word) => courteous += 1,
                _ if among(FILLERS, word) => {}
                _ => other += 1,
            }
        }
        // One other word may be a name. A message with no words is an emoji.
        other <= courteous.min(1)
    }
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// Whether a result that comes with no `ok` reads as a failure.
pub(super) fn is_error(result: &Value, opening: &Opening) -> bool {
    let set = |value: &Value| match value {
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        other => other.is_object(),
    };
    match result {
        Value::String(_) => {
            ERROR.is_match(opening.headline()) && !NO_ERROR.is_match(opening.headline())
        }
        _ => ["error", "is_error", "isError"].iter().filter_map(|key| result.get(key)).any(set),
    }
}
