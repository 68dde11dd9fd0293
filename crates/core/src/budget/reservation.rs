//! The estimate that is set aside for one call, and which event answers it.

use fleetward_proto::{Event, EventKind, Restriction, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Account, Amounts};
use crate::ids;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    /// This and the next two start with a hash of the run, so a run's reservations lie together.
    pub id: String,
    /// Of the check's `call_id`, or else its id.
    pub call: String,
    /// Of the tool, or the same for all models.
    pub callee: String,
    pub expires_at: Timestamp,
    /// It has been charged at its estimate, and is kept for a late answer to correct.
    pub expired: bool,
    pub(super) has_call_id: bool,
    /// A proxy has let the call through, so it covers no other.
    pub(super) relayed: bool,
    pub(super) asked_model: String,
    /// The one that was estimated.
    pub(super) model: String,
    pub(super) reroute: Option<Restriction>,
    pub(super) estimate: Amounts,
    pub(super) accounts: Vec<Account>,
    /// The decision that may take it back. Once the check is asked again, none may.
    pub(super) owner: Option<String>,
}

/// Finds the reservations that have any of these.
#[derive(Debug, Default)]
pub struct Lookup {
    pub ids: Vec<String>,
    pub calls: Vec<String>,
    pub callees: Vec<String>,
}

/// The keys under which an event's reservation is filed.
pub(super) struct Keys<'a> {
    pub(super) run: String,
    event: &'a Event,
}

impl<'a> Keys<'a> {
    pub(super) fn of(event: &'a Event) -> Self {
        Self { run: ids::derive("run", &[&event.agent, &event.run]), event }
    }

    pub(super) fn id(&self) -> String {
        format!("{}/{}/{:x}", self.run, self.event.id, ids::variant(self.event))
    }

    pub(super) fn call(&self) -> Option<String> {
        (!self.event.call_id.is_empty()).then(|| format!("{}/{}", self.run, self.event.call_id))
    }

    pub(super) fn callee(&self) -> String {
        let is_model = match self.event.kind() {
            EventKind::Error => self.event.tool.is_empty(),
            kind => matches!(kind, EventKind::ModelCall | EventKind::ModelResponse),
        };
        if is_model {
            format!("{}/model", self.run)
        } else {
            format!("{}/tool/{}", self.run, self.event.tool)
        }
    }

    /// Of the run's reservations: the one with the event's `call_id`, or else the oldest of its
    /// model or tool. Open ones come before expired ones.
    pub(super) fn answered<'r>(
        &self,
        reservations: impl Iterator<Item = &'r Reservation>,
    ) -> Option<&'r Reservation> {
        let (call, callee, model) = (self.call(), self.callee(), &self.event.model);
        let by_id = |it: &Reservation| call.as_ref() == Some(&it.call);
        let by_name = |it: &Reservation| {
            // Providers answer `openai/gpt-5` as `gpt-5-2025-08-07`.
            let same_model =
                [&it.model, &it.asked_model].iter().any(|name| bare(model).starts_with(bare(name)));
            let unnamed = model.is_empty() && self.event.kind() != EventKind::Error;
            it.callee == callee && (call.is_none() || !it.has_call_id) && (same_model || unnamed)
        };
        reservations
            .filter(|it| by_id(it) || by_name(it))
            .min_by_key(|it| (!by_id(it), it.expired, it.expires_at))
    }
}

pub(super) fn answers_a_call(event: &Event) -> bool {
    matches!(event.kind(), EventKind::ModelResponse | EventKind::ToolResult | EventKind::Error)
}

/// A model's name without the provider that routers put before it.
pub(super) fn bare(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}
