//! The one place where the recorder waits: for its tracees, for the server, and for the debugger.

use super::orders::Siginfo;
use crate::model::{Pid, ReplayFailure};
use crate::os::{Leash, Tracee, Wakeup, Wakeups};
use crate::replay::messages::{RecorderAnswer, RecorderRequest};
use nix::poll::{PollFd, PollFlags, ppoll};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

pub type Outcome<T> = Result<T, ReplayFailure>;

/// For what takes a tracee microseconds, unless the machine is swapping or the process is huge.
const SHORT_WAIT: Duration = Duration::from_secs(30);
/// A tracee that stops this soon is seen without the cost of falling asleep and being woken.
const SPIN: Duration = Duration::from_micros(60);
/// On a busy machine, that gives another process a whole turn. We then do without it for many times as long.
const LOST_TURN: Duration = Duration::from_micros(500);
const LOST_TURN_SHARE: u32 = 50;
const LOOK_EVERY: Duration = Duration::from_millis(2);

pub enum Awoken {
    By(Pid, Wakeup),
    TimedOut,
    /// The server or the debugger wants the program to stand still.
    Called,
}

pub struct TraceWaiter {
    wakeups: Wakeups,
    /// Those that came while others were waited for.
    kept: RefCell<VecDeque<(Pid, Wakeup)>>,
    unread: RefCell<Vec<u8>>,
    requests: RefCell<VecDeque<RecorderRequest>>,
    /// The debugger's connection, while it waits for a stop. All that it can then send is an interrupt.
    debugger: RefCell<Option<OwnedFd>>,
    is_called: Cell<bool>,
    last_look: Cell<Instant>,
    next_spin: Cell<Instant>,
    holds_children: Cell<bool>,
    is_child_held: Cell<bool>,
}

pub fn answer(answer: &RecorderAnswer) {
    if let Ok(line) = serde_json::to_string(answer) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}

impl TraceWaiter {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            wakeups: Wakeups::new()?,
            kept: RefCell::default(),
            unread: RefCell::default(),
            requests: RefCell::default(),
            debugger: RefCell::default(),
            is_called: Cell::new(false),
            last_look: Cell::new(Instant::now()),
            next_spin: Cell::new(Instant::now()),
            holds_children: Cell::new(false),
            is_child_held: Cell::new(false),
        })
    }

    pub fn heed(&self, debugger: Option<OwnedFd>) {
        self.debugger.replace(debugger);
    }

    /// Whether the program is to stand still. That stands until [`Self::forget_call`].
    pub fn is_called(&self) -> bool {
        if self.last_look.get().elapsed() > LOOK_EVERY {
            self.sleep(Some(Duration::ZERO), None);
        }
        self.is_called.get()
    }

    pub fn forget_call(&self) {
        self.is_called.set(false);
    }

    /// Gives the server time to take a new child over, if it wants them.
    pub fn offer_child(&self) {
        self.sleep(Some(Duration::ZERO), None);
        if self.holds_children.get() {
            self.is_child_held.set(true);
            answer(&RecorderAnswer::ChildHeld);
        }
        let deadline = Instant::now() + SHORT_WAIT;
        while self.is_child_held.get() && Instant::now() < deadline {
            self.sleep(Some(SHORT_WAIT), None);
        }
    }

    pub fn take_request(&self) -> Option<RecorderRequest> {
        self.requests.borrow_mut().pop_front()
    }

    pub fn take(&self, is_wanted: &dyn Fn(Pid) -> bool) -> Option<(Pid, Wakeup)> {
        let mut kept = self.kept.borrow_mut();
        if let Some(index) = kept.iter().position(|(thread, _)| is_wanted(*thread)) {
            return kept.remove(index);
        }
        while let Some(found) = self.wakeups.take() {
            if is_wanted(found.0) {
                return Some(found);
            }
            kept.push_back(found);
        }
        None
    }

    pub fn put_back(&self, thread: Pid, wakeup: Wakeup) {
        self.kept.borrow_mut().push_front((thread, wakeup));
    }

    /// For a wait of any length.
    pub fn next(&self, is_wanted: &dyn Fn(Pid) -> bool, deadline: Option<Instant>) -> Awoken {
        self.wait(is_wanted, deadline, true)
    }

    /// For a thread that is sure to stop at once.
    pub fn soon(&self, thread: Tracee) -> Outcome<Wakeup> {
        match self.wait(&|other| other == thread.0, Some(Instant::now() + SHORT_WAIT), false) {
            Awoken::By(_, wakeup) => Ok(wakeup),
            _ => Err(ReplayFailure::Stuck),
        }
    }

    /// Resumes a thread that is sure to stop at once. If it ends instead, that is kept for whoever waits next.
    pub fn resume_briefly(&self, thread: Tracee, leash: Leash) -> Outcome<Wakeup> {
        thread.resume(leash, 0)?;
        let wakeup = self.soon(thread)?;
        if matches!(wakeup, Wakeup::Ended(_)) {
            self.put_back(thread.0, wakeup);
            return Err(io::Error::from_raw_os_error(libc::ESRCH).into());
        }
        Ok(wakeup)
    }

    /// Stops a thread that was resumed on `leash`. The kernel tells of an interrupt before a trap or a fault that the
    /// thread has just made, so that is fetched instead.
    pub fn interrupt(&self, thread: Tracee, leash: Leash) -> Outcome<Wakeup> {
        thread.interrupt()?;
        let wakeup = self.soon(thread)?;
        if wakeup != Wakeup::Interrupted || !thread.queued_signals()?.into_iter().any(|info| Siginfo(info).is_fault()) {
            return Ok(wakeup);
        }
        thread.resume(leash, 0)?;
        self.soon(thread)
    }

    fn wait(&self, is_wanted: &dyn Fn(Pid) -> bool, deadline: Option<Instant>, heeds_calls: bool) -> Awoken {
        let start = Instant::now();
        loop {
            if let Some((thread, wakeup)) = self.take(is_wanted) {
                return Awoken::By(thread, wakeup);
            }
            let now = Instant::now();
            if heeds_calls && self.is_called.get() {
                return Awoken::Called;
            }
            if deadline.is_some_and(|deadline| now >= deadline) {
                return Awoken::TimedOut;
            }
            if now < start + SPIN && now >= self.next_spin.get() {
                std::thread::yield_now();
                if now.elapsed() > LOST_TURN {
                    self.next_spin.set(Instant::now() + now.elapsed() * LOST_TURN_SHARE);
                }
            } else {
                self.sleep(deadline.map(|deadline| deadline - now), None);
            }
        }
    }

    /// Returns when anything may have happened, and says whether `other` can be read.
    pub fn sleep(&self, limit: Option<Duration>, other: Option<BorrowedFd<'_>>) -> bool {
        let stdin = io::stdin();
        let debugger = self.debugger.borrow();
        let interrupts = debugger.as_ref().filter(|_| !self.is_called.get()).map(AsFd::as_fd);
        let sources = [self.wakeups.as_fd(), stdin.as_fd()].into_iter().chain(other.or(interrupts));
        let mut watched: Vec<PollFd<'_>> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        let _ = ppoll(&mut watched, limit.map(Into::into), None);
        self.last_look.set(Instant::now());
        let is_ready = |index: usize| watched.get(index).and_then(PollFd::any).unwrap_or(false);
        if is_ready(0) {
            self.wakeups.reset();
        }
        if is_ready(1) {
            self.read_requests();
        }
        if is_ready(2) && other.is_none() {
            self.is_called.set(true);
        }
        is_ready(2) && other.is_some()
    }

    fn read_requests(&self) {
        let mut bytes = [0; 4096];
        let length = nix::unistd::read(io::stdin(), &mut bytes).unwrap_or(0);
        if length == 0 {
            // The server has gone, and our tracees go with us.
            std::process::exit(0);
        }
        let mut unread = self.unread.borrow_mut();
        unread.extend(&bytes[..length]);
        while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = unread.drain(..=end).collect();
            match serde_json::from_slice(&line) {
                Ok(RecorderRequest::Pause) => self.is_called.set(true),
                Ok(RecorderRequest::WithdrawPause) => self.is_called.set(false),
                Ok(RecorderRequest::HoldChildren(holds)) => self.holds_children.set(holds),
                Ok(RecorderRequest::LetChildGo) => self.is_child_held.set(false),
                Ok(request) => self.requests.borrow_mut().push_back(request),
                Err(error) => eprintln!("the recorder cannot read a request: {error}"),
            }
        }
    }
}
