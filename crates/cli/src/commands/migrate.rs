use fleetward_server::schema;
use miette::{IntoDiagnostic, miette};
use serde_json::json;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::format;
use crate::services::ClusterArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The database user of the replicas, to be given rights to rows and none to the schema
    #[arg(long, env = "FLEETWARD_GRANT", value_name = "USER", value_parser = args::name)]
    grant: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let cluster = self.cluster.given()?;
        if cluster.postgres_url.is_empty() {
            return Err(miette!(
                help = "an embedded plane migrates its own database when it starts",
                "missing --postgres-url (FLEETWARD_POSTGRES_URL)"
            )
            .into());
        }
        let (url, grant) = (&cluster.postgres_url, self.grant.as_deref());
        let applied =
            schema::migrate(url, &cluster.access.postgres, grant).await.into_diagnostic()?;
        let has_kafka = !cluster.kafka.is_empty();
        if has_kafka {
            cluster.create_topics().await.into_diagnostic()?;
        }
        cx.out.show(&json!({ "applied": applied, "granted": grant, "topics": has_kafka }), |_| {
            let applied = format::count(applied as u64, "migration");
            cx.out.line(format_args!("The database is up to date: {applied} applied."))?;
            if let Some(user) = grant {
                cx.out.line(format_args!("{user} may read and write its rows."))?;
            }
            if has_kafka { cx.out.line("The topics exist.") } else { Ok(()) }
        })
    }
}
