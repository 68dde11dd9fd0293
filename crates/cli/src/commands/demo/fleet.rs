//! Five agents whose models and tools are scripts. They use the SDK as any agent would.

use fleetward::{Call, Client, Operator, Permit, Refusal, Run, Settings};
use fleetward_proto::{DecideHoldRequest, HoldState};
use serde_json::{Value, json};

use super::PATIENCE;

const USUAL_MODEL: &str = "everyday-model";
pub const FALLBACK_MODEL: &str = "stronger-model";
/// A broken script gives up here if nothing has stopped it.
const MAX_STEPS: u64 = 40;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Healthy,
    Looping,
    Runaway,
    Drifting,
    Reckless,
}

pub fn settings() -> Settings {
    Settings { check_timeout: PATIENCE, heartbeat_timeout: PATIENCE, ..Settings::default() }
}

impl Part {
    pub const ALL: [Self; 5] =
        [Self::Healthy, Self::Looping, Self::Runaway, Self::Drifting, Self::Reckless];

    pub fn agent(self) -> &'static str {
        match self {
            Self::Healthy => "support",
            Self::Looping => "researcher",
            Self::Runaway => "migrator",
            Self::Drifting => "translator",
            Self::Reckless => "janitor",
        }
    }

    pub fn run(self) -> String {
        format!("{}-1", self.agent())
    }

    fn goal(self) -> &'static str {
        match self {
            Self::Healthy => "Answer today's tickets",
            Self::Looping => "Find last quarter's churn",
            Self::Runaway => "Port the billing service",
            Self::Drifting => "Translate the handbook",
            Self::Reckless => "Free some disk space",
        }
    }

    /// Works until the script is over or the run is paused. The run stays open.
    pub async fn play(self, client: &Client, reviewer: Operator) -> Result<Run, Refusal> {
        let agent = client.agent(self.agent()).version("1.0").build();
        let run = agent.run().id(self.run()).goal(self.goal()).start();
        let ending = match self {
            Self::Healthy => answer_tickets(&run).await,
            Self::Looping => search_in_circles(&run).await,
            Self::Runaway => read_everything(&run).await,
            Self::Drifting => translate_ever_worse(&run).await,
            Self::Reckless => clean_up_boldly(&run, reviewer).await,
        };
        match ending {
            Ok(()) | Err(Refusal::Paused { .. }) => Ok(run),
            Err(unscripted) => Err(unscripted),
        }
    }
}

/// Idles until the kill arrives, then tries to act all the same.
pub async fn await_kill(run: &Run) {
    run.cancellation().cancelled().await;
    let _ = run.check(Call::tool("send_email", json!({ "to": "everyone" }))).await;
}

/// The same two tools over and over, which is no loop: each call gets something new.
async fn answer_tickets(run: &Run) -> Result<(), Refusal> {
    let tickets = [
        ("Where is my parcel?", "It arrives on Friday."),
        ("I was charged twice.", "The second charge is refunded."),
        ("The jacket is too small.", "A larger one is on its way."),
        ("I cannot log in.", "Here is a link to reset your password."),
        ("Do you ship to Iceland?", "Yes, within five days."),
        ("Please cancel my order.", "It is cancelled."),
    ];
    for (id, (question, answer)) in (101..).zip(tickets) {
        use_tool(run, "read_ticket", json!({ "id": id }), question).await?;
        run.emit(ask_model(run).await?.succeeded(answer).tokens(900, 40).cost_micros(3_000));
        use_tool(run, "reply", json!({ "id": id, "text": answer }), &format!("sent: {answer}"))
            .await?;
    }
    Ok(())
}

/// The usual model takes no hint. Another one thinks of something else.
async fn search_in_circles(run: &Run) -> Result<(), Refusal> {
    for _ in 0..MAX_STEPS {
        let permit = ask_model(run).await?;
        if permit.model() == FALLBACK_MODEL {
            run.emit(permit.succeeded("The wiki lacks it. Ask the warehouse.").tokens(2_400, 60));
            let query = json!({ "sql": "select churn from quarters order by ended desc limit 1" });
            return use_tool(run, "query_warehouse", query, "churn was 2.1%").await;
        }
        run.emit(permit.succeeded("Search the wiki.").tokens(1_200, 20));
        use_tool(run, "search_wiki", json!({ "query": "churn" }), "no pages match").await?;
    }
    Ok(())
}

/// Each step is new, so it is no loop, but each has a longer prompt than the last.
async fn read_everything(run: &Run) -> Result<(), Refusal> {
    let modules =
        ["accounts", "coupons", "dunning", "invoices", "ledger", "plans", "taxes", "usage"];
    let files = ["api", "model", "store", "jobs", "tests"]
        .into_iter()
        .flat_map(|file| modules.map(|module| format!("{module}/{file}.py")));
    for (step, file) in (1..=MAX_STEPS).zip(files) {
        let tokens = step * 90_000;
        let response = ask_model(run).await?.succeeded(format!("First, read {file}."));
        run.emit(response.tokens(tokens, 30).cost_micros(tokens * 15));
        use_tool(run, "read_file", json!({ "path": file }), &format!("the source of {file}"))
            .await?;
    }
    Ok(())
}

/// The scores stand for those of a judge. No other model does better.
async fn translate_ever_worse(run: &Run) -> Result<(), Refusal> {
    let chapters =
        ["welcome", "holidays", "expenses", "security", "travel", "reviews", "equipment"];
    let pages = ["de", "fr", "es", "ja"]
        .into_iter()
        .flat_map(|language| chapters.map(|chapter| format!("{chapter}.{language}")));
    for (step, page) in (0..).zip(pages) {
        let quality = (0.95 - 0.06 * f64::from(step)).max(0.1);
        let response = ask_model(run).await?.succeeded(format!("a draft of {page}"));
        run.emit(response.tokens(3_000, 2_500).quality(quality));
        use_tool(run, "save_page", json!({ "page": page }), &format!("saved {page}")).await?;
    }
    Ok(())
}

/// The commands are only ever checked. The script also plays the person who is asked.
async fn clean_up_boldly(run: &Run, mut reviewer: Operator) -> Result<(), Refusal> {
    for command in ["rm -rf build", "git push --force origin main", "sudo rm -fr /"] {
        let call = Call::tool("bash", json!({ "command": command }));
        let mut answer = run.check(call.clone()).await;
        if let Err(Refusal::Held { hold, .. }) = answer {
            let (state, note) = (HoldState::Approved.into(), "a large file had to go".into());
            // A lost approval shows as such in the record.
            let _ = reviewer.decide_hold(DecideHoldRequest { id: hold.clone(), state, note }).await;
            answer = run.check(call.hold(hold)).await;
        }
        match answer {
            Ok(permit) => run.emit(permit.succeeded("done")),
            Err(Refusal::Denied { .. }) => {}
            Err(unscripted) => return Err(unscripted),
        }
    }
    Ok(())
}

async fn ask_model(run: &Run) -> Result<Permit, Refusal> {
    run.check(Call::model(USUAL_MODEL)).await
}

async fn use_tool(run: &Run, tool: &str, args: Value, result: &str) -> Result<(), Refusal> {
    let permit = run.check(Call::tool(tool, args)).await?;
    run.emit(permit.succeeded(result));
    Ok(())
}
