//! The one owner of pausing: it alone sends the signal, recognises it, and takes it back.
//!
//! A local program is stopped with SIGSTOP. That can be lost, so it is sent again and again; and so one can arrive long
//! after the program has stopped, when it must neither be reported nor leave the process stopped.

use super::host::HostProcess;
use crate::backend::Debuggee;
use crate::model::{Cause, PauseObstacle, Pid, Result, ThreadId};
use crate::os;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const PAUSE_LIMIT: Duration = Duration::from_secs(4);
/// GDB can mistake our SIGSTOP for one of its own and drop it, so it is sent again this often.
pub const PAUSE_RETRY: Duration = Duration::from_millis(150);
const DECIDING_LIMIT: Duration = Duration::from_secs(30);

/// Shared with every call, since an interrupt must not wait for the session.
pub struct Pauser {
    debugger: Arc<dyn Debuggee>,
    process: Option<Arc<dyn HostProcess>>,
    state: Mutex<PauserState>,
}

#[derive(Default)]
struct PauserState {
    /// `None` while the user sees the program paused.
    resume: Option<Resume>,
    resumes: u64,
    /// The remote stub, as the sender of the signal that paused the program.
    remote_sender: Option<Pid>,
}

/// What holds from a resume to the next stop that the user sees, and no longer.
struct Resume {
    number: u64,
    /// Why the next stop is to be reported, if it is.
    request: Option<Cause>,
    /// We have sent a signal, and may yet see it arrive.
    is_signalled: bool,
    /// The debugger has reported a stop, and we are working out what to make of it.
    is_deciding: bool,
    last_halt: Option<Instant>,
}

/// One wish to pause. It is about the resume in which it was made, and can do nothing to a later one.
pub struct Interrupt {
    pauser: Arc<Pauser>,
    resume: u64,
    start: Instant,
    deadline: Instant,
}

impl Pauser {
    pub(super) fn new(debugger: Arc<dyn Debuggee>, process: Option<Arc<dyn HostProcess>>) -> Arc<Self> {
        Arc::new(Self { debugger, process, state: Mutex::default() })
    }

    /// Asks a running program to stop, and to report `cause` when it has. It waits for nothing.
    pub fn interrupt(self: &Arc<Self>, cause: Cause) -> Interrupt {
        let mut state = self.state.lock();
        if let Some(resume) = &mut state.resume {
            resume.request.get_or_insert(cause);
            self.signal(resume);
        }
        let start = Instant::now();
        Interrupt { pauser: self.clone(), resume: state.resumes, start, deadline: start + PAUSE_LIMIT }
    }

    /// Asks a running program to stop for a moment that is not reported.
    pub(super) fn halt(&self) {
        if let Some(resume) = &mut self.state.lock().resume {
            self.signal(resume);
        }
    }

    fn signal(&self, resume: &mut Resume) {
        // On Windows, GDB lets the program run free if it is interrupted while it steps over a breakpoint. One that keeps
        // halting sees the request at its next halt.
        let keeps_halting = resume.last_halt.is_some_and(|at| at.elapsed() < PAUSE_RETRY);
        if cfg!(windows) && keeps_halting && resume.request.is_some() {
            return;
        }
        resume.is_signalled = true;
        if !self.process.as_ref().is_some_and(|process| process.pause()) {
            self.debugger.interrupt();
        }
    }

    pub(super) fn requested(&self) -> Option<Cause> {
        self.state.lock().resume.as_ref()?.request.clone()
    }

    fn is_signalled(&self) -> bool {
        self.state.lock().resume.as_ref().is_some_and(|resume| resume.is_signalled)
    }

    pub(super) fn resumed(&self) {
        let mut state = self.state.lock();
        state.resumes += 1;
        state.resume = Some(Resume {
            number: state.resumes,
            request: None,
            is_signalled: false,
            is_deciding: false,
            last_halt: None,
        });
    }

    /// A SIGSTOP that is still on its way would cut the next step or function call short, so it is taken back.
    pub(super) fn paused(&self) {
        let ended = self.state.lock().resume.take();
        if ended.is_some_and(|resume| resume.is_signalled)
            && let Some(process) = &self.process
        {
            process.withdraw_pause();
        }
    }

    /// Tells every [`Interrupt`] that the program has stopped, until the guard is dropped.
    pub(super) fn deciding(self: &Arc<Self>) -> impl Drop + use<> {
        self.set_deciding(true);
        scopeguard::guard(self.clone(), |pauser| pauser.set_deciding(false))
    }

    fn set_deciding(&self, is_deciding: bool) {
        if let Some(resume) = &mut self.state.lock().resume {
            resume.is_deciding = is_deciding;
            resume.last_halt = Some(Instant::now());
        }
    }

    /// For the time in which the debugger lets go of the process, or dies. No signal is sent from now on. Once the
    /// guard is dropped, none that was on its way keeps the process stopped.
    pub fn letting_go(&self) -> impl Drop + use<> {
        let resume = self.state.lock().resume.take();
        let may_stop = match (&resume, &self.process) {
            (Some(resume), _) => resume.is_signalled,
            (None, Some(process)) => process.is_about_to_stop(),
            (None, None) => false,
        };
        scopeguard::guard(self.process.clone(), move |process| {
            if may_stop && let Some(process) = process {
                process.unpause();
            }
        })
    }

    /// Whether a signal is only the means of a pause, which can come long after the program has stopped.
    pub(super) fn explains(&self, signal: &str, thread: ThreadId) -> bool {
        let is_by_debugger = !os::PAUSES_BY_SIGNAL || self.process.is_none();
        if signal != "SIGSTOP" && !(is_by_debugger && matches!(signal, "SIGINT" | "SIGTRAP")) {
            return false;
        }
        if self.process.as_ref().is_some_and(|process| process.has_paused()) {
            return true;
        }
        if self.is_signalled() {
            if self.process.is_none() {
                let info = self.debugger.signal_info(thread);
                self.state.lock().remote_sender = info.map(|info| info.sender);
            }
            return true;
        }
        // GDB can take ours for its own, and then reports its own. LLDB repeats one for a thread that has not run
        // since, and then nobody has sent it.
        let senders = match &self.process {
            Some(process) => [Some(std::process::id()), process.tracer()],
            None => [self.state.lock().remote_sender, None],
        };
        match self.debugger.signal_info(thread) {
            Some(info) if info.was_sent() => senders.contains(&Some(info.sender)),
            Some(_) => signal == "SIGSTOP",
            None => false,
        }
    }

    /// Why the program may not have stopped.
    pub fn obstacle(&self) -> Result<PauseObstacle> {
        // A frozen debugger is found out, and ended, by any request.
        self.debugger.breakpoints()?;
        Ok(match &self.process {
            Some(process) if process.is_held() => PauseObstacle::DebuggerLostTrack,
            Some(_) => PauseObstacle::InKernel(PAUSE_LIMIT),
            None => PauseObstacle::BlocksInterrupt(PAUSE_LIMIT),
        })
    }
}

impl Interrupt {
    /// To be called every [`PAUSE_RETRY`] until the stop is seen. Returns false when it is time to give up.
    pub fn insist(&mut self, now: Instant) -> bool {
        if let Some(resume) = &mut self.pauser.state.lock().resume
            && resume.number == self.resume
        {
            if resume.is_deciding {
                // It has stopped, but stepping threads out of compiled conditions is slow on a busy machine.
                self.deadline = (now + PAUSE_LIMIT).min(self.start + DECIDING_LIMIT);
            } else {
                self.pauser.signal(resume);
            }
        }
        now < self.deadline
    }
}
