//! A remediator that prints each remedy. Put the calls to your own systems in its place.
//!
//! Start it with `cargo run -p fleetward --example remediator`.

use std::error::Error;

use fleetward::RemedyError;
use fleetward::proto::RemediateRequest;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:7421").await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(fleetward::serve_remediator(listener, remediate).await?)
}

async fn remediate(request: RemediateRequest) -> Result<String, RemedyError> {
    let remedy = request.remedy.ok_or("no remedy")?;
    let subject = request.subject.ok_or("no subject")?;
    println!("{} run {} of {}: {}", remedy.measure(), subject.run, subject.agent, remedy.reason);
    Ok("printed".to_owned())
}
