use fleetward_proto::{
    Belief, BeliefRecord, BeliefState, GetBeliefRequest, ListBeliefsRequest, MoveBeliefRequest,
};

use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Output, Table, format, text};

/// How much of a claim fits in a list.
const CLIPPED: usize = 70;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List beliefs, the latest confirmed first (the default)
    List(List),
    /// Show one, with its evidence, its moves and what relied on it
    Show {
        id: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Vouch for it, and let its agent recall it
    Promote(Order),
    /// Stop it from being recalled or acted on, and list what relied on it
    Quarantine(Order),
    /// Move it to any state that an operator may
    Move {
        #[command(flatten)]
        order: Order,
        #[arg(long, required = true, value_name = "STATE", value_parser = args::named::<BeliefState>())]
        to: Vec<BeliefState>,
    },
}

#[derive(clap::Args)]
struct List {
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Only those that this run learned, recalled or cited
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: Option<String>,
    /// Only those about this subject
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    subject: Option<String>,
    /// Only those in this state
    #[arg(long, value_parser = args::named::<BeliefState>())]
    state: Option<BeliefState>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Args)]
struct Order {
    id: String,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        use BeliefState::{Normal, Quarantined, Supported};
        match self.command {
            None => self.list.run(cx).await,
            Some(Command::List(list)) => list.or(self.list).run(cx).await,
            Some(Command::Show { id, limit }) => {
                let found =
                    cx.operator()?.get_belief(GetBeliefRequest { id, limit: limit.rows }).await;
                show(found.map_err(listed_by("beliefs"))?.get_ref(), limit, cx.out)
            }
            Some(Command::Promote(order)) => order.give(&[Supported, Normal], cx).await,
            Some(Command::Quarantine(order)) => order.give(&[Quarantined], cx).await,
            Some(Command::Move { order, to }) => order.give(&to, cx).await,
        }
    }
}

impl List {
    /// Its flags may stand before `list` or after it.
    fn or(self, Self { agent, run, subject, state, limit }: Self) -> Self {
        Self {
            agent: self.agent.or(agent),
            run: self.run.or(run),
            subject: self.subject.or(subject),
            state: self.state.or(state),
            limit: self.limit.or(limit),
        }
    }

    async fn run(self, cx: &Context) -> Result {
        let request = ListBeliefsRequest {
            agent: self.agent.unwrap_or_default(),
            run: self.run.unwrap_or_default(),
            subject: self.subject.unwrap_or_default(),
            state: self.state.unwrap_or_default().into(),
            limit: self.limit.rows,
        };
        let listed = cx.operator()?.list_beliefs(request).await?.into_inner();
        cx.out
            .show(&listed, |listed| cx.out.table_or(table(&listed.beliefs), "No beliefs match."))?;
        self.limit.note_if_reached(listed.beliefs.len(), cx.out);
        Ok(())
    }
}

impl Order {
    async fn give(self, to: &[BeliefState], cx: &Context) -> Result {
        let Self { id, reason, limit } = self;
        let to = to.iter().map(|state| (*state).into()).collect();
        let moved = cx
            .operator()?
            .move_belief(MoveBeliefRequest { id, to, reason, limit: limit.rows })
            .await;
        show(moved.map_err(listed_by("beliefs"))?.get_ref(), limit, cx.out)
    }
}

fn table(beliefs: &[Belief]) -> Table {
    let mut table = Table::new(&["ID", "AGENT", "STATE", "CONFIDENCE", "CLAIM"]);
    for belief in beliefs {
        let (confidence, claim) = (format!("{:.2}", belief.confidence), claim(belief));
        table.row(&[
            &belief.id,
            &belief.agent,
            &states(belief),
            &confidence,
            &text::clip(&claim, CLIPPED),
        ]);
    }
    table
}

fn claim(belief: &Belief) -> String {
    belief.claim.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn states(belief: &Belief) -> String {
    format::list([belief.truth(), belief.retrieval(), belief.security(), belief.freshness()])
}

fn show(record: &BeliefRecord, limit: Limit, out: Output) -> Result {
    out.show(record, |record| print(record, out))?;
    limit.note_if_reached(record.reliance.len().max(record.moves.len()), out);
    Ok(())
}

fn print(record: &BeliefRecord, out: Output) -> Result {
    let belief = record.belief.clone().unwrap_or_default();
    let mut fields = Table::fields();
    fields
        .field("Belief", &belief.id)
        .field("Claim", claim(&belief))
        .field("Agent", &belief.agent)
        .field("End user", &belief.end_user)
        .field("State", states(&belief))
        .field("Confidence", format_args!("{:.2}", belief.confidence))
        .field("Sensitivity", belief.sensitivity())
        .field("Confirmed", format::moment(belief.confirmed_at));
    out.table(fields)?;

    let mut evidence = Table::new(&["SOURCE", "TRUST", "TIMES", "LAST", "RUN", "EVENT"]);
    for it in &belief.evidence {
        let source = if it.withdrawn {
            format!("{} (now says otherwise)", it.source)
        } else {
            it.source.clone()
        };
        evidence.row(&[&source, &it.trust(), &it.times, &format::ago(it.at), &it.run, &it.event]);
    }
    out.section("Evidence", evidence)?;
    out.section("Contradicted by", table(&record.rivals))?;

    let mut moves = Table::new(&["WHEN", "FROM", "TO", "BY", "REASON"]);
    for it in &record.moves {
        let by = format!("{} {}", it.authority(), it.by);
        moves.row(&[&format::ago(it.at), &it.from(), &it.to(), &by, &it.reason]);
    }
    out.section("Moves", moves)?;

    let mut reliance = Table::new(&["WHEN", "RUN", "HOW", "TOOL", "VERDICT", "EVENT"]);
    for it in &record.reliance {
        reliance.row(&[
            &format::ago(it.at),
            &it.run,
            &it.how(),
            &it.tool,
            &it.verdict(),
            &it.event,
        ]);
    }
    out.section("Relied on by", reliance)
}
