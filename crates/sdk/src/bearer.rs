//! The token on each call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::ConnectionError;

/// Adds the token to every call.
#[derive(Clone, Debug)]
pub struct Bearer {
    header: Arc<Mutex<AsciiMetadataValue>>,
    /// Where to look for a newer one.
    file: Option<PathBuf>,
}

impl Bearer {
    pub(crate) fn new(token: &str) -> Result<Self, ConnectionError> {
        Ok(Self { header: Arc::new(Mutex::new(header(token)?)), file: None })
    }

    pub(crate) fn following(file: &Path) -> Result<Self, ConnectionError> {
        Ok(Self { file: Some(file.to_owned()), ..Self::new(&read(file)?)? })
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        // While the file is being replaced, the last token serves.
        if let Some(Ok(fresh)) = self.file.as_deref().map(|file| header(&read(file)?)) {
            *self.header.lock() = fresh;
        }
        request.metadata_mut().insert("authorization", self.header.lock().clone());
        Ok(request)
    }
}

fn header(token: &str) -> Result<AsciiMetadataValue, ConnectionError> {
    let token = token.trim();
    if token.is_empty() || !token.is_ascii() {
        return Err(ConnectionError::Token);
    }
    let mut value: AsciiMetadataValue =
        format!("Bearer {token}").parse().map_err(|_| ConnectionError::Token)?;
    value.set_sensitive(true);
    Ok(value)
}

/// Less any byte order mark.
pub(crate) fn read(path: &Path) -> Result<String, ConnectionError> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(source) => Err(ConnectionError::File { path: path.to_owned(), source }),
    }
}
