//! A replay that the debugger has changed, as for a call. It follows the recording no more, and is thrown away after.

use super::moving::Moved;
use super::replayer::Replayer;
use crate::model::{Pid, Syscall};
use crate::replay::engine::orders::{Orders, Tidings, screened};
use crate::replay::engine::traps::Wanted;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};

impl Replayer {
    pub fn lead_astray(&mut self) -> Outcome<()> {
        self.clear()?;
        self.lookouts.post(&self.fork, &[])?;
        self.fork.write(self.fork.area.off_switch(), &[1])
    }

    pub fn write_registers(&mut self, id: Pid, general: General, extended: &Extended) -> Outcome<()> {
        self.switch_to(id)?;
        self.set_registers(general);
        extended.give_to(self.fork.thread())?;
        self.save_extended()
    }

    /// Only the current thread runs.
    pub fn run_astray(&mut self, orders: &Orders) -> Outcome<Tidings> {
        if let Some(id) = orders.stepping() {
            self.switch_to(id)?;
        }
        let id = self.moment.current;
        loop {
            let is_step = orders.step.is_some();
            if !is_step && orders.breakpoints.contains(&self.registers().pc()) {
                return Ok(Tidings::Breakpoint(id));
            }
            if self.fork.waiter.is_called() {
                return Ok(Tidings::Paused(id));
            }
            self.plant(Wanted { breakpoints: screened(orders.breakpoints.iter().copied(), &[]), ..Wanted::default() })?;
            match if is_step { self.step()? } else { self.go()? } {
                Moved::Arrived(Some(info)) => return Ok(Tidings::Signalled(id, info)),
                Moved::Arrived(None) => {
                    let registers = self.registers();
                    self.discard_traps()?;
                    let result = registers.call().map_or(0, |call| self.pretend(&call));
                    self.set_registers(registers.with_result(result).outside_call());
                }
                Moved::Between(_) => {}
            }
            if is_step {
                return Ok(Tidings::Stepped(id));
            }
        }
    }

    /// It can have memory, and nothing from outside.
    fn pretend(&self, call: &Syscall) -> i64 {
        use libc::{SYS_brk, SYS_madvise, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap};
        let number = call.number as i64;
        if ![SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_brk].contains(&number) {
            return -i64::from(libc::ENOSYS);
        }
        self.fork.make(number, &call.args).map_or(-i64::from(libc::ENOMEM), |result| result as i64)
    }
}
