//! `fleetward doctor` finds dangerous settings in the real services.

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};

use super::*;

#[tokio::test]
#[ignore = "needs services"]
async fn it_finds_what_would_lose_a_record_and_says_how_to_mend_it() {
    let plane = Plane::prepare(Backend::Cluster, "").await;
    let ((prefix, _), environment) = (plane.stores.cluster(), plane.stores.environment());
    let fresh = fleetward(&plane, &environment, "doctor --json").await;
    fresh.well("run `fleetward migrate`");
    assert!(
        plane.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").await.is_empty()
    );

    let admin: AdminClient<_> =
        rdkafka::ClientConfig::new().set("bootstrap.servers", service("KAFKA")).create().unwrap();
    let name = format!("{prefix}.events");
    let events = NewTopic::new(&name, 2, TopicReplication::Fixed(1));
    let events = events.set("cleanup.policy", "compact").set("retention.ms", "60000");
    admin.create_topics([&events], &AdminOptions::new()).await.unwrap();
    fleetward(&plane, &environment, "migrate").await.well("The topics exist");
    plane.sql(&format!("ALTER DATABASE {prefix} SET synchronous_commit = off")).await;

    let examined = fleetward(&plane, &environment, "doctor --json").await;
    for (subject, check, health) in [
        ("kafka", "compaction", &["failure"][..]),
        ("kafka", "retention", &["failure"]),
        ("kafka", "replication", &["warning"; 4]),
        ("redis", "eviction", &["ok"]),
        ("postgres", "synchronous_commit", &["failure"]),
        ("postgres", "fsync", &["ok"]),
        ("postgres", "schema", &["ok"]),
        ("plane", "ledger_key", &["warning"]),
    ] {
        assert_eq!(examined.health(subject, check), health, "{subject} {check}: {}", examined.said);
    }
    let mend = format!("--topic {name} --add-config cleanup.policy=delete");
    fleetward(&plane, &environment, "doctor").await.badly(&mend);
}

#[tokio::test]
async fn it_warns_of_a_certificate_near_its_end() {
    let plane = Plane::prepare(Backend::Embedded, "").await;
    certificates(&plane, "tls", 1);
    let doctor = "doctor --json --tls-cert tls/server.pem --tls-key tls/server.key";
    let examined = fleetward(&plane, &Vec::new(), doctor).await;
    examined.well("the certificate ends at");
    assert_eq!(examined.health("plane", "tls"), ["warning"]);
    fleetward(&plane, &Vec::new(), &format!("{doctor} --strict")).await.badly("");
    assert!(!plane.folder.path().join("data").exists());
}
