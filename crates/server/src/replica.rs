//! This process as `status` shows it, and the reloading of its configuration.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::Config;
use fleetward_proto::{Replica, Timestamp};
use parking_lot::Mutex;

use crate::gate::check_secrets;
use crate::plane::Plane;
use crate::{Options, Role, StartError};

const RELOAD_EVERY: Duration = Duration::from_millis(500);
const REPORT_EVERY: Duration = Duration::from_secs(5);
/// A replica that has not reported for this long is gone.
pub(crate) const GONE_AFTER: Duration = Duration::from_secs(15);

/// The configuration file's text, or why it cannot be read.
type Text = Result<String, String>;

fn read(path: &Path) -> Text {
    std::fs::read_to_string(path)
        .map_err(|error| format!("{} cannot be read: {error}", path.display()))
}

fn parse(path: &Path, text: &Text, options: &Options) -> Result<Config, StartError> {
    let config = Config::parse(
        &path.to_string_lossy(),
        text.as_ref().map_err(|why| StartError::Setup(why.clone()))?,
    )?;
    if options.roles.contains(&Role::Gate) {
        check_secrets(&config.notifications).map_err(StartError::Setup)?;
    }
    // Detection must not depend on a judge, so this is no reason to refuse the file.
    if options.roles.contains(&Role::Detector)
        && let Err(why) = crate::judges::check_keys(&config.judges)
    {
        tracing::error!("{why}; its findings will be unknown");
    }
    match config.remediators.iter().find(|name| !options.remediators.contains_key(*name)) {
        None => Ok(config),
        Some(name) => Err(StartError::Setup(format!(
            "{} names the remediator `{name}`, which has no address; give it one with --remediator {name}=URL",
            path.display()
        ))),
    }
}

pub(crate) fn load_config(options: &Options) -> Result<Config, StartError> {
    options
        .config
        .as_ref()
        .map_or_else(|| Ok(Config::default()), |path| parse(path, &read(path), options))
}

pub(crate) struct ThisReplica {
    plane: Arc<Plane>,
    options: Options,
    name: String,
    file: Mutex<File>,
}

#[derive(Default)]
struct File {
    /// As at the last look.
    seen: Option<Text>,
    /// As when it was last parsed.
    tried: Option<Text>,
    error: String,
}

impl ThisReplica {
    pub(crate) fn new(plane: Arc<Plane>, options: Options) -> Self {
        let host = gethostname::gethostname();
        Self {
            plane,
            options,
            name: format!("{}:{}", host.display(), std::process::id()),
            file: Mutex::default(),
        }
    }

    pub(crate) async fn run(self) {
        let reload = async || if self.reload() { self.report().await } else { Ok(()) };
        tokio::join!(
            self.plane.every(RELOAD_EVERY, "reloading the configuration", reload),
            self.plane.every(REPORT_EVERY, "reporting this replica", || self.report()),
        );
    }

    /// Returns whether the file was parsed anew. A bad file leaves the old one in force.
    fn reload(&self) -> bool {
        let Some(path) = &self.options.config else { return false };
        let (text, mut file) = (read(path), self.file.lock());
        // A file that is being written can parse, and mean something else. It must hold still first.
        let settled = file.seen.replace(text.clone()).is_some_and(|before| before == text);
        if !settled || file.tried == file.seen {
            return false;
        }
        let parsed = parse(path, &text, &self.options).and_then(|config| {
            // A full disk or a failed template leaves just this, and it would drop every rule.
            let is_empty =
                text.as_ref().is_ok_and(|it| it.trim_start_matches('\u{feff}').trim().is_empty());
            if is_empty && config.version != self.plane.config.load().version {
                let why =
                    format!("{} is empty; write `{{}}` to go back to the defaults", path.display());
                return Err(StartError::Setup(why));
            }
            Ok(config)
        });
        file.error = match parsed {
            Ok(config) => {
                tracing::info!(version = config.version, "the configuration is in force");
                self.plane.config.store(Arc::new(config));
                String::new()
            }
            Err(error) => {
                tracing::error!(%error, "the configuration in force stays as it is");
                error.to_string()
            }
        };
        self.plane.metrics.config_refused.set((!file.error.is_empty()).into());
        file.tried = Some(text);
        true
    }

    async fn report(&self) -> Result<()> {
        let now = Timestamp::now();
        let replica = Replica {
            name: self.name.clone(),
            roles: self.options.roles.iter().map(ToString::to_string).collect(),
            version: env!("CARGO_PKG_VERSION").into(),
            policy_version: self.plane.config.load().version.clone(),
            config_error: self.file.lock().error.clone(),
            seen_at: Some(now),
        };
        let mut session = self.plane.backends.sql.autocommit().await?;
        session.put_replica(&replica).await?;
        session.forget_replicas(now - GONE_AFTER).await
    }
}
