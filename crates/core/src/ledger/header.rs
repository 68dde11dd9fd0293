//! Headers: what is signed, and how each is tied to the one before.

use std::collections::HashMap;

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use fleetward_proto::LedgerHeader;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::keys::key_id;
use super::merkle::{self, Hash};

const FORMAT: &[u8] = b"fleetward-ledger-1";

/// Not protobuf, which has more than one way to write a message.
fn signed_bytes(header: &LedgerHeader) -> Vec<u8> {
    let LedgerHeader { chain, first, last, root, previous, vouches, key, signature: _ } = header;
    let mut bytes = Vec::with_capacity(192);
    for field in [FORMAT, chain.as_bytes(), key.as_bytes(), root, previous] {
        bytes.extend((field.len() as u32).to_be_bytes());
        bytes.extend_from_slice(field);
    }
    bytes.extend(first.to_be_bytes());
    bytes.extend(last.to_be_bytes());
    bytes.push(u8::from(*vouches));
    bytes
}

/// What the next header holds as `previous`.
pub(super) fn hash(header: &LedgerHeader) -> Hash {
    Sha256::new_with_prefix(signed_bytes(header)).chain_update(&header.signature).finalize().into()
}

pub(super) fn is_signed_by(header: &LedgerHeader, key: &VerifyingKey) -> bool {
    Signature::from_slice(&header.signature)
        .is_ok_and(|signature| key.verify_strict(&signed_bytes(header), &signature).is_ok())
}

pub struct Signer {
    key: SigningKey,
    id: String,
    /// The hash of the header last signed in each chain, which saves checking its signature.
    last_signed: Mutex<HashMap<String, Hash>>,
}

impl Signer {
    pub(super) fn new(key: SigningKey) -> Self {
        Self { id: key_id(&key.verifying_key()), key, last_signed: Mutex::default() }
    }

    /// The `kid` of its key.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The header for the entries with these hashes, which follow `head`. The head of an empty
    /// chain has only its name.
    ///
    /// The head comes from the database and may be forged. Refusing to go on would stop the plane,
    /// so the new header says whether it vouches for it.
    pub fn seal(&self, head: &LedgerHeader, hashes: &[Hash]) -> LedgerHeader {
        let previous = (head.last > 0).then(|| hash(head));
        let mut header = LedgerHeader {
            chain: head.chain.clone(),
            first: head.last + 1,
            last: head.last + hashes.len() as u64,
            root: merkle::root(hashes).into(),
            previous: previous.map(Vec::from).unwrap_or_default(),
            vouches: previous.is_some_and(|hash| self.has_signed(head, hash)),
            key: self.id.clone(),
            signature: Vec::new(),
        };
        header.signature = self.key.sign(&signed_bytes(&header)).to_bytes().into();
        self.last_signed.lock().insert(header.chain.clone(), hash(&header));
        header
    }

    fn has_signed(&self, head: &LedgerHeader, hash: Hash) -> bool {
        let remembered = self.last_signed.lock().get(&head.chain) == Some(&hash);
        remembered || is_signed_by(head, &self.key.verifying_key())
    }
}
