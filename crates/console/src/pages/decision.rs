//! One decision, and the proof that the plane signed it.

use askama::Template;
use axum::extract::Path;
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use fleetward_core::ledger::{PublicKeys, proof};
use fleetward_core::retention::REMOVED;
use fleetward_proto::{Code, Decision, GetProofRequest, LedgerHeader, ListLedgerKeysRequest};
use fleetward_server::desk::Desk;

use crate::frame::{Page, Problem, Section, Shown};
use crate::show::*;

#[derive(Template)]
#[template(path = "decision.html")]
struct Record {
    it: Decision,
    /// Its entry's number and the header that signs it, or why the proof fails.
    signed: Result<(u64, LedgerHeader), String>,
}

pub async fn show(Extension(desk): Extension<Desk>, Path(id): Path<String>) -> Shown {
    let found = desk.get_proof(GetProofRequest { id: id.clone() }).await;
    let (it, keys) =
        tokio::try_join!(desk.decision(&id), desk.list_ledger_keys(ListLedgerKeysRequest {}))?;
    let keys = PublicKeys::new(&keys).map_err(Problem::internal)?;
    let signed = match found {
        Ok(found) => proof::verify(&found, &keys)
            .map(|_| (found.number, found.header.unwrap_or_default()))
            .map_err(|fault| fault.to_string()),
        Err(failure) if failure.0.code == Code::Conflict => Err(failure.0.reason),
        Err(failure) => return Err(failure.into()),
    };
    Page::of(Section::Decisions, "Decision", &Record { it, signed })
}

pub async fn download(
    Extension(desk): Extension<Desk>,
    Path(id): Path<String>,
) -> Shown<impl IntoResponse> {
    let proof = desk.get_proof(GetProofRequest { id }).await?;
    Ok(([(CONTENT_DISPOSITION, "attachment; filename=\"proof.json\"")], Json(proof)))
}

impl Record {
    fn is_erased(&self) -> bool {
        self.it.reason == REMOVED
    }

    fn facts(&self) -> Vec<(&'static str, &str)> {
        let it = &self.it;
        let facts = [
            ("Rule", &it.rule),
            ("Decided by", &it.decided_by),
            ("Tool", &it.tool),
            ("Detector", &it.dimension),
            ("Code", &it.code),
            ("Asked by", &it.asked_by),
            ("Arguments' digest", &it.args_digest),
            ("Policy version", &it.policy_version),
            ("Id", &it.id),
        ];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        known.map(|(name, value)| (name, value.as_str())).collect()
    }
}
