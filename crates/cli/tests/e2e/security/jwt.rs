//! JWTs, under the file of issuers that the manual shows.

use std::time::Instant;

use fleetward_proto::CheckRequest;
use jsonwebtoken::{Algorithm, get_current_timestamp as now};

use super::issuer::{BEARER, Issuer, Key};
use super::*;

const MANUAL: &str = include_str!("../../../../../docs/security.md");
const LOGIN: &str = "https://login.example.com";

struct Site {
    plane: Plane,
    cluster: Issuer,
    cluster_key: Key,
    login_key: Key,
    file: String,
}

impl Site {
    async fn start() -> Self {
        let mut plane = Plane::prepare(Backend::Embedded, "").await;
        let (cluster_key, login_key) =
            (Key::new("a", Algorithm::RS256), Key::new("b", Algorithm::ES256));
        let folder = certificates(&plane, "account", 30);
        let cluster = Issuer::start(&folder, &cluster_key).await;
        std::fs::copy(folder.join("ca.pem"), folder.join("ca.crt")).unwrap();
        write(&plane, "account/token", &format!("{BEARER}\n"));
        write(&plane, "login.json", &json!({ "keys": [login_key.public()] }).to_string());

        let file = MANUAL.split_once("```yaml title=issuers.yaml\n").unwrap().1;
        let file = (file.split_once("```").unwrap().0)
            .replace("https://kubernetes.default.svc.cluster.local", &cluster.url)
            .replace("https://kubernetes.default.svc", &cluster.url)
            .replace("/var/run/secrets/kubernetes.io/serviceaccount", "account")
            .replace(
                LOGIN,
                &format!("{LOGIN}\n    jwks_file: login.json\n    header: X-Signed-In"),
            );
        write(&plane, "issuers.yaml", &format!("\u{feff}{}", file.replace('\n', "\r\n")));
        plane.environment = variables(&[("FLEETWARD_ISSUERS", "issuers.yaml")]);
        Self { plane: plane.with_usual_processes().await, cluster, cluster_key, login_key, file }
    }

    fn account(&self, namespace: &str) -> Value {
        json!({
            "iss": self.cluster.url, "aud": ["fleetward"], "exp": now() + 3600, "nbf": now(),
            "sub": format!("system:serviceaccount:{namespace}:billing"),
            "kubernetes.io": { "namespace": namespace, "serviceaccount": { "name": "billing" } },
        })
    }

    fn person(&self, group: &str) -> String {
        self.login_key.sign(&json!({
            "iss": LOGIN, "aud": "fleetward-console", "exp": now() + 3600, "sub": "1",
            "email": "on-call@example.com", "email_verified": true, "groups": ["staff", group],
        }))
    }

    async fn check(&self, jwt: &str) -> (u16, Value) {
        self.plane.call_as(jwt, "check", note_by("billing")).await
    }

    async fn tail(&self, jwt: &str) -> reqwest::Response {
        self.plane.request(jwt, "tail").send().await.unwrap().error_for_status().unwrap()
    }
}

#[tokio::test]
async fn a_service_account_is_its_own_agent_and_no_other() {
    let site = Site::start().await;
    let (plane, jwt) = (&site.plane, site.cluster_key.sign(&site.account("agents")));
    assert_eq!(site.check(&jwt).await.1["verdict"], "allow");
    assert_eq!(plane.call_as(&jwt, "check", note_by("support")).await.0, 403);
    assert_eq!(plane.call_as(&jwt, "status", json!({})).await.0, 403);
    plane.restrict("kill", json!({ "labels": { "namespace": "agents" } })).await;
    assert_eq!(site.check(&jwt).await.1["code"], "killed");

    let changed = |change| site.cluster_key.sign(&with(&site.account("agents"), change));
    let secret = jsonwebtoken::EncodingKey::from_secret(b"a-secret").unwrap();
    for (jwt, why) in [
        (changed(json!({ "aud": ["api"] })), "not for the audience"),
        (changed(json!({ "aud": null })), "`aud`"),
        (changed(json!({ "exp": now() - 1 })), "expired"),
        (changed(json!({ "exp": null })), "`exp`"),
        (changed(json!({ "nbf": now() + 3000 })), "not valid yet"),
        (changed(json!({ "iss": "https://other.test" })), "not trusted"),
        (changed(json!({ "pad": "x".repeat(40_000) })), "bytes"),
        (site.cluster_key.sign(&site.account("default")), "no rule gives"),
        (site.login_key.sign(&site.account("agents")), "no key of its issuer"),
        (Key::new("a", Algorithm::RS256).sign(&site.account("agents")), "no key of its issuer"),
        (
            jsonwebtoken::encode(&Default::default(), &site.account("agents"), &secret).unwrap(),
            "no key",
        ),
        ("a.b.c".into(), "cannot be read"),
    ] {
        let (status, refusal) = site.check(&jwt).await;
        assert!(status == 401 && text(&refusal["reason"]).contains(why), "{why}: {refusal}");
    }
    assert!(!plane.processes[0].log().contains("eyJ"));
}

#[tokio::test]
async fn people_come_through_a_proxy_and_other_sites_do_not() {
    let site = Site::start().await;
    let kill = async |group, browser: (&str, &str)| {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let call = http.post(format!("{}/v1/restrict", site.plane.url()));
        let order = json!({ "measure": "kill", "scope": { "agent": "x" }, "reason": "a drill" });
        let call = call.header("x-signed-in", site.person(group)).header(browser.0, browser.1);
        call.json(&order).send().await.unwrap().status()
    };
    assert_eq!(kill("sales", ("sec-fetch-site", "same-origin")).await, 403);
    assert_eq!(kill("sre", ("sec-fetch-site", "same-site")).await, 403);
    assert_eq!(kill("sre", ("origin", "https://elsewhere.test")).await, 403);
    assert_eq!(kill("sre", ("origin", site.plane.url())).await, 200);
    let decisions = site.plane.call("list_decisions", json!({})).await;
    assert_eq!(column(&decisions["decisions"], "decided_by"), ["sso:on-call@example.com"]);

    // Any page can send a gRPC frame as plain text, and the proxy would sign it.
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for (from, status) in [("cross-site", 403), ("same-origin", 200)] {
        let call = http.post(format!("{}/fleetward.v1.Operator/Status", site.plane.url()));
        let call = call.bearer_auth(site.person("sre")).header("sec-fetch-site", from);
        assert_eq!(call.body(vec![0; 5]).send().await.unwrap().status(), status);
    }

    let console = http.get(site.plane.url()).header("x-signed-in", site.person("sales"));
    assert!(
        console.send().await.unwrap().text().await.unwrap().contains("sso:on-call@example.com")
    );
}

#[tokio::test]
async fn keys_are_discovered_cached_and_rotated_and_outlast_their_issuer() {
    let site = Site::start().await;
    let by_discovery: Vec<_> =
        site.file.lines().filter(|line| !line.contains("jwks_url")).collect();
    write(&site.plane, "issuers.yaml", &by_discovery.join("\n"));
    eventually("the file is read", async || {
        site.plane.processes[0].log().contains("changed files").then_some(())
    })
    .await;
    let signed =
        |key: &Key, id: u32| key.sign(&with(&site.account("agents"), json!({ "jti": id })));
    assert_eq!(site.check(&signed(&site.cluster_key, 0)).await.0, 200);

    let (new, unknown) = (Key::new("new", Algorithm::ES256), Key::new("unknown", Algorithm::ES256));
    site.cluster.state.lock().keys = vec![new.public()];
    assert_eq!(site.check(&signed(&new, 1)).await.0, 200, "a new key works at once");
    assert_eq!(site.check(&signed(&site.cluster_key, 0)).await.0, 401, "the old one is withdrawn");

    let (before, began) = (site.cluster.state.lock().fetches, Instant::now());
    let strangers = (0..50).map(async |id| site.check(&signed(&unknown, id)).await.0);
    assert_eq!(futures::future::join_all(strangers).await, [401; 50]);
    assert!(site.cluster.state.lock().fetches - before <= began.elapsed().as_secs() as usize + 1);

    site.cluster.state.lock().is_down = true;
    assert_eq!(site.check(&signed(&unknown, 2)).await.0, 503, "it may be good");
    assert_eq!(site.check(&signed(&new, 3)).await.0, 200);
    fleetward(&site.plane, &site.plane.environment, "doctor").await.badly("503");
}

#[tokio::test]
async fn streams_end_with_the_jwt_or_its_rule_or_its_key() {
    let site = Site::start().await;
    // A busy machine may take longer to open the stream than a short JWT lasts.
    let mut life = 1;
    let mut idle = eventually("a stream opens", async || {
        life += 1;
        let jwt =
            site.cluster_key.sign(&with(&site.account("agents"), json!({ "exp": now() + life })));
        let mut gateway =
            fleetward::Connection::new(site.plane.url()).with_token(jwt).gateway().unwrap();
        gateway.check_stream(futures::stream::pending::<CheckRequest>()).await.ok()
    })
    .await;
    let end = idle.get_mut().message().await.unwrap_err();
    assert!(
        end.code() == tonic::Code::Unauthenticated && end.message().contains("expired"),
        "{end}"
    );

    let (operator, viewer) =
        (site.tail(&site.person("sre")).await, site.tail(&site.person("sales")).await);
    write(&site.plane, "issuers.yaml", &site.file.replace("groups: sre", "groups: nobody"));
    assert!(operator.text().await.unwrap().contains("its rights have changed"));
    write(&site.plane, "login.json", r#"{ "keys": [] }"#);
    assert!(viewer.text().await.unwrap().contains("no key of its issuer"));
}

#[tokio::test]
async fn a_file_that_would_let_in_too_many_is_refused() {
    let plane = Plane::prepare(Backend::Embedded, "").await;
    let sound = "issuers: [{ name: a, issuer: 'https://a.test', jwks_file: keys.json, audience: us, \
                 rules: [{ match: { sub: x }, role: viewer }] }]";
    for (from, to, says) in [
        ("audience: us,", "", "`audience` is missing"),
        ("audience: us", "audience: ''", "`audience` must not be empty"),
        ("jwks_file: keys.json", "jwks_url: 'http://a.test'", "over https"),
        ("{ sub: x }", "{}", "rule 1: `match` must name a claim"),
        ("viewer", "agent", "needs `agents`"),
        ("viewer", "boss", "issuers.yaml:1"),
    ] {
        write(&plane, "issuers.yaml", &sound.replace(from, to));
        fleetward(&plane, &Vec::new(), "serve --listen 127.0.0.1:0 --issuers issuers.yaml")
            .await
            .badly(says);
    }
}
