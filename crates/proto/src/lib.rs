//! The messages and services of `proto/fleetward/v1`, with their JSON form.

mod binary;
mod code;
pub mod codec;
mod json;
mod messages;
mod names;
pub mod parts;
mod timestamp;

#[allow(clippy::large_enum_variant, reason = "generated")]
mod generated {
    tonic::include_proto!("fleetward.v1");
}

pub use code::Code;
pub use generated::*;
pub use json::{Json, stand_in};
pub use messages::Labels;
pub use names::{Named, UnknownName};
pub use timestamp::Timestamp;

/// The encoded descriptors, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The most rows that the plane gives in one list.
pub const MAX_ROWS: u32 = 10_000;
/// The most events in one request.
pub const MAX_BATCH_EVENTS: usize = 1000;
/// The largest request, over gRPC or HTTP.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// Where `fleetward serve` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";
