//! Recordings from a plane's stored history.

use fleetward_core::replay::{Recording, are_of_one_tree};
use fleetward_proto::{Admitted, ExportRequest};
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
    let mut tree = vec![first];
    loop {
        match records.message().await? {
            Some(record) if tree.last().is_some_and(|last| are_of_one_tree(last, &record)) => {
                tree.push(record)
            }
            next => return Ok((tree, next)),
        }
    }
}
