//! Where the ledger's keys are kept. A private key never goes into the database.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use fleetward_core::ledger::{KeyRing, Signer};
use fleetward_proto::{LedgerKey, LedgerKeys};
use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha2::Sha256;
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
    /// As `Folder`. Replicas that have the same secret vouch for their keys to each other with it.
    Vouched { folder: PathBuf, secret: String },
}

/// The keys of one replica.
pub struct Keys {
    file: Option<PathBuf>,
    /// Other replicas may have keys of their own, which only the database can tell of.
    are_unshared: bool,
    /// Keyed with a secret that the replicas share and the database never sees.
    voucher: Option<Hmac<Sha256>>,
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
        let are_unshared = matches!(
            (source, location),
            (KeySource::Folder(_) | KeySource::Vouched { .. }, Location::Cluster(_))
        );
        let voucher = match source {
            KeySource::Vouched { secret, .. } => Hmac::new_from_slice(secret.as_bytes()).ok(),
            _ => None,
        };
        let (ring, file) = match source {
            KeySource::Text(text) => (parse(text)?, None),
            KeySource::File(file) => (read(file)?, Some(file.clone())),
            KeySource::Folder(folder) | KeySource::Vouched { folder, .. } => {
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
                "no ledger key was given, so this replica signs with its own, which only replicas \
                 with the same data folder or FLEETWARD_ADMIN_TOKEN trust. Give every replica the \
                 same FLEETWARD_LEDGER_KEY or --ledger-key-file"
            );
        }
        let loaded = ArcSwap::from_pointee(ring.into());
        Ok(Arc::new(Self { file, are_unshared, voucher, loaded, reloading: Default::default() }))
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
            for (key, voucher) in sql.read().await?.replica_keys().await? {
                if keys.iter().all(|own| own.x != key.x) {
                    let is_vouched =
                        self.vouch(&key).is_some_and(|due| due.verify_slice(&voucher).is_ok());
                    keys.push(LedgerKey { database_only: !is_vouched, ..key });
                }
            }
        }
        Ok(LedgerKeys { keys })
    }

    /// Must come before the first signature.
    pub(crate) async fn introduce(&self, sql: &Sql) -> Result<()> {
        self.register(&self.loaded.load_full().public, sql).await
    }

    async fn register(&self, public: &LedgerKeys, sql: &Sql) -> Result<()> {
        if self.are_unshared {
            for key in &public.keys {
                let voucher = self.vouch(key).map(|mac| mac.finalize().into_bytes().to_vec());
                sql.autocommit().await?.put_replica_key(key, &voucher.unwrap_or_default()).await?;
            }
        }
        Ok(())
    }

    fn vouch(&self, key: &LedgerKey) -> Option<Hmac<Sha256>> {
        let mac = self.voucher.clone()?.chain_update("fleetward ledger key\0");
        Some(mac.chain_update(key.encode_to_vec()))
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

/// The id of the key that was given, if one was.
pub fn read_given(source: &KeySource) -> Result<Option<String>> {
    let ring = match source {
        KeySource::Text(text) => parse(text)?,
        KeySource::File(file) => read(file)?,
        KeySource::Folder(_) | KeySource::Vouched { .. } => return Ok(None),
    };
    Ok(Some(ring.signer().id().to_owned()))
}

fn parse(text: &str) -> Result<KeyRing> {
    text.parse().map_err(|error| Error::Setup(format!("the ledger's key cannot be used: {error}")))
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
