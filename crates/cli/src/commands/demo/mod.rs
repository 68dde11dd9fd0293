//! A real plane, a small scripted fleet, and an account of what the plane did about it.

mod fleet;
mod plane;
mod record;
mod story;

use std::time::Duration;

use fleetward::Client;
use fleetward_proto::{Measure, RestrictRequest, Scope};
use futures::future::{join_all, try_join_all};
use miette::{IntoDiagnostic, WrapErr, miette};
use tokio::time::timeout;

use self::fleet::Part;
use self::plane::Plane;
use self::record::Record;
use crate::context::Context;
use crate::error::Result;
use crate::signals::Signals;

/// The demo takes under a second. Only a fault makes it wait this long.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// Leave the plane running afterwards, to look around in
    #[arg(long)]
    keep: bool,
    /// On 127.0.0.1 [default: a free one, or with --keep 7420 if that is free]
    #[arg(long)]
    port: Option<u16>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        // Listening from before the start, so that an early Ctrl-C still removes the folder.
        let mut signals = Signals::new().into_diagnostic().wrap_err("cannot listen for signals")?;
        let port = self.port.or_else(|| self.keep.then(plane::usual_port_if_free).flatten());
        let plane = Plane::start(port.unwrap_or(0)).await?;
        let outcome = tokio::select! {
            outcome = self.present(&plane, cx) => outcome,
            () = signals.next() => Err(miette!("interrupted").into()),
        };
        if self.keep && outcome.is_ok() {
            signals.next().await;
        }
        plane.stop().await;
        outcome
    }

    async fn present(&self, plane: &Plane, cx: &Context) -> Result {
        let record = perform(plane).await?;
        cx.out.show(&record, |record| story::tell(record, cx.out))?;
        if !record.as_expected {
            return Err(miette!("the plane did not do all that it should have").into());
        }
        if self.keep {
            let link = plane.console_link().await.unwrap_or_else(|| record.url.clone());
            story::invite(&record, &link, if cx.out.json { cx.out.aside() } else { cx.out })
        } else if cx.out.json {
            Ok(())
        } else {
            cx.out.paragraph("`fleetward demo --keep` leaves the plane running, to look around in.")
        }
    }
}

async fn perform(plane: &Plane) -> Result<Record> {
    let client = Client::new(plane.connection(), fleet::settings()).into_diagnostic()?;
    let mut operator = plane.connection().operator().into_diagnostic()?;
    let runs = try_join_all(Part::ALL.map(|part| part.play(&client, operator.clone())))
        .await
        .into_diagnostic()?;

    let order = RestrictRequest {
        measure: Measure::Kill.into(),
        scope: Some(Scope::fleet()),
        reason: "the demo is over".into(),
    };
    let kill = operator.restrict(order).await?.into_inner();
    // A run that does not stop shows as such in the record.
    let _ = timeout(PATIENCE, join_all(runs.iter().map(fleet::await_kill))).await;
    client.close(PATIENCE).await.into_diagnostic()?;

    Record::read_when_complete(plane, &mut operator, &kill.id).await
}
