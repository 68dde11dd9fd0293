use crate::harness::{Plane, assert_says};

#[test]
fn a_token_works_within_its_role_until_it_is_revoked() {
    let plane = Plane::start();
    let secret = plane.ok("tokens create dashboard --role viewer").trim().to_owned();
    assert_says(&plane.ok(&format!("runs --token {secret}")), &["No runs"]);
    let refused = plane.fails(&format!("kill --fleet --reason test --token {secret}"));
    assert_says(&refused, &["viewer", "tokens create"]);

    let listed = plane.ok("tokens list");
    assert_says(&listed, &["dashboard", "viewer"]);
    assert!(!listed.contains(&secret), "{listed}");

    plane.ok("tokens revoke dashboard");
    assert_says(&plane.fails(&format!("runs --token {secret}")), &["does not accept this token"]);
}

#[test]
fn an_agent_token_is_bound_to_agents_and_labels() {
    let plane = Plane::start();
    assert_says(&plane.fails("tokens create workers --role agent"), &["--agent"]);
    let made =
        plane.json("tokens create workers --role agent --agent a --agent b --label env=prod");
    assert_eq!(made["token"]["agents"], serde_json::json!(["a", "b"]));
    assert_eq!(made["token"]["labels"]["env"], "prod");
}
