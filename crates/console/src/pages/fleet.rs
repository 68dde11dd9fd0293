//! The whole fleet: what needs a person, then each agent.

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use axum::http::{HeaderMap, Uri};
use fleetward_proto::{StatusRequest, StatusResponse, Timestamp};
use fleetward_server::desk::{
    AGENTS_A_PAGE, Activity, AgentRow, Desk, LIVE_FOR, Ranking, RunRow, WHOLE_FLEET,
};
use serde::Deserialize;

use super::inbox::{self, Item};
use crate::frame::{Page, Section, Shown};
use crate::guard;
use crate::show::*;

const MOST_WAITING: usize = 5;
/// An agent is erring when a quarter of at least this many calls have failed in the last hour.
const FEWEST_CALLS: u64 = 20;
/// A plane that is working is always a little behind.
const NOTABLE_LAG: u64 = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    q: String,
    sort: String,
    skip: u32,
    range: Range,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct Fleet {
    wanted: Wanted,
    status: StatusResponse,
    waiting: Vec<Item>,
    charts: Charts,
    agents: Vec<Agent>,
    total: u64,
    /// Those whose id is what was searched for.
    runs: Vec<RunRow>,
    /// Where agents reach this plane.
    url: String,
}

struct Agent {
    row: AgentRow,
    hour: Activity,
}

pub async fn show(
    Extension(desk): Extension<Desk>,
    Query(mut wanted): Query<Wanted>,
    headers: HeaderMap,
    uri: Uri,
) -> Shown {
    wanted.q = wanted.q.trim().to_owned();
    let ranking = match wanted.sort.as_str() {
        "name" => Ranking::Name,
        "errors" => Ranking::Errors,
        "spend" => Ranking::Spend,
        _ => Ranking::Attention,
    };
    let (status, waiting, charts, (rows, total), runs) = tokio::try_join!(
        desk.status(StatusRequest {}),
        inbox::items(&desk, "", "", false, MOST_WAITING as u32),
        Charts::load(&desk, WHOLE_FLEET, wanted.range, "/"),
        desk.agents(&wanted.q, ranking, wanted.skip),
        desk.runs_named("", &wanted.q),
    )?;
    let scheme = guard::text(&headers, "x-forwarded-proto").or(uri.scheme_str()).unwrap_or("http");
    let fleet = Fleet {
        url: format!("{scheme}://{}", guard::host(&headers, &uri).unwrap_or_default()),
        waiting: waiting.into_iter().flatten().take(MOST_WAITING).collect(),
        agents: rows
            .into_iter()
            .map(|row| Agent { hour: row.last_hour.iter().sum(), row })
            .collect(),
        wanted,
        status,
        charts,
        total,
        runs,
    };
    Page::of(Section::Fleet, "Fleet", &fleet)
}

impl Fleet {
    fn is_empty(&self) -> bool {
        self.total == 0 && self.is_overview()
    }

    fn is_overview(&self) -> bool {
        self.wanted.q.is_empty() && self.wanted.skip == 0
    }

    fn all_waiting(&self) -> u64 {
        self.status.open_escalations
            + self.status.pending_holds
            + self.status.open_incidents.len() as u64
    }

    /// What is wrong with the plane itself.
    fn troubles(&self) -> Vec<String> {
        let StatusResponse { problems, detection_lag, recording_lag, replicas, .. } = &self.status;
        let lags = [("The detectors are", detection_lag), ("These pages are", recording_lag)];
        let lags = lags.into_iter().filter(|(_, lag)| **lag >= NOTABLE_LAG);
        let misconfigured = replicas.iter().filter(|replica| !replica.config_error.is_empty());
        (problems.iter().map(|problem| problem.sentence()))
            .chain(lags.map(|(who, lag)| format!("{who} {} behind.", lag.of("event"))))
            .chain(misconfigured.map(|it| {
                format!("{} cannot use its configuration file: {}", it.name, it.config_error)
            }))
            .collect()
    }

    fn sorted_by(&self, sort: &str) -> String {
        address("/", &[("q", &self.wanted.q), ("sort", sort)]) + "#agents"
    }

    /// The pages before and after this one.
    fn neighbours(&self) -> (Option<String>, Option<String>) {
        let Wanted { q, sort, skip, .. } = &self.wanted;
        let from =
            |skip: u32| address("/", &[("q", q), ("sort", sort), ("skip", &skip.to_string())]);
        let next = skip.saturating_add(AGENTS_A_PAGE);
        (
            (*skip > 0).then(|| from(skip.saturating_sub(AGENTS_A_PAGE))),
            (u64::from(next) < self.total).then(|| from(next)),
        )
    }
}

impl Agent {
    fn health(&self) -> Badge {
        let AgentRow { stopped_by, waiting, paused_runs, last_seen_at, .. } = &self.row;
        match stopped_by {
            Some(order) => order.badge(),
            None if *waiting > 0 => Badge::bad(format!("{} waiting", waiting.grouped())),
            None if *paused_runs > 0 => Badge::warn(format!("{} paused", paused_runs.grouped())),
            None if Timestamp::now().since(*last_seen_at) > LIVE_FOR => Badge::quiet("Idle"),
            None if self.hour.calls >= FEWEST_CALLS
                && self.hour.failures * 4 >= self.hour.calls =>
            {
                Badge::warn("Erring")
            }
            None => Badge::good("Healthy"),
        }
    }

    fn error_rate(&self) -> String {
        error_rate(self.hour.failures, self.hour.calls)
    }

    /// Calls, and on the same scale those that failed.
    fn call_bars(&self) -> (String, String) {
        let calls = self.row.last_hour.iter().map(|it| it.calls);
        let peak = calls.clone().max().unwrap_or(0);
        (sparkline(calls, peak), sparkline(self.row.last_hour.iter().map(|it| it.failures), peak))
    }

    fn spend_bars(&self) -> String {
        let spend = self.row.last_hour.iter().map(|it| it.cost_micros);
        sparkline(spend.clone(), spend.max().unwrap_or(0))
    }
}
