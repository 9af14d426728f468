//! The program's faults, and the traps that stand for instructions whose results have to be recorded.

use super::state::{Front, Offer};
use crate::model::Author;
use crate::os::{Leash, Wakeup};
use crate::replay::engine::event::ThreadArrival;
use crate::replay::engine::landmark::differing_runs;
use crate::replay::engine::orders::{Siginfo, Tidings};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::atomics::Atomic;
use crate::replay::engine::x86_64::instructions::{MAX_LENGTH, TRAP, after_unrepeatable, vectors_saved_by};
use crate::replay::engine::x86_64::registers::{General, WORD};
use libc::{SIGBUS, SIGILL, SIGSEGV, SIGTRAP};
use std::ops::Range;

/// The kernel would take away the handler of a fault that is blocked.
const FAULTS: u64 = 1 << (SIGTRAP - 1) | 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGILL - 1);

impl Front {
    pub(super) fn on_fault(&mut self, found: General, info: Siginfo) -> Outcome<Option<Tidings>> {
        self.thread().state.registers = found;
        self.log_arrival(ThreadArrival::Fault { registers: found, signal: info.number() })?;
        // A debugger has a function that it calls return to a breakpoint on the stack.
        if info.number() == SIGSEGV && info.address() == found.pc() && self.traps.has_breakpoint_at(found.pc()) {
            return Ok(Some(Tidings::Breakpoint(self.current)));
        }
        let address = found.pc().wrapping_sub(1);
        if !info.is_from_trap_instruction() || !self.patches.covers(address) {
            return Ok(self.offer(Offer { info, is_passed: false }));
        }
        let mut code = self.space.memory.read(address, MAX_LENGTH);
        self.traps.hide_in(address, &mut code);
        self.patches.hide_in(address, &mut code);
        if let Some(atomic) = Atomic::at(&code, &found.at(address)) {
            return self.on_atomic(&atomic, found.at(address), code[0]);
        }
        if let Some(room) = vectors_saved_by(&code, &found.at(address)) {
            return self.run_trapped(found.at(address), code[0], &room);
        }
        let registers = after_unrepeatable(&code, found.at(address));
        registers.give_to(self.tracee())?;
        self.log_registers(registers);
        Ok(None)
    }

    /// Runs the instruction whose first byte the trap has taken, and records what it writes in `room`.
    pub(super) fn run_trapped(
        &mut self,
        registers: General,
        first_byte: u8,
        room: &Range<u64>,
    ) -> Outcome<Option<Tidings>> {
        let thread = self.tracee();
        self.lift_breakpoints();
        let mut before = self.space.read(room);
        let blocked = thread.blocked_signals()?;
        thread.block_signals(blocked | !FAULTS)?;
        registers.give_to(thread)?;
        self.space.write(registers.pc(), &[first_byte])?;
        let info = loop {
            let wakeup = self.space.waiter.resume_briefly(thread, Leash::Step)?;
            if matches!(wakeup, Wakeup::Signal(SIGTRAP | SIGSEGV | SIGBUS | SIGILL)) {
                break Siginfo(thread.signal_info()?);
            }
        };
        self.space.write(registers.pc(), &[TRAP])?;
        thread.block_signals(blocked)?;

        let after = self.space.read(room);
        // The stack may have grown for it.
        before.resize(after.len(), 0);
        self.log_registers(General::of(thread)?.outside_call());
        self.log_memory(differing_runs(room.start, &before, &after, WORD), Author::Instruction);
        Ok(if info.is_from_debug_register() { None } else { self.offer(Offer { info, is_passed: false }) })
    }
}
