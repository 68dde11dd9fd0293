//! tonic's protobuf codec, with a look at each message before it is decoded.

use std::any::TypeId;
use std::marker::PhantomData;

use prost::Message;
use prost::bytes::Buf;
use tonic::Status;
use tonic::codec::{DecodeBuf, Decoder};
use tonic::metadata::MetadataValue;
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

use crate::{CheckRequest, Code, EmitRequest, MAX_BATCH_EVENTS, parts};

/// A batch that is over its limit by less is refused once decoded, which does not end its stream.
const MOST_DECODED_EVENTS: usize = 10 * MAX_BATCH_EVENTS;

pub type Vet = fn(&[u8]) -> Result<(), Status>;

/// Sends `T` and receives `U`.
pub struct Codec<T, U>(Vet, PhantomData<(T, U)>);

impl<T, U> Codec<T, U> {
    pub fn vetted_by(vet: Vet) -> Self {
        Self(vet, PhantomData)
    }
}

impl<T, U: 'static> Default for Codec<T, U> {
    fn default() -> Self {
        let batches = [TypeId::of::<EmitRequest>(), TypeId::of::<CheckRequest>()];
        Self::vetted_by(if batches.contains(&TypeId::of::<U>()) { vet_batch } else { |_| Ok(()) })
    }
}

fn vet_batch(encoded: &[u8]) -> Result<(), Status> {
    if parts::in_protobuf(encoded, 1) <= MOST_DECODED_EVENTS {
        return Ok(());
    }
    let mut refusal =
        Status::out_of_range(format!("a request may hold at most {MAX_BATCH_EVENTS} events"));
    let code = MetadataValue::from_static(Code::TooLarge.as_str());
    refusal.metadata_mut().insert(Code::TRAILER, code);
    Err(refusal)
}

impl<T, U> tonic::codec::Codec for Codec<T, U>
where
    T: Message + Send + 'static,
    U: Message + Default + Send + 'static,
{
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Vetted<U>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<T, U>::new().encoder()
    }

    fn decoder(&mut self) -> Self::Decoder {
        Vetted(self.0, ProstCodec::<T, U>::new().decoder())
    }
}

pub struct Vetted<U>(Vet, ProstDecoder<U>);

impl<U: Message + Default> Decoder for Vetted<U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        // tonic gathers a message in one piece.
        (self.0)(message.chunk())?;
        self.1.decode(message)
    }
}
