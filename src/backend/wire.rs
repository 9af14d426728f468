//! A line protocol with a debugger: always reads, pairs replies with requests by number, and fails every waiter when
//! the stream ends. A request that gets no reply escalates from deadline to interrupt to kill.

use crate::model::{Context, Death, Error, Result, text};
use crate::os::{self, Supervised};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdout, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

const MAX_LINE_BYTES: u64 = 16 << 20;
/// Reading the symbols of a very large program can take this long.
const WORK_LIMIT: Duration = Duration::from_secs(180);
/// A debugger that owes a reply and has used no processor time for this long is frozen.
const STALL_LIMIT: Duration = Duration::from_secs(5);
const ABORT_GRACE: Duration = Duration::from_secs(2);

pub struct Wire<R> {
    pub process: Supervised,
    state: Mutex<WireState<R>>,
}

struct WireState<R> {
    /// A thread does the writing, since a frozen debugger would block it.
    writer: Option<Sender<String>>,
    waiting: HashMap<u64, Sender<R>>,
    last_token: u64,
    death: Option<Death>,
    killed_because: Option<Death>,
}

pub struct Pending<R>(Receiver<R>);

impl<R: Send + 'static> Wire<R> {
    pub fn spawn(command: &Command) -> Result<(Arc<Self>, ChildStdout)> {
        let (process, mut stdin, stdout) = Supervised::spawn(command).context("cannot start the debugger")?;
        let (writer, lines) = mpsc::channel::<String>();
        let write = move || lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes()));
        std::thread::Builder::new().name("debugger-in".into()).spawn(write).context("cannot start a thread")?;
        let state = WireState {
            writer: Some(writer),
            waiting: HashMap::new(),
            last_token: 0,
            death: None,
            killed_because: None,
        };
        Ok((Arc::new(Self { process, state: Mutex::new(state) }), stdout))
    }

    /// Hands each line to `on_line` until the stream ends, and then the cause to `on_death`.
    pub fn listen(
        self: &Arc<Self>,
        stdout: ChildStdout,
        mut on_line: impl FnMut(&Self, &[u8]) + Send + 'static,
        on_death: impl FnOnce(Death) + Send + 'static,
    ) -> Result<()> {
        let wire = self.clone();
        let read = move || {
            let mut reader = BufReader::with_capacity(64 << 10, stdout);
            let mut line = Vec::new();
            while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                tracing::debug!("<- {}", text::clip(String::from_utf8_lossy(&line).trim_end(), 2000));
                on_line(&wire, line.trim_ascii_end());
                line.clear();
                line.shrink_to(64 << 10);
            }
            let words = wire.process.last_words();
            let said =
                words.iter().rev().take(3).rev().map(|line| text::clip(line, 200)).collect::<Vec<_>>().join("; ");
            let cause = wire.state.lock().killed_because.take().unwrap_or(Death::LastWords(said));
            // The event goes first, so that whoever gets the error finds the state changed.
            on_death(cause.clone());
            let mut state = wire.state.lock();
            (state.death, state.writer) = (Some(cause), None);
            state.waiting.clear();
            drop(state);
            wire.process.wait(Duration::from_secs(15));
        };
        std::thread::Builder::new().name("debugger-out".into()).spawn(read).map(drop).context("cannot start a thread")
    }

    /// Sends the text that `line` makes of the next request number.
    pub fn send(&self, line: impl FnOnce(u64) -> String) -> Pending<R> {
        let (reply, pending) = mpsc::channel();
        let mut state = self.state.lock();
        state.last_token += 1;
        let (token, line) = (state.last_token, line(state.last_token));
        tracing::debug!("-> {}", text::clip(line.trim_end(), 2000));
        if state.writer.as_ref().is_some_and(|writer| writer.send(line).is_ok()) {
            state.waiting.insert(token, reply);
        }
        Pending(pending)
    }

    /// Returns false if the request has had its reply already.
    pub fn reply(&self, token: u64, reply: R) -> bool {
        self.state.lock().waiting.remove(&token).map(|waiter| waiter.send(reply)).is_some()
    }

    /// Waits for as long as the debugger is seen to work.
    pub fn wait(&self, pending: Pending<R>) -> Result<R> {
        let (start, mut progress) = (Instant::now(), (None, Instant::now()));
        while start.elapsed() < WORK_LIMIT && progress.1.elapsed() < STALL_LIMIT {
            match pending.0.recv_timeout(Duration::from_millis(500)) {
                Err(RecvTimeoutError::Timeout) => {}
                reply => return reply.map_err(|_| self.died()),
            }
            let used = self.process.debugger_pid().and_then(os::cpu_seconds);
            if used.is_none() || used != progress.0 {
                progress = (used, Instant::now());
            }
        }
        Err(self.give_up(&pending, start))
    }

    /// Waits for `limit`, and then calls each of `aborts` in turn. The flag says whether any was called.
    pub fn wait_or_abort(&self, pending: Pending<R>, limit: Duration, aborts: &[&dyn Fn()]) -> Result<(R, bool)> {
        let start = Instant::now();
        for attempt in 0..=aborts.len() {
            match pending.0.recv_timeout(if attempt == 0 { limit } else { ABORT_GRACE }) {
                Err(RecvTimeoutError::Timeout) => aborts.get(attempt).into_iter().for_each(|abort| abort()),
                reply => return reply.map(|reply| (reply, attempt > 0)).map_err(|_| self.died()),
            }
        }
        Err(self.give_up(&pending, start))
    }

    fn give_up(&self, pending: &Pending<R>, start: Instant) -> Error {
        let cause = Death::Frozen(start.elapsed());
        self.state.lock().killed_because = Some(cause.clone());
        self.process.kill_debugger();
        while pending.0.recv_timeout(ABORT_GRACE).is_ok() {}
        Error::Died(cause)
    }

    fn died(&self) -> Error {
        Error::Died(self.state.lock().death.clone().unwrap_or(Death::ShutDown))
    }

    pub fn hang_up(&self) {
        let mut state = self.state.lock();
        state.writer = None;
        state.waiting.clear();
    }
}
