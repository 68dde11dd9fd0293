//! Starting a plane with all that it serves.

use std::path::Path;
use std::sync::Arc;

use fleetward_proxy::llm::{Proxy, Upstream};
use fleetward_server::{Operator, Options, Server, StartError};

/// The way into the console of a plane that this process runs.
pub struct Console(Option<Operator>);

/// There is a proxy if the plane has that role.
pub async fn start(
    options: Options,
    upstreams: Vec<Upstream>,
) -> Result<(Server, Console, Option<Arc<Proxy>>), StartError> {
    let (mut console, mut proxy) = (Console(None), None);
    let console_routes = |operator: &Operator| {
        console.0 = Some(operator.clone());
        fleetward_console::routes(operator)
    };
    let proxy_routes = |gateway| proxy.insert(Proxy::new(gateway)).routes(upstreams);
    let server = Server::start_with(options, console_routes, proxy_routes).await?;
    Ok((server, console, proxy))
}

impl Console {
    /// A link that signs in as the `admin.token` in `folder`. Without a valid one there, or on a
    /// replica that is no gateway, there is none.
    pub async fn link(&self, url: &str, folder: &Path) -> Option<String> {
        let token = std::fs::read_to_string(folder.join("admin.token")).ok()?;
        fleetward_console::sign_in_link(self.0.as_ref()?, url, &token).await.ok()
    }
}
