//! An agent that answers tickets until it is done or killed.
//!
//! With `fleetward serve` running, start it with `cargo run -p fleetward --example agent`, then
//! try `fleetward pause`, `resume` or `kill` with `--agent support`.

use std::error::Error;
use std::time::Duration;

use fleetward::{Call, Client, Refusal, Run};
use serde_json::json;

const TICKETS: [&str; 5] = ["refund", "late parcel", "lost password", "wrong size", "invoice"];

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::from_env()?;
    let agent = client.agent("support").version("1.0").build();
    let run = agent.run().goal("Answer the open tickets").start();

    match answer_tickets(&run).await {
        Ok(()) => run.end(),
        Err(refusal) => {
            println!("stopped: {refusal}");
            run.fail(refusal);
        }
    }
    Ok(client.close(Duration::from_secs(5)).await?)
}

async fn answer_tickets(run: &Run) -> Result<(), Refusal> {
    for ticket in TICKETS {
        let permit = loop {
            match run.check(Call::tool("reply", json!({ "ticket": ticket }))).await {
                Err(Refusal::Paused { reason }) => println!("waiting: {reason}"),
                answer => break answer?,
            }
            run.resumed().await?;
        };
        let reply = run.until_killed(reply(ticket)).await?;
        println!("{reply}");
        run.emit(permit.succeeded(reply));
    }
    Ok(())
}

async fn reply(ticket: &str) -> String {
    tokio::time::sleep(Duration::from_secs(5)).await;
    format!("answered: {ticket}")
}
