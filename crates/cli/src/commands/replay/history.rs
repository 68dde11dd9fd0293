//! Recordings from a plane's stored history.

use fleetward_core::replay::Recording;
use fleetward_proto::{Admitted, Event, ExportRequest};
use futures::{StreamExt, stream};
use tonic::Streaming;

use super::Feed;
use crate::context::Context;
use crate::error::Result;

pub(super) async fn read(cx: &Context, request: ExportRequest) -> Result<Feed<Recording>> {
    let mut records = cx.operator()?.export(request).await?.into_inner();
    let first = records.message().await?;
    let trees = stream::try_unfold((records, first), |(mut records, first)| async move {
        let Some(first) = first else { return Ok(None) };
        let (tree, next) = rest_of_tree(first, &mut records).await?;
        Ok(Some((Ok(Recording::from_admitted(tree)), (records, next))))
    });
    Ok(trees.boxed())
}

/// The tree that starts with `first`, and the first record of the next.
async fn rest_of_tree(
    first: Admitted,
    records: &mut Streaming<Admitted>,
) -> Result<(Vec<Admitted>, Option<Admitted>)> {
    let this_root = root(&first).to_owned();
    let mut tree = vec![first];
    loop {
        match records.message().await? {
            Some(record) if root(&record) == this_root => tree.push(record),
            next => return Ok((tree, next)),
        }
    }
}

fn root(record: &Admitted) -> &str {
    record.event.as_ref().map_or("", Event::root)
}
