//! The promises, checked from outside: real `fleetward serve` processes, on both back ends.

#![allow(clippy::unwrap_used, reason = "tests")]

/// Makes each `async fn(Backend)` a test on the embedded back end and one on the cluster.
macro_rules! on_both_backends {
    ($($test:ident),+ $(,)?) => {
        mod embedded {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::harness::Backend::Embedded).await;
            })+
        }
        mod cluster {
            $(#[tokio::test]
            #[ignore = "needs services"]
            async fn $test() {
                super::$test(crate::harness::Backend::Cluster).await;
            })+
        }
    };
}

mod access;
mod budgets;
mod cluster;
mod console;
mod corpus;
mod definitions;
mod docs;
mod durability;
mod failover;
mod fleet;
mod harness;
mod holds;
mod incident_loop;
mod input;
mod judges;
mod kill_switch;
mod ledger;
mod llm_proxy;
mod memory;
mod metrics;
mod notifications;
mod outages;
mod remediation;
mod retention;
mod security;
mod sql;
mod traces;
