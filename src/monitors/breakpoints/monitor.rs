//! The user's breakpoints as one monitor, and what the session can do to them.

use super::breakpoint::{Breakpoint, ReturnPoint, ScopeEnd};
use super::libraries::Replanter;
use super::probes::{PatchPolicy, Probes};
use super::spec::{Action, Spec, Trigger};
use super::table::Table;
use super::{hits, kernel_events, rewinding, watches};
use crate::backend::{Debuggee, Halt, Reason};
use crate::control::{Halted, Monitor, Request, Target, Traps, Verdict};
use crate::model::{BreakpointId, Compilation, FrameRef, KernelEvent, Location, Note, Result, ThreadId};
use crate::monitors::main_trap::MainTrap;
use crate::symbols::Modules;
use std::sync::Arc;

/// Whatever changes the debugger's breakpoints needs a program that is not running, so that no probe is armed.
#[derive(Default)]
pub struct BreakpointMonitor {
    table: Table,
    probes: Probes,
    replanter: Replanter,
    /// Where watchpoints on globals are armed.
    main: MainTrap,
}

impl BreakpointMonitor {
    pub fn get(&self, id: BreakpointId) -> Option<&Breakpoint> {
        self.table.entries.get(&id)
    }

    /// The user's breakpoints and watchpoints.
    pub fn listed(&self) -> impl Iterator<Item = &Breakpoint> {
        self.table.entries.values().filter(|breakpoint| breakpoint.is_listed)
    }

    pub fn passes(&self) -> u64 {
        self.table.passes + self.probes.uncollected_passes()
    }

    /// Which way a breakpoint's condition, count or log runs. `None` if it has none.
    pub fn compilation(&self, breakpoint: &Breakpoint) -> Option<Compilation> {
        self.probes.compilation(breakpoint, &self.table)
    }

    /// Whether any has to be armed at `main`.
    pub fn needs_main(&self) -> bool {
        self.table.entries.values().any(|breakpoint| breakpoint.spec.needs_process())
    }

    pub fn waits_for_output(&self) -> bool {
        self.table.entries.values().any(|own| matches!(own.spec.kernel_event(), Some(KernelEvent::Output(_))))
    }

    /// The nearest address, at `pc` or a little before it, whose passes can be counted without a stop at each.
    pub fn countable_near(&self, pc: u64, target: &Target) -> Option<u64> {
        self.probes.countable_near(pc, &self.table, target)
    }

    /// Adds a breakpoint as it is. A watchpoint is armed if there is a `program`, and else at `main`.
    pub fn add(
        &mut self,
        spec: Spec,
        is_listed: bool,
        modules: &Modules,
        program: Option<&Halted<'_>>,
    ) -> Result<BreakpointId> {
        let id = self.table.insert(spec, is_listed)?.id;
        let mut table = scopeguard::guard(&mut self.table, |table| table.retract(id));
        table.install(id, modules)?;
        if let Some(program) = program {
            watches::arm(&mut table, id, program)?;
            kernel_events::arm(&mut table, id, program)?;
        }
        scopeguard::ScopeGuard::into_inner(table);
        Ok(id)
    }

    /// Ends a watchpoint on a local when its function returns.
    pub fn end_at(&mut self, id: BreakpointId, at: ReturnPoint, target: &mut Target) -> Result<()> {
        if let Some(breakpoint) = self.table.entries.get_mut(&id) {
            breakpoint.scope_end = Some(ScopeEnd { trap: target.plant(Location::Address(at.pc))?, at });
        }
        Ok(())
    }

    /// Sets a breakpoint anew, at `location` if one is given.
    pub fn reinstall(&mut self, id: BreakpointId, location: Option<Location>, modules: &Modules) -> Result<()> {
        self.table.uninstall(id)?;
        if let (Some(breakpoint), Some(location)) = (self.table.entries.get_mut(&id), location) {
            breakpoint.spec.trigger = Trigger::Code(location);
        }
        self.table.install(id, modules)
    }

    pub fn delete(&mut self, id: BreakpointId) -> Result<()> {
        self.table.is_edited = true;
        self.table.remove(id)
    }

    /// Removes a breakpoint that was just added, as if it never had been.
    pub fn retract(&mut self, id: BreakpointId) {
        self.table.retract(id);
    }

    pub fn install_all(&mut self, modules: &Modules) -> Result<()> {
        for id in self.table.ids(|_| true) {
            self.table.install(id, modules)?;
        }
        Ok(())
    }

    pub fn uninstall_all(&mut self) -> Result<()> {
        for id in self.table.ids(|breakpoint| matches!(breakpoint.spec.trigger, Trigger::Foreign)) {
            self.table.remove(id)?;
        }
        for id in self.table.ids(|_| true) {
            self.table.uninstall(id)?;
        }
        Ok(())
    }

    /// Sets the user's breakpoints aside, or brings them back. Returns how many there are.
    pub fn suspend(&mut self, is_suspended: bool) -> Result<usize> {
        let stops = |breakpoint: &Breakpoint| {
            breakpoint.is_listed && breakpoint.enabled && matches!(breakpoint.spec.action, Action::Stop)
        };
        let mut affected = Vec::new();
        for breakpoint in self.table.entries.values_mut().filter(|breakpoint| stops(breakpoint)) {
            breakpoint.is_suspended = is_suspended;
            affected.push(breakpoint.id);
        }
        self.table.is_edited = true;
        for id in &affected {
            self.table.enable_natives(*id, !is_suspended)?;
        }
        Ok(affected.len())
    }

    /// Brings the table up to date with the debugger. `traps` are the server's own, and are left out.
    pub fn sync(&mut self, traps: &Traps) -> Result<()> {
        self.probes.sync(&mut self.table, traps)
    }

    /// Sets every watchpoint anew, as a recording needs.
    pub fn rearm_watchpoints(&mut self, program: &Halted<'_>) -> Result<()> {
        kernel_events::arm_all(&mut self.table, program)?;
        watches::rearm_all(&mut self.table, program, None)
    }

    /// A raw command may change any breakpoint, and a stop at a library's load would cut a raw step short.
    pub fn prepare_for_raw_command(&mut self) {
        self.table.is_edited = true;
        self.replanter.lift();
    }

    /// Counts the place where the thread stands as reached. Returns whether a breakpoint there would stop it.
    pub fn take_hit_here(&mut self, program: &mut Halted<'_>, thread: ThreadId) -> Result<bool> {
        let pc = program.inspect().raw_frame(FrameRef::top(thread))?.pc;
        let halt = Halt { thread, pc, reason: Reason::Incidental };
        let is_here =
            |breakpoint: &Breakpoint| breakpoint.is_listed && breakpoint.sites.iter().any(|site| site.address == pc);
        let mut stops = false;
        for id in self.table.ids(is_here) {
            stops |= hits::on_hit(&mut self.table, id, program, &halt)?.is_some();
        }
        Ok(stops)
    }

    /// What a second run needs in order to stop where this one will.
    pub fn replayable(&self) -> Vec<Spec> {
        let mut specs = Vec::new();
        for breakpoint in self.table.entries.values().filter(|breakpoint| breakpoint.is_active()) {
            let mut spec = breakpoint.spec.clone();
            spec.ignore_count = spec.ignore_count.saturating_sub(breakpoint.hits);
            match &mut spec.action {
                Action::Stop => {}
                Action::Trace(trace) => {
                    trace.rows = Arc::default();
                    trace.is_logged = false;
                }
                Action::Reach | Action::Log(_) | Action::Observe(_) => continue,
            }
            specs.push(spec);
        }
        specs
    }

    /// Whether they were changed, other than by hits, since this was last asked.
    pub fn take_edited(&mut self) -> bool {
        std::mem::take(&mut self.table.is_edited)
    }

    /// What a followed child gets.
    pub fn inheritable(&self) -> Vec<Spec> {
        let inherited =
            self.listed().filter(|breakpoint| breakpoint.is_active() && breakpoint.spec.location().is_some());
        inherited.map(|breakpoint| breakpoint.spec.clone()).collect()
    }

    /// From now on the breakpoints are set in `debugger`. What only the one before knew of is forgotten.
    pub fn move_to(&mut self, debugger: Option<Arc<dyn Debuggee>>) {
        self.table.debugger = debugger;
        // A trace is set before the run that it starts, and that may need a new debugger.
        let is_wanted = |own: &Breakpoint| own.is_listed || matches!(own.spec.action, Action::Trace(_));
        self.table.entries.retain(|_, own| is_wanted(own) && !matches!(own.spec.trigger, Trigger::Foreign));
        for breakpoint in self.table.entries.values_mut() {
            breakpoint.natives.clear();
        }
    }

    /// `loses_library_breakpoints` is true of a debugger that does not set them again when a library comes back.
    pub fn begin_run(&mut self, policy: PatchPolicy, loses_library_breakpoints: bool, main: MainTrap) {
        self.probes = Probes::new(policy);
        self.replanter = Replanter::new(loses_library_breakpoints);
        self.main = main;
        self.table.passes = 0;
        for breakpoint in self.table.entries.values_mut() {
            breakpoint.hits = 0;
            breakpoint.passes = 0;
        }
    }

    /// Takes out the traps of a run, also of one whose launch has failed.
    pub fn abandon_run(&mut self) {
        for breakpoint in self.table.entries.values_mut() {
            breakpoint.detours.clear();
        }
        self.replanter = Replanter::default();
        self.main = MainTrap::default();
    }

    /// For a process that has gone. Its counts stay, and watchpoints on memory that the next will not have go.
    pub fn end_run(&mut self, target: &Target) {
        self.abandon_run();
        for breakpoint in self.table.entries.values_mut() {
            breakpoint.has_seen_end = true;
        }
        // These fail only if the debugger is gone too, and its breakpoints with it.
        for outcome in [self.probes.end_run(&mut self.table, target), self.remove_those_of_run()] {
            if let Err(error) = outcome {
                tracing::debug!("the breakpoints of a run were not cleared: {error:?}");
            }
        }
    }

    fn remove_those_of_run(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for id in self.table.ids(|own| own.spec.needs_process() || matches!(own.spec.action, Action::Reach)) {
            let spec = &self.table.entries[&id].spec;
            let outlives_run =
                !matches!(spec.action, Action::Reach) && spec.watch().is_none_or(|watch| watch.outlives_run);
            let removed = if outlives_run { self.table.uninstall(id) } else { self.table.remove(id) };
            if removed.is_err() {
                outcome = removed;
            }
        }
        outcome
    }
}

impl Monitor for BreakpointMonitor {
    fn prepare(&mut self, target: &mut Target) -> Result<()> {
        rewinding::share_places(&self.table, target)?;
        self.replanter.prepare(&self.table, target)
    }

    fn on_resume(&mut self, program: &mut Halted<'_>, request: &Request) -> Result<()> {
        watches::take_in_edits(&mut self.table, &program.inspect());
        for breakpoint in self.table.entries.values_mut() {
            for site in breakpoint.sites.clone() {
                breakpoint.takes_detour(site.address, program.target)?;
            }
        }
        rewinding::on_resume(&mut self.table, program, request)
    }

    fn on_halt(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        rewinding::name_hits(&self.table, program, halts)?;
        self.probes.on_halt(&mut self.table, program, halts)
    }

    fn judges_again(&self) -> bool {
        true
    }

    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if !matches!(halt.reason, Reason::Hit(_)) {
            return Ok(Verdict::GoOn);
        }
        let mut verdict = Verdict::GoOn;
        let mut hit = self.table.ids(|breakpoint| breakpoint.is_hit(halt));
        // An observer can ask for its stop again, and so gives way.
        hit.sort_by_key(|id| matches!(self.table.entries[id].spec.action, Action::Observe(_)));
        for id in kernel_events::approach(&mut self.table, hit, program, halt)? {
            if self.get(id).is_some_and(|breakpoint| breakpoint.is_listed && breakpoint.is_watchpoint()) {
                if watches::is_any_in_library(&self.table) {
                    program.refresh_modules();
                }
                watches::end_stale(&mut self.table, program)?;
            }
            if let Some(claim) = hits::on_hit(&mut self.table, id, program, halt)?
                && matches!(verdict, Verdict::GoOn)
            {
                verdict = Verdict::Stop(claim);
            }
        }
        if self.main.is_reached(program.target, halt) {
            kernel_events::arm_all(&mut self.table, program)?;
            watches::rearm_all(&mut self.table, program, Some(FrameRef::top(halt.thread)))?;
        }
        watches::end_returned(&mut self.table, program, halt)?;
        self.probes.on_hit(&self.table, halt)?;
        self.replanter.on_hit(program, halt)?;
        Ok(verdict)
    }

    fn on_continue(&mut self, program: &mut Halted<'_>, halts: &[Halt]) -> Result<()> {
        self.probes.arm_hot(&mut self.table, program, halts)
    }

    fn withdraw(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        self.probes.withdraw(&mut self.table, program, halts)
    }

    fn on_pause(&mut self, program: &mut Halted<'_>) -> Result<()> {
        for id in self.table.ids(|breakpoint| matches!(breakpoint.spec.action, Action::Reach)) {
            if self.table.entries[&id].hits == 0 && !program.target.is_reversing() {
                program.target.bulletin().note(Note::UntilOvertaken);
            }
            self.table.remove(id)?;
        }
        watches::end_stale(&mut self.table, program)?;
        watches::note_values(&mut self.table, &program.inspect());
        Ok(())
    }

    fn on_release(&mut self, _program: &mut Halted<'_>) -> Result<()> {
        self.probes.disarm_all(&mut self.table)?;
        self.remove_those_of_run()
    }

    fn stops_at(&self, breakpoint: BreakpointId) -> bool {
        self.get(breakpoint).is_some_and(Breakpoint::is_active)
    }
}
