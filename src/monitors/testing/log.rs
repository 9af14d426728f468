//! Reads the framework's report out of a run's stdout. The processes of the run share it.

use crate::frameworks::{Framework, PrintedFailure, Transcript};
use crate::inspect::Inspector;
use crate::model::{ListedTest, Output, Stream, TestSelection, ThreadId};
use crate::os::Streams;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct TestLog {
    pub selection: TestSelection,
    streams: Arc<Streams>,
    output: Arc<Mutex<Output>>,
    /// `None` until a process with a framework has started.
    reading: Mutex<Option<LogReading>>,
}

struct LogReading {
    framework: &'static Framework,
    transcript: Transcript,
    lines_read: u64,
}

impl TestLog {
    pub fn new(selection: TestSelection, streams: Arc<Streams>, output: Arc<Mutex<Output>>) -> Self {
        Self { selection, streams, output, reading: Mutex::default() }
    }

    pub fn framework(&self) -> Option<&'static Framework> {
        self.reading.lock().as_ref().map(|reading| reading.framework)
    }

    pub(super) fn begin(&self, framework: &'static Framework) {
        let mut reading = self.reading.lock();
        let lines_read = reading.as_ref().map_or(0, |earlier| earlier.lines_read);
        *reading = Some(LogReading { framework, transcript: Transcript::default(), lines_read });
    }

    /// Takes in what has been printed, and keeps the framework's banners out of replies.
    pub fn catch_up(&self) {
        self.streams.drain();
        let mut reading = self.reading.lock();
        let Some(reading) = reading.as_mut() else { return };
        let mut output = self.output.lock();
        let finished = output.finished_lines(Stream::Stdout);
        let mut banners = Vec::new();
        for line in output.lines(Some(Stream::Stdout), reading.lines_read + 1) {
            if line.number <= finished && reading.transcript.read(reading.framework.read_line, line.number, &line.text)
            {
                banners.push(line.number);
            }
        }
        reading.lines_read = finished;
        output.leave_out(banners);
    }

    /// The failure that has just been printed. The stop tells it, so the reply's output does not.
    pub(super) fn take_failure(&self) -> Option<PrintedFailure> {
        self.catch_up();
        let failure = self.reading.lock().as_mut()?.transcript.take_failure()?;
        self.output.lock().leave_out(failure.lines.clone().into_iter().flatten());
        Some(failure)
    }

    /// What looks like a failure before the framework has begun to report one is the program's own text.
    pub(super) fn forget_failure(&self) {
        self.catch_up();
        if let Some(reading) = self.reading.lock().as_mut() {
            reading.transcript.take_failure();
        }
    }

    /// The test that is running, if the framework says so.
    fn announced_test(&self) -> Option<String> {
        self.catch_up();
        self.reading.lock().as_ref().filter(|reading| reading.framework.announces_tests)?.transcript.test.clone()
    }

    /// The test that is running, by the framework's word or by the thread's stack.
    pub fn running_test(&self, inspector: &Inspector<'_>, thread: ThreadId) -> Option<String> {
        if let Some(announced) = self.announced_test() {
            return Some(announced);
        }
        inspector.test_body(thread)?;
        self.only_test().or_else(|| inspector.running_test(thread))
    }

    /// The test that was asked for by its name.
    fn only_test(&self) -> Option<String> {
        self.selection.listed.iter().find(|test| test.name == self.selection.asked).map(|test| test.name.clone())
    }

    pub(super) fn with_parameter(&self, name: &str) -> ListedTest {
        let listed = self.selection.listed.iter().find(|test| test.name == name);
        listed.cloned().unwrap_or_else(|| ListedTest::named(name))
    }
}
