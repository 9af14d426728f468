//! Keeps breakpoints in libraries that are unloaded and loaded again.
//!
//! lldb-server cannot take a breakpoint out of memory that is gone, and from then on believes that it is still there.

use super::breakpoint::Breakpoint;
use super::spec::Trigger;
use super::table::Table;
use crate::backend::Halt;
use crate::control::{Halted, Target, Trap};
use crate::model::{Location, Result, RunError};
use crate::os::ProcessMemory;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Replanter {
    /// Whether this run's debugger needs it.
    is_needed: bool,
    /// Where the dynamic linker announces that it has loaded or unloaded a library.
    trap: Option<Trap>,
}

impl Replanter {
    pub fn new(is_needed: bool) -> Self {
        Self { is_needed, trap: None }
    }

    /// Starts to stop, unseen, at each change of the libraries, once a breakpoint may be in one.
    pub fn prepare(&mut self, table: &Table, target: &mut Target) -> Result<()> {
        if self.is_needed
            && !self.trap.as_ref().is_some_and(Trap::is_planted)
            && table.entries.values().any(|breakpoint| may_be_in_library(breakpoint, target))
        {
            self.trap = Some(target.plant(Location::function("_dl_debug_state"))?);
        }
        Ok(())
    }

    pub fn lift(&mut self) {
        self.trap = None;
    }

    /// Puts back the breakpoints that the debugger only believes to be in the code.
    pub fn on_hit(&self, program: &mut Halted<'_>, halt: &Halt) -> Result<()> {
        if !self.trap.as_ref().is_some_and(|trap| trap.is_hit(halt)) {
            return Ok(());
        }
        program.refresh_modules();
        let target = &*program.target;
        let Some(memory) = &target.space.memory else { return Ok(()) };
        let Some(opcode) = program.inspect().platform().breakpoint_instruction() else { return Ok(()) };

        let mut lost = BTreeMap::new();
        let mut natives = Vec::new();
        for native in target.debugger().breakpoints()?.into_iter().filter(|native| native.enabled) {
            for site in &native.sites {
                if target.modules().at(site.address).is_none_or(|module| module.is_program) {
                    continue;
                }
                let code = memory.read(site.address, opcode.len());
                if !code.is_empty() && code != opcode {
                    lost.insert(site.address, code);
                    natives.push(native.id);
                }
            }
        }
        natives.dedup();

        // It forgets a breakpoint only if it finds it there, and then writes back bytes of the old library.
        let restore = scopeguard::guard((), |()| {
            for (address, code) in &lost {
                if let Err(error) = write(memory, *address, code) {
                    tracing::debug!("a library's code was not restored: {error:?}");
                }
            }
        });
        for address in lost.keys() {
            write(memory, *address, opcode)?;
        }
        for native in &natives {
            target.debugger().enable(*native, false)?;
        }
        drop(restore);
        for native in &natives {
            target.debugger().enable(*native, true)?;
        }
        Ok(())
    }
}

fn write(memory: &ProcessMemory, address: u64, bytes: &[u8]) -> Result<()> {
    memory.write(address, bytes).map_err(|error| RunError::MemoryNotWritten(error.to_string()).into())
}

fn may_be_in_library(breakpoint: &Breakpoint, target: &Target) -> bool {
    if !breakpoint.spec.is_by_name() && !matches!(breakpoint.spec.trigger, Trigger::Foreign) {
        return false;
    }
    let is_in_library =
        |address| target.modules().at(address).is_some_and(|module| !module.is_program && !module.is_runtime());
    // Before the launch, a site with no line may be the stub through which the program calls a library.
    let is_unlaunched = target.pid().is_none();
    breakpoint.sites.is_empty()
        || breakpoint.sites.iter().any(|site| is_in_library(site.address) || (is_unlaunched && site.place.is_none()))
}
