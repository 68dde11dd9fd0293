use fleetward_proto::Signal;
use tokio::sync::broadcast::Receiver;

use crate::site::Site;

on_both! { every_subscriber_hears_a_signal }

on_cluster! { shared: a_signal_reaches_other_replicas_and_no_other_plane }

fn signal(restrictions_version: i64) -> Signal {
    Signal { restrictions_version, ..Signal::default() }
}

async fn next(subscriber: &mut Receiver<Signal>) -> Signal {
    subscriber.recv().await.unwrap()
}

async fn every_subscriber_hears_a_signal(site: Site) {
    let bus = &site.open().await.bus;
    let subscribers = [bus.subscribe(), bus.subscribe()];
    bus.publish(signal(1)).await.unwrap();
    for mut subscriber in subscribers {
        assert_eq!(next(&mut subscriber).await, signal(1));
    }
}

async fn a_signal_reaches_other_replicas_and_no_other_plane(site: Site) {
    let stranger = Site::cluster().await.open().await;
    let (one, other) = (site.open().await, site.open().await);
    let mut subscriber = other.bus.subscribe();

    stranger.bus.publish(signal(1)).await.unwrap();
    one.bus.publish(signal(2)).await.unwrap();
    assert_eq!(next(&mut subscriber).await, signal(2));
}
