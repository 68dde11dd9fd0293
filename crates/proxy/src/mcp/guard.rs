//! One agent as the plane knows it: its runs, and the tools that it has been offered.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fleetward::{Agent, Client, Connection, ConnectionError, Run, Settings};
use fleetward_proto::{Event, EventKind};
use quick_cache::sync::Cache;

use super::Options;
use super::call::Step;
use super::catalog::Catalog;
use super::message::Message;

const RUN_KEY: &str = "fleetward/run";
/// A run that is pushed out is followed again when it is next heard from.
const FOLLOWED_RUNS: usize = 4096;
const UNFINISHED_STEPS: usize = 1024;
const FLUSH_DEADLINE: Duration = Duration::from_secs(5);

pub struct Guard {
    pub options: Arc<Options>,
    pub catalog: Catalog,
    /// Calls that the server has sent back for more input, by what their repeat must be.
    pub unfinished: Cache<String, Step>,
    runs: Cache<String, Run>,
    agent: Agent,
    client: Client,
}

/// The run of a request that names none.
#[derive(Clone)]
pub enum Home {
    /// The proxy starts and ends it.
    Own(String),
    /// Someone else does.
    Joined(String),
}

impl Guard {
    pub fn new(
        plane: Connection,
        agent: &str,
        options: Arc<Options>,
    ) -> Result<Self, ConnectionError> {
        let client = Client::new(plane, Settings::default())?;
        let labels = options.labels.iter();
        let agent = labels.fold(client.agent(agent), |it, (key, value)| it.label(key, value));
        Ok(Self {
            agent: agent.build(),
            client,
            catalog: Catalog::default(),
            unfinished: Cache::new(UNFINISHED_STEPS),
            runs: Cache::new(FOLLOWED_RUNS),
            options,
        })
    }

    pub fn run(&self, request: &Message, home: &Home) -> Run {
        let named = self.options.run.as_deref().or(request.meta_string(RUN_KEY));
        let (id, is_own) = match (named, home) {
            (Some(id), _) => (id, false),
            (None, Home::Joined(id)) => (id.as_str(), false),
            (None, Home::Own(id)) => (id.as_str(), true),
        };
        let Ok(run) = self.runs.get_or_insert_with(id, || {
            let run = self.agent.run();
            Ok::<_, Infallible>(if is_own { run.id(id).start() } else { run.join(id) })
        });
        run
    }

    /// It ends once its last call has.
    pub fn leave(&self, home: &Home) {
        let (Home::Own(id) | Home::Joined(id)) = home;
        self.runs.remove(id);
    }

    /// Takes in a page of the tool list, and has the plane compare it with what it has seen.
    pub fn learn(&self, run: &Run, tools: &str) {
        for definitions in self.catalog.learn(tools) {
            run.emit(Event {
                kind: EventKind::Custom.into(),
                tool_server: self.options.server.clone(),
                result: Some(definitions),
                ..Event::default()
            });
        }
    }

    pub async fn close(&self) {
        if let Err(error) = self.client.clone().close(FLUSH_DEADLINE).await {
            tracing::error!(%error, cause = ?error.cause, "the record is incomplete");
        }
    }
}
