//! Recordings from files and standard input.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use fleetward_core::replay::{self, Recording};
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::sync::mpsc;

use super::{Feed, Skipped};

const STDIN: &str = "-";
/// No JSON starts with this byte.
const GZIP_FIRST_BYTE: u8 = 0x1f;
const BUFFER_BYTES: usize = 64 << 10;
/// The reader waits when it is this many runs ahead.
const READ_AHEAD: usize = 16;

/// Reads on a thread of its own, and moves `progress` by the bytes taken from each file.
pub(super) fn read(paths: Vec<PathBuf>, progress: &ProgressBar) -> Feed<Recording> {
    if let Some(total) = paths.iter().map(|path| size(path)).sum() {
        progress.set_length(total);
    }
    let progress = progress.clone();
    let (sender, mut receiver) = mpsc::channel(READ_AHEAD);
    tokio::task::spawn_blocking(move || {
        let all = paths.iter().flat_map(|path| recordings(path, &progress));
        // Sending fails once the replay has ended, and so does the reading.
        all.map(Ok).all(|next| sender.blocking_send(next).is_ok())
    });
    stream::poll_fn(move |cx| receiver.poll_recv(cx)).boxed()
}

fn recordings(
    path: &Path,
    progress: &ProgressBar,
) -> Box<dyn Iterator<Item = Result<Recording, Skipped>>> {
    let name = if path == STDIN { "standard input".into() } else { path.display().to_string() };
    let skip = |problem| Box::new(iter::once(Err(Skipped(problem))));
    let mut recordings = match open(path, progress) {
        Ok(input) => replay::read(input).peekable(),
        Err(error) => return skip(format!("{name}: {error}")),
    };
    // A failed export leaves an empty file, which must not pass for a clean result.
    if recordings.peek().is_none() {
        return skip(format!("{name}: it holds no runs"));
    }
    Box::new(recordings.map(move |recording| {
        recording.map_err(|error| Skipped(format!("{name}:{}: {}", error.line, error.cause)))
    }))
}

/// Gzip is told by the content, since a pipe has no name.
fn open(path: &Path, progress: &ProgressBar) -> io::Result<Box<dyn BufRead>> {
    let raw: Box<dyn Read> =
        if path == STDIN { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut input = BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(raw));
    Ok(match input.fill_buf()?.first() {
        Some(&GZIP_FIRST_BYTE) => {
            Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(input)))
        }
        _ => Box::new(input),
    })
}

/// Unknown for a pipe.
fn size(path: &Path) -> Option<u64> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file() && path != STDIN);
    file.map(|file| file.len())
}
