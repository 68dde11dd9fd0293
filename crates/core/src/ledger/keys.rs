//! The key that signs, and the public keys that a verifier trusts.

use std::collections::BTreeMap;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ed25519_dalek::{SigningKey, VerifyingKey};
use fleetward_proto::{LedgerHeader, LedgerKey, LedgerKeys};
use sha2::{Digest, Sha256};

use super::{Problem, Signer, header};

const ID_BYTES: usize = 8;

/// None quotes the text at fault, which may be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("key {0} is not `private:` or `public:` and then 32 bytes in base64")]
    Malformed(usize),
    #[error("there must be one `private:` key, and there are {0}")]
    NotOnePrivate(usize),
    #[error("key {0} is not an Ed25519 public key")]
    NotEd25519(usize),
}

/// The private key that signs now, and the public keys of those that signed before.
pub struct KeyRing {
    signing: SigningKey,
    retired: Vec<VerifyingKey>,
}

impl KeyRing {
    /// `seed` must be random.
    pub fn new(seed: [u8; 32]) -> Self {
        Self { signing: SigningKey::from_bytes(&seed), retired: Vec::new() }
    }

    /// Signs with a new key, and keeps only the public half of the old one.
    pub fn rotated(self, seed: [u8; 32]) -> Self {
        Self { retired: self.verifying_keys().collect(), ..Self::new(seed) }
    }

    pub fn signer(&self) -> Signer {
        Signer::new(self.signing.clone())
    }

    /// The one that signs comes first.
    pub fn public(&self) -> LedgerKeys {
        LedgerKeys { keys: self.verifying_keys().map(|key| web_key(&key)).collect() }
    }

    /// The text of a key file.
    pub fn reveal(&self) -> String {
        let retired = self.retired.iter().map(|key| format!("public:{}\n", encode(key.as_bytes())));
        format!("private:{}\n{}", encode(self.signing.as_bytes()), String::from_iter(retired))
    }

    fn verifying_keys(&self) -> impl Iterator<Item = VerifyingKey> {
        std::iter::once(self.signing.verifying_key()).chain(self.retired.iter().copied())
    }
}

impl FromStr for KeyRing {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let (mut private, mut retired) = (Vec::new(), Vec::new());
        for (place, word) in (1..).zip(text.trim_start_matches('\u{feff}').split_whitespace()) {
            match word.split_once(':').map(|(kind, key)| (kind, decode(key))) {
                Some(("private", Some(seed))) => private.push(seed),
                Some(("public", Some(key))) => retired
                    .push(VerifyingKey::from_bytes(&key).or(Err(KeyError::NotEd25519(place)))?),
                _ => return Err(KeyError::Malformed(place)),
            }
        }
        match private[..] {
            [seed] => Ok(Self { retired, ..Self::new(seed) }),
            _ => Err(KeyError::NotOnePrivate(private.len())),
        }
    }
}

/// By id. The id is worked out from the key, whatever `kid` claims.
#[derive(Clone)]
pub struct PublicKeys(BTreeMap<String, VerifyingKey>);

impl PublicKeys {
    pub fn new(set: &LedgerKeys) -> Result<Self, KeyError> {
        let keys = (1..).zip(&set.keys).map(|(place, key)| {
            let bytes = decode(&key.x).filter(|_| key.crv == "Ed25519");
            let key = bytes.and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
            key.map(|key| (key_id(&key), key)).ok_or(KeyError::NotEd25519(place))
        });
        keys.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn check(&self, header: &LedgerHeader) -> Result<(), Problem> {
        let key = self.0.get(&header.key).ok_or_else(|| Problem::UnknownKey(header.key.clone()))?;
        if header::is_signed_by(header, key) { Ok(()) } else { Err(Problem::BadSignature) }
    }
}

pub(super) fn key_id(key: &VerifyingKey) -> String {
    hex::encode(&Sha256::digest(key.as_bytes())[..ID_BYTES])
}

fn web_key(key: &VerifyingKey) -> LedgerKey {
    LedgerKey {
        kty: "OKP".into(),
        crv: "Ed25519".into(),
        alg: "EdDSA".into(),
        r#use: "sig".into(),
        kid: key_id(key),
        x: encode(key.as_bytes()),
        database_only: false,
    }
}

fn encode(key: &[u8; 32]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(key)
}

/// Takes either alphabet, so that `openssl rand -base64 32` makes a key.
fn decode(text: &str) -> Option<[u8; 32]> {
    let text = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()
}
