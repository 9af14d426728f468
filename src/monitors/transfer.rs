//! Carries on a long read or write that a stop has ended part of the way.

use crate::backend::{Halt, Reason};
use crate::control::{Halted, Target, Trap};
use crate::model::{FrameRef, Location, Pid, Result, Syscall, ThreadId};
use crate::patch::{Completion, CompletionState, SystemCallConvention, code_generator};
use crate::platform::Register;

pub const EINTR: i64 = -4;
const ERESTARTSYS: i64 = -512;

/// A read or write that was stopped part of the way. While the program stands still, its thread is as the kernel left
/// it. While it runs, the thread makes the call for the rest, and a trap after that lets us put the results together.
pub struct Transfer {
    pub thread: ThreadId,
    pub os_id: Pid,
    pub call: Syscall,
    pub done: u64,
    pub return_pc: u64,
    pub sp: u64,
    pub trap: Option<Trap>,
}

pub fn convention_of(target: &Target) -> Option<&'static SystemCallConvention> {
    Some(code_generator(target.space.platform())?.system_calls())
}

pub fn has_handled_signal(target: &Target, halts: &[Halt], thread: ThreadId) -> bool {
    let is_handled = |halt: &Halt| matches!(&halt.reason, Reason::Signal(name) if target.has_handler(name));
    halts.iter().any(|halt| halt.thread == thread && is_handled(halt))
}

fn completion_of(target: &Target) -> Option<Completion> {
    code_generator(target.space.platform())?.completion().ok()
}

impl Transfer {
    /// Whether the thread is still just after the call. A function call or a raw command may have let it go on.
    pub fn is_untouched(&self, target: &Target, convention: &SystemCallConvention) -> Result<bool> {
        let names = [convention.pc, target.space.platform().sp(), convention.result].map(Register::name);
        let now = target.debugger().registers(FrameRef::top(self.thread), &names)?;
        Ok(now == [Some(self.return_pc), Some(self.sp), Some(self.done)])
    }

    pub fn resume(&mut self, target: &mut Target, convention: &SystemCallConvention) -> Result<()> {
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
    pub fn settle(
        &mut self,
        program: &mut Halted<'_>,
        halts: &[Halt],
        convention: &SystemCallConvention,
    ) -> Result<bool> {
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

    /// Has the thread finish by itself, with no trap. Returns false if it cannot.
    pub fn leave_to_thread(&self, target: &Target) -> Result<bool> {
        let (Some(convention), Some(completion), Some(memory)) =
            (convention_of(target), completion_of(target), &target.space.memory)
        else {
            return Ok(false);
        };
        let modules = target.modules();
        let mut hosts = modules.at(self.return_pc).into_iter().chain(modules.all().iter().filter(|own| own.is_program));
        let Some(start) = hosts.find_map(|module| module.spare_code(completion.code.len() as u64)) else {
            return Ok(false);
        };
        if !self.is_untouched(target, convention)? {
            return Ok(false);
        }
        let Syscall { number, args: [_, buffer, length, ..] } = self.call;
        let state = CompletionState { number, buffer, length, done: self.done, return_pc: self.return_pc };
        let sp = self.sp - completion.depth;
        if memory.write(start, &completion.code).is_err()
            || memory.write(sp, state.words().map(u64::to_le_bytes).as_flattened()).is_err()
        {
            return Ok(false);
        }
        let values = [(target.space.platform().sp().name(), sp), (convention.pc.name(), start)];
        target.debugger().set_registers(self.thread, &values)?;
        Ok(true)
    }

    /// If the thread is finishing a transfer by itself, makes it look as if its one call had just returned.
    pub fn take_back(
        program: &mut Halted<'_>,
        thread: ThreadId,
        os_id: Pid,
        convention: &SystemCallConvention,
    ) -> Result<Option<Self>> {
        let Some((state, sp)) = unattended_state(program, thread, convention) else { return Ok(None) };
        let CompletionState { number, buffer, length, done, return_pc } = state;
        let stack_pointer = program.target.space.platform().sp();
        let values = [(convention.inputs[2], buffer), (convention.inputs[3], length), (convention.result, done)];
        program.set_registers(thread, &values)?;
        program.set_registers(thread, &[(stack_pointer, sp), (convention.pc, return_pc)])?;
        let call = Syscall { number, args: [0, buffer, length, 0, 0, 0] };
        Ok(Some(Self { thread, os_id, call, done, return_pc, sp, trap: None }))
    }
}

/// With the thread's own stack pointer.
fn unattended_state(
    program: &Halted<'_>,
    thread: ThreadId,
    convention: &SystemCallConvention,
) -> Option<(CompletionState, u64)> {
    let inspector = program.inspect();
    let top = FrameRef::top(thread);
    let completion = completion_of(program.target)?;
    let pc = program.pc(thread)?;
    let offset = pc.checked_sub(inspector.modules().at(pc)?.spare_code(completion.code.len() as u64)?)?;
    if offset > completion.after_call || inspector.read(pc - offset, completion.code.len()) != completion.code {
        return None;
    }
    let sp = inspector.sp(top)?;
    let mut words = [0; CompletionState::WORDS];
    for (index, word) in (0..).zip(&mut words) {
        *word = inspector.reader().word_at(sp, index).ok()?;
    }
    let mut state = CompletionState::from_words(words);
    if offset == completion.after_call {
        state.done += (inspector.register(top, convention.result)? as i64).max(0) as u64;
    }
    Some((state, sp + completion.depth))
}
