//! Who is calling, and what they may do.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use fleetward_backends::sql::TokenHash;
use fleetward_core::Refusal;
use fleetward_proto::{Code, Labels, Role, Timestamp, Token};
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};

use crate::jwt::{Issuers, Pass, is_jwt};
use crate::plane::{Plane, within};
use crate::{Options, StartError};

/// The name of `FLEETWARD_ADMIN_TOKEN`.
pub(crate) const ADMIN: &str = "admin";
const ANY_AGENT: &str = "*";
/// Beyond this many, a JWT's signature may be checked again.
const REMEMBERED_JWTS: usize = 50_000;
/// How soon a stream that is idle notices that its token has lapsed.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) fn new_secret() -> String {
    format!("fw_{}", hex::encode(rand::random::<[u8; 32]>()))
}

/// Whether [`new_secret`] could have made it.
pub(crate) fn is_token(text: &str) -> bool {
    text.strip_prefix("fw_").is_some_and(|it| hex::decode_to_slice(it, &mut [0; 32]).is_ok())
}

/// Secrets are 256 random bits, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> TokenHash {
    Sha256::digest(secret).to_vec()
}

pub struct Caller {
    pub(crate) token: Token,
    proof: Proof,
}

enum Proof {
    Secret(TokenHash),
    Jwt(Pass),
}

impl Caller {
    /// Whoever may write to the `ingest` topic.
    pub(crate) fn ingest() -> Self {
        Self { token: token("ingest", Role::Agent), proof: Proof::Secret(TokenHash::new()) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.token.name
    }

    /// Roles above `Agent` include those below them, down to `Viewer`.
    pub(crate) fn needs(&self, role: Role) -> Result<(), Refusal> {
        if self.token.role() >= role {
            return Ok(());
        }
        Err(self.forbidden(&format!("has the role {}, and this needs {role}", self.token.role())))
    }

    pub(crate) fn is_for(&self, agent: &str) -> bool {
        match self.token.role() {
            Role::Admin => true,
            Role::Agent => self.token.agents.iter().any(|own| own == agent || own == ANY_AGENT),
            Role::Viewer | Role::Operator | Role::Unspecified => false,
        }
    }

    /// Whose a call is that names no agent: the token's first, or else one named after the token.
    pub fn default_agent(&self) -> &str {
        self.token.agents.iter().find(|agent| *agent != ANY_AGENT).unwrap_or(&self.token.name)
    }

    pub(crate) fn speaks_for(&self, agent: &str) -> Result<(), Refusal> {
        if self.is_for(agent) {
            Ok(())
        } else {
            Err(self.forbidden(&format!("cannot speak for the agent `{agent}`")))
        }
    }

    pub(crate) fn impose_labels(&self, labels: &mut Labels) {
        labels.extend(self.token.labels.iter().map(|(key, value)| (key.clone(), value.clone())));
    }

    fn forbidden(&self, why: &str) -> Refusal {
        Refusal::new(Code::Forbidden, format!("the token `{}` {why}", self.token.name))
    }
}

fn token(name: &str, role: Role) -> Token {
    let agents = if role == Role::Agent { vec![ANY_AGENT.into()] } else { Vec::new() };
    Token { name: name.into(), role: role.into(), agents, ..Token::default() }
}

/// Every valid token, in memory, so that calls are authenticated while SQL is down.
pub(crate) struct Tokens {
    plane: Arc<Plane>,
    from_environment: Option<(TokenHash, Token)>,
    valid: ArcSwap<HashMap<TokenHash, Arc<Caller>>>,
    version: tokio::sync::Mutex<Option<i64>>,
    pub(crate) issuers: Option<Arc<Issuers>>,
    jwts: Cache<TokenHash, Arc<Caller>>,
}

impl Tokens {
    pub(crate) async fn load(plane: &Arc<Plane>, options: &Options) -> Result<Self, StartError> {
        if let Some(folder) = &options.token_folder {
            provide_local_tokens(plane, folder).await?;
        }
        let tokens = Self {
            plane: Arc::clone(plane),
            from_environment: options
                .admin_token
                .as_deref()
                .map(|secret| (hash(secret.trim()), token(ADMIN, Role::Admin))),
            valid: ArcSwap::default(),
            version: tokio::sync::Mutex::default(),
            issuers: options
                .security
                .issuers
                .as_deref()
                .map(Issuers::load)
                .transpose()?
                .map(Arc::new),
            jwts: Cache::new(REMEMBERED_JWTS),
        };
        tokens.refresh().await?;
        Ok(tokens)
    }

    pub(crate) async fn refresh(&self) -> fleetward_backends::Result<()> {
        within(Duration::from_secs(5), "the SQL store", async {
            let mut known = self.version.lock().await;
            let mut session = self.plane.backends.sql.read().await?;
            let version = Some(session.versions().await?.tokens);
            if *known != version {
                let all = session.tokens().await?.into_iter().chain(self.from_environment.clone());
                let valid = all.filter(|(_, token)| token.revoked_at.is_none());
                self.valid.store(Arc::new(
                    valid
                        .map(|(hash, token)| {
                            (hash.clone(), Arc::new(Caller { token, proof: Proof::Secret(hash) }))
                        })
                        .collect(),
                ));
                *known = version;
            }
            Ok(())
        })
        .await
    }

    /// The valid token of this name, with the hash of its secret.
    pub(crate) fn named(&self, name: &str) -> Option<(TokenHash, Arc<Caller>)> {
        let valid = self.valid.load();
        let (hash, caller) = valid.iter().find(|(_, caller)| caller.name() == name)?;
        Some((hash.clone(), Arc::clone(caller)))
    }

    /// `authorization` is the header's value.
    pub(crate) async fn authenticate(
        &self,
        authorization: Option<&[u8]>,
    ) -> Result<Arc<Caller>, Refusal> {
        let header = authorization
            .and_then(|bytes| str::from_utf8(bytes).ok())
            .and_then(|text| text.split_once(' '));
        let Some((_, secret)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Refusal::new(
                Code::Unauthenticated,
                "send a token as `Authorization: Bearer TOKEN`",
            ));
        };
        let hash = hash(secret.trim());
        let find = || self.valid.load().get(&hash).cloned();
        if let Some(caller) = find() {
            return Ok(caller);
        }
        if let Some(issuers) = self.issuers.as_ref().filter(|_| is_jwt(secret)) {
            if let Some(caller) = self.jwts.get(&hash).filter(|it| self.still_valid(it).is_ok()) {
                return Ok(caller);
            }
            let (token, pass) = issuers.admit(secret.trim()).await?;
            let caller = Arc::new(Caller { token, proof: Proof::Jwt(pass) });
            self.jwts.insert(hash, Arc::clone(&caller));
            return Ok(caller);
        }
        // Another gateway may have made it a moment ago. If SQL cannot say, it stays unknown.
        let _ = self.refresh().await;
        find().ok_or_else(unknown_token)
    }

    /// For streams, which outlive the moment of authentication.
    pub(crate) fn still_valid(&self, caller: &Caller) -> Result<(), Refusal> {
        match (&caller.proof, &self.issuers) {
            (Proof::Secret(hash), _) if self.valid.load().contains_key(hash) => Ok(()),
            (Proof::Jwt(pass), Some(issuers)) => issuers.confirm(&caller.token, pass),
            _ => Err(unknown_token()),
        }
    }

    /// Waits until the caller's token is revoked or has expired.
    pub(crate) async fn lapsed(&self, caller: &Caller) {
        while self.still_valid(caller).is_ok() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Keeps the tokens, the issuers and their keys up to date until the plane stops.
    pub(crate) async fn follow(&self) {
        let issuers = async || {
            self.issuers.iter().for_each(|issuers| issuers.refresh());
            Ok(())
        };
        tokio::join!(
            self.plane.every(Duration::from_millis(250), "reading tokens", || self.refresh()),
            self.plane.every(Duration::from_secs(1), "reading issuers", issuers),
        );
    }
}

fn unknown_token() -> Refusal {
    Refusal::new(Code::Unauthenticated, "this token is unknown or has been revoked")
}

/// Makes sure that the folder has an admin's and an agent's token, and that the store knows them.
async fn provide_local_tokens(plane: &Plane, folder: &Path) -> Result<(), StartError> {
    // Under the control lock, since replicas that start together may share the folder.
    let mut control = plane.backends.sql.control().await?;
    let stored = control.tokens().await?;
    for role in [Role::Admin, Role::Agent] {
        let path = folder.join(format!("{role}.token"));
        let secret = read_or_create(&path).map_err(|error| {
            StartError::Setup(format!("{} cannot be used: {error}", path.display()))
        })?;
        let hash = hash(&secret);
        if stored.iter().all(|(known, _)| *known != hash) {
            let mut name = format!("local-{role}");
            if stored.iter().any(|(_, token)| token.name == name) {
                name = format!("{name}-{}", stored.len());
            }
            control
                .put_token(
                    &hash,
                    &Token { created_at: Some(Timestamp::now()), ..token(&name, role) },
                )
                .await?;
        }
    }
    Ok(control.commit().await.map(drop)?)
}

fn read_or_create(path: &Path) -> std::io::Result<String> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.read(true).append(true).create(true).open(path)?;
    match std::io::read_to_string(&file)?.trim() {
        "" => {
            let secret = new_secret();
            writeln!(file, "{secret}").and_then(|()| file.sync_all()).map(|()| secret)
        }
        secret => Ok(secret.to_owned()),
    }
}
