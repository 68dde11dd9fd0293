//! JWTs from the issuers that the operator trusts.

mod keys;
mod proxy;
mod rules;
pub(crate) mod settings;
mod source;

use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use fleetward_core::Refusal;
use fleetward_proto::{Code, Timestamp, Token};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, dangerous};
use parking_lot::Mutex;

use self::keys::Keys;
pub(crate) use self::proxy::behind_proxy;
use self::rules::Claims;
use self::settings::Issuer;
use crate::StartError;
use crate::reloading::Reloading;

/// Room for a few hundred groups.
const MAX_JWT_BYTES: usize = 32 << 10;

pub(crate) struct Issuers {
    file: Reloading<Vec<Issuer>>,
    /// What `file` last gave, for callers who must not wait for a disk.
    all: ArcSwap<Vec<Issuer>>,
}

/// A JWT that was found good.
pub(crate) struct Pass {
    jwt: String,
    expires_at: Timestamp,
    basis: Mutex<Basis>,
}

/// What a JWT was judged by. While neither part is replaced, the judgement stands.
struct Basis {
    all: Arc<Vec<Issuer>>,
    index: usize,
    keys: Arc<Keys>,
}

enum Rejection {
    /// The issuer at this index may have a key that is not known yet.
    UnknownKey(usize),
    Bad(String),
}

impl<T: Into<String>> From<T> for Rejection {
    fn from(why: T) -> Self {
        Self::Bad(why.into())
    }
}

impl Rejection {
    fn refusal(self) -> Refusal {
        let why = match &self {
            Self::UnknownKey(_) => "no key of its issuer signed it",
            Self::Bad(why) => why,
        };
        Refusal::new(Code::Unauthenticated, format!("this JWT is refused: {why}"))
    }
}

pub(crate) fn is_jwt(secret: &str) -> bool {
    secret.bytes().filter(|byte| *byte == b'.').count() == 2
}

impl Issuers {
    /// Fetches nothing, so that an issuer that is down does not stop the start.
    pub(crate) fn load(path: &Path) -> Result<Self, StartError> {
        let path = path.to_owned();
        let file = Reloading::new(vec![path.clone()], move |earlier: Option<&Vec<Issuer>>| {
            settings::read(&path, earlier.map_or(&[], Vec::as_slice))
        })?;
        Ok(Self { all: ArcSwap::new(file.current()), file })
    }

    /// Takes up a changed file, and starts the fetches that are due.
    pub(crate) fn refresh(&self) {
        let all = self.file.current();
        for keys in all.iter().map(|issuer| Arc::clone(&issuer.keys)) {
            tokio::spawn(async move { keys.refresh_if_due().await });
        }
        self.all.store(all);
    }

    pub(crate) async fn admit(&self, jwt: &str) -> Result<(Token, Pass), Refusal> {
        let all = self.all.load_full();
        let mut judged = judge(jwt, &all);
        if let Err(Rejection::UnknownKey(index)) = judged {
            let Issuer { name, keys, .. } = &all[index];
            // The JWT may be good, so its bearer must hear of an outage and not of a bad token.
            keys.refresh().await.map_err(|_| {
                Refusal::new(Code::Unavailable, format!("the keys of `{name}` cannot be fetched"))
            })?;
            judged = judge(jwt, &all);
        }
        judged.map_err(Rejection::refusal)
    }

    /// Fails once the JWT has expired, its key is withdrawn, or the rules give it other rights.
    pub(crate) fn confirm(&self, token: &Token, pass: &Pass) -> Result<(), Refusal> {
        unexpired(pass.expires_at).map_err(Rejection::refusal)?;
        let (all, mut basis) = (self.all.load(), pass.basis.lock());
        if Arc::ptr_eq(&all, &basis.all)
            && Arc::ptr_eq(&all[basis.index].keys.current(), &basis.keys)
        {
            return Ok(());
        }
        let (now_granted, again) = judge(&pass.jwt, &all).map_err(Rejection::refusal)?;
        if now_granted != *token {
            return Err(Rejection::from("its rights have changed; connect again").refusal());
        }
        *basis = again.basis.into_inner();
        Ok(())
    }
}

fn judge(jwt: &str, all: &Arc<Vec<Issuer>>) -> Result<(Token, Pass), Rejection> {
    if jwt.len() > MAX_JWT_BYTES {
        return Err(format!("it is over {MAX_JWT_BYTES} bytes").into());
    }
    // Unverified, these only choose the issuer and the key.
    let stated = dangerous::insecure_decode::<Claims>(jwt).map_err(|_| "it cannot be read")?;
    let id = stated.claims.text("iss")?;
    let index = all.iter().position(|issuer| issuer.id == id).ok_or("its issuer is not trusted")?;
    let (issuer, keys) = (&all[index], all[index].keys.current());

    let claims = verify(jwt, issuer, keys.named(stated.header.kid.as_deref()))?
        .ok_or(Rejection::UnknownKey(index))?;
    let expires_at = Timestamp::from_micros((claims.expiry() * 1e6) as i64);
    unexpired(expires_at)?;
    let name = format!("{}:{}", issuer.name, claims.text(&issuer.subject)?);
    let rule = issuer.rules.iter().find(|rule| rule.matches(&claims));
    let token =
        rule.ok_or_else(|| format!("no rule gives `{name}` a role"))?.grant(name, &claims)?;
    let basis = Mutex::new(Basis { all: Arc::clone(all), index, keys });
    Ok((token, Pass { jwt: jwt.to_owned(), expires_at, basis }))
}

/// `None` if none of the keys signed it.
fn verify<'a>(
    jwt: &str,
    issuer: &Issuer,
    keys: impl Iterator<Item = &'a jsonwebtoken::DecodingKey>,
) -> Result<Option<Claims>, String> {
    for key in keys {
        // The key chooses the kind of signature, and never the JWT.
        let mut validation = Validation::new_for_family(key.family());
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&issuer.id]);
        validation.set_audience(&[&issuer.audience]);
        // The minute's leeway is for an issuer whose clock is ahead. Expiry gets none.
        (validation.validate_nbf, validation.validate_exp) = (true, false);
        let error = match jsonwebtoken::decode(jwt, key, &validation) {
            Ok(verified) => return Ok(Some(verified.claims)),
            Err(error) => error,
        };
        return Err(match error.kind() {
            ErrorKind::InvalidAudience => {
                format!("it is not for the audience `{}`", issuer.audience)
            }
            ErrorKind::ImmatureSignature => "it is not valid yet".into(),
            ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
                format!("its claim `{name}` is missing or malformed")
            }
            _ => continue,
        });
    }
    Ok(None)
}

fn unexpired(expires_at: Timestamp) -> Result<(), Rejection> {
    if Timestamp::now() < expires_at { Ok(()) } else { Err("it has expired".into()) }
}
