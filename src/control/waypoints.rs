//! The places at which a step that runs freely through library code may end, or has to look again.

use super::halted::Halted;
use super::traps::Trap;
use crate::model::{Location, Result};
use std::collections::BTreeMap;

const MAX_WAYPOINTS: usize = 300;
/// An indirect call that keeps leading to library code is given up after this many looks.
const LOOKS_PER_CALL: u32 = 20;

#[derive(Default)]
pub struct Waypoints {
    home: Option<Home>,
    user_code: BTreeMap<u64, Trap>,
    indirect_calls: BTreeMap<u64, IndirectCall>,
}

/// Where the thread is back in the user's frame.
struct Home {
    pc: u64,
    sp: u64,
    _trap: Trap,
}

struct IndirectCall {
    looks: u32,
    trap: Option<Trap>,
}

impl Waypoints {
    pub fn set_home(&mut self, program: &mut Halted<'_>, pc: u64, sp: u64) -> Result<()> {
        let trap = program.target.plant(Location::Address(pc))?;
        self.home = Some(Home { pc, sp, _trap: trap });
        Ok(())
    }

    /// The least stack pointer with which a thread at `pc` is home.
    pub fn home_at(&self, pc: u64) -> Option<u64> {
        self.home.as_ref().filter(|home| home.pc == pc).map(|home| home.sp)
    }

    pub fn is_user_code(&self, pc: u64) -> bool {
        self.user_code.contains_key(&pc)
    }

    /// Adds the ways by which the library function at `pc` can get to the user's code.
    pub fn add_exits(&mut self, program: &mut Halted<'_>, pc: u64) -> Result<()> {
        let exits = program.target.modules().at(pc).map(|module| module.exits_from(pc)).unwrap_or_default();
        for address in exits.user_code {
            if self.has_room() && !self.user_code.contains_key(&address) {
                self.user_code.insert(address, program.target.plant(Location::Address(address))?);
            }
        }
        self.add_indirect_calls(program, exits.indirect_calls)
    }

    /// Adds the calls of the line at `pc` that may lead through a thunk which the debugger would not enter.
    pub fn add_ways_to_thunks(&mut self, program: &mut Halted<'_>, pc: u64) -> Result<()> {
        let modules = program.target.modules();
        let calls = modules.at(pc).map(|module| module.indirect_calls_of_line(pc)).unwrap_or_default();
        if calls.is_empty() || !modules.own().any(|(module, _)| module.has_thunks_without_lines()) {
            return Ok(());
        }
        self.add_indirect_calls(program, calls)
    }

    fn add_indirect_calls(&mut self, program: &mut Halted<'_>, calls: impl IntoIterator<Item = u64>) -> Result<()> {
        for address in calls {
            if self.has_room() && !self.indirect_calls.contains_key(&address) {
                let trap = Some(program.target.plant(Location::Address(address))?);
                self.indirect_calls.insert(address, IndirectCall { looks: 0, trap });
            }
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.user_code.len() + self.indirect_calls.len() < MAX_WAYPOINTS
    }

    /// Whether `pc` is at an indirect call that is worth another look, which then counts as taken.
    pub fn take_look(&mut self, pc: u64) -> bool {
        let Some(call) = self.indirect_calls.get_mut(&pc) else { return false };
        if call.trap.is_none() {
            return false;
        }
        call.looks += 1;
        if call.looks == LOOKS_PER_CALL {
            call.trap = None;
        }
        true
    }
}
