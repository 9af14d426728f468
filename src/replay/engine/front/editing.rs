//! What a debugger does to the program. It is recorded like anything else from outside.

use super::state::{Doing, Front};
use crate::model::{Author, Pid, ReplayFailure};
use crate::os::{self, Leash, Tracee, Wakeup};
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::ranges::span;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};
use crate::replay::engine::x86_64::watches;

impl Front {
    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.end_run_here()?;
        self.discard_breakpoints();
        let outcome = self.space.write(address, bytes);
        self.log_memory([span(address, bytes.len() as u64)], Author::Debugger);
        outcome
    }

    /// Brings a thread out of the kernel. A call that has not finished is made again when it goes on.
    fn evict(&mut self, id: Pid) -> Outcome<()> {
        let thread = Tracee(id);
        if !self.threads.get(&id).is_some_and(|thread| matches!(thread.doing, Doing::Calling(_))) {
            return Ok(());
        }
        let returned = self.space.waiter.take(&|other| other == id);
        let wakeup = match returned {
            Some((_, wakeup)) => wakeup,
            None => {
                thread.interrupt()?;
                self.space.waiter.soon(thread)?
            }
        };
        self.on_news(id, wakeup)?;
        if wakeup != Wakeup::Call {
            return Err(ReplayFailure::Stuck);
        }
        let found = General::of(thread)?;
        if returned.is_none() && found.result() == -i64::from(libc::EINTR) {
            found.before_call().give_to(thread)?;
        }
        Ok(())
    }

    pub fn write_registers(&mut self, id: Pid, general: General, extended: &Extended) -> Outcome<()> {
        let shown = self.state_of(id).ok_or(ReplayFailure::Stuck)?;
        if shown.registers == general && *shown.extended == *extended {
            return Ok(());
        }
        self.end_run_here()?;
        self.evict(id)?;
        self.switch_to(id)?;
        if shown.registers.call().is_some() {
            self.thread().evicted = Some((shown.registers, self.registers()));
        }
        // After a call of its own, a debugger puts back what it saw.
        let registers = match self.thread().evicted {
            Some((seen, real)) if general.agrees_with(&seen) => real,
            _ => general.outside_call(),
        };
        registers.give_to(self.tracee())?;
        self.log_registers(registers);
        if *shown.extended != *extended {
            extended.give_to(self.tracee())?;
            self.log(OutsideEffect::Extended(extended.clone()));
        }
        Ok(())
    }

    /// Lets the program run on by itself.
    pub fn release(&mut self) -> Outcome<()> {
        self.patches.lift(&self.space.memory);
        for id in self.thread_ids() {
            self.evict(id)?;
            watches::set(Tracee(id), &[])?;
            self.current = id;
            self.raise_held();
            Tracee(id).resume(Leash::Off, 0)?;
        }
        self.threads.clear();
        Ok(())
    }

    pub fn kill(&mut self) {
        if self.status.is_none() {
            os::kill_process(self.space.pid);
        }
    }
}
