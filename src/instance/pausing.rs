//! Stopping a running program, for the user or unseen.
//!
//! A local program is stopped with SIGSTOP. That can be lost, so it is sent again and again; and so one can arrive long
//! after the program has stopped, when it must neither be reported nor leave the process stopped.

use super::{OnDrop, Session, Shared, Status};
use crate::backend::Event;
use crate::model::*;
use crate::os;
use std::sync::Arc;
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(4);
/// GDB can mistake our SIGSTOP for one of its own and drop it, so it is sent again this often.
const RETRY: Duration = Duration::from_millis(150);
const SETTLING_LIMIT: Duration = Duration::from_secs(30);

impl Status {
    fn signal_pause(&mut self) {
        self.pausing = true;
        if !self.local_pid().is_some_and(os::pause) {
            self.backend.iter().for_each(|backend| backend.interrupt());
        }
    }

    /// A SIGSTOP that is still on its way would cut the next step or function call short.
    pub(super) fn withdraw_pause(&self) {
        self.local_pid().filter(|_| self.pausing).into_iter().for_each(os::withdraw_pause);
    }

    /// The process, if a SIGSTOP is on its way that would leave it stopped once its debugger has gone.
    pub(super) fn pending_stop(&self) -> Option<Pid> {
        let is_left_over = |pid: Pid| self.state == State::Paused && !os::threads_about_to_stop(pid).is_empty();
        self.local_pid().filter(|pid| self.pausing || is_left_over(*pid))
    }

    /// Why the program may not have stopped.
    fn explain_failed_pause(&self) -> Result<String> {
        // A frozen debugger is found out, and ended, by any request.
        self.backend.iter().try_for_each(|backend| backend.breakpoints().map(drop))?;
        if self.local_pid().is_some_and(os::is_held) {
            return Ok("the debugger holds the program and does not report it. LLDB can lose track when the main thread ends or another calls `exec`; backend=\"gdb\" follows both".into());
        }
        let guess = if self.mode.is_local() {
            "be stuck in the kernel"
        } else {
            "block SIGINT, which a remote stub stops it with"
        };
        Ok(format!("the program did not stop within {} s; it may {guess}", LIMIT.as_secs()))
    }
}

impl Shared {
    /// Asks a running program to stop, and to report `cause` when it has. It waits for nothing.
    pub fn request_pause(&self, cause: Cause) {
        let mut status = self.status.lock();
        if status.state == State::Running {
            status.pause_request = Some(cause);
            status.signal_pause();
        }
    }

    /// Stops a running program and waits for that to be seen.
    pub fn pause(&self) -> Result<()> {
        let (start, stops) = (Instant::now(), self.status().stops);
        let has_stopped =
            || Some(self.status()).filter(|status| status.state != State::Running || status.stops != stops).map(drop);
        let mut deadline = start + LIMIT;
        self.request_pause(Cause::Interrupted);
        while Instant::now() < deadline {
            if self.registry.wait_for(RETRY, has_stopped).is_some() {
                return Ok(());
            }
            if self.status().is_deciding {
                // It has stopped, but stepping threads out of compiled conditions is slow on a busy machine.
                deadline = (Instant::now() + LIMIT).min(start + SETTLING_LIMIT);
            } else {
                self.request_pause(Cause::Interrupted);
            }
        }
        let why = self.status().explain_failed_pause()?;
        has_stopped()
            .context(format!("{why}. The interrupt stands, so it pauses as soon as it can; debug_stop ends it"))
    }

    /// Tells a waiting [`Self::pause`] that the program has stopped, until the guard is dropped.
    pub(super) fn deciding(self: &Arc<Self>) -> impl Drop + use<> {
        let shared = self.clone();
        shared.status.lock().is_deciding = true;
        OnDrop(move || shared.status.lock().is_deciding = false)
    }
}

impl Session {
    /// Runs `work` with the program standing still. A running program is stopped for it unseen, and then goes on.
    pub fn halted<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.shared.state() != State::Running || self.is_released || self.is_halted {
            return work(self);
        }
        let start = Instant::now();
        let mut event = self.shared.inbox.pop();
        while event.as_ref().is_none_or(|event| *event == Event::Resumed) {
            if start.elapsed() > LIMIT {
                refuse!("{}. debug_stop ends it", self.shared.status().explain_failed_pause()?);
            }
            self.shared.status.lock().signal_pause();
            event = self.shared.inbox.pop_within(RETRY);
        }
        let Some(Event::Stopped(mut halts)) = event else {
            event.into_iter().for_each(|event| self.shared.inbox.put_back(event));
            self.apply_events();
            return work(self);
        };
        self.cache.take();
        self.refresh_modules();
        self.is_halted = true;
        let withdrawn = self.mend_faults(&mut halts).and_then(|()| self.withdraw_probes(&mut halts));
        let result = withdrawn.map(|hits| halts.extend(hits)).and_then(|()| work(self));
        self.is_halted = false;
        self.shared.inbox.put_back(Event::Stopped(halts));
        result
    }

    /// Whether a signal is only the means of a pause, which can come long after the program has stopped.
    pub(super) fn is_from_a_pause(&mut self, name: &str, thread: ThreadId) -> Result<bool> {
        let (status, backend) = (self.shared.status(), self.backend()?);
        let pid = status.local_pid();
        let is_by_debugger = !os::PAUSES_BY_SIGNAL || pid.is_none();
        if name != "SIGSTOP" && !(is_by_debugger && matches!(name, "SIGINT" | "SIGTRAP")) {
            return Ok(false);
        }
        if status.pausing {
            self.remote_pauser = pid.is_none().then(|| backend.signal_info(thread)).flatten().map(|info| info.sender);
            return Ok(true);
        }
        // GDB can take ours for its own, and then reports its own. LLDB repeats one for a thread that has not run
        // since, and then nobody has sent it.
        let senders = match pid {
            Some(pid) => [Some(std::process::id()), os::tracer_of(pid)],
            None => [self.remote_pauser, None],
        };
        let is_ours =
            |info: SignalInfo| if info.was_sent() { senders.contains(&Some(info.sender)) } else { name == "SIGSTOP" };
        Ok(backend.signal_info(thread).is_some_and(is_ours))
    }
}
