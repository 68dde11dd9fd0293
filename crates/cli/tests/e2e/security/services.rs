//! Kafka, Redis and Postgres behind TLS, passwords and client certificates.

use super::*;

const WRONG: &str = "hunter2-is-wrong";

fn certificate(name: &str) -> String {
    format!("{}/{name}", service("CERTIFICATES"))
}

fn postgres_as(plane: &Plane, user: &str) -> String {
    plane.stores.cluster().1.replace("//postgres@", &format!("//{user}@"))
}

/// With SCRAM, one Redis and a Postgres password. Later entries replace earlier ones.
fn secured(plane: &Plane, changes: &[(&'static str, &str)]) -> Environment {
    let (ca, password) = (certificate("ca.pem"), service("PASSWORD"));
    write(plane, "password", &format!("{password}\r\n"));
    let usual = variables(&[
        ("FLEETWARD_PARTITIONS", "4"),
        ("FLEETWARD_KAFKA", &service("KAFKA_SASL")),
        ("FLEETWARD_KAFKA_CA", &ca),
        ("FLEETWARD_KAFKA_SASL", "scram-sha-512"),
        ("FLEETWARD_KAFKA_USERNAME", "by_password"),
        ("FLEETWARD_KAFKA_PASSWORD", &password),
        ("FLEETWARD_REDIS_URL", &service("REDIS_TLS_URL")),
        ("FLEETWARD_REDIS_CA", &ca),
        ("FLEETWARD_REDIS_CERT", &certificate("client.pem")),
        ("FLEETWARD_REDIS_KEY", &certificate("client.key")),
        ("FLEETWARD_REDIS_PASSWORD", &password),
        ("FLEETWARD_POSTGRES_URL", &postgres_as(plane, "by_password")),
        ("FLEETWARD_POSTGRES_CA", &ca),
        ("FLEETWARD_POSTGRES_PASSWORD_FILE", "password"),
    ]);
    [plane.stores.environment(), usual, variables(changes)].concat()
}

async fn migrate(plane: &Plane, user: &str) -> Ended {
    let owner = variables(&[("FLEETWARD_POSTGRES_URL", plane.stores.cluster().1)]);
    fleetward(plane, &owner, &format!("migrate --grant {user}")).await
}

/// Loops in several partitions are stopped, a kill binds at both gateways, and all is on record.
async fn assert_works(plane: &Plane) {
    for number in 0..8 {
        let who = run("billing", &format!("r{number}"));
        assert!(plane.observe(&stuck(&who, 1..=20)).await.contains(&"pause".to_owned()));
        assert_eq!(plane.may_act(&who).await, "paused");
    }
    plane.restrict("kill", json!({ "agent": "support" })).await;
    for _ in 0..2 {
        assert_eq!(plane.may_act(&run("support", "s1")).await, "killed");
    }
    plane.settle().await;
    assert!(plane.cli(&["ledger", "verify"]).await.contains("sound"));
    for log in plane.processes.iter().map(Process::log) {
        assert!(!log.contains(&service("PASSWORD")) && !log.contains("Redis failed"), "{log}");
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn with_passwords_a_replica_waits_for_its_migrations_and_then_works() {
    let mut plane = Plane::prepare(Backend::Cluster, "").await;
    plane.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC").await;
    plane.environment = secured(&plane, &[]);
    let owner = variables(&[("FLEETWARD_POSTGRES_URL", plane.stores.cluster().1)]);
    let folder = plane.folder.path().to_owned();
    let job = async {
        eventually("the replica waits", async || {
            let mut files = folder.read_dir().unwrap().flatten();
            let says = |file: PathBuf| {
                std::fs::read_to_string(file).is_ok_and(|it| it.contains("waiting for"))
            };
            files.any(|file| says(file.path())).then_some(())
        })
        .await;
        let mut job = Command::new(env!("CARGO_BIN_EXE_fleetward"));
        job.args(["migrate", "--grant", "by_password"]).env_clear().envs(owner);
        assert!(job.output().await.unwrap().status.success());
    };
    let (plane, ()) = tokio::join!(plane.with_usual_processes(), job);
    assert_works(&plane).await;
    migrate(&plane, "by_password").await.well("0 migrations applied");
}

#[tokio::test]
#[ignore = "needs services"]
async fn with_certificates_and_a_redis_cluster_it_works() {
    let mut plane = Plane::prepare(Backend::Cluster, "").await;
    migrate(&plane, "by_certificate").await.well("applied");
    let (cert, key) = (certificate("client.pem"), certificate("client.key"));
    plane.environment = secured(
        &plane,
        &[
            ("FLEETWARD_KAFKA", &service("KAFKA_MUTUAL")),
            ("FLEETWARD_KAFKA_SASL", ""),
            ("FLEETWARD_KAFKA_USERNAME", ""),
            ("FLEETWARD_KAFKA_PASSWORD", ""),
            ("FLEETWARD_KAFKA_CERT", &cert),
            ("FLEETWARD_KAFKA_KEY", &key),
            ("FLEETWARD_REDIS_URL", &service("REDIS_CLUSTER_URL")),
            ("FLEETWARD_REDIS_CLUSTER", "true"),
            ("FLEETWARD_POSTGRES_URL", &postgres_as(&plane, "by_certificate")),
            ("FLEETWARD_POSTGRES_PASSWORD_FILE", ""),
            ("FLEETWARD_POSTGRES_CERT", &cert),
            ("FLEETWARD_POSTGRES_KEY", &key),
        ],
    );
    let plane = plane.with_usual_processes().await;
    assert_works(&plane).await;
    let examined = fleetward(&plane, &plane.environment, "doctor --json").await;
    examined.well("");
    assert_eq!(examined.health("redis", "eviction"), ["ok"; 3], "each shard is looked at");
}

#[tokio::test]
#[ignore = "needs services"]
async fn every_mechanism_gets_in() {
    let plane = Plane::prepare(Backend::Cluster, "").await;
    for mechanism in ["plain", "SCRAM-SHA-256"] {
        let changes = [
            ("FLEETWARD_KAFKA_SASL", mechanism),
            ("FLEETWARD_POSTGRES_URL", plane.stores.cluster().1),
        ];
        fleetward(&plane, &secured(&plane, &changes), "migrate").await.well("The topics exist");
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_wrong_password_or_ca_is_named_as_the_cause_and_no_secret_shows() {
    let plane = Plane::prepare(Backend::Cluster, "").await;
    certificates(&plane, "other", 30);
    write(&plane, "wrong", WRONG);
    let examine = async |changes: &[(&'static str, &str)], causes: [&str; 3]| {
        let mut environment = secured(&plane, changes);
        environment.push(("FLEETWARD_LOG", "trace".into()));
        let examined = fleetward(&plane, &environment, "doctor --json").await;
        for (subject, cause) in ["kafka", "redis", "postgres"].into_iter().zip(causes) {
            let line = examined
                .stdout
                .lines()
                .find(|it| it.contains(&format!("\"subject\":\"{subject}\"")));
            assert!(line.unwrap().contains(cause), "no `{cause}` in {line:?}");
            assert_eq!(examined.health(subject, "connection"), ["failure"]);
        }
        assert!(!examined.said.contains(WRONG) && !examined.said.contains(&service("PASSWORD")));
        let help = fleetward(&plane, &environment, "serve --help").await.said;
        assert!(!help.contains(WRONG) && !help.contains(&service("PASSWORD")));
    };
    let passwords = [
        ("FLEETWARD_KAFKA_PASSWORD", WRONG),
        ("FLEETWARD_REDIS_PASSWORD", WRONG),
        ("FLEETWARD_POSTGRES_PASSWORD_FILE", "wrong"),
    ];
    examine(&passwords, ["uthentication", "WRONGPASS", "password authentication"]).await;
    let cas = ["FLEETWARD_KAFKA_CA", "FLEETWARD_REDIS_CA", "FLEETWARD_POSTGRES_CA"];
    examine(&cas.map(|name| (name, "other/ca.pem")), ["certificate"; 3]).await;

    let node = service("REDIS_CLUSTER_URL").split(',').next().unwrap().to_owned();
    let postgres =
        format!("{}?sslmode=require&sslrootcert=other/ca.pem", postgres_as(&plane, "by_password"));
    let mistakes = [
        ("FLEETWARD_KAFKA_USERNAME", "nobody"),
        ("FLEETWARD_REDIS_URL", &node),
        ("FLEETWARD_POSTGRES_CA", ""),
        ("FLEETWARD_POSTGRES_URL", &postgres),
    ];
    examine(&mistakes, ["uthentication", "--redis-cluster", "certificate"]).await;
}
