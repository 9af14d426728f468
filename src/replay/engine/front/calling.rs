//! A thread's way into a system call, and out of it.

use super::state::{Doing, Front, OpenCall};
use crate::model::{Author, Syscall, Unrecordable};
use crate::os::Leash;
use crate::replay::engine::calls::{Blocking, PlannedCall};
use crate::replay::engine::event::{OutsideEffect, ThreadArrival};
use crate::replay::engine::landmark::hash_of;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{CALL_LENGTH, Extended, General, RESTART_UNLESS_HANDLED};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// About what an event costs a replay.
const EVENT_TIME: Duration = Duration::from_micros(20);

fn is_denied(call: &Syscall) -> bool {
    matches!(call.number as i64, libc::SYS_rseq | libc::SYS_clone3)
}

/// The kernel takes such pages away whenever it likes. Taking them at once is one of its choices.
fn is_lazy_free(call: &Syscall) -> bool {
    call.number as i64 == libc::SYS_madvise && call.args[2] as i32 == libc::MADV_FREE
}

impl Front {
    fn plan_call(&mut self, call: Syscall, pc: u64) -> Result<PlannedCall, Unrecordable> {
        if !self.space.is_call_at(pc - CALL_LENGTH) {
            return Err(Unrecordable::Call { name: "int 0x80".into(), request: None });
        }
        match self.thread().cut_call.take() {
            Some(cut) if call.number as i64 == libc::SYS_restart_syscall => Ok(cut),
            _ => PlannedCall::new(call, &self.space),
        }
    }

    /// The current thread is stopped on its way in, and is in the kernel afterwards.
    pub(super) fn enter_call(&mut self, found: General, call: Syscall) -> Outcome<()> {
        let thread = self.tracee();
        let registers = found.entered();
        self.pacing.age += EVENT_TIME;
        let planned = self.plan_call(call, registers.pc());
        let mut plan = planned.clone().unwrap_or_else(|_| PlannedCall::unknown(call));
        let input = std::mem::take(&mut plan.input);
        let hash = hash_of(&self.space, &input.iter().cloned().collect());
        self.log_arrival(ThreadArrival::Call { registers, input, hash })?;
        let state = &mut self.thread().state;
        state.registers = registers;
        state.extended = Rc::new(Extended::of(thread)?);
        state.unsettled = plan.room();
        if let Err(why) = planned {
            self.end_recording(why);
        }
        if matches!(call.number as i64, libc::SYS_mmap | libc::SYS_munmap | libc::SYS_mremap) {
            self.discard_breakpoints();
        }
        let is_compared = self.prepare_offspring(&call)?;
        if self.is_recording() && is_denied(&call) {
            found.outside_call().give_to(thread)?;
        } else if self.is_recording() && is_lazy_free(&call) {
            found.with_argument(2, libc::MADV_DONTNEED as u64).give_to(thread)?;
        }
        self.note_call(&plan);
        self.raise_held();
        thread.resume(Leash::ToCall, 0)?;
        self.thread().doing =
            Doing::Calling(Box::new(OpenCall { plan, since: Instant::now(), born: None, is_compared }));
        Ok(())
    }

    /// For the current thread, if it is on its way out of a call.
    pub(super) fn leave_call(&mut self) -> Outcome<()> {
        let thread = self.tracee();
        let open = match std::mem::take(&mut self.thread().doing) {
            Doing::Returning(open) => open,
            other => {
                self.thread().doing = other;
                return Ok(());
            }
        };
        let call = open.plan.call;
        let mut found = General::of(thread)?;
        if is_lazy_free(&call) {
            found = found.with_argument(2, call.args[2]);
            found.give_to(thread)?;
        }
        // A signal that the program ignores wakes it only because it is traced.
        if found.result() == -i64::from(libc::EINTR) && open.plan.blocking != Blocking::Never {
            found = found.with_result(RESTART_UNLESS_HANDLED);
            found.give_to(thread)?;
        }
        let result = found.result();
        self.log_registers(found.as_resumed());
        self.log_memory(open.plan.written(result, &self.space), Author::Kernel);
        self.record_offspring(&open, result)?;
        match call.number as i64 {
            libc::SYS_rt_sigreturn => self.log(OutsideEffect::Extended(Extended::of(thread)?)),
            // A descriptor is closed even if that fails.
            number if self.is_recording() && (result >= 0 || number == libc::SYS_close) => {
                self.record_mappings(&call, result as u64)?;
                if self.is_recording() {
                    self.consider_shortcut(&call)?;
                }
            }
            _ => {}
        }
        if found.will_restart() && open.plan.blocking != Blocking::Never {
            self.thread().cut_call = PlannedCall::new(call, &self.space).ok();
        }
        Ok(())
    }
}
