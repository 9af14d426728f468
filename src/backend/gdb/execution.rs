//! Running and stopping the program under GDB.

use super::client::{Gdb, at, console, console_at};
use crate::backend::{Backend, Breakpoints, Execution, ForkHook, LocalProcess, NativeId, Recorder};
use crate::model::{BackendError, Error, FrameRef, Motion, Pid, Result, SignalInfo, ThreadId, parse_address};

impl Gdb {
    /// On Windows the debug registers go on showing a hit until they are set anew, and GDB would take a crash for another.
    fn renew_triggered_watchpoint(&self) {
        let triggered = self.observed.lock().triggered_watchpoint.take();
        if let Some(number) = triggered {
            self.send(&format!("-break-disable {number}"));
            self.send(&format!("-break-enable {number}"));
        }
    }

    /// A continue steps the selected thread over a breakpoint at its pc, even if that hit has not been reported. And
    /// before GDB 12, asking about a thread selects it.
    fn select_thread_to_continue(&self) {
        let sole_thread = self.state.lock().sole_thread;
        let observed = self.observed.lock();
        let Some(thread) = sole_thread.or(observed.stopped_thread) else { return };
        let has_had_threads = observed.has_had_threads;
        drop(observed);
        if has_had_threads {
            self.send(&format!("-thread-select {thread}"));
        }
    }
}

impl Execution for Gdb {
    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()> {
        self.state.lock().is_in_foreground = false;
        if cfg!(windows) {
            self.renew_triggered_watchpoint();
        }
        let (command, context) = match motion {
            Motion::Continue => {
                self.select_thread_to_continue();
                ("continue", String::new())
            }
            Motion::Over => ("next", at(FrameRef::top(frame.thread))),
            Motion::Into => ("step", at(FrameRef::top(frame.thread))),
            Motion::Out => ("finish", at(frame)),
            Motion::InstructionOver => ("next-instruction", at(FrameRef::top(frame.thread))),
            Motion::InstructionInto => ("step-instruction", at(FrameRef::top(frame.thread))),
        };
        let direction = if reverse { "--reverse" } else { "" };
        match self.execute(&format!("-exec-{command} {context} {direction}")) {
            Err(Error::Debugger(words)) if words.contains("Cannot find bounds") => {
                Err(BackendError::NoLinesToStepBy.into())
            }
            result => result,
        }
    }

    fn interrupt(&self) {
        // During a raw resume GDB reads no commands.
        let is_in_foreground = self.state.lock().is_in_foreground;
        if is_in_foreground || !self.observed.lock().is_remote {
            self.process().interrupt_debugger();
        } else {
            self.send("-exec-interrupt");
        }
    }

    fn discard_signal(&self, thread: ThreadId, _signal: &str) -> Result<()> {
        self.execute(&console_at(FrameRef::top(thread), "queue-signal 0"))
    }

    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()> {
        self.state.lock().sole_thread = thread;
        self.execute(&format!("-gdb-set scheduler-locking {}", if thread.is_some() { "on" } else { "replay" }))
    }

    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo> {
        let field = |name: &str| {
            let text = self.value_of(FrameRef::top(thread), &format!("(unsigned long long)$_siginfo.{name}")).ok()?;
            Some(parse_address(&text)? as i64)
        };
        if cfg!(windows) {
            let address = field("ExceptionInformation[1]").or_else(|| field("AccessViolationInformation.Address"));
            return SignalInfo::of_exception(field("ExceptionCode")? as u32, address.unwrap_or(0) as u64);
        }
        let address = field("_sifields._sigfault.si_addr")? as u64;
        Some(SignalInfo {
            code: field("si_code")? as i32,
            address,
            sender: address as Pid,
            status: field("_sifields._sigchld.si_status")? as i32,
        })
    }

    fn detach(&self) -> Result<()> {
        // Taking the pid first keeps the process's leaving from becoming an event.
        let pid = self.observed.lock().pid.take();
        let (detached, _) = self.without_stops(|| self.execute("-target-detach"));
        if detached.is_err() {
            self.observed.lock().pid = pid;
        }
        detached
    }

    fn discard_process(&self) -> Result<()> {
        self.observed.lock().pid = None;
        let (killed, _) = self.without_stops(|| self.execute(&console("kill")));
        match killed {
            Ok(()) => {}
            Err(died @ Error::Died(_)) => return Err(died),
            Err(error) => tracing::debug!("GDB had no process to kill: {error:?}"),
        }
        Ok(())
    }

    fn recorder(&self) -> Result<&dyn Recorder> {
        Ok(self)
    }
}

impl Recorder for Gdb {
    fn start_recording(&self) -> Result<()> {
        // Hardware watchpoints do not fire while a recording is replayed.
        self.execute("-gdb-set can-use-hw-watchpoints 0")?;
        self.execute(&console("record full"))
    }
}

impl LocalProcess for Gdb {
    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()> {
        let catchpoints = std::mem::take(&mut self.state.lock().fork_catchpoints);
        for number in catchpoints {
            self.delete(NativeId::Breakpoint(number))?;
        }
        if hook.is_some() {
            for event in ["fork", "vfork"] {
                self.execute(&console(&format!("catch {event}")))?;
                let newest = self.observed.lock().breakpoints.keys().next_back().copied();
                if let Some(number) = newest {
                    self.state.lock().fork_catchpoints.push(number);
                }
            }
        }
        self.observed.lock().fork_hook = hook;
        Ok(())
    }

    fn ignore_sanitizers(&self) -> Result<()> {
        Ok(())
    }
}
