//! Who is calling. Each caller's own token speaks to the plane, which is asked whether it may.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleetward::Connection;
use fleetward_core::ids;
use fleetward_proto::{Code, Identity, WatchRequest, Watched};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::TurnedAway;
use crate::mcp::Options;
use crate::mcp::guard::Guard;

/// Each has a thread and a connection to the plane.
const MAX_CALLERS: usize = 256;
/// A revoked token is refused its next call at once, and everything else after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_mins(30);
const PLANE_DEADLINE: Duration = Duration::from_secs(5);
const ASKED_AT_ONCE: usize = 16;

pub struct Callers {
    plane: Connection,
    options: Arc<Options>,
    /// By a hash of token and agent.
    known: Mutex<HashMap<String, Known>>,
    asking: Semaphore,
}

struct Known {
    guard: Arc<Guard>,
    vouched: Instant,
}

impl Callers {
    pub fn new(plane: Connection, options: Arc<Options>) -> Self {
        Self { plane, options, known: Mutex::default(), asking: Semaphore::new(ASKED_AT_ONCE) }
    }

    /// The caller's guard, and a name for the caller that gives nothing away.
    pub async fn admit(
        &self,
        token: &str,
        agent: &str,
    ) -> Result<(Arc<Guard>, String), TurnedAway> {
        let key = ids::derive("caller", &[token, agent]);
        let trusted = || {
            let known = self.known.lock();
            let fresh = known.get(&key).filter(|it| it.vouched.elapsed() < TRUSTED_FOR)?;
            Some((Arc::clone(&fresh.guard), key.clone()))
        };
        if let Some(trusted) = trusted() {
            return Ok(trusted);
        }
        let _turn = self.asking.acquire().await;
        if let Some(trusted) = trusted() {
            return Ok(trusted);
        }
        let plane = self.plane.clone().with_token(token);
        let asked = timeout(PLANE_DEADLINE, ask_plane(&plane, agent)).await;
        let answer = asked.unwrap_or_else(|_| Err(unreachable()));

        let mut known = self.known.lock();
        match answer {
            // In an outage a known caller goes on, under the outage rule.
            Err(TurnedAway(StatusCode::SERVICE_UNAVAILABLE, _)) if known.contains_key(&key) => {}
            Err(refusal) => {
                known.remove(&key).into_iter().for_each(retire);
                return Err(refusal);
            }
            Ok(()) => {}
        }
        let guard = match known.get(&key) {
            Some(Known { guard, .. }) => Arc::clone(guard),
            None => self.welcome(&mut known, plane, agent)?,
        };
        known.insert(key.clone(), Known { guard: Arc::clone(&guard), vouched: Instant::now() });
        Ok((guard, key))
    }

    fn welcome(
        &self,
        known: &mut HashMap<String, Known>,
        plane: Connection,
        agent: &str,
    ) -> Result<Arc<Guard>, TurnedAway> {
        let is_idle = |it: &Known| it.vouched.elapsed() > IDLE && Arc::strong_count(&it.guard) == 1;
        known.extract_if(|_, it| is_idle(it)).for_each(|(_, idle)| retire(idle));
        let busy = |reason| TurnedAway(StatusCode::SERVICE_UNAVAILABLE, reason);
        if known.len() >= MAX_CALLERS {
            return Err(busy(format!("one proxy serves at most {MAX_CALLERS} tokens and agents")));
        }
        let guard = Guard::new(plane, agent, Arc::clone(&self.options));
        guard.map(Arc::new).map_err(|error| busy(error.to_string()))
    }

    pub async fn close(&self) {
        let known = std::mem::take(&mut *self.known.lock());
        futures::future::join_all(known.values().map(|it| it.guard.close())).await;
    }
}

fn retire(Known { guard, .. }: Known) {
    tokio::spawn(async move { guard.close().await });
}

/// Watching an agent takes the same right as speaking for it, and records nothing.
async fn ask_plane(plane: &Connection, agent: &str) -> Result<(), TurnedAway> {
    let unknown = |reason: String| TurnedAway(StatusCode::UNAUTHORIZED, reason);
    let failed = |status: tonic::Status| match status.code() {
        tonic::Code::Unauthenticated => unknown(status.message().to_owned()),
        _ => unreachable(),
    };
    let identity = Some(Identity { agent: agent.to_owned(), ..Identity::default() });
    let add = vec![Watched { identity, ..Watched::default() }];
    let request = futures::stream::iter([WatchRequest { add, ..WatchRequest::default() }]);
    let mut gateway = plane.gateway().map_err(|error| unknown(error.to_string()))?;
    let mut answers = gateway.watch(request).await.map_err(failed)?.into_inner();
    loop {
        let mut answer = answers.message().await.map_err(failed)?.ok_or_else(unreachable)?;
        match answer.standings.pop().map(|standing| standing.rejected) {
            Some(None) => return Ok(()),
            Some(Some(rejection)) if rejection.code == Code::Unavailable => {
                return Err(unreachable());
            }
            Some(Some(rejection)) => {
                return Err(TurnedAway(StatusCode::FORBIDDEN, rejection.reason));
            }
            None => {}
        }
    }
}

fn unreachable() -> TurnedAway {
    let reason = "the plane cannot be asked about this token just now; try again";
    TurnedAway(StatusCode::SERVICE_UNAVAILABLE, reason.into())
}
