//! Starting a plane with all that it serves.

use std::path::Path;

use fleetward_server::{Operator, Options, Server, StartError};

/// The way into the console of a plane that this process runs.
pub struct Console(Option<Operator>);

pub async fn start(options: Options) -> Result<(Server, Console), StartError> {
    let mut console = Console(None);
    let server = Server::start_with(options, |operator| {
        console.0 = Some(operator.clone());
        fleetward_console::routes(operator)
    })
    .await?;
    Ok((server, console))
}

impl Console {
    /// A link that signs in as the `admin.token` in `folder`. Without a valid one there, or on a
    /// replica that is no gateway, there is none.
    pub async fn link(&self, url: &str, folder: &Path) -> Option<String> {
        let token = std::fs::read_to_string(folder.join("admin.token")).ok()?;
        fleetward_console::sign_in_link(self.0.as_ref()?, url, &token).await.ok()
    }
}
