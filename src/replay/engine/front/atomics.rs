//! The traps at locks and atomics, where a shuffled run may change threads.

use super::state::Front;
use crate::model::{Author, SwitchPoint};
use crate::replay::engine::orders::Tidings;
use crate::replay::engine::ranges::{overlap, span};
use crate::replay::engine::space::{maps_of, path_of, range_of};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::atomics::{Atomic, atomics_in};
use crate::replay::engine::x86_64::instructions::{MAX_LENGTH, TRAP};
use crate::replay::engine::x86_64::registers::General;
use procfs::process::MMPermissions;
use std::ops::Range;
use std::path::Path;

impl Front {
    pub(super) fn trap_atomics_in(&mut self, path: &Path, mapped: &Range<u64>, offset: u64) {
        if self.is_recording() && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-")) {
            self.trap_in(path, mapped, offset, atomics_in);
        }
    }

    /// For when the second thread is born. Until then they would only cost time.
    pub(super) fn trap_all_atomics(&mut self) -> Outcome<()> {
        for map in maps_of(self.current, "maps")? {
            if self.tape.keeps(map.inode) && map.perms.contains(MMPermissions::EXECUTE | MMPermissions::PRIVATE) {
                self.trap_atomics_in(&path_of(self.current, &map)?, &range_of(&map), map.offset);
            }
        }
        Ok(())
    }

    fn lift_if_hot(&mut self, address: u64) {
        if self.shuffler.as_mut().is_some_and(|shuffler| shuffler.heat.lifts(address)) {
            self.discard_breakpoints();
            self.patches.lift_at(&self.space.memory, address);
            self.log_memory([span(address, 1)], Author::Recorder);
        }
    }

    pub(super) fn put_back_traps(&mut self) {
        for address in self.shuffler.as_mut().map(|shuffler| shuffler.heat.cool()).unwrap_or_default() {
            self.discard_breakpoints();
            // Its library may have been unloaded.
            if self.is_recording()
                && Atomic::at(&self.space.memory.read(address, MAX_LENGTH), &General::default().at(address)).is_some()
            {
                self.patch(address, &[TRAP]);
            }
        }
    }

    /// `registers` are those at the instruction, whose first byte is `first_byte`.
    pub(super) fn on_atomic(
        &mut self,
        atomic: &Atomic,
        registers: General,
        first_byte: u8,
    ) -> Outcome<Option<Tidings>> {
        let object = Some(atomic.address);
        if !atomic.is_exchange {
            self.pass_point(SwitchPoint::BeforeAtomic, &registers, object);
            self.lift_if_hot(registers.pc());
            return Ok(None);
        }
        // In a library it releases a lock, and no other thread can get far before that. A thread that is held back here
        // comes to the trap a second time.
        let is_back = self.shuffler.as_mut().is_some_and(|shuffler| shuffler.before_exchange.remove(&self.current));
        if !is_back
            && self.is_in_own_code(registers.pc())
            && self.pass_point(SwitchPoint::BeforeAtomic, &registers, object)
        {
            if let Some(shuffler) = &mut self.shuffler {
                shuffler.before_exchange.insert(self.current);
            }
            registers.give_to(self.tracee())?;
            self.log_registers(registers);
            return Ok(None);
        }
        let memory = span(atomic.address, atomic.size as u64);
        let Some((after, stored)) = atomic.exchanged(registers, &self.space.read(&memory)) else {
            return self.run_trapped(registers, first_byte, &memory);
        };
        self.space.write(atomic.address, &stored)?;
        after.give_to(self.tracee())?;
        self.log_registers(after);
        self.log_memory([memory.clone()], Author::Instruction);
        self.pass_point(SwitchPoint::AfterStore, &registers, object);
        self.lift_if_hot(registers.pc());
        let watch = self
            .thread()
            .watches
            .iter()
            .find(|own| overlap(&span(own.address, own.length), &memory).is_some())
            .copied();
        Ok(watch.map(|watch| Tidings::Watched(self.current, watch)))
    }
}
