use std::collections::BTreeMap;

use fleetward_backends::Error;
use fleetward_backends::state::{Changes, Claim, Marks, Slot};
use fleetward_proto::Restriction;
use futures::future::try_join_all;
use redis::TypedCommands;

use crate::site::Site;

on_both! {
    a_new_partition_has_nothing_stored,
    checkpoints_add_up_and_outlive_a_restart,
    thousands_of_windows_are_restored,
    a_rebuild_may_checkpoint_an_earlier_offset,
    a_new_claim_fences_the_old_owner,
    marks_never_go_back,
    orders_are_read_with_every_slot,
}

on_cluster! { shared:
    partitions_are_claimed_apart,
    losing_the_stored_state_fences_the_owner,
    provisional_orders_reach_every_replica,
}

fn changes(windows: &[(&str, Option<&str>)]) -> Changes {
    windows.iter().map(|&(key, state)| (key.into(), state.map(Vec::from))).collect()
}

/// A claim's offset and windows, as one line.
fn stored(claim: &Claim) -> String {
    let windows: BTreeMap<_, _> = claim.windows.iter().cloned().collect();
    let windows = windows
        .iter()
        .map(|(key, state)| format!(" {}={}", key.escape_ascii(), state.escape_ascii()));
    format!("{:?}{}", claim.next_offset, windows.collect::<String>())
}

async fn a_new_partition_has_nothing_stored(site: Site) {
    let state = &site.open().await.state;
    assert_eq!(stored(&state.claim(0).await.unwrap()), "None");
    assert_eq!(stored(&state.claim(0).await.unwrap()), "None");
    assert_eq!(state.marked(Slot::new(0, "run")).await.unwrap(), Marks::default());
    assert_eq!(state.provisional().await.unwrap(), []);
}

async fn checkpoints_add_up_and_outlive_a_restart(site: Site) {
    let backends = site.open().await;
    let (state, fence) = (&backends.state, backends.state.claim(0).await.unwrap().fence);
    // A run may have any name, those that a store uses for itself included.
    let first = changes(&[("a", Some("1")), ("b", Some("1")), ("owner", Some("1"))]);
    let second = changes(&[("a", Some("2")), ("b", None), ("unknown", None)]);
    state.checkpoint(&fence, 10, &first).await.unwrap();
    state.checkpoint(&fence, 20, &second).await.unwrap();
    state.checkpoint(&fence, 30, &Changes::new()).await.unwrap();

    let claim = site.reopen(backends).await.state.claim(0).await.unwrap();
    assert_eq!(stored(&claim), "Some(30) a=2 owner=1");
}

async fn thousands_of_windows_are_restored(site: Site) {
    let state = &site.open().await.state;
    let windows: Changes = (0..10_000_u32)
        .map(|number| (number.to_be_bytes().into(), Some(number.to_le_bytes().repeat(20))))
        .collect();
    state.checkpoint(&state.claim(0).await.unwrap().fence, 1, &windows).await.unwrap();

    let restored = state.claim(0).await.unwrap().windows;
    assert!(
        restored.into_iter().map(|(key, state)| (key, Some(state))).collect::<Changes>() == windows
    );
}

async fn a_rebuild_may_checkpoint_an_earlier_offset(site: Site) {
    let state = &site.open().await.state;
    for (next_offset, window) in [(50, "unreadable"), (20, "rebuilt")] {
        let fence = state.claim(0).await.unwrap().fence;
        state.checkpoint(&fence, next_offset, &changes(&[("a", Some(window))])).await.unwrap();
    }
    assert_eq!(stored(&state.claim(0).await.unwrap()), "Some(20) a=rebuilt");
}

async fn a_new_claim_fences_the_old_owner(site: Site) {
    let state = &site.open().await.state;
    let old = state.claim(0).await.unwrap().fence;
    state.checkpoint(&old, 1, &changes(&[("a", Some("old"))])).await.unwrap();

    let new = state.claim(0).await.unwrap().fence;
    state.checkpoint(&new, 2, &changes(&[("b", Some("new"))])).await.unwrap();
    let late = state.checkpoint(&old, 9, &changes(&[("a", None), ("b", Some("late"))])).await;

    assert!(matches!(late, Err(Error::Fenced(0))), "{late:?}");
    assert_eq!(stored(&state.claim(0).await.unwrap()), "Some(2) a=old b=new");
}

async fn marks_never_go_back(site: Site) {
    const LARGE: i64 = (1 << 52) + 1;
    let state = &site.open().await.state;
    let [busy, quiet] = ["busy", "quiet"].map(|run| Slot::new(0, run));
    let marks = [3, 9, LARGE, 1, LARGE - 1, 5].map(|offset| [(busy, offset), (quiet, 2)].into());
    try_join_all(marks.iter().map(|marks| state.mark(marks))).await.unwrap();

    assert_eq!(state.marked(busy).await.unwrap().next_offset, LARGE);
    assert_eq!(state.marked(quiet).await.unwrap().next_offset, 2);
}

async fn orders_are_read_with_every_slot(site: Site) {
    let state = &site.open().await.state;
    let (marked, unmarked) = (Slot::new(0, "marked"), Slot::new(0, "unmarked"));
    state.mark(&[(marked, 4), (Slot::orders(0), 7)].into()).await.unwrap();

    assert_eq!(state.marked(marked).await.unwrap(), Marks { next_offset: 4, orders: 7 });
    assert_eq!(state.marked(unmarked).await.unwrap(), Marks { next_offset: 0, orders: 7 });
}

async fn partitions_are_claimed_apart(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    let fence = one.state.claim(0).await.unwrap().fence;
    other.state.claim(1).await.unwrap();
    one.state.checkpoint(&fence, 5, &changes(&[("a", Some("1"))])).await.unwrap();

    assert_eq!(stored(&other.state.claim(1).await.unwrap()), "None");
    assert_eq!(stored(&other.state.claim(0).await.unwrap()), "Some(5) a=1");
    let late = one.state.checkpoint(&fence, 6, &Changes::new()).await;
    assert!(matches!(late, Err(Error::Fenced(0))), "{late:?}");
}

/// Otherwise its next checkpoint would pass a few changed windows off as all of them.
async fn losing_the_stored_state_fences_the_owner(site: Site) {
    let state = &site.open().await.state;
    let fence = state.claim(0).await.unwrap().fence;
    state.checkpoint(&fence, 1, &changes(&[("a", Some("1"))])).await.unwrap();

    let redis = redis::Client::open(site.services().redis_url.as_str()).unwrap();
    let key = format!("{}:windows:0", site.services().prefix);
    assert_eq!(redis.get_connection().unwrap().del(key).unwrap(), 1);

    let late = state.checkpoint(&fence, 2, &changes(&[("b", Some("1"))])).await;
    assert!(matches!(late, Err(Error::Fenced(0))), "{late:?}");
    assert_eq!(stored(&state.claim(0).await.unwrap()), "None");
}

async fn provisional_orders_reach_every_replica(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    let order = |id: &str| Restriction { id: id.into(), ..Restriction::default() };
    for id in ["kept", "copied", "kept"] {
        one.state.add_provisional(&order(id)).await.unwrap();
    }
    assert_eq!(other.state.provisional().await.unwrap().len(), 2);

    other.state.remove_provisional("copied").await.unwrap();
    assert_eq!(one.state.provisional().await.unwrap(), [order("kept")]);
}

#[tokio::test]
async fn an_embedded_plane_takes_no_provisional_order() {
    let site = Site::embedded();
    let added = site.open().await.state.add_provisional(&Restriction::default()).await;
    assert!(matches!(added, Err(Error::Setup(_))), "{added:?}");
}
