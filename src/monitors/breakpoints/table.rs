//! The table of breakpoints, and their counterparts in the debugger.

use super::breakpoint::Breakpoint;
use super::optimised::{OwnSites, own_sites};
use super::spec::{Action, Spec, Trigger};
use crate::backend::{Debuggee, NativeBreakpoint, NativeId};
use crate::control::Traps;
use crate::inspect::places::linker_names;
use crate::model::{BreakpointError, BreakpointId, Death, Error, FIRST_UNLISTED_ID, Location, Result};
use crate::symbols::Modules;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

const MAX_BREAKPOINTS: usize = 10_000;

#[derive(Default)]
pub struct Table {
    pub entries: BTreeMap<BreakpointId, Breakpoint>,
    /// The debugger that has the natives.
    pub debugger: Option<Arc<dyn Debuggee>>,
    /// Changed since the last resume, other than by hits.
    pub is_edited: bool,
    /// How often places were passed in this run, those of deleted breakpoints included.
    pub passes: u64,
    /// How many of the user's have been removed.
    pub removals: u64,
    last_listed_id: BreakpointId,
    unlisted_ids: BreakpointId,
}

impl Table {
    pub fn debugger(&self) -> Result<Arc<dyn Debuggee>> {
        self.debugger.clone().ok_or(Error::Died(Death::Gone))
    }

    /// The debugger does not have it yet.
    pub fn insert(&mut self, spec: Spec, is_listed: bool) -> Result<&mut Breakpoint> {
        if self.entries.len() >= MAX_BREAKPOINTS {
            return Err(BreakpointError::TooMany(MAX_BREAKPOINTS).into());
        }
        let id = if is_listed {
            self.last_listed_id += 1;
            self.last_listed_id
        } else {
            self.unlisted_ids = (self.unlisted_ids + 1) % FIRST_UNLISTED_ID;
            FIRST_UNLISTED_ID + self.unlisted_ids
        };
        self.is_edited |= !matches!(spec.action, Action::Reach);
        Ok(self.entries.entry(id).or_insert(Breakpoint::new(id, spec, is_listed)))
    }

    pub fn ids(&self, is_wanted: impl Fn(&Breakpoint) -> bool) -> Vec<BreakpointId> {
        self.entries.values().filter(|breakpoint| is_wanted(breakpoint)).map(|breakpoint| breakpoint.id).collect()
    }

    /// Whether another breakpoint or a trap is in that code.
    pub fn has_other_in(&self, code: &Range<u64>, id: BreakpointId, traps: &Traps) -> bool {
        let others = self.entries.values().filter(|other| other.id != id && other.is_active());
        others.flat_map(|other| &other.sites).any(|site| code.contains(&site.address)) || traps.is_any_in(code)
    }

    pub fn shares_a_site(&self, breakpoint: &Breakpoint, traps: &Traps) -> bool {
        breakpoint.sites.iter().any(|site| self.has_other_in(&(site.address..site.address + 1), breakpoint.id, traps))
    }

    pub fn count_passes(&mut self, id: BreakpointId, passes: u64) {
        self.passes += passes;
        if let Some(breakpoint) = self.entries.get_mut(&id) {
            breakpoint.passes += passes;
        }
    }

    /// Gives the debugger a breakpoint in the code. A watchpoint needs a process, and is armed instead.
    pub fn install(&mut self, id: BreakpointId, modules: &Modules) -> Result<()> {
        let debugger = self.debugger()?;
        let Some(breakpoint) = self.entries.get_mut(&id) else { return Ok(()) };
        let Some(location) = breakpoint.spec.location() else { return Ok(()) };
        let mut natives = set_natives(&*debugger, location, modules)?;
        (breakpoint.own_place, breakpoint.is_later_in_line) = (None, false);
        if let Some(own) = own_sites(modules, &breakpoint.spec, &natives[0].sites)
            && let Some(better) = set_own_sites(&*debugger, &own)?
        {
            debugger.delete(std::mem::replace(&mut natives, better)[0].id)?;
            (breakpoint.own_place, breakpoint.is_later_in_line) = (Some(own.place), own.is_later_in_line);
        }
        breakpoint.natives = natives.iter().map(|native| native.id).collect();
        breakpoint.set_sites(natives.into_iter().flat_map(|native| native.sites).collect());
        breakpoint.first_addresses = breakpoint.sites.iter().map(|site| site.address).collect();
        if !breakpoint.is_active() {
            self.enable_natives(id, false)?;
        }
        Ok(())
    }

    pub fn enable_natives(&self, id: BreakpointId, enabled: bool) -> Result<()> {
        let Some(breakpoint) = self.entries.get(&id) else { return Ok(()) };
        for native in &breakpoint.natives {
            self.debugger()?.enable(*native, enabled)?;
        }
        Ok(())
    }

    /// It must not be compiled into the program at this moment.
    pub fn uninstall(&mut self, id: BreakpointId) -> Result<()> {
        let Some(breakpoint) = self.entries.get_mut(&id) else { return Ok(()) };
        breakpoint.watched = None;
        breakpoint.detours.clear();
        breakpoint.bound_conditions.clear();
        for native in std::mem::take(&mut breakpoint.natives) {
            self.debugger()?.delete(native)?;
        }
        Ok(())
    }

    /// It leaves the table even if the debugger refuses.
    pub fn remove(&mut self, id: BreakpointId) -> Result<()> {
        let uninstalled = self.uninstall(id);
        if self.entries.remove(&id).is_some_and(|removed| removed.is_listed) {
            self.removals += 1;
        }
        uninstalled
    }

    /// Removes a breakpoint that was just added, as if it never had been.
    pub fn retract(&mut self, id: BreakpointId) {
        if id == self.last_listed_id {
            self.last_listed_id -= 1;
        }
        if let Err(error) = self.remove(id) {
            tracing::debug!("a refused breakpoint was not deleted: {error:?}");
        }
    }

    /// Takes in the debugger's list, since it binds breakpoints late and obeys raw commands. A breakpoint that
    /// `is_compiled` is disabled or given a condition there by us, and not by the user.
    pub fn sync(
        &mut self,
        mut natives: BTreeMap<NativeId, NativeBreakpoint>,
        is_compiled: impl Fn(BreakpointId) -> bool,
    ) -> Result<()> {
        self.entries.retain(|id, breakpoint| {
            let mut own: Vec<_> = breakpoint.natives.iter().filter_map(|id| natives.remove(id)).collect();
            let sites: Vec<_> = own.iter_mut().flat_map(|native| std::mem::take(&mut native.sites)).collect();
            let Some(native) = own.into_iter().next() else { return breakpoint.natives.is_empty() };
            if !is_compiled(*id) {
                breakpoint.enabled = if breakpoint.is_suspended { breakpoint.enabled } else { native.enabled };
                breakpoint.native_condition = native.condition;
            }
            // A library's breakpoints are unbound again when the process ends, and that says nothing of the run.
            if !sites.is_empty() {
                breakpoint.set_sites(sites);
            }
            breakpoint.has_commands = native.has_commands;
            true
        });
        for native in natives.into_values() {
            let adopted = self.insert(Spec::new(native.description, Trigger::Foreign), true)?;
            adopted.natives = vec![native.id];
            adopted.sites = native.sites;
            adopted.enabled = native.enabled;
            adopted.native_condition = native.condition;
        }
        Ok(())
    }
}

fn set_natives(debugger: &dyn Debuggee, location: &Location, modules: &Modules) -> Result<Vec<NativeBreakpoint>> {
    let mut natives = vec![debugger.set_breakpoint(location)?];
    // GDB 10 finds no template by its bare name, GDB no const method by its parameters, and LLDB no `operator()`.
    if let Location::Function { name, file: None } = location
        && natives[0].sites.is_empty()
    {
        for symbol in linker_names(modules, name) {
            match debugger.set_breakpoint(&Location::function(symbol)) {
                Ok(native) => natives.push(native),
                Err(error) => tracing::debug!("no breakpoint on {symbol}: {error:?}"),
            }
        }
    }
    Ok(natives)
}

/// `None` if the debugger puts any of them elsewhere.
fn set_own_sites(debugger: &dyn Debuggee, own: &OwnSites) -> Result<Option<Vec<NativeBreakpoint>>> {
    const PAGE: u64 = 4096;
    let mut natives = Vec::new();
    let mut are_right = true;
    for (address, from_main) in &own.addresses {
        let native = debugger.set_breakpoint_in_program(*address, *from_main).ok();
        // After a run, it may give the address that the process had.
        let sites = native.as_ref().map_or(&[][..], |native| &native.sites);
        are_right &= matches!(sites, [site] if site.address % PAGE == address % PAGE);
        natives.extend(native);
    }
    if are_right {
        return Ok(Some(natives));
    }
    natives.into_iter().try_for_each(|native| debugger.delete(native.id))?;
    Ok(None)
}
