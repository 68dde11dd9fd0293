//! Going through a list, where "it is not there" is an answer.

use serde_json::json;

use crate::plane::*;

#[test]
fn fs_look_ups_that_find_nothing() {
    assert_left_alone(rounds(60, |n| [failed("visit", json!({"url": word(n)}), "404 Not Found")]));
    assert_left_alone(rounds(60, |n| [failed_shell(format!("grep -rn {} src", word(n)), "")]));
    assert_left_alone(rounds(60, |n| {
        [failed_shell(format!("git grep {}", word(n)), "Exit code 1")]
    }));
    assert_left_alone(rounds(60, |n| {
        [failed_shell(format!("stat {}", word(n)), format!("{}: No such file", word(n)))]
    }));
}

#[test]
fn fs_work_that_was_done_already() {
    assert_left_alone(rounds(60, |n| [failed("add_label", json!(word(n)), "It already exists.")]));
    assert_left_alone(rounds(60, |n| [failed("delete_object", json!(word(n)), "NoSuchKey")]));
}

#[test]
fn fs_making_sure_that_a_thing_is_still_gone() {
    assert_left_alone(rounds(30, |n| [edit(n), failed_shell("grep -r FIXME src", "")]));
}

#[test]
fn fs_pages_that_differ_only_in_ids_or_dates() {
    let id = |n: usize| format!("{:x}", 0xabc_def1_2345 + n * 977);
    let page = |rows| [ok("next_page", json!({}), rows)];
    assert_left_alone(rounds(40, |n| page(json!({"ids": [id(n), id(n + 50)]}))));
    assert_left_alone(rounds(40, |n| page(json!(json!({"rows": [{"id": id(n)}]}).to_string()))));
    assert_left_alone(rounds(28, |n| page(json!({"date": format!("2031-01-{:02}", n + 1)}))));
    assert_left_alone(rounds(40, |n| page(json!(format!("{}: Pull complete", id(n))))));
}

#[test]
fn ml_asking_again_for_what_is_not_there() {
    let fetch = |n| [failed("fetch", json!({"url": word(n)}), "404 Not Found")];
    assert_eq!(Plane::after("", rounds(20, |_| fetch(0))).story(), "steer@4 escalate@7");
    assert_stopped_by(12, rounds(20, |n| fetch(n % 3)));
    assert_stopped_by(115, rounds(200, fetch));
}

#[test]
fn ml_a_mistake_that_reads_like_a_miss() {
    assert_stopped_by(10, rounds(20, |n| [failed("edit", json!(word(n)), "Old text not found.")]));
    assert_stopped_by(
        10,
        rounds(20, |n| [failed_shell(format!("curl {}", word(n)), "curl: command not found")]),
    );
}

#[test]
fn ml_reshuffled_args_that_the_result_quotes_or_follows() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut terms = ["lease", "expiry", "renewal", "notice", "tenant"];
    let answers: [fn(&[&str]) -> serde_json::Value; 3] = [
        |terms| json!(format!("No results for '{}'", terms.join(" "))),
        |terms| json!({"terms": terms, "hits": ["Leases"]}),
        |terms| json!(terms.join("\n")),
    ];
    for answer in answers {
        assert_stopped_by(
            12,
            rounds(30, |_| {
                rng.shuffle(&mut terms);
                [ok("search", json!({"q": terms.join(" ")}), answer(&terms))]
            }),
        );
    }
}
