//! A line protocol with a debugger: always reads, pairs replies with requests by number, and fails every waiter when
//! the stream ends. A request that gets no reply escalates from deadline to interrupt to kill.

use crate::model::{BackendError, Confinement, Death, Error, Result, text};
use crate::os::Supervised;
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
    pub fn spawn(command: &Command, confinement: Option<Confinement>) -> Result<(Arc<Self>, ChildStdout)> {
        let (process, mut stdin, stdout) =
            Supervised::spawn(command, confinement).map_err(|error| BackendError::CannotSpawn(error.to_string()))?;
        let (writer, lines) = mpsc::channel::<String>();
        spawn_thread("debugger-in", move || {
            for line in lines {
                if let Err(error) = stdin.write_all(line.as_bytes()) {
                    tracing::debug!("cannot write to the debugger: {error}");
                    return;
                }
            }
        })?;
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
        spawn_thread("debugger-out", move || {
            let mut reader = BufReader::with_capacity(64 << 10, stdout);
            let mut line = Vec::new();
            while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                tracing::debug!("<- {}", text::clip(String::from_utf8_lossy(&line).trim_end(), 2000));
                on_line(&wire, line.trim_ascii_end());
                line.clear();
                line.shrink_to(64 << 10);
            }
            let stderr = wire.process.last_words();
            let last: Vec<_> =
                stderr[stderr.len().saturating_sub(3)..].iter().map(|line| text::clip(line, 200)).collect();
            let cause = wire.state.lock().killed_because.take().unwrap_or(Death::LastWords(last.join("; ")));
            // The event goes first, so that whoever gets the error finds the state changed.
            on_death(cause.clone());
            let mut state = wire.state.lock();
            state.death = Some(cause);
            state.writer = None;
            state.waiting.clear();
            drop(state);
            wire.process.wait(Duration::from_secs(15));
        })
    }

    /// Sends the text that `line` makes of the next request number.
    pub fn send(&self, line: impl FnOnce(u64) -> String) -> Pending<R> {
        let (reply, pending) = mpsc::channel();
        let mut state = self.state.lock();
        state.last_token += 1;
        let token = state.last_token;
        let line = line(token);
        tracing::debug!("-> {}", text::clip(line.trim_end(), 2000));
        if state.writer.as_ref().is_some_and(|writer| writer.send(line).is_ok()) {
            state.waiting.insert(token, reply);
        }
        Pending(pending)
    }

    /// Returns false if the request has had its reply already.
    pub fn reply(&self, token: u64, reply: R) -> bool {
        let Some(waiter) = self.state.lock().waiting.remove(&token) else { return false };
        // Some requests are sent with nobody to wait for them.
        let _ = waiter.send(reply);
        true
    }

    /// Waits for as long as the debugger is seen to work.
    pub fn wait(&self, pending: Pending<R>) -> Result<R> {
        let start = Instant::now();
        let mut last_progress = start;
        let mut last_used = None;
        while start.elapsed() < WORK_LIMIT && last_progress.elapsed() < STALL_LIMIT {
            match pending.0.recv_timeout(Duration::from_millis(500)) {
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Disconnected) => return Err(self.died()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let used = self.process.seconds_of_work();
            if used.is_none() || used != last_used {
                last_used = used;
                last_progress = Instant::now();
            }
        }
        Err(self.give_up(&pending, start))
    }

    /// Waits for `limit`, and then calls each of `aborts` in turn. The flag says whether any was called.
    pub fn wait_or_abort(&self, pending: Pending<R>, limit: Duration, aborts: &[&dyn Fn()]) -> Result<(R, bool)> {
        let start = Instant::now();
        for attempt in 0..=aborts.len() {
            match pending.0.recv_timeout(if attempt == 0 { limit } else { ABORT_GRACE }) {
                Ok(reply) => return Ok((reply, attempt > 0)),
                Err(RecvTimeoutError::Disconnected) => return Err(self.died()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(abort) = aborts.get(attempt) {
                abort();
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

fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    match std::thread::Builder::new().name(name.into()).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(BackendError::CannotStartThread(error.to_string()).into()),
    }
}
