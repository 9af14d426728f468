//! Our ends of the pipes that a program writes to. They never block.

use crate::model::Stream;
use parking_lot::{Mutex, MutexGuard};
use std::fs::File;
use std::io::{Read, Write};

/// More than a pipe holds, so one drain gets all that a stopped program wrote, yet ends under a flood.
const DRAIN_BYTES: usize = 2 << 20;

/// Takes the program's output as it arrives.
pub type OutputSink = Box<dyn Fn(Stream, &[u8]) + Send + Sync>;

pub struct OutputPipe {
    pub stream: Stream,
    pub pipe: File,
    /// We copy redirected output ourselves, since LLDB can neither append nor share a descriptor.
    pub redirect: Option<File>,
}

pub struct Outputs {
    sources: Vec<OutputPipe>,
    sink: OutputSink,
    /// Held while reading, so that two readers cannot swap their chunks.
    buffer: Mutex<Vec<u8>>,
}

impl Outputs {
    pub fn new(sources: Vec<OutputPipe>, sink: OutputSink) -> Self {
        Self { sources, sink, buffer: Mutex::new(vec![0; 64 << 10]) }
    }

    #[cfg(unix)]
    pub fn pipes(&self) -> impl Iterator<Item = &File> {
        self.sources.iter().map(|source| &source.pipe)
    }

    /// Passes on everything that the program has written so far. Returns whether there was any.
    pub fn drain(&self) -> bool {
        let mut buffer = self.buffer.lock();
        let mut found = false;
        for source in &self.sources {
            let mut total = 0;
            while total < DRAIN_BYTES
                && let Ok(length @ 1..) = (&source.pipe).read(&mut buffer)
            {
                match source.redirect.as_ref() {
                    Some(mut file) => {
                        if let Err(error) = file.write_all(&buffer[..length]) {
                            tracing::debug!("cannot write redirected output: {error}");
                        }
                    }
                    None => (self.sink)(source.stream, &buffer[..length]),
                }
                total += length;
            }
            found |= total > 0;
        }
        // Under a flood the pump would take the lock straight back.
        MutexGuard::unlock_fair(buffer);
        found
    }
}
