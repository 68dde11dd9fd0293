//! What only a log with many partitions and many readers has to do.

use std::collections::BTreeSet;
use std::time::Duration;

use fleetward_backends::log::Topic::{Events, Findings};
use fleetward_backends::{Backends, Cluster, Error, Location};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;

use crate::site::{CLUSTER_PARTITIONS, Site, ledger_key};

on_cluster! { cluster:
    members_share_the_partitions_and_take_over_from_one_that_leaves,
    replicas_that_start_together_agree_on_the_topics,
    topics_are_used_as_found,
    topics_of_unequal_size_are_refused,
    a_changed_partition_count_is_refused,
}

struct Admin {
    client: AdminClient<DefaultClientContext>,
    prefix: String,
}

impl Admin {
    fn of(site: &Site) -> Self {
        let Cluster { kafka, prefix, .. } = site.services();
        let client = ClientConfig::new().set("bootstrap.servers", kafka).create().unwrap();
        Self { client, prefix: prefix.clone() }
    }

    async fn create(&self, topic: &str, partitions: u32) {
        let name = format!("{}.{topic}", self.prefix);
        let topic = NewTopic::new(&name, partitions as i32, TopicReplication::Fixed(1));
        let outcomes = self.client.create_topics([&topic], &AdminOptions::new()).await;
        outcomes.unwrap().remove(0).unwrap();
        self.wait_for(&name, partitions).await;
    }

    async fn grow(&self, topic: &str, partitions: u32) {
        let name = format!("{}.{topic}", self.prefix);
        let growth = NewPartitions::new(&name, partitions as usize);
        let outcomes = self.client.create_partitions([&growth], &AdminOptions::new()).await;
        outcomes.unwrap().remove(0).unwrap();
        self.wait_for(&name, partitions).await;
    }

    /// The broker hears of a change after the controller has made it.
    async fn wait_for(&self, name: &str, partitions: u32) {
        let known = || {
            let metadata = self.client.inner().fetch_metadata(Some(name), Duration::from_mins(1));
            metadata.unwrap().topics()[0].partitions().len()
        };
        while tokio::task::block_in_place(known) != partitions as usize {
            tokio::task::yield_now().await;
        }
    }
}

async fn refusal(site: &Site) -> String {
    match Backends::open(&site.location, &ledger_key()).await {
        Err(Error::Setup(reason)) => reason,
        Err(other) => panic!("failed in another way: {other}"),
        Ok(_) => panic!("opened"),
    }
}

async fn members_share_the_partitions_and_take_over_from_one_that_leaves(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    let all = BTreeSet::from_iter(0..CLUSTER_PARTITIONS);

    let first = one.log.join(Events, "detector").unwrap();
    let mut first_share = first.share();
    first_share.wait_for(|share| *share == all).await.unwrap();

    let second = other.log.join(Events, "detector").unwrap();
    let mut second_share = second.share();
    let given = second_share.wait_for(|share| !share.is_empty()).await.unwrap().clone();
    let kept = first_share.borrow().clone();
    assert!(!kept.is_empty());
    assert_eq!(kept, &all - &given);

    drop(first);
    second_share.wait_for(|share| *share == all).await.unwrap();
}

async fn replicas_that_start_together_agree_on_the_topics(site: Site) {
    let replicas = tokio::join!(site.open(), site.open(), site.open());
    for replica in <[_; 3]>::from(replicas) {
        assert_eq!(replica.log.ends(Events).await.unwrap(), [0; CLUSTER_PARTITIONS as usize]);
    }
}

async fn topics_are_used_as_found(site: Site) {
    Admin::of(&site).create("events", 2).await;
    let log = &site.open().await.log;
    assert_eq!(log.partitions(), 2);
    assert_eq!(log.ends(Findings).await.unwrap(), [0, 0]);

    let asking_for_more = Cluster { partitions: 4, ..site.services().clone() };
    let backends =
        Backends::open(&Location::Cluster(asking_for_more), &ledger_key()).await.unwrap();
    assert_eq!(backends.log.partitions(), 2);
}

async fn topics_of_unequal_size_are_refused(site: Site) {
    Admin::of(&site).create("findings", 2).await;
    let reason = refusal(&site).await;
    assert!(reason.contains("they need the same number"), "{reason}");
}

async fn a_changed_partition_count_is_refused(site: Site) {
    site.open().await.close().await;
    let admin = Admin::of(&site);
    admin.grow("events", 4).await;
    admin.grow("findings", 4).await;

    let reason = refusal(&site).await;
    assert!(reason.contains("of 3 partitions, but the topic has 4"), "{reason}");
}
