//! Where a hot breakpoint can have no probe, the debugger may still test its condition faster than it reports a stop.

use super::job::MAX_SITES;
use crate::backend::NativeId;
use crate::control::Target;
use crate::model::{BreakpointId, Result, Term};
use crate::monitors::breakpoints::binding::bind_filter;
use crate::monitors::breakpoints::table::Table;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct DebuggerFilters {
    /// With the passes that each has been seen to filter.
    set: BTreeMap<BreakpointId, Vec<(NativeId, u64)>>,
    unfit: BTreeSet<BreakpointId>,
}

impl DebuggerFilters {
    pub fn is_set(&self, id: BreakpointId) -> bool {
        self.set.contains_key(&id)
    }

    /// The table must be up to date with the debugger.
    pub fn set(&mut self, id: BreakpointId, table: &Table, target: &Target) -> Result<()> {
        let (Some(filters), Some(breakpoint)) = (target.debugger().filters(), table.entries.get(&id)) else {
            return Ok(());
        };
        let is_plain = breakpoint.spec.is_in_code()
            && breakpoint.sites.len() <= MAX_SITES
            && breakpoint.native_condition.is_none()
            && !breakpoint.has_commands
            && !breakpoint.has_detour();
        // A stop for another at the same site counts as a pass of this one too.
        if !is_plain || target.is_recording || table.shares_a_site(breakpoint, &target.traps) {
            return Ok(());
        }
        let platform = target.space.platform();
        let mut terms = Vec::new();
        // A library can be rebuilt and come back at the same address, with its variables elsewhere.
        for site in
            breakpoint.sites.iter().filter(|site| target.modules().at(site.address).is_some_and(|own| own.is_program))
        {
            let can_test = |term: &Term| filters.can_test(term, platform);
            terms.extend(
                bind_filter(&breakpoint.spec, site, target.modules(), can_test).map(|term| (site.address, term)),
            );
        }
        if terms.is_empty() {
            self.unfit.insert(id);
            return Ok(());
        }
        for native in &breakpoint.natives {
            self.set.entry(id).or_default().push((*native, 0));
            if let Err(error) = filters.set_filter(*native, &terms, platform) {
                tracing::debug!("the debugger took no filter: {error:?}");
                self.unfit.insert(id);
            }
        }
        Ok(())
    }

    pub fn is_worth_trying(&self, id: BreakpointId, target: &Target) -> bool {
        target.debugger().filters().is_some() && !target.is_recording && !self.is_set(id) && !self.unfit.contains(&id)
    }

    pub fn collect(&mut self, table: &mut Table) -> Result<()> {
        self.set.retain(|id, _| table.entries.contains_key(id));
        for (id, natives) in &mut self.set {
            let debugger = table.debugger()?;
            for (native, counted) in natives {
                let now = debugger.filters().map_or(Ok(0), |filters| filters.filtered_passes(*native))?;
                table.count_passes(*id, now.saturating_sub(std::mem::replace(counted, now)));
            }
        }
        Ok(())
    }

    pub fn remove_all(&mut self, table: &mut Table) -> Result<()> {
        self.set.retain(|id, _| table.entries.contains_key(id));
        for (native, _) in std::mem::take(&mut self.set).into_values().flatten() {
            table.debugger()?.filters().map_or(Ok(()), |filters| filters.remove_filter(native))?;
        }
        Ok(())
    }
}
