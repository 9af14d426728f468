//! Our ends of the pipes that a program reads and writes. They never block.

use crate::model::Stream;
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};

/// More than a pipe holds, so one drain gets all that a stopped program wrote, yet ends under a flood.
const DRAIN_BYTES: usize = 2 << 20;
/// On Windows, a pipe that does not block may refuse the whole of a write that it has no room for.
const WRITE_BYTES: usize = 4096;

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

#[derive(Default)]
pub struct InputPipe {
    pub pipe: Option<File>,
    /// What was sent, and the pipe has had no room for.
    pub queued: VecDeque<u8>,
    pub closing: bool,
}

impl InputPipe {
    pub fn is_open(&self) -> bool {
        self.pipe.is_some() && !self.closing
    }

    pub fn queue(&mut self, bytes: &[u8], then_close: bool) {
        self.queued.extend(bytes);
        self.closing |= then_close;
    }

    pub fn flush(&mut self, may_close: fn(&File) -> bool) {
        while !self.queued.is_empty()
            && let Some(mut pipe) = self.pipe.as_ref()
        {
            let front = self.queued.as_slices().0;
            let Ok(written @ 1..) = pipe.write(&front[..front.len().min(WRITE_BYTES)]) else { return };
            self.queued.drain(..written);
        }
        self.pipe.take_if(|pipe| self.closing && may_close(pipe));
    }
}
