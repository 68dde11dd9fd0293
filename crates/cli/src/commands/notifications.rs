use std::path::PathBuf;
use std::time::Duration;

use fleetward::Operator;
use fleetward_proto::{
    Concern, ConcernKind, Delivery, ListNotificationsRequest, Routed, TestNotificationRequest,
    TestNotificationResponse, Urgency,
};
use serde_json::json;
use tokio::time::Instant;

use super::silences;
use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what was sent in the last week, and what is still to be (the default)
    List(Limit),
    /// Show where something would be sent, and send nothing
    Route {
        #[command(flatten)]
        example: Example,
        /// Go by this file, with no server
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Send a test along its routes, and show whether it arrived
    Test {
        #[command(flatten)]
        example: Example,
        /// Send it to this receiver, whatever the routes say
        #[arg(long, value_name = "RECEIVER", value_parser = args::name)]
        to: Option<String>,
        /// How long to wait for the receivers' answers
        #[arg(long, value_name = "TIME", default_value = "30s", value_parser = args::duration)]
        wait: Duration,
    },
}

#[derive(clap::Args)]
struct Example {
    /// What it is about
    #[arg(long, default_value = "escalation", value_parser = args::named::<ConcernKind>(), ignore_case = true)]
    kind: ConcernKind,
    /// How bad it is
    #[arg(long, default_value = "critical", value_parser = args::named::<Urgency>(), ignore_case = true)]
    severity: Urgency,
    /// Its dimension, rule or budget, or the cause of an incident
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    cause: Option<String>,
    /// Its agent
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// A label of its agent. Repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
}

impl From<Example> for Concern {
    fn from(Example { kind, severity, cause, agent, labels }: Example) -> Self {
        Self {
            kind: kind.into(),
            severity: severity.into(),
            cause: cause.unwrap_or_default(),
            agent: agent.unwrap_or_default(),
            labels: labels.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        match self.command.unwrap_or(Command::List(self.limit)) {
            Command::List(limit) => list(limit.or(self.limit), cx).await,
            Command::Route { example, config } => route(example.into(), config, cx).await,
            Command::Test { example, to, wait } => test(example.into(), to, wait, cx).await,
        }
    }
}

async fn list(limit: Limit, cx: &Context) -> Result {
    let request = ListNotificationsRequest { group: String::new(), limit: limit.rows };
    let listed = cx.operator()?.list_notifications(request).await?.into_inner();
    cx.out
        .show(&listed, |listed| cx.out.table_or(table(&listed.deliveries), "No notifications."))?;
    limit.note_if_reached(listed.deliveries.len(), cx.out);
    Ok(())
}

async fn route(concern: Concern, config: Option<PathBuf>, cx: &Context) -> Result {
    let answer = if let Some(file) = config {
        let config = args::read_config(&file)?;
        let routed = config.notifications.route(&concern).iter().map(Routed::from).collect();
        TestNotificationResponse { routed, silences: Vec::new() }
    } else {
        let request = TestNotificationRequest {
            concern: Some(concern),
            receiver: String::new(),
            dry_run: true,
        };
        cx.operator()?.test_notification(request).await?.into_inner()
    };
    cx.out.show(&answer, |answer| show_routing(answer, cx))
}

async fn test(concern: Concern, to: Option<String>, wait: Duration, cx: &Context) -> Result {
    let (mut operator, receiver) = (cx.operator()?, to.unwrap_or_default());
    let request = TestNotificationRequest { concern: Some(concern), receiver, dry_run: false };
    let answer = operator.test_notification(request).await?.into_inner();
    let (deadline, mut deliveries) = (Instant::now() + wait, Vec::new());
    for routed in &answer.routed {
        deliveries.extend(first_attempt(&mut operator, &routed.group, deadline).await?);
    }
    let all =
        json!({ "routed": answer.routed, "silences": answer.silences, "deliveries": deliveries });
    cx.out.show(&all, |_| {
        show_routing(&answer, cx)?;
        cx.out.section("Deliveries", table(&deliveries))
    })?;
    let has_arrived = !deliveries.is_empty() && deliveries.iter().all(|it| it.status == "done");
    if has_arrived { Ok(()) } else { Err(Error::Exit(1)) }
}

/// The group's trigger, once it has been tried or the time is up.
async fn first_attempt(
    operator: &mut Operator,
    group: &str,
    deadline: Instant,
) -> Result<Option<Delivery>> {
    loop {
        let request = ListNotificationsRequest { group: group.to_owned(), limit: 0 };
        let trigger = operator.list_notifications(request).await?.into_inner().deliveries.pop();
        let is_tried = |it: &Delivery| it.status != "pending" || !it.note.is_empty();
        if trigger.as_ref().is_some_and(is_tried) || Instant::now() >= deadline {
            return Ok(trigger);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn show_routing(answer: &TestNotificationResponse, cx: &Context) -> Result {
    let mut table = Table::new(&["RECEIVER", "ROUTE"]);
    for Routed { receiver, route, .. } in &answer.routed {
        table.row(&[receiver, &format::list(Some(route).filter(|route| **route > 0))]);
    }
    cx.out.table_or(table, "No route sends this to anyone.")?;
    cx.out.section("A real one would wait for these silences", silences::table(&answer.silences))
}

fn table(deliveries: &[Delivery]) -> Table {
    let mut table = Table::new(&["MADE", "RECEIVER", "STATE", "SEVERITY", "DELIVERY", "TITLE"]);
    for Delivery { receiver, notification, status, attempts, note, due_at } in deliveries {
        let notification = notification.clone().unwrap_or_default();
        let delivery = match (status.as_str(), note.as_str()) {
            ("done", _) => "delivered".to_owned(),
            ("pending", "") => "pending".to_owned(),
            ("pending", why) => {
                format!("attempt {attempts}: {why}; again {}", format::ahead(*due_at))
            }
            (_, "") => "given up".to_owned(),
            (_, why) => format!("given up: {why}"),
        };
        table.row(&[
            &format::ago(notification.at),
            receiver,
            &notification.state(),
            &notification.severity(),
            &delivery,
            &notification.title,
        ]);
    }
    table
}
