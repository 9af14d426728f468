//! Takes up the system calls that a stop has cut short, where the kernel does not.

use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::inspect::Inspector;
use crate::model::{FrameRef, Location, Mode, Note, Pid, Result, Syscall, ThreadId};
use crate::os::{self, ThreadActivity};
use crate::patch::{SystemCallConvention, code_generator};
use crate::platform::{Fragility, Platform, Register, SyscallKind};

const EINTR: i64 = -4;
/// The kernel's own code for a call that is to be made again, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = -514;
const ERESTARTSYS: i64 = -512;
const MAX_PIECES: u64 = 1024;

#[derive(Default)]
pub struct Restarts {
    transfers: Vec<Transfer>,
    /// The threads and results of the calls that were said to be cut short.
    noted: Vec<(ThreadId, u64)>,
}

/// A read or write that was stopped part of the way. While the program stands still, its thread is as the kernel left
/// it. While it runs, the thread makes the call for the rest, and a trap after that lets us put the results together.
struct Transfer {
    thread: ThreadId,
    os_id: Pid,
    call: Syscall,
    done: u64,
    return_pc: u64,
    sp: u64,
    trap: Option<Trap>,
}

/// The threads in calls that a stop would cut short.
pub fn fragile_calls(pid: Pid, platform: Platform, threads: &[ThreadActivity]) -> Vec<(Pid, Syscall, Fragility)> {
    let mut fragile = Vec::new();
    for thread in threads {
        let Some(call) = thread.syscall else { continue };
        let Some(fragility) = platform.processor().and_then(|processor| processor.fragility(&call)) else { continue };
        let is_on = |kind: &str| {
            os::open_file_of(pid, call.args[0]).is_some_and(|file| file.to_string_lossy().starts_with(kind))
        };
        if fragility != Fragility::OnSocket || is_on("socket:") {
            fragile.push((thread.os_id, call, fragility));
        }
    }
    fragile
}

fn convention_of(target: &Target) -> Option<&'static SystemCallConvention> {
    Some(code_generator(target.space.platform())?.system_calls())
}

fn has_handled_signal(target: &Target, halts: &[Halt], thread: ThreadId) -> bool {
    let is_handled = |halt: &Halt| matches!(&halt.reason, Reason::Signal(name) if target.has_handler(name));
    halts.iter().any(|halt| halt.thread == thread && is_handled(halt))
}

/// How many bytes the call was asked to move.
fn wanted_bytes(inspector: &Inspector<'_>, call: &Syscall, fragility: Fragility) -> Option<u64> {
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

impl Transfer {
    /// Whether the thread is still just after the call. A function call or a raw command may have let it go on.
    fn is_untouched(&self, target: &Target, convention: &SystemCallConvention) -> Result<bool> {
        let names = [convention.pc, target.space.platform().sp(), convention.result].map(Register::name);
        let now = target.debugger().registers(FrameRef::top(self.thread), &names)?;
        Ok(now == [Some(self.return_pc), Some(self.sp), Some(self.done)])
    }

    fn resume(&mut self, target: &mut Target, convention: &SystemCallConvention) -> Result<()> {
        self.trap = Some(target.plant(Location::Address(self.return_pc))?);
        let values = [
            (convention.inputs[0].name(), self.call.number),
            (convention.inputs[2].name(), self.call.args[1] + self.done),
            (convention.inputs[3].name(), self.call.args[2] - self.done),
            (convention.pc.name(), self.return_pc - convention.instruction.len() as u64),
        ];
        target.debugger().set_registers(self.thread, &values)
    }

    /// Makes the thread look as if its one call had just returned. Returns whether there is more to do.
    fn settle(&mut self, program: &mut Halted<'_>, halts: &[Halt], convention: &SystemCallConvention) -> Result<bool> {
        let Some(trap) = &self.trap else { return Ok(true) };
        let top = FrameRef::top(self.thread);
        let Some(pc) = program.pc(self.thread) else { return Ok(false) };
        let is_at_call = pc == self.return_pc || pc == self.return_pc - convention.instruction.len() as u64;
        if !is_at_call || program.inspect().sp(top) != Some(self.sp) {
            // It is in a signal handler, and will come back.
            return Ok(true);
        }
        let mut is_over = halts.iter().any(|halt| halt.thread == self.thread && trap.is_hit(halt));
        if pc == self.return_pc {
            match program.inspect().register(top, convention.result).unwrap_or(0) as i64 {
                moved @ 1.. => self.done += moved as u64,
                EINTR | ERESTARTSYS => {}
                _ => is_over = true,
            }
        }
        self.trap = None;
        let values = [
            (convention.inputs[2], self.call.args[1]),
            (convention.inputs[3], self.call.args[2]),
            (convention.result, self.done),
        ];
        program.set_registers(self.thread, &values)?;
        if pc != self.return_pc {
            program.set_pc(self.thread, self.return_pc)?;
        }
        Ok(!is_over && self.done < self.call.args[2] && !has_handled_signal(program.target, halts, self.thread))
    }
}

impl Restarts {
    fn find_interrupted(&mut self, program: &mut Halted<'_>, halts: &[Halt]) -> Result<()> {
        let inspector = program.inspect();
        let (Some(pid), Some(convention)) = (inspector.snapshot().local_pid(), convention_of(program.target)) else {
            return Ok(());
        };
        let fragile = fragile_calls(pid, inspector.platform(), &inspector.snapshot().activity());
        if fragile.is_empty() || program.target.is_recording {
            return Ok(());
        }
        let threads = inspector.threads()?;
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
            // An attached process can lose its debugger at any moment, and would then get the wrong count.
            if fragility == Fragility::Buffer
                && program.target.mode == Mode::Launch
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
        let processor = target.space.platform().processor();
        let is_in_same_call = |thread: &ThreadActivity| {
            let kind = |call: &Syscall| processor.map_or(SyscallKind::Other, |own| own.syscall_kind(call.number));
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
                if has_bystander || !transfer.is_untouched(target, convention)? {
                    self.note_cut_short(target, transfer.thread, transfer.done);
                    continue;
                }
                transfer.resume(target, convention)?;
            }
            self.transfers.push(transfer);
        }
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
        for transfer in std::mem::take(&mut self.transfers) {
            self.note_cut_short(program.target, transfer.thread, transfer.done);
        }
        Ok(())
    }
}
