//! What the roles may rely on, whichever back end is under them.

#![cfg(test)]

/// Runs each `async fn(Site)` against the embedded back end and against the cluster.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod embedded {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                crate::site::unless_stuck(super::$test(crate::site::Site::embedded())).await;
            }
        )+}
        on_cluster!(cluster: $($test),+);
    };
}

/// Runs each `async fn(Site)` against the cluster, in a module of the given name.
macro_rules! on_cluster {
    ($module:ident: $($test:ident),+ $(,)?) => {
        mod $module {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs services"]
            async fn $test() {
                crate::site::unless_stuck(super::$test(crate::site::Site::cluster().await)).await;
            }
        )+}
    };
}

mod bus;
mod kafka;
mod ledger;
mod log;
mod retention;
mod site;
mod sql;
mod state;
