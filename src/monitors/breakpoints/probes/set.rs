//! The probes of one run.

use super::collecting::{Collected, collect, note_numbers};
use super::filtering::DebuggerFilters;
use super::job::PatchPolicy;
use super::sieving::Sieves;
use super::standing::Standing;
use crate::backend::Halt;
use crate::control::{Halted, Target, Trap, Traps};
use crate::model::{BreakpointId, Compilation, Pid, Result, ThreadId, Unfit};
use crate::monitors::breakpoints::breakpoint::Breakpoint;
use crate::monitors::breakpoints::table::Table;
use crate::os::ProcessMemory;
use crate::patch::{Arena, Counts, Trampoline, Window, write_code};
use crate::values::BoundColumn;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

#[derive(Default)]
pub struct Probes {
    pub(super) policy: PatchPolicy,
    /// Each hot breakpoint's. They stay when the process has gone, for the list of breakpoints.
    pub(super) standings: BTreeMap<BreakpointId, Standing>,
    pub(super) patched: Option<PatchedProcess>,
    /// Under our recorder, these stand for it.
    pub(super) sieves: Option<Sieves>,
    /// For breakpoints that have neither.
    pub(super) filters: DebuggerFilters,
}

/// What we have put into a process.
pub(super) struct PatchedProcess {
    pub arena: Arena,
    pub memory: Arc<ProcessMemory>,
    /// An `exec` takes all of this away.
    pub execution: u64,
    pub probes: BTreeMap<BreakpointId, Probe>,
    /// Where the program replaces, loads or unloads code that breakpoints may be in.
    pub unpatch_traps: Vec<Trap>,
    pub thread_numbers: HashMap<Pid, ThreadId>,
    /// How often each thread had been scheduled at its last hit. If that is unchanged, it has not left the place yet.
    pub at_last_hit: HashMap<ThreadId, Option<u64>>,
}

pub(super) struct Probe {
    pub number: u32,
    pub patches: Vec<Patch>,
    pub columns: Vec<BoundColumn>,
    pub left_over: Option<Unfit>,
    pub is_armed: bool,
    pub libraries: LibraryChange,
    /// How often in a row it has handed a pass over before it had dealt with any, and its passes by then.
    pub fruitless: (u64, u64),
    /// The counters as they were last read.
    pub counted: Counts,
}

/// What the loader has done since a probe's sites were last checked.
#[derive(PartialEq, Eq)]
pub(super) enum LibraryChange {
    None,
    /// The breakpoint may have gained a site.
    Elsewhere,
    /// What comes back at that address may be another build.
    UnloadedSite,
}

pub(super) struct Patch {
    pub trampoline: Trampoline,
    /// In the trampoline, where it hands a hit to the ordinary breakpoint.
    pub trap: Trap,
}

impl Probe {
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.patches.iter().flat_map(|patch| &patch.trampoline.windows)
    }
}

impl PatchedProcess {
    /// The patch whose trampoline holds `pc`.
    pub fn patch_at(&self, pc: u64) -> Option<(BreakpointId, &Patch)> {
        for (id, probe) in &self.probes {
            if let Some(patch) = probe.patches.iter().find(|patch| patch.trampoline.contains(pc)) {
                return Some((*id, patch));
            }
        }
        None
    }

    pub fn collect(&mut self, table: &mut Table, target: &Target) {
        let probes = self.probes.iter_mut().map(|(id, Probe { number, columns, counted, .. })| Collected {
            id: *id,
            number: *number,
            columns,
            counted,
        });
        collect(&mut self.arena.ring, probes.collect(), &mut self.thread_numbers, table, target);
    }

    pub fn os_id_of(&self, thread: ThreadId) -> Option<Pid> {
        self.thread_numbers.iter().find(|(_, number)| **number == thread).map(|(os_id, _)| *os_id)
    }

    pub fn thread_pcs(&mut self, program: &Halted<'_>) -> Result<Vec<(ThreadId, u64)>> {
        let threads = program.inspect().threads()?;
        note_numbers(&mut self.thread_numbers, &threads);
        let mut pcs = Vec::new();
        for thread in threads {
            if let Some(pc) = program.pc(thread.id) {
                pcs.push((thread.id, pc));
            }
        }
        Ok(pcs)
    }

    /// Takes the jumps out. A thread that is in the trampoline can still finish there.
    pub fn disarm(&mut self, id: BreakpointId, table: &Table) -> Result<()> {
        let Some(probe @ Probe { is_armed: true, .. }) = self.probes.get_mut(&id) else { return Ok(()) };
        probe.is_armed = false;
        for window in probe.windows() {
            if self.memory.read(window.address, window.jump.len()) == window.jump {
                write_code(&self.memory, window.address, &window.original[..window.jump.len()])?;
            }
        }
        table.enable_natives(id, true)
    }

    pub fn disarm_all(&mut self, table: &Table) -> Result<()> {
        for id in self.probes.keys().copied().collect::<Vec<_>>() {
            self.disarm(id, table)?;
        }
        Ok(())
    }
}

impl Probes {
    pub fn new(policy: PatchPolicy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn compilation(&self, breakpoint: &Breakpoint, table: &Table) -> Option<Compilation> {
        let spec = &breakpoint.spec;
        if spec.condition.is_none() && spec.ignore_count == 0 && spec.columns().is_empty() {
            return None;
        }
        Some(Standing::compilation(self.standings.get(&breakpoint.id), breakpoint.passes, table.removals))
    }

    /// Those since the latest halt, which can be read while the program runs.
    pub fn uncollected_passes(&self) -> u64 {
        let Some(patched) = &self.patched else { return 0 };
        let since = |probe: &Probe| patched.arena.ring.counts(probe.number).passes.saturating_sub(probe.counted.passes);
        patched.probes.values().filter(|probe| probe.is_armed).map(since).sum()
    }

    pub(super) fn is_armed(&self, id: BreakpointId) -> bool {
        self.patched.as_ref().and_then(|patched| patched.probes.get(&id)).is_some_and(|probe| probe.is_armed)
    }

    /// Brings the table up to date with the debugger, in which the breakpoint of an armed probe is disabled.
    pub fn sync(&self, table: &mut Table, traps: &Traps) -> Result<()> {
        let Some(debugger) = &table.debugger else { return Ok(()) };
        let mut natives = debugger.breakpoints()?.into_iter().map(|native| (native.id, native)).collect();
        traps.sync(&mut natives);
        table.sync(natives, |id| self.is_armed(id) || self.filters.is_set(id))
    }

    pub fn on_hit(&mut self, table: &Table, halt: &Halt) -> Result<()> {
        let Some(patched) = &mut self.patched else { return Ok(()) };
        if patched.unpatch_traps.iter().any(|trap| trap.is_hit(halt)) {
            for probe in patched.probes.values_mut().filter(|probe| probe.libraries != LibraryChange::UnloadedSite) {
                let is_gone = probe.windows().any(|window| patched.memory.read(window.address, 1).is_empty());
                probe.libraries = if is_gone { LibraryChange::UnloadedSite } else { LibraryChange::Elsewhere };
            }
            return patched.disarm_all(table);
        }
        match patched.patch_at(halt.pc) {
            Some((id, patch)) if patch.trap.is_hit(halt) => patched.disarm(id, table),
            _ => Ok(()),
        }
    }

    pub fn disarm_all(&mut self, table: &mut Table) -> Result<()> {
        self.filters.remove_all(table)?;
        match &mut self.patched {
            Some(patched) => patched.disarm_all(table),
            None => Ok(()),
        }
    }
}
