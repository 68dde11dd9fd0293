//! Redaction: what must go, what must stay, and what holds for any input.
//!
//! Keys are put together at run time, so that secret scanners have nothing to report here.

use fastrand::Rng;
use fleetward_core::redact::{self, MARKER};
use serde_json::{Value, json};

fn text(text: &str) -> String {
    let mut text = text.to_owned();
    redact::text(&mut text);
    text
}

fn redacted(mut value: Value) -> Value {
    redact::json(&mut value);
    value
}

fn random(rng: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn keys(rng: &mut Rng) -> Vec<String> {
    let hex: String = std::iter::repeat_with(|| rng.digit(16)).take(64).collect();
    let mut keys = vec![
        format!("fw_{hex}"),
        format!("AKIA{}", random(rng, 16).to_uppercase()),
        format!("eyJ{}.eyJ{}.{}", random(rng, 33), random(rng, 200), random(rng, 43)),
        format!("eyJ{}.eyJ{}.{}", random(rng, 400), random(rng, 60), random(rng, 43)),
        format!("SG.{}.{}", random(rng, 22), random(rng, 43)),
        format!("xoxb-{}-{}", rng.u64(1 << 40..), random(rng, 24)),
    ];
    let prefixes =
        ["sk-", "sk-proj-", "sk-ant-api03-", "AIza", "ghp_", "glpat-", "hf_", "sk_live_"];
    keys.extend(prefixes.map(|prefix| format!("{prefix}{}", random(rng, 40))));
    keys
}

/// The secret goes where `§` is.
const PLACES: &[&str] = &[
    "password=§",
    "export DB_PASSWORD=§ && run",
    "PGPASSWORD='§' psql",
    "API_KEY_PROD: §\nregion: eu",
    "password = §\n",
    "password: str = \"§\"",
    "os.environ['OPENAI_API_KEY'] = '§'",
    "connect(user='a', passwd=\"§\", port=1)",
    ":secret => '§'",
    "token := \"§\"",
    "Server=db;Pwd=§;Database=x",
    "java -Dspring.datasource.password=§ -jar a.jar",
    "//registry.example/:_authToken=§",
    "Incorrect API key: §",
    "{\"user\": \"a\", \"x-api-key\": \"§\", \"n\": 1}",
    "{\"name\": \"DB_PASSWORD\", \"value\": \"§\"}",
    "- name: DB_PASSWORD\n  value: §\n",
    "<password>§</password>",
    "login --password § --verbose",
    "login --api-key=§",
    "Command '['login', '--token', '§']' failed",
    "curl -s -u § https://h",
    "mysql -u root -p§ shop",
    "sshpass -p '§' ssh h",
    "postgres://app:§@db:5432/shop",
    "redis://:§@cache",
    "error sending request for url (https://h/v1/models/m:generate?key=§): timed out",
    "https://h/file?sv=1&sig=§&se=2",
    "https://h/?a=1&amp;X-Amz-Signature=§",
    "sent Bearer § upstream",
    "{\"Authorization\": \"§\"}",
];

#[test]
fn a_secret_goes_and_its_surroundings_stay() {
    let mut wrong = Vec::new();
    for place in PLACES {
        let (mut given, mut expected) =
            (place.replace('§', "hunter2x9"), place.replace('§', MARKER));
        // The same holds inside JSON inside a string, however deep.
        for _ in 0..3 {
            if text(&given) != expected {
                wrong.push(text(&given));
            }
            (given, expected) = (json!(given).to_string(), json!(expected).to_string());
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_secret_goes_whole() {
    let body = random(&mut Rng::with_seed(1), 64);
    let pem = |edge| format!("-----{edge} RSA {} KEY-----", "PRIVATE");
    let (begin, end) = (pem("BEGIN"), pem("END"));
    let cases = [
        ("DB_PASSWORD=my.pass(1 run", "DB_PASSWORD=§ run"),
        ("password: swordfish", "password: §"),
        ("password=p&ss;w0rd! next", "password=§ next"),
        ("password=пароль next", "password=§ next"),
        ("POSTGRES_PASSWORD=mysecretpassword", "POSTGRES_PASSWORD=§"),
        (r#"{"password": "a \"b\" c\\", "n": 1}"#, r#"{"password": "§", "n": 1}"#),
        (r#"{"password": "cut sho"#, r#"{"password": "§"#),
        ("amqp://app:p@ss@mq/", "amqp://app:§@mq/"),
        ("amqp://app:ab/cd+ef@mq/", "amqp://app:§@mq/"),
        ("curl -H 'Authorization: Token abc' h", "curl -H 'Authorization: §' h"),
        ("Cookie: a=1; sid=\"x y\"\r\nHost: h", "Cookie: §\r\nHost: h"),
        ("sent Basic dXNlcjpwYXNz", "sent Basic §"),
        (&format!("ACME_KEY={body}"), "ACME_KEY=§"),
        (&format!("https://{body}@git.example/r"), "https://§@git.example/r"),
        (&format!("{begin}\n{body}\n{body}==\n{end}\nok"), &format!("{begin}§{end}\nok")),
        (&format!("{begin}\n{body}"), &format!("{begin}§")),
    ];
    for (given, expected) in cases {
        assert_eq!(text(given), expected.replace('§', MARKER));
    }
}

#[test]
fn code_and_prose_about_secrets_stay() {
    let harmless = [
        "password = get_password()",
        "token = tokens[i]",
        "env['PGPASSWORD'] = passwd",
        "configure(SECRET_KEY=SECRET_KEY API_KEY=settings.KEY, TOKEN=fetch())",
        "PASS: 127.0.0.1:8000",
        "self.password = password",
        "login(user=user, password=pw, token=self.token)",
        "password = input(\"Password: \")",
        "def login(password: str, token: Token = None):",
        "if password == other: token = None",
        "if token == 'eof' or secret != \"x\":",
        "let api_key = std::env::var(\"API_KEY\")?;",
        "Token::Ident => token = next,",
        ":param password: the user's password",
        "'invalid_password': \"Please enter the right one.\"",
        "API_KEY=$API_KEY TOKEN=${TOKEN} password: {{ vault_password }}",
        "curl -H \"Authorization: Bearer $TOKEN\" https://h",
        "docker run -u 1000:1000 -p 80:80 mysql",
        "usage: login --password PASSWORD --token-file path",
        "max_tokens=4096 token_cost: 0.25 first_pass=lexing2",
        "https://h:8080/a@b?page_token=Cg9hYmMxMjM0NTY3&sort=key",
        "ssh://git@git.example/r postgres://app:${PASSWORD}@db",
        "PWD=/home/app /etc/passwd: denied",
        "sorted(rows, key=len); task-1234567890abcdefghijklmn sk-learn-is-not-a-key-at-all",
        "Basic authentication and Bearer tokens are supported",
        "next: eyJvZmZzZXQiOjEwMCwibGltaXQiOjUwLCJxIjoiYSJ9",
    ];
    let changed: Vec<_> =
        harmless.iter().filter(|line| text(line) != **line).map(|line| text(line)).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn a_secret_name_counts_in_any_spelling() {
    let names = "x-api-key apiKey APIKEY private_key Authorization Proxy-Authorization Set-Cookie \
        password2 db.passwd DB_PASS clientSecret aws_secret_access_key token GITHUB_TOKEN \
        refreshToken credentials SECRET_KEY_BASE SecretString";
    for name in names.split_whitespace() {
        assert_eq!(redacted(json!([{ name: "x" }])), json!([{ name: MARKER }]));
    }
}

#[test]
fn counts_cursors_and_switches_stay() {
    let harmless = json!({
        "token_cost": "0.25", "max_tokens": 100, "input_tokens": 7, "token": 42, "tokens": ["a"],
        "page_token": "Cg9hYmMx", "nextPageToken": "Cg9hYmMy", "NextToken": "a1", "cursor": "b2",
        "token_type": "bearer", "secret_name": "db", "has_password": true, "password": null,
        "secret": "", "key": "user:7", "public_key": "abc", "bypass": "all", "pwd": "/srv",
        "required": ["password", "email"], "properties": { "password": { "type": "string" } },
    });
    assert_eq!(redacted(harmless.clone()), harmless);
}

#[test]
fn a_name_also_covers_what_is_beside_or_below_it() {
    let document = |secret: &str, pin: Value| {
        json!({
            "env": [{ "name": "DB_PASSWORD", "value": secret }, { "name": "TZ", "value": "UTC" }],
            "headers": [["x-api-key", secret], ["accept", "text/plain"]],
            "argv": ["login", "--password", secret, "--user", "ada"],
            "client": ["/usr/bin/mysql", format!("-p{secret}"), "shop"],
            "credentials": { "list": [secret], "expired": false },
            "passcode": pin,
        })
    };
    assert_eq!(redacted(document("swordfish", json!(1234))), document(MARKER, json!(MARKER)));
}

#[test]
fn secrets_used_as_keys_go_and_their_entries_stay() {
    let keys = keys(&mut Rng::with_seed(2));
    let usage = redacted(keys.iter().map(|key| (key.clone(), json!(1))).collect());
    let usage = usage.as_object().unwrap();
    assert_eq!(usage.len(), keys.len());
    assert!(usage.keys().all(|key| key.ends_with(MARKER)), "{usage:?}");
}

#[test]
fn a_known_key_goes_wherever_it_stands() {
    let places =
        ["§", "is §.", "東§京", "\"§\"", "a\\n§", "q=a%20§&b", "\x1b[32m§\x1b[0m", "/bot/§/x"];
    for seed in 0..200 {
        for (key, place) in
            keys(&mut Rng::with_seed(seed)).iter().flat_map(|key| places.map(|place| (key, place)))
        {
            assert_eq!(text(&place.replace('§', key)), place.replace('§', MARKER), "seed {seed}");
        }
    }
}

/// Pieces of secrets and of syntax, in an order that no program would write.
fn jumble(rng: &mut Rng, keys: &[String]) -> String {
    let pieces: Vec<_> = "password|token|KEY|Cookie|Authorization|Bearer |Basic |name|value|=|:| |\
        \"|'|\\|\n|--|://|@|/|?|&|<|>|(|,|.|$|é|🦀|x1|hunter2|[REDACTED]|curl -u |PRIVATE KEY-----"
        .split('|')
        .collect();
    let piece = |rng: &mut Rng| match rng.u8(..30) {
        0 => keys[rng.usize(..keys.len())].as_str(),
        _ => pieces[rng.usize(..pieces.len())],
    };
    (0..rng.usize(..16)).map(|_| piece(rng)).collect()
}

#[test]
fn redacting_twice_changes_nothing_more() {
    let keys = keys(&mut Rng::with_seed(3));
    for seed in 0..10_000 {
        let rng = &mut Rng::with_seed(seed);
        let [a, b, c, d, e] = std::array::from_fn(|_| jumble(rng, &keys));
        let once = redacted(json!([{ a: [b, c], "name": d, "value": e }]));
        assert_eq!(redacted(once.clone()), once, "seed {seed}");
    }
}

#[test]
fn a_known_key_goes_whatever_surrounds_it() {
    let keys = keys(&mut Rng::with_seed(4));
    for seed in 0..10_000 {
        let rng = &mut Rng::with_seed(seed);
        let key = &keys[rng.usize(..keys.len())];
        let left =
            text(&format!("{} {key} {}", jumble(rng, &["k".into()]), jumble(rng, &["k".into()])));
        assert!(!left.contains(key.split_at(key.len() - 12).1), "seed {seed}: {left}");
    }
}

#[test]
fn text_without_secrets_is_not_copied() {
    let mut code = "token = tokens[i] # see https://h/docs\n".repeat(100);
    let address = code.as_ptr();
    redact::text(&mut code);
    assert_eq!(code.as_ptr(), address);
}

#[test]
#[expect(clippy::disallowed_methods, reason = "the time taken is what is tested")]
fn near_misses_do_not_make_it_quadratic() {
    let units = [
        "token=a.",
        "key=\"",
        "sk-a-",
        "eyJ-",
        "a://b:",
        "--",
        "\\",
        " ",
        "curl ",
        "Cookie:a=",
        "key=a,",
    ];
    for unit in units {
        let time = |count| {
            let (given, start) = (unit.repeat(count), std::time::Instant::now());
            text(&given);
            start.elapsed()
        };
        let best = |count| (0..3).map(|_| time(count)).min().unwrap();
        let (short, long) = (best(200), best(12_800));
        assert!(long < short * 64 * 16, "{unit:?}: {short:?}, then {long:?} for 64 times as much");
    }
}
