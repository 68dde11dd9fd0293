//! Proof that one decision was signed.

use fleetward_proto::{Decision, LedgerHeader, Proof};
use prost::Message;

use super::{Fault, Hash, Problem, PublicKeys, entry_hash, merkle};

/// For entry `number`, given the hashes of its whole batch. Fails if they are not what was signed.
pub fn make(
    header: LedgerHeader,
    hashes: &[Hash],
    number: u64,
    body: Vec<u8>,
) -> Result<Proof, Fault> {
    let path = merkle::path(hashes, number.saturating_sub(header.first) as usize).concat();
    let proof = Proof { header: Some(header), number, body, path };
    header_over(&proof)?;
    Ok(proof)
}

/// Returns the decision that it proves.
pub fn verify(proof: &Proof, keys: &PublicKeys) -> Result<Decision, Fault> {
    let header = header_over(proof)?;
    let fault = |problem| Fault::new(&header.chain, proof.number..=proof.number, problem);
    keys.check(header).map_err(fault)?;
    Decision::decode(proof.body.as_slice()).map_err(|_| fault(Problem::Unreadable))
}

/// The proof's header, if the path leads from the entry to its root.
fn header_over(proof: &Proof) -> Result<&LedgerHeader, Fault> {
    let Proof { header, number, body, path } = proof;
    let fault = |chain, problem| Fault::new(chain, *number..=*number, problem);
    let header = header.as_ref().ok_or_else(|| fault("unknown", Problem::Unsigned))?;
    if !(header.first..=header.last).contains(number) {
        return Err(fault(&header.chain, Problem::Unsigned));
    }
    let (path, rest) = path.as_chunks();
    let (index, last) = (number - header.first, header.last - header.first);
    match merkle::climb(entry_hash(*number, body), index, last, path) {
        Some(root) if header.root == root && rest.is_empty() => Ok(header),
        _ => Err(fault(&header.chain, Problem::WrongRoot)),
    }
}
