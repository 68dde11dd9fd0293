use fleetward_proto::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Role, Token};

use crate::args;
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them, without their secrets (the default)
    List,
    /// Make one. Its secret is all that goes to stdout, and is shown only this once
    Create(Create),
    /// Make one useless, for good
    Revoke { name: String },
}

#[derive(clap::Args)]
struct Create {
    /// Decisions name it as who acted
    #[arg(value_parser = args::name)]
    name: String,
    /// An agent sends events, a viewer reads, an operator also acts, an admin also manages tokens
    #[arg(long, value_parser = args::named::<Role>(), ignore_case = true)]
    role: Role,
    /// An agent that an agent token may speak for, or `*` for any. Repeatable
    #[arg(long = "agent", value_name = "NAME", value_parser = args::name)]
    #[arg(required_if_eq("role", "agent"))]
    agents: Vec<String>,
    /// A label set on every event of an agent token. Repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let mut operator = cx.operator()?;
        match self.command.unwrap_or(Command::List) {
            Command::List => {
                let listed = operator.list_tokens(ListTokensRequest {}).await?.into_inner();
                cx.out.show(&listed, |listed| cx.out.table_or(table(&listed.tokens), "No tokens."))
            }
            Command::Create(Create { name, role, agents, labels }) => {
                let labels = labels.into_iter().collect();
                let request =
                    CreateTokenRequest { name: name.clone(), role: role.into(), agents, labels };
                let created = operator.create_token(request).await?.into_inner();
                cx.out.show(&created, |created| {
                    cx.out
                        .note(format_args!("Made the {role} token {name}. It is shown only now:"));
                    cx.out.line(&created.secret)
                })
            }
            Command::Revoke { name } => {
                let revoked = operator.revoke_token(RevokeTokenRequest { name }).await;
                let revoked = revoked.map_err(listed_by("tokens"))?.into_inner();
                cx.out.show(&revoked, |token| cx.out.line(format_args!("Revoked {}.", token.name)))
            }
        }
    }
}

fn table(tokens: &[Token]) -> Table {
    let mut table = Table::new(&["NAME", "ROLE", "CREATED", "REVOKED", "AGENTS", "LABELS"]);
    for token in tokens {
        table.row(&[
            &token.name,
            &token.role(),
            &format::ago(token.created_at),
            &format::ago(token.revoked_at),
            &format::list(&token.agents),
            &format::labels(&token.labels),
        ]);
    }
    table
}
