//! Where the ledger's keys are kept. A private key never goes into the database.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use fleetward_core::ledger::{KeyRing, Signer};
use fleetward_proto::LedgerKeys;
use tempfile::NamedTempFile;

use crate::sql::Sql;
use crate::{Error, Location, Result};

/// In the data folder.
pub const KEY_FILE: &str = "ledger.key";

#[derive(Clone)]
pub enum KeySource {
    /// The text of a key file, the same for every replica.
    Text(String),
    /// A file that is the same for every replica. It is read again whenever it changes.
    File(PathBuf),
    /// None was given, so the first start makes [`KEY_FILE`] in this folder.
    Folder(PathBuf),
}

/// The keys of one replica.
pub struct Keys {
    file: Option<PathBuf>,
    /// Other replicas may have keys of their own, which only the database can tell of.
    are_unshared: bool,
    loaded: ArcSwap<Loaded>,
    reloading: tokio::sync::Mutex<()>,
}

struct Loaded {
    signer: Arc<Signer>,
    public: LedgerKeys,
}

impl From<KeyRing> for Loaded {
    fn from(ring: KeyRing) -> Self {
        Self { signer: Arc::new(ring.signer()), public: ring.public() }
    }
}

impl Keys {
    pub(crate) fn load(source: &KeySource, location: &Location) -> Result<Arc<Self>> {
        let are_unshared =
            matches!((source, location), (KeySource::Folder(_), Location::Cluster(_)));
        let (ring, file) = match source {
            KeySource::Text(text) => {
                let unusable = |error| format!("the ledger's key cannot be used: {error}");
                (text.parse().map_err(unusable).map_err(Error::Setup)?, None)
            }
            KeySource::File(file) => (read(file)?, Some(file.clone())),
            KeySource::Folder(folder) => {
                let file = folder.join(KEY_FILE);
                // Of replicas that start together in one folder, one makes it and all read it.
                match (!file.exists()).then(|| create(&file)) {
                    Some(Err(error)) if are_unshared && !file.exists() => {
                        tracing::warn!("{error}; this replica's key will end with its process");
                        (KeyRing::new(rand::random()), None)
                    }
                    Some(Err(error)) if !file.exists() => return Err(error),
                    _ => (read(&file)?, Some(file)),
                }
            }
        };
        if are_unshared {
            tracing::warn!(
                "no ledger key was given, so this replica signs with its own and takes the \
                 database's word for the others': whoever can write to the database can rewrite \
                 the ledger under a new key. Give every replica the same FLEETWARD_LEDGER_KEY or \
                 --ledger-key-file"
            );
        }
        let loaded = ArcSwap::from_pointee(ring.into());
        Ok(Arc::new(Self { file, are_unshared, loaded, reloading: Default::default() }))
    }

    pub(crate) fn signer(&self) -> Arc<Signer> {
        Arc::clone(&self.loaded.load().signer)
    }

    /// Takes up a rotation. After a failure the old key still signs.
    pub async fn reload(&self, sql: &Sql) -> Result<()> {
        let Some(file) = self.file.clone() else { return Ok(()) };
        let _one_at_a_time = self.reloading.lock().await;
        let ring =
            tokio::task::spawn_blocking(move || read(&file)).await.or(Err(Error::Closed))??;
        if ring.public() != self.loaded.load().public {
            let loaded = Loaded::from(ring);
            self.register(&loaded.public, sql).await?;
            tracing::info!(key = loaded.signer.id(), "the ledger's keys have changed");
            self.loaded.store(Arc::new(loaded));
        }
        Ok(())
    }

    /// The keys that this replica holds to be the plane's.
    pub async fn public(&self, sql: &Sql) -> Result<LedgerKeys> {
        let mut keys = self.loaded.load().public.keys.clone();
        if self.are_unshared {
            let mut others = sql.read().await?.replica_keys().await?;
            others.retain(|other| keys.iter().all(|own| own.x != other.x));
            others.iter_mut().for_each(|other| other.database_only = true);
            keys.append(&mut others);
        }
        Ok(LedgerKeys { keys })
    }

    /// Must come before the first signature.
    pub(crate) async fn introduce(&self, sql: &Sql) -> Result<()> {
        self.register(&self.loaded.load_full().public, sql).await
    }

    async fn register(&self, public: &LedgerKeys, sql: &Sql) -> Result<()> {
        if self.are_unshared {
            sql.autocommit().await?.insert_replica_keys(public).await?;
        }
        Ok(())
    }
}

/// Makes a key file that only its owner can read, unless there is one. Returns the key's id.
pub fn create(file: &Path) -> Result<String> {
    write(file, &KeyRing::new(rand::random()), |draft| draft.persist_noclobber(file))
}

/// Puts a new key in a key file, and keeps the public half of the old. Returns the new key's id.
pub fn rotate(file: &Path) -> Result<String> {
    let file = &file.canonicalize().map_err(|error| unusable(file, error))?;
    write(file, &read(file)?.rotated(rand::random()), |draft| draft.persist(file))
}

fn read(file: &Path) -> Result<KeyRing> {
    let text = std::fs::read_to_string(file).map_err(|error| unusable(file, error))?;
    text.parse().map_err(|error| unusable(file, error))
}

/// The file appears whole or not at all.
fn write(
    file: &Path,
    ring: &KeyRing,
    put_in_place: impl FnOnce(NamedTempFile) -> Result<std::fs::File, tempfile::PersistError>,
) -> Result<String> {
    let attempt = || -> io::Result<()> {
        let folder = std::path::absolute(file)?.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        // Temporary files have the mode 0600.
        let mut draft = NamedTempFile::new_in(&folder)?;
        draft.write_all(ring.reveal().as_bytes())?;
        draft.as_file().sync_all()?;
        put_in_place(draft)?;
        #[cfg(unix)]
        std::fs::File::open(folder)?.sync_all()?;
        Ok(())
    };
    attempt().map_err(|error| unusable(file, error))?;
    Ok(ring.signer().id().to_owned())
}

fn unusable(file: &Path, error: impl std::fmt::Display) -> Error {
    Error::Setup(format!("the ledger's key file {} cannot be used: {error}", file.display()))
}
