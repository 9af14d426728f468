//! Keeps breakpoints in libraries that are unloaded and loaded again.
//!
//! lldb-server cannot take a breakpoint out of memory that is gone, and from then on believes that it is still there.

use super::Session;
use super::breakpoints::{Breakpoint, Role, Spec, Target};
use super::probes::BREAKPOINT_OPCODE;
use crate::backend::Kind;
use crate::model::*;
use std::collections::BTreeMap;

impl Session {
    /// Starts to stop, unseen, at each change of the libraries, once a breakpoint may be in one.
    pub(super) fn watch_library_changes(&mut self) -> Result<()> {
        let can_replant =
            self.kind == Some(Kind::Lldb) && cfg!(target_os = "linux") && self.shared.status.lock().mode.is_local();
        if !can_replant || self.table.entries.values().any(|breakpoint| breakpoint.role == Role::LibraryChange) {
            return Ok(());
        }
        let is_live = self.shared.status.lock().is_live();
        let may_be_in_library = |breakpoint: &Breakpoint| {
            let is_in_library =
                |address| self.modules.at(address).is_some_and(|module| !module.is_program && !module.is_runtime());
            matches!(breakpoint.role, Role::User | Role::Borrowed | Role::Until)
                && matches!(
                    breakpoint.spec.target,
                    Target::Code(Location::Line { .. } | Location::Function { .. }) | Target::Foreign
                )
                && (breakpoint.sites.is_empty()
                    || breakpoint
                        .sites
                        .iter()
                        .any(|site| is_in_library(site.address) || (!is_live && site.place.is_none())))
        };
        if self.table.entries.values().any(may_be_in_library) {
            self.add(Spec::at(Location::function("_dl_debug_state")), Role::LibraryChange)?;
        }
        Ok(())
    }

    /// Puts back the breakpoints that the debugger only believes to be in the code.
    pub(super) fn replant_in_libraries(&mut self) -> Result<()> {
        self.refresh_modules();
        let (backend, Some(memory)) = (self.backend()?, self.memory.as_ref().filter(|_| self.inspect().is_readable()))
        else {
            return Ok(());
        };
        let (mut lost, mut natives) = (BTreeMap::new(), Vec::new());
        for native in backend.breakpoints()?.into_iter().filter(|native| native.enabled) {
            let in_libraries = native
                .sites
                .iter()
                .filter(|site| self.modules.at(site.address).is_some_and(|module| !module.is_program));
            let missing: Vec<_> = in_libraries
                .map(|site| (site.address, memory.read(site.address, 1)))
                .filter(|(_, code)| code.first().is_some_and(|byte| *byte != BREAKPOINT_OPCODE))
                .collect();
            natives.extend((!missing.is_empty()).then_some(native.id));
            lost.extend(missing);
        }
        // It forgets a breakpoint only if it finds it there, and then writes back a byte of the old library.
        lost.keys()
            .try_for_each(|address| memory.write(*address, &[BREAKPOINT_OPCODE]))
            .context("cannot write to the program")?;
        let disabled = natives.iter().try_for_each(|native| backend.enable(*native, false));
        lost.iter()
            .try_for_each(|(address, code)| memory.write(*address, code))
            .context("cannot write to the program")?;
        disabled.and_then(|()| natives.iter().try_for_each(|native| backend.enable(*native, true)))
    }
}
