//! Secrets that a fixed piece of text announces, all found in one pass.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use memchr::memmem;

use super::scan::{has_digit, in_sight, is_name, leading, looks_random};
use super::{Spans, commands};

#[derive(Clone, Copy)]
enum Shape {
    /// At least this many letters and digits.
    Plain(usize),
    /// At least this many, with `-` and `_`.
    Dashed(usize),
    /// At least this many, with `.` as well.
    Dotted(usize),
    Jwt,
    /// What follows `Bearer` or `Basic`.
    Credentials,
    PrivateKey,
    /// The path of a webhook is its password.
    Webhook,
    Command(&'static commands::Program),
}

use Shape::{Command, Credentials, Dashed, Dotted, Jwt, Plain, PrivateKey, Webhook};

/// None is shorter than three bytes, and there are at most 64, or the search would lose its SIMD.
const LANDMARKS: &[(&str, Shape)] = &[
    ("fw_", Plain(24)),  // Fleetward, Fireworks
    ("sk-", Dashed(20)), // OpenAI, Anthropic and many more
    ("gsk_", Plain(40)), // Groq
    ("xai-", Plain(40)),
    ("pplx-", Plain(40)),
    ("hf_", Plain(30)),
    ("r8_", Plain(30)), // Replicate
    ("nvapi-", Dashed(40)),
    ("tvly-", Dashed(24)),
    ("lsv2_", Dashed(32)), // LangSmith
    ("pcsk_", Dashed(32)), // Pinecone
    ("AKIA", Plain(16)),   // AWS
    ("ASIA", Plain(16)),
    ("AIza", Dashed(30)), // Google
    ("GOCSPX-", Dashed(20)),
    ("ya29.", Dotted(30)),
    ("dop_v1_", Plain(40)), // DigitalOcean
    ("dapi", Plain(32)),    // Databricks
    ("hvs.", Dashed(24)),   // Vault
    ("ghp_", Plain(30)),    // GitHub
    ("gho_", Plain(30)),
    ("ghu_", Plain(30)),
    ("ghs_", Plain(30)),
    ("ghr_", Plain(30)),
    ("github_pat_", Dashed(30)),
    ("glpat-", Dotted(20)), // GitLab
    ("npm_", Plain(36)),
    ("pypi-AgE", Dashed(40)),
    ("dckr_pat_", Dashed(20)),
    ("xox", Dashed(22)), // Slack
    ("xapp-", Dashed(20)),
    ("sk_live_", Plain(16)), // Stripe
    ("sk_test_", Plain(16)),
    ("rk_live_", Plain(16)),
    ("whsec_", Plain(24)),
    ("shpat_", Plain(32)), // Shopify
    ("SG.", Dotted(60)),   // SendGrid
    ("AGE-SECRET-KEY-", Plain(40)),
    ("eyJ", Jwt),
    ("Bearer ", Credentials),
    ("bearer ", Credentials),
    ("Basic ", Credentials),
    ("PRIVATE KEY", PrivateKey),
    ("slack.com/services/", Webhook),
    ("discord.com/api/webhooks/", Webhook),
    ("curl", Command(&commands::CURL)),
    ("mysql", Command(&commands::MYSQL)),
    ("redis-cli", Command(&commands::REDIS)),
    ("sshpass", Command(&commands::SSHPASS)),
    ("docker login", Command(&commands::DOCKER)),
];

static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .match_kind(MatchKind::LeftmostFirst)
        .build(LANDMARKS.iter().map(|(landmark, _)| landmark))
        .expect("fifty short patterns are within every limit")
});

/// No secret of these shapes fits in less.
const SHORTEST: usize = 10;

pub(super) fn find(text: &[u8], found: &mut Spans) {
    let mut from = 0;
    while text.len() - from >= SHORTEST
        && let Some(hit) = SEARCHER.find(Input::new(text).range(from..))
    {
        from = hit.end();
        let (_, shape) = LANDMARKS[hit.pattern().as_usize()];
        if let Some(secret) = secret_at(text, hit.range(), shape) {
            // Another secret may lie between a program's name and its password.
            if !matches!(shape, Command(_)) {
                from = secret.end;
            }
            found.push(secret);
        }
    }
}

fn secret_at(text: &[u8], landmark: Range<usize>, shape: Shape) -> Option<Range<usize>> {
    if !starts_word(&text[..landmark.start]) {
        return None;
    }
    let rest = &text[landmark.end..];
    let key = |alphabet: fn(u8) -> bool, shortest: usize| {
        let body = leading(in_sight(rest), alphabet);
        (body.len() >= shortest && is_key_body(body)).then(|| {
            let body = leading(rest, alphabet);
            let full_stop = usize::from(body.ends_with(b"."));
            landmark.start..landmark.end + body.len() - full_stop
        })
    };
    let within_rest = match shape {
        Plain(shortest) => return key(|byte| byte.is_ascii_alphanumeric(), shortest),
        Dashed(shortest) => return key(is_name, shortest),
        Dotted(shortest) => return key(|byte| is_name(byte) || byte == b'.', shortest),
        Jwt => return jwt(&text[..landmark.start], rest).map(|n| landmark.start..landmark.end + n),
        Credentials => 0..credentials(rest, text[landmark.clone()] == *b"Basic ")?,
        PrivateKey => private_key(rest)?,
        Webhook => 0..webhook(rest)?,
        Command(program) => program.password_in_line(rest)?,
    };
    Some(landmark.end + within_rest.start..landmark.end + within_rest.end)
}

fn starts_word(before: &[u8]) -> bool {
    match before {
        // Escapes and terminal colours end in a letter or a digit, yet are no part of the word.
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', b'0'..=b'9', _, b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

fn is_key_body(body: &[u8]) -> bool {
    // Not words joined by dashes.
    looks_random(body)
        || body.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 16)
}

/// Page cursors are often JSON in base64 too, but in one piece.
fn jwt(before: &[u8], rest: &[u8]) -> Option<usize> {
    // A header can be long. Only the start of a run reads it all, or the time would be quadratic.
    let starts_run = !matches!(before, [.., b'-' | b'_']);
    let header = leading(if starts_run { rest } else { in_sight(rest) }, is_name);
    let claims = rest[header.len()..].strip_prefix(b".").filter(|_| header.len() >= 12)?;
    let claims = leading(claims, |byte| is_name(byte) || byte == b'.');
    let claims = claims.strip_suffix(b".").unwrap_or(claims);
    (claims.len() >= 8).then_some(header.len() + 1 + claims.len())
}

fn credentials(rest: &[u8], is_basic: bool) -> Option<usize> {
    let is_token68 = |byte| is_name(byte) || b".~+/=".contains(&byte);
    let start = leading(in_sight(rest), is_token68);
    let capitals = start.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let likely = if is_basic {
        let is_base64 = start.len() % 4 == 0 && !start.iter().any(|byte| b"._-".contains(byte));
        is_base64 && capitals >= 3 && capitals < start.len() && !start.contains(&b'/')
            || looks_random(start)
    } else {
        has_digit(start) || start.len() >= 20
    };
    (start.len() >= 8 && likely).then(|| leading(rest, is_token68).len())
}

/// The body of a PEM block, also one that is cut short.
fn private_key(rest: &[u8]) -> Option<Range<usize>> {
    let body = rest.strip_prefix(b" BLOCK").unwrap_or(rest).strip_prefix(b"-----")?;
    let start = in_sight(body);
    // Code that handles keys has the two marker lines with nothing like a key between them.
    let start = &start[..memmem::find(start, b"-----").unwrap_or(start.len())];
    let mut runs = start.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    if !runs.any(|run| run.len() >= 32 || looks_random(run) || run.starts_with(b"MI")) {
        return None;
    }
    let offset = rest.len() - body.len();
    Some(offset..offset + memmem::find(body, b"-----").unwrap_or(body.len()))
}

fn webhook(rest: &[u8]) -> Option<usize> {
    let path = leading(in_sight(rest), |byte| is_name(byte) || byte == b'/');
    (path.len() >= 24).then_some(path.len())
}
