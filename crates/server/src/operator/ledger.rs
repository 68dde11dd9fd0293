//! Handing out the ledger, its heads, its public keys and proofs. The caller does the verifying.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Error;
use fleetward_core::admit;
use fleetward_proto::{
    Code, ExportLedgerRequest, GetLedgerHeadsRequest, GetProofRequest, LedgerHeader, LedgerHeads,
    LedgerKeys, LedgerPage, ListLedgerKeysRequest, Proof,
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::{Operator, no_such};
use crate::api::{Answers, Failure, Outcome};
use crate::auth::Caller;
use crate::plane::Plane;

const PAGE_ENTRIES: u64 = 2048;
/// One page is fetched while another is compared and sent.
const PAGES_AT_ONCE: usize = 2;

impl Plane {
    pub(crate) async fn follow_ledger_keys(self: Arc<Self>) {
        self.every(Duration::from_secs(1), "reading the ledger's keys", || {
            self.reload_ledger_keys()
        })
        .await;
    }

    async fn reload_ledger_keys(&self) -> fleetward_backends::Result<()> {
        self.backends.sql.keys().reload(&self.backends.sql).await
    }
}

impl Operator {
    /// Goes as far as the heads at its start. Only retention and erasure change what lies behind
    /// them, so it needs no long transaction and holds up no writer.
    pub(crate) async fn export_ledger(
        &self,
        caller: Arc<Caller>,
        _: ExportLedgerRequest,
    ) -> Outcome<Answers<LedgerPage>> {
        let edits = self.read().await?.ledger_edits().await?;
        let expired = self.read().await?.expired_headers().await?;
        let heads = self.get_ledger_heads(&caller, GetLedgerHeadsRequest {}).await?;
        let stray = self.read().await?.stray_decision().await?;
        let opening = LedgerPage {
            heads: Some(heads.clone()),
            stray,
            expired: expired.clone(),
            ..LedgerPage::default()
        };
        let operator = self.clone();
        let chains = stream::iter(heads.heads).flat_map(move |head| {
            let gone = expired.iter().find(|it| it.chain == head.chain).map_or(0, |it| it.last);
            operator.clone().pages(Arc::clone(&caller), gone, head)
        });
        let closing =
            stream::once(self.clone().still_at(edits)).try_filter_map(|()| ready(Ok(None)));
        Ok(stream::once(ready(Ok(opening))).chain(chains).chain(closing).boxed())
    }

    /// An export that an edit has overtaken would look like tampering.
    async fn still_at(self, edits: i64) -> Outcome<()> {
        if self.read().await?.ledger_edits().await? == edits {
            return Ok(());
        }
        let reason = "retention or an erasure changed the ledger while it was read; try again";
        Err(Failure::new(Code::Conflict, reason))
    }

    fn pages(
        self,
        caller: Arc<Caller>,
        after: u64,
        head: LedgerHeader,
    ) -> impl Stream<Item = Outcome<LedgerPage>> {
        let LedgerHeader { chain, last, .. } = head;
        let fetch = move |first: u64| {
            let (operator, caller, chain) = (self.clone(), Arc::clone(&caller), chain.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                operator.gateway.tokens.still_valid(&caller)?;
                let numbers = first..=last.min(first + PAGE_ENTRIES - 1);
                Ok(operator.read().await?.ledger_page(&chain, numbers).await?)
            }))
        };
        stream::iter((after + 1..=last).step_by(PAGE_ENTRIES as usize))
            .map(fetch)
            .buffered(PAGES_AT_ONCE)
            .map(|fetched| fetched.unwrap_or_else(|_| Err(Error::Closed.into())))
            // A forged head can claim any length.
            .try_take_while(|page| ready(Ok(!page.entries.is_empty() || !page.headers.is_empty())))
    }

    pub(crate) async fn get_ledger_heads(
        &self,
        _: &Caller,
        _: GetLedgerHeadsRequest,
    ) -> Outcome<LedgerHeads> {
        self.plane.let_recorder_catch_up().await;
        Ok(LedgerHeads { heads: self.read().await?.ledger_heads().await? })
    }

    pub(crate) async fn list_ledger_keys(
        &self,
        _: &Caller,
        _: ListLedgerKeysRequest,
    ) -> Outcome<LedgerKeys> {
        // Another replica may have seen a rotation first. The poll reports a failure.
        let _ = self.plane.reload_ledger_keys().await;
        self.public_keys().await
    }

    pub(crate) async fn public_keys(&self) -> Outcome<LedgerKeys> {
        let sql = &self.plane.backends.sql;
        Ok(sql.keys().public(sql).await?)
    }

    pub(crate) async fn get_proof(&self, _: &Caller, request: GetProofRequest) -> Outcome<Proof> {
        admit::required("id", &request.id)?;
        self.plane.let_recorder_catch_up().await;
        let proof = self.read().await?.proof(&request.id).await?;
        if matches!(proof, Some(Err(_))) && self.read().await?.is_erased(&request.id).await? {
            let reason =
                "this decision's reason has been erased, so only `ledger verify` can check it";
            return Err(Failure::new(Code::Conflict, reason));
        }
        proof.ok_or_else(|| no_such("decision", &request.id))?.map_err(|fault| {
            Failure::new(Code::Conflict, format!("the ledger has been tampered with: {fault}"))
        })
    }
}
