use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// All but `Setup` and `Unreadable` may pass, so trying again is right.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the SQL store failed: {0}")]
    Sql(#[from] sqlx::Error),
    #[error("the SQL store cannot be migrated: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("Kafka failed: {0}")]
    Kafka(#[from] rdkafka::error::KafkaError),
    #[error("Redis failed: {0}")]
    Redis(#[from] redis::RedisError),
    #[error("{0} did not answer in time")]
    Timeout(&'static str),
    #[error("{0} cannot be reached: {1}")]
    Unreachable(&'static str, String),
    #[error("partition {0} has another owner, or its stored state was lost")]
    Fenced(u32),
    #[error("a stored record cannot be read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Setup(String),
    #[error("the plane is shutting down")]
    Closed,
    /// The failure of a group commit, which each of its members gets.
    #[error(transparent)]
    Shared(Arc<Error>),
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
