//! TLS on the plane's own port, and towards remediators.

use fleetward::RemediatorListener;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::*;

const SERVER: [(&str, &str); 4] = [
    ("FLEETWARD_TLS_CERT", "live/server.pem"),
    ("FLEETWARD_TLS_KEY", "live/server.key"),
    ("FLEETWARD_TLS_CLIENT_CA", "live/ca.pem"),
    ("FLEETWARD_PROBE_LISTEN", "127.0.0.1:0"),
];

async fn start() -> Plane {
    let mut plane = Plane::prepare(Backend::Embedded, "").await;
    certificates(&plane, "old", 30);
    certificates(&plane, "new", 30);
    mount(&plane, "old");
    plane.environment = variables(&SERVER);
    plane.with_usual_processes().await
}

/// Swaps a link, as Kubernetes does for a secret.
fn mount(plane: &Plane, name: &str) {
    let folder = plane.folder.path();
    std::os::unix::fs::symlink(name, folder.join("next")).unwrap();
    std::fs::rename(folder.join("next"), folder.join("live")).unwrap();
}

async fn status(plane: &Plane, flags: &str) -> Ended {
    fleetward(plane, &variables(&[("FLEETWARD_URL", plane.url())]), &format!("status {flags}"))
        .await
}

fn flags(ca: &str, own: &str) -> String {
    format!("--ca {ca}/ca.pem --client-cert {own}/client.pem --client-key {own}/client.key")
}

#[tokio::test]
async fn grpc_and_http_share_the_port_and_need_a_certificate() {
    let plane = start().await;
    // Handshakes that never end, ahead of everyone else's.
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let mut socket = TcpStream::connect(plane.url().replace("https://", "")).await.unwrap();
        socket.write_all(&[0x16, 0x03]).await.unwrap();
        stalled.push(socket);
    }

    status(&plane, &flags("old", "old")).await.well("embedded");
    status(&plane, &flags("new", "old")).await.badly("--ca");
    status(&plane, &flags("old", "new")).await.badly("plane at https://");
    status(&plane, "--ca old/ca.pem").await.badly("plane at https://");
    status(&plane, "--ca old/ca.key").await.badly("old/ca.key holds no CERTIFICATE");

    let read = |name| std::fs::read(plane.folder.path().join("old").join(name)).unwrap();
    let client = || {
        let own = reqwest::Identity::from_pem(&[read("client.pem"), read("client.key")].concat());
        let ca = reqwest::Certificate::from_pem(&read("ca.pem")).unwrap();
        reqwest::Client::builder().no_proxy().tls_certs_only([ca]).identity(own.unwrap())
    };
    for client in [client().http1_only(), client()].map(|it| it.build().unwrap()) {
        let call = || client.post(format!("{}/v1/status", plane.url()));
        assert_eq!(call().bearer_auth(ADMIN_TOKEN).send().await.unwrap().status(), 200);
        assert_eq!(call().send().await.unwrap().status(), 401, "a certificate is no token");
    }
}

#[tokio::test]
async fn probes_get_in_without_a_certificate_and_nothing_else_does() {
    let plane = start().await;
    let log = plane.processes[0].log();
    let probes = log.split_once("metrics are at ").unwrap().1.lines().next().unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for path in ["healthz", "readyz", "metrics"] {
        assert_eq!(http.get(format!("{probes}/{path}")).send().await.unwrap().status(), 200);
    }
    let call = http.post(format!("{probes}/v1/status")).bearer_auth(ADMIN_TOKEN);
    assert_eq!(call.send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn new_certificates_are_taken_up_and_half_a_pair_is_not() {
    let plane = start().await;
    std::fs::copy(
        plane.folder.path().join("new/server.key"),
        plane.folder.path().join("old/server.key"),
    )
    .unwrap();
    eventually("the mismatch is noticed", async || {
        status(&plane, &flags("old", "old")).await.well("embedded");
        plane.processes[0].log().contains("is not the key of").then_some(())
    })
    .await;

    mount(&plane, "new");
    eventually("the new certificates serve", async || {
        status(&plane, &flags("new", "new")).await.succeeded.then_some(())
    })
    .await;
    status(&plane, &flags("new", "old")).await.badly("plane at https://");
}

#[tokio::test]
async fn a_running_agent_follows_its_certificates_and_its_token() {
    let mut plane = start().await;
    let folder = plane.folder.path().to_owned();
    let admin = variables(&[("FLEETWARD_URL", plane.url())]);
    let operate = async |plane: &Plane, set: &str, line: &str| {
        let ended = fleetward(plane, &admin, &format!("{line} {}", flags(set, set))).await;
        ended.well("");
        ended.stdout
    };
    write(
        &plane,
        "token",
        &operate(&plane, "old", "tokens create one --role agent --agent a").await,
    );
    let connection = fleetward::Connection::new(plane.url())
        .with_token_file(folder.join("token"))
        .with_ca(folder.join("live/ca.pem"))
        .with_client_cert(folder.join("live/client.pem"), folder.join("live/client.key"));
    let patient = fleetward::Settings {
        check_timeout: std::time::Duration::from_mins(1),
        ..Default::default()
    };
    let run = fleetward::Client::new(connection, patient).unwrap().agent("a").build().run().start();
    let act = async || {
        run.check(fleetward::Call::tool("send_note", json!({})))
            .await
            .map(|permit| !permit.guidance().unrecorded())
    };
    act().await.unwrap();

    write(
        &plane,
        "token",
        &operate(&plane, "old", "tokens create two --role agent --agent a").await,
    );
    operate(&plane, "old", "tokens revoke one").await;
    assert!(act().await.unwrap(), "the stream of the old token ends, and that refuses nothing");

    mount(&plane, "new");
    let serve = format!("serve --listen {}", plane.url().replace("https://", ""));
    plane.processes.clear();
    let after_the_restart = async {
        eventually("the agent is back", async || act().await.ok().filter(|recorded| *recorded))
            .await;
        operate(&plane, "new", "tokens revoke two").await;
        assert!(matches!(act().await, Err(fleetward::Refusal::Unauthorized { .. })));
    };
    tokio::select! {
        ended = fleetward(&plane, &plane.environment, &serve) => panic!("{}", ended.said),
        () = after_the_restart => {}
    }
}

#[tokio::test]
async fn the_hook_is_set_up_with_its_certificates_and_uses_them() {
    let plane = start().await;
    let line = format!(
        "hook claude-code --print-settings --token-file data/agent.token {}",
        flags("old", "old")
    );
    let printed = fleetward(&plane, &variables(&[("FLEETWARD_URL", plane.url())]), &line).await;
    let settings: Value = serde_json::from_str(&printed.stdout).unwrap();
    let hook = text(&settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]);
    let input = json!({
        "session_id": "s1", "cwd": "/", "hook_event_name": "PreToolUse", "tool_use_id": "t1",
        "tool_name": "Read", "tool_input": { "file_path": "notes.txt" },
    });
    let script = format!("echo '{input}' | {hook} --deadline 1m");
    let ran = Command::new("/bin/sh").args(["-c", &script]).env_clear().current_dir("/").output();
    assert!(ran.await.unwrap().status.success());
    plane.sql_becomes("SELECT tool, verdict FROM decisions", &["Read allow"]).await;
}

#[tokio::test]
async fn remediators_are_called_over_tls_with_a_certificate() {
    let mut plane = Plane::prepare(Backend::Embedded, "defaults: { remediator: ours }").await;
    let folder = certificates(&plane, "tls", 30);
    let [cert, key, ca] =
        ["server.pem", "server.key", "ca.pem"].map(|it| std::fs::read(folder.join(it)).unwrap());
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("ours=https://{}", socket.local_addr().unwrap());
    let (heard, mut remedies) = tokio::sync::mpsc::channel(16);
    let listener = RemediatorListener::with_tls(socket, &cert, &key, Some(&ca));
    tokio::spawn(fleetward::serve_remediator(listener, move |request| {
        let heard = heard.clone();
        async move { Ok(heard.send(request).await.map(|()| "done".to_owned())?) }
    }));
    plane.environment = variables(&[
        ("FLEETWARD_REMEDIATORS", &address),
        ("FLEETWARD_REMEDIATOR_CA", "tls/ca.pem"),
        ("FLEETWARD_REMEDIATOR_CERT", "tls/client.pem"),
        ("FLEETWARD_REMEDIATOR_KEY", "tls/client.key"),
    ]);
    let plane = plane.with_usual_processes().await;
    plane.observe(&stuck(&run("billing", "r1"), 1..=20)).await;
    let remedy = eventually("a remedy arrives", async || remedies.try_recv().ok()).await;
    assert_eq!(remedy.subject.unwrap().run, "r1");

    fleetward(&plane, &plane.environment, "doctor").await.well("ours takes connections");
    certificates(&plane, "other", 30);
    fleetward(&plane, &plane.environment, "doctor --remediator-ca other/ca.pem")
        .await
        .badly("certificate");
}

#[tokio::test]
async fn files_that_cannot_work_stop_the_start_by_name() {
    let plane = Plane::prepare(Backend::Embedded, "").await;
    certificates(&plane, "tls", 30);
    for (flags, says) in [
        ("--tls-cert tls/server.pem", "--tls-key"),
        ("--tls-client-ca tls/ca.pem", "--tls-cert"),
        ("--tls-cert tls/server.pem --tls-key tls/client.key", "is not the key of tls/server.pem"),
        ("--tls-cert tls/server.key --tls-key tls/server.pem", "holds no"),
        ("--tls-cert absent.pem --tls-key tls/server.key", "absent.pem cannot be read"),
        ("--kafka-sasl plain", "FLEETWARD_KAFKA_PASSWORD"),
        ("--kafka-ca tls/ca.pem --kafka-tls=false", "--kafka-tls is false"),
    ] {
        fleetward(&plane, &Vec::new(), &format!("serve --listen 127.0.0.1:0 {flags}"))
            .await
            .badly(says);
    }
}
