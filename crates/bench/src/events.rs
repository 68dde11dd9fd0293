//! Events per second, from the first one sent until the last is judged and recorded.

use anyhow::{Result, bail};
use fleetward::Gateway;
use fleetward::proto::{EmitRequest, Event};
use futures::{StreamExt, TryStreamExt, stream};

use crate::plane::Plane;
use crate::samples::Rate;
use crate::workload::{self, Size};

const BATCH: usize = 500;
const IN_FLIGHT: usize = 4;

pub const RECORDED: &str = "SELECT count(*) FROM events WHERE agent = 'bench'";

/// From healthy runs.
pub async fn measure(plane: &Plane, size: Size, count: usize, runs: usize) -> Result<Rate> {
    let rate = send(plane, workload::results(size, runs).take(count).collect()).await?;
    plane.expect_restrictions(0).await.map(|()| rate)
}

/// The events are made beforehand, to leave the cores to the plane.
pub async fn send(plane: &Plane, events: Vec<Event>) -> Result<Rate> {
    let (gateway, count) = (plane.agent().gateway()?, events.len());
    let mut events = events.into_iter();
    let batches: Vec<Vec<_>> =
        (0..count.div_ceil(BATCH)).map(|_| events.by_ref().take(BATCH).collect()).collect();

    let send_all = async {
        let sends = stream::iter(batches).map(|batch| emit(gateway.clone(), batch));
        sends.buffer_unordered(IN_FLIGHT).try_collect::<()>().await.map(|()| count)
    };
    let rate = plane.time(send_all).await?;
    plane.expect_rows(RECORDED, count).await?;
    Ok(rate)
}

pub async fn emit(mut gateway: Gateway, events: Vec<Event>) -> Result<()> {
    match gateway.emit(EmitRequest { events }).await?.into_inner().rejected.first() {
        Some(rejection) => bail!("an event was rejected: {}", rejection.reason),
        None => Ok(()),
    }
}
