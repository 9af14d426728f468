//! Takes up the system calls that a stop has cut short, where the kernel does not.

use super::transfer::{EINTR, Transfer, convention_of, has_handled_signal};
use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Request, Target, Verdict};
use crate::inspect::Inspector;
use crate::model::{FrameRef, Mode, Motion, Note, Pid, Result, Syscall, ThreadId};
use crate::os::{self, ThreadActivity};
use crate::platform::{Fragility, Platform, SyscallKind};

/// The kernel's own code for a call that is to be made again, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = -514;
const MAX_PIECES: u64 = 1024;

#[derive(Default)]
pub struct Restarts {
    transfers: Vec<Transfer>,
    /// The threads and results of the calls that were said to be cut short.
    noted: Vec<(ThreadId, u64)>,
    /// These were last left to finish their transfers by themselves.
    unattended: Vec<Pid>,
    /// The thread that the user is stepping, whose stack must stay as the debugger knows it.
    stepped: Option<ThreadId>,
}

/// The threads in calls that a stop would cut short.
pub fn fragile_calls(pid: Pid, platform: Platform, threads: &[ThreadActivity]) -> Vec<(Pid, Syscall, Fragility)> {
    let mut fragile = Vec::new();
    for thread in threads {
        let Some(call) = thread.syscall else { continue };
        let Some(fragility) = Fragility::of(&call, platform) else { continue };
        let is_on = |kind: &str| {
            os::open_file_of(pid, call.args[0]).is_some_and(|file| file.to_string_lossy().starts_with(kind))
        };
        if fragility != Fragility::OnSocket || is_on("socket:") {
            fragile.push((thread.os_id, call, fragility));
        }
    }
    fragile
}

/// How many bytes the call was asked to move.
pub(super) fn wanted_bytes(inspector: &Inspector<'_>, call: &Syscall, fragility: Fragility) -> Option<u64> {
    let reader = inspector.reader();
    let (pieces, count) = match fragility {
        Fragility::Buffer => return Some(call.args[2]),
        Fragility::Pieces => (call.args[1], call.args[2]),
        // A `msghdr` has them after the address and its length.
        Fragility::Message => (reader.word_at(call.args[1], 2).ok()?, reader.word_at(call.args[1], 3).ok()?),
        Fragility::Always | Fragility::OnSocket => return None,
    };
    let lengths = (0..count.min(MAX_PIECES) as i64).map(|index| reader.word_at(pieces, index * 2 + 1).ok());
    lengths.into_iter().try_fold(0u64, |sum, length| sum.checked_add(length?))
}

impl Restarts {
    pub fn has_transfers(&self) -> bool {
        !self.transfers.is_empty()
    }

    fn find_interrupted(&mut self, program: &mut Halted<'_>, halts: &[Halt]) -> Result<()> {
        let inspector = program.inspect();
        let (Some(pid), Some(convention)) = (inspector.snapshot().local_pid(), convention_of(program.target)) else {
            return Ok(());
        };
        let mut fragile = fragile_calls(pid, inspector.platform(), &inspector.snapshot().activity());
        if (fragile.is_empty() && self.unattended.is_empty()) || program.target.is_recording {
            return Ok(());
        }
        let threads = inspector.threads()?;
        // One may also have been left so by an earlier debugger.
        let unattended = std::mem::take(&mut self.unattended);
        for thread in &threads {
            let Some(os_id) = thread.os_id else { continue };
            if (unattended.contains(&os_id) || fragile.iter().any(|(own, ..)| *own == os_id))
                && let Some(transfer) = Transfer::take_back(program, thread.id, os_id, convention)?
            {
                fragile.retain(|(own, ..)| *own != os_id);
                if transfer.done < transfer.call.args[2] && !has_handled_signal(program.target, halts, thread.id) {
                    self.transfers.push(transfer);
                }
            }
        }
        for (os_id, call, fragility) in fragile {
            let Some(thread) = threads.iter().find(|own| own.os_id == Some(os_id)).map(|own| own.id) else { continue };
            let top = FrameRef::top(thread);
            let Some(result) = program.inspect().register(top, convention.result) else { continue };
            if result as i64 == EINTR {
                program.set_registers(thread, &[(convention.result, ERESTARTNOHAND as u64)])?;
                continue;
            }
            let is_short =
                wanted_bytes(&program.inspect(), &call, fragility).is_some_and(|all| (1..all).contains(&result));
            let is_known = self.transfers.iter().any(|transfer| transfer.thread == thread);
            if !is_short || is_known || has_handled_signal(program.target, halts, thread) {
                continue;
            }
            if fragility == Fragility::Buffer
                && let (Some(return_pc), Some(sp)) = (program.pc(thread), program.inspect().sp(top))
            {
                self.transfers.push(Transfer { thread, os_id, call, done: result, return_pc, sp, trap: None });
            } else {
                self.note_cut_short(program.target, thread, result);
            }
        }
        Ok(())
    }

    fn note_cut_short(&mut self, target: &Target, thread: ThreadId, done: u64) {
        if !self.noted.contains(&(thread, done)) {
            self.noted.push((thread, done));
            target.bulletin().note(Note::CallCutShort { thread, done });
        }
    }

    fn leave_unattended(&mut self, transfer: &Transfer, target: &Target) -> Result<()> {
        if self.stepped != Some(transfer.thread) && transfer.leave_to_thread(target)? {
            self.unattended.push(transfer.os_id);
        } else {
            self.note_cut_short(target, transfer.thread, transfer.done);
        }
        Ok(())
    }

    fn settle_all(&mut self, program: &mut Halted<'_>, halts: &[Halt]) -> Result<()> {
        let Some(convention) = convention_of(program.target) else { return Ok(()) };
        for mut transfer in std::mem::take(&mut self.transfers) {
            if transfer.settle(program, halts, convention)? {
                self.transfers.push(transfer);
            }
        }
        Ok(())
    }

    /// A debugger would step such a thread over our trap, and wait for its call with all others stopped.
    fn has_bystander(&self, target: &Target) -> bool {
        let platform = target.space.platform();
        let is_in_same_call = |thread: &ThreadActivity| {
            let kind = |call: &Syscall| SyscallKind::of(call, platform);
            thread.syscall.is_some_and(|call| self.transfers.iter().any(|own| kind(&own.call) == kind(&call)))
        };
        let threads = target.pid().and_then(os::thread_activity).unwrap_or_default();
        threads
            .iter()
            .any(|thread| is_in_same_call(thread) && self.transfers.iter().all(|own| own.os_id != thread.os_id))
    }
}

impl Monitor for Restarts {
    fn prepare(&mut self, target: &mut Target) -> Result<()> {
        self.noted.clear();
        let (false, Some(convention)) = (self.transfers.is_empty(), convention_of(target)) else { return Ok(()) };
        let has_bystander = self.has_bystander(target);
        for mut transfer in std::mem::take(&mut self.transfers) {
            if transfer.trap.is_none() {
                // An attached process can lose its debugger at any moment, and would then get the wrong count.
                if has_bystander || target.mode != Mode::Launch || !transfer.is_untouched(target, convention)? {
                    self.leave_unattended(&transfer, target)?;
                    continue;
                }
                transfer.resume(target, convention)?;
            }
            self.transfers.push(transfer);
        }
        Ok(())
    }

    fn on_resume(&mut self, _program: &mut Halted<'_>, request: &Request) -> Result<()> {
        self.stepped = if request.motion == Motion::Continue { None } else { request.from.map(|from| from.thread) };
        Ok(())
    }

    fn on_halt(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        self.settle_all(program, halts)
    }

    /// A signal that the program ignores wakes it only because it is traced.
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if matches!(&halt.reason, Reason::Signal(name) if !program.target.has_handler(name)) {
            self.find_interrupted(program, &[])?;
        }
        Ok(Verdict::GoOn)
    }

    fn withdraw(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        self.find_interrupted(program, halts)?;
        Ok(Vec::new())
    }

    fn on_pause(&mut self, program: &mut Halted<'_>) -> Result<()> {
        self.settle_all(program, &[])?;
        self.find_interrupted(program, &[])
    }

    fn on_release(&mut self, program: &mut Halted<'_>) -> Result<()> {
        self.stepped = None;
        for transfer in std::mem::take(&mut self.transfers) {
            self.leave_unattended(&transfer, program.target)?;
        }
        Ok(())
    }
}
