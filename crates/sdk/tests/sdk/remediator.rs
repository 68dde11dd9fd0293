use std::future::ready;
use std::sync::atomic::{AtomicU32, Ordering};

use fleetward::proto::RemediateRequest;
use fleetward::proto::remediator_client::RemediatorClient;
use tokio::net::TcpListener;

#[tokio::test]
async fn a_remedy_is_tried_until_it_works_and_then_never_again() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let attempts = AtomicU32::new(0);
    tokio::spawn(fleetward::serve_remediator(listener, move |_| {
        ready(match attempts.fetch_add(1, Ordering::Relaxed) {
            0 => Err("not yet".into()),
            attempt => Ok(format!("attempt {attempt}")),
        })
    }));
    let mut plane = RemediatorClient::connect(url).await.unwrap();
    let mut deliver = async |key: &str| {
        let request = RemediateRequest { idempotency_key: key.into(), ..Default::default() };
        let answer = plane.remediate(request).await;
        answer.map(|it| it.into_inner().note).map_err(|status| status.message().to_owned())
    };

    assert_eq!(deliver("first").await, Err("not yet".into()));
    assert_eq!(deliver("first").await, Ok("attempt 1".into()));
    assert_eq!(deliver("first").await, Ok("attempt 1".into()));
    assert_eq!(deliver("second").await, Ok("attempt 2".into()));
    assert!(deliver("").await.is_err());
}
