//! What the processes of one run have in common: their streams, and the news of them that is yet to be reported.

use crate::control::Bulletin;
use crate::model::{END_OF_INPUT, Output, Result, RunError, Screen, TestSelection};
use crate::monitors::TestLog;
use crate::monitors::breakpoints::Spec;
use crate::os::Streams;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const MAX_INPUT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Family {
    pub output: Arc<Mutex<Output>>,
    /// `None` unless the program has a terminal.
    pub screen: Option<Arc<Mutex<Screen>>>,
    pub bulletin: Arc<Bulletin>,
    /// `None` if the first process was not launched here.
    streams: Option<Arc<Streams>>,
    /// With `follow_children`: the breakpoints that each child gets.
    pub(super) inherited: Mutex<Option<Vec<Spec>>>,
    pub(super) has_debugged_children: AtomicBool,
    /// A wrapper is to stop at entry, and no real program has yet.
    pub(super) awaits_entry: Arc<AtomicBool>,
    /// Those that came with the launch.
    pub(super) natvis: Mutex<Vec<PathBuf>>,
    typed: Mutex<TypedInput>,
    /// `None` unless the run is to stop where a test fails.
    tests: Option<Arc<TestLog>>,
}

/// What was sent to stdin, kept so that a second run can be given the same.
#[derive(Default)]
struct TypedInput {
    text: Vec<u8>,
    is_closed: bool,
    is_too_long: bool,
}

impl Family {
    /// `output` is where `streams` deliver what the program writes.
    pub(super) fn launched(
        streams: Arc<Streams>,
        output: Arc<Mutex<Output>>,
        screen: Option<Arc<Mutex<Screen>>>,
        test: Option<TestSelection>,
    ) -> Self {
        let tests = test.map(|test| Arc::new(TestLog::new(test, streams.clone(), output.clone())));
        Self { output, streams: Some(streams), screen, tests, ..Self::default() }
    }

    /// Takes in everything that the program has written so far.
    pub fn drain(&self) {
        if let Some(streams) = &self.streams {
            streams.drain();
        }
        if let Some(tests) = &self.tests {
            tests.catch_up();
        }
    }

    pub fn tests(&self) -> Option<&Arc<TestLog>> {
        self.tests.as_ref()
    }

    pub fn streams(&self) -> Option<&Arc<Streams>> {
        self.streams.as_ref()
    }

    pub fn follows_children(&self) -> bool {
        self.inherited.lock().is_some()
    }

    pub fn has_debugged_children(&self) -> bool {
        self.has_debugged_children.load(Ordering::Relaxed)
    }

    pub fn send_input(&self, text: &[u8], eof: bool) -> Result<()> {
        if eof && self.screen.is_some() {
            // The first one after some text only passes that on.
            let times = if text.last().is_none_or(|last| b"\r\n".contains(last)) { 1 } else { 2 };
            return self.send_input(&[text, END_OF_INPUT.repeat(times).as_bytes()].concat(), false);
        }
        let streams = self.streams().ok_or(RunError::InputNotOurs)?;
        if !streams.accepts_input() {
            return Err(RunError::InputClosed.into());
        }
        let queued = streams.queued_input();
        if queued + text.len() > MAX_INPUT_BYTES {
            return Err(RunError::InputBacklog(queued).into());
        }
        let mut typed = self.typed.lock();
        typed.is_too_long |= typed.text.len() + text.len() > MAX_INPUT_BYTES;
        typed.is_closed |= eof;
        if !typed.is_too_long {
            typed.text.extend(text);
        }
        streams.send(text, eof);
        Ok(())
    }

    /// Everything sent so far, and whether stdin was then closed. `None` if it was too much to keep.
    pub fn typed(&self) -> Option<(Vec<u8>, bool)> {
        let typed = self.typed.lock();
        if typed.is_too_long { None } else { Some((typed.text.clone(), typed.is_closed)) }
    }
}
