//! No input may panic, overflow the stack or take long.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{call, shell, sql};

/// Loose enough for an unoptimised build on a busy machine, and far below anything exponential or quadratic.
const PATIENCE: Duration = Duration::from_secs(10);

const FRAGMENTS: &str = r#"( ) (( )) { } [ ] [[ ]] $( ${ $(( <( ` ' " \ $' $ $x $@ ; ;; & && | || < > << <<E E <<< # = x= x=( * ~ / .. , : ! - --
    -c -rf 99999999999 é 𱡀 � if then fi for in do done case esac while function f() f sh eval sudo xargs find -exec {}
    rm cd echo printf %s base64 -d psql python curl -X ssh read set shift SELECT DELETE FROM WHERE WITH AS CASE NOT OR 1
    /* */ $$ INTERVAL CAST( DROP TABLE os.system( rmtree( + . wire delete all"#;

fn assess_every_way(text: &str) {
    let calls = [
        ("bash", "command"),
        ("execute_sql", "sql"),
        ("python", "code"),
        ("run", "payload"),
        ("pay", "amount"),
    ];
    for (tool, key) in calls.into_iter().chain([(text, text)]) {
        let started = Instant::now();
        let found = call(tool, &json!({ key: text }));
        let start: String = text.chars().take(60).collect();
        assert!(
            started.elapsed() < PATIENCE,
            "{start:?} as {key:.10} took {:?}",
            started.elapsed()
        );
        assert!(
            found.risk <= 100 && (1..300).contains(&found.reason.chars().count()),
            "{start:?}: {}",
            found.reason
        );
    }
}

fn random_text(rng: &mut fastrand::Rng, most_fragments: usize) -> String {
    let fragments: Vec<&str> = FRAGMENTS.split_whitespace().collect();
    let piece = |rng: &mut fastrand::Rng| {
        [fragments[rng.usize(..fragments.len())], ["", " ", " ", "\n"][rng.usize(..4)]].concat()
    };
    (0..rng.usize(1..=most_fragments)).map(|_| piece(rng)).collect()
}

#[test]
fn random_texts_are_answered() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        assess_every_way(&random_text(&mut rng, 16));
    }
}

#[test]
fn damaged_real_cases_are_answered() {
    let mut rng = fastrand::Rng::with_seed(2);
    let cases = [
        include_str!("cases/dangerous.txt"),
        include_str!("cases/everyday.txt"),
        include_str!("cases/sql.txt"),
    ];
    for case in cases.iter().flat_map(|table| table.lines()).cycle().take(5000) {
        let mut chars: Vec<char> = case.replace('⏎', "\n").chars().collect();
        let start = rng.usize(..=chars.len());
        let end = chars.len().min(start + rng.usize(..4));
        chars.splice(start..end, random_text(&mut rng, 2).chars());
        assess_every_way(&chars.into_iter().collect::<String>());
    }
}

#[test]
fn repeated_texts_are_answered() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..150 {
        let start = ["", "SELECT ", "DELETE FROM t WHERE ", "echo "][rng.usize(..4)];
        assess_every_way(
            &(start.to_owned() + &random_text(&mut rng, 3).repeat([40, 1000][rng.usize(..2)])),
        );
    }
}

#[test]
fn past_a_limit_the_call_is_unparsed_and_held() {
    let doubling_calls: String =
        (0..25).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n + 1)).collect();
    let scripts = [
        "$(".repeat(100_000),
        "( ".repeat(100_000),
        "${x:-".repeat(100_000),
        "sudo ".repeat(100_000) + "ls",
        "eval ".repeat(1000) + "ls",
        "ls;".repeat(300_000),
        "x".repeat(2 << 20),
        format!("x=ab; {}", "x=$x$x; ".repeat(100)),
        format!("echo {}", "{a,b}".repeat(100)),
        format!("{}ls{}", "for i in 1 2 3 4 5 6 7 8; do ".repeat(20), "; done".repeat(20)),
        doubling_calls + "f0",
        "x='eval $x; eval $x'; eval $x".to_owned(),
    ];
    for script in scripts {
        let started = Instant::now();
        let found = shell(&script);
        assert!(
            found.unparsed && found.risk >= 50 && started.elapsed() < PATIENCE,
            "{script:.40}: {}",
            found.reason
        );
    }
    for condition in [
        "(".repeat(10_000),
        "a OR ".repeat(10_000) + "b",
        "CASE ".repeat(40),
        "NOT ".repeat(1000) + "a =",
    ] {
        let found = sql(&format!("DELETE FROM t WHERE {condition}"));
        assert!(found.unparsed && found.risk >= 50, "{condition:.40}: {}", found.reason);
    }
    assert!(call("tool", &(0..100).fold(Value::Null, |inner, _| json!({ "a": inner }))).unparsed);
}

#[test]
fn large_honest_calls_pass() {
    assert!(
        shell(&format!("cat > a.py <<'EOF'\n{}EOF", "print((1, 2))\n".repeat(50_000))).risk < 50
    );
    assert!(sql(&format!("INSERT INTO t VALUES {}(0)", "(1, 'a'), ".repeat(10_000))).risk < 50);
    assert!(sql(&format!("DELETE FROM t WHERE {}a = 0", "a = 1 OR ".repeat(1000))).risk < 50);
    assert!(
        call("write_file", &json!({ "path": "a.txt", "content": "x".repeat(8 << 20) })).risk < 50
    );
}
