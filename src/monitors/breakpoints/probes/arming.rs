//! Puts the jumps of hot breakpoints in, at a moment when that is safe.

use super::job::{check_can_patch, hits_without_stop};
use super::set::{LibraryChange, PatchedProcess, Probe, Probes};
use super::sieving::Sieves;
use super::standing::{PatchAttempt, Standing};
use crate::backend::{Halt, Reason};
use crate::control::Halted;
use crate::inspect::Inspector;
use crate::model::{BreakpointId, Error, FrameRef, PatchError, Result, ThreadId, linux_signal_name};
use crate::monitors::breakpoints::breakpoint::{Breakpoint, HOT_PASSES};
use crate::monitors::breakpoints::spec::Action;
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::{Window, write_code};

/// One that has long been fruitless still goes in at every so many passes, in case that has changed.
const RETRY_PASSES: u64 = 16;
/// These are enough where the debugger has to make a call at each, or the others have had `PASSES_OF_MANY`.
const FEW_PASSES: u64 = 3;
const PASSES_OF_MANY: u64 = 4 * HOT_PASSES;
const MAX_HANDLER_FRAMES: usize = 64;
const MAX_HANDLER_BYTES: usize = 256 << 10;

impl Probes {
    /// Called after a stop that the user does not see, just before a continue.
    pub fn arm_hot(&mut self, table: &mut Table, program: &mut Halted<'_>, halts: &[Halt]) -> Result<()> {
        let mut hot = Vec::new();
        let is_costly = program.inspect().snapshot().has_asked_debugger();
        let is_wanted = |own: &&Breakpoint| {
            let is_one_of_many = own.is_listed && table.passes.saturating_sub(own.passes) >= PASSES_OF_MANY;
            is_hot(own)
                || self.standings.contains_key(&own.id)
                || ((is_costly || is_one_of_many) && own.passes >= FEW_PASSES)
        };
        for breakpoint in table.entries.values().filter(is_wanted) {
            if let Some(halt) = halts.iter().find(|halt| breakpoint.is_hit(halt)) {
                hot.push((breakpoint.id, halt.thread));
            }
        }
        for (id, thread) in hot {
            if self.filters.is_set(id) {
                continue;
            }
            if !matches!(self.standings.get(&id), Some(Standing::Unfit(_))) {
                let attempt = self.attempt(id, table, program, thread, halts)?;
                self.standings.insert(id, Standing::after(self.standings.get(&id), attempt, table.removals));
            }
            let is_out = match self.standings.get(&id) {
                Some(Standing::HeldBack { why, .. }) => *why != PatchError::ThreadInTheWay.into() && !self.is_armed(id),
                standing => matches!(standing, Some(Standing::Unfit(_))),
            };
            let has_condition = table.entries.get(&id).is_some_and(|breakpoint| breakpoint.spec.condition.is_some());
            if is_out && has_condition && self.filters.is_worth_trying(id, program.target) {
                self.sync(table, &program.target.traps)?;
                self.filters.set(id, table, program.target)?;
            }
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        id: BreakpointId,
        table: &mut Table,
        program: &mut Halted<'_>,
        thread: ThreadId,
        halts: &[Halt],
    ) -> Result<PatchAttempt> {
        let mut obstacle = self.obstacle(id, table, program);
        if let (None, Some(recorded)) = (&obstacle, &program.target.recorded) {
            self.sync(table, &program.target.traps)?;
            let sieves = match &mut self.sieves {
                Some(sieves) => sieves,
                None => self.sieves.insert(Sieves::new(recorded.link.clone(), program.target.space.executions)?),
            };
            return sieves.attempt(&self.policy, id, table, program, thread);
        }
        if self.has_moved(id, table, program)? {
            return Ok(PatchAttempt::Unfit(PatchError::LibraryChanged.into()));
        }
        if obstacle.is_none() && !self.patched.as_ref().is_some_and(|patched| patched.probes.contains_key(&id)) {
            match self.build(id, table, program, thread) {
                Ok(()) => {}
                Err(fatal @ (Error::Died(_) | Error::Cancelled)) => return Err(fatal),
                Err(why) => return Ok(PatchAttempt::Unfit(why)),
            }
            // Only now is it known which code the jump covers.
            obstacle = self.obstacle(id, table, program);
        }
        match (obstacle, &mut self.patched) {
            (Some(why), _) => Ok(PatchAttempt::Obstructed(why.into())),
            (None, Some(patched)) => patched.arm(id, table, program, halts),
            (None, None) => Ok(PatchAttempt::Unfit(PatchError::Gone.into())),
        }
    }

    /// Whether a probe no longer stands for all of its breakpoint.
    fn has_moved(&mut self, id: BreakpointId, table: &mut Table, program: &Halted<'_>) -> Result<bool> {
        let Some(probe) = self.patched.as_mut().and_then(|patched| patched.probes.get_mut(&id)) else {
            return Ok(false);
        };
        if probe.libraries != LibraryChange::Elsewhere {
            return Ok(probe.libraries == LibraryChange::UnloadedSite);
        }
        probe.libraries = LibraryChange::None;
        let covered = Vec::from_iter(probe.patches.iter().map(|patch| patch.trampoline.site()));
        self.sync(table, &program.target.traps)?;
        Ok(table.entries.get(&id).is_some_and(|own| own.sites.iter().any(|site| !covered.contains(&site.address))))
    }

    /// What keeps a breakpoint from being compiled until the user or the program changes it.
    fn obstacle(&self, id: BreakpointId, table: &Table, program: &Halted<'_>) -> Option<PatchError> {
        let Some(breakpoint) = table.entries.get(&id) else { return Some(PatchError::Gone) };
        if let Err(why) = check_can_patch(&self.policy, breakpoint, program) {
            return Some(why);
        }
        let spec = &breakpoint.spec;
        if !matches!(spec.action, Action::Stop) && (spec.ignore_count > breakpoint.hits || spec.temporary) {
            return Some(PatchError::LogsWithCount);
        }
        let mut others = table.entries.values().filter(|other| other.id != id && other.is_active());
        if others.any(|other| other.is_watchpoint() && !matches!(other.spec.action, Action::Observe(_))) {
            return Some(PatchError::WatchpointSet);
        }
        let probes = self.patched.iter().flat_map(|patched| &patched.probes);
        let armed = || {
            probes
                .clone()
                .filter(|(other, probe)| **other != id && probe.is_armed)
                .flat_map(|(_, probe)| probe.windows())
        };
        for window in probes.clone().filter(|(own, _)| **own == id).flat_map(|(_, probe)| probe.windows()) {
            let covered = window.covered();
            if table.has_other_in(&covered, id, &program.target.traps) || armed().any(|other| other.overlaps(&covered))
            {
                return Some(PatchError::CoversBreakpoint);
            }
        }
        None
    }
}

impl PatchedProcess {
    fn times_scheduled(&self, thread: ThreadId) -> Option<u64> {
        os::times_scheduled(self.os_id_of(thread)?)
    }

    fn arm(
        &mut self,
        id: BreakpointId,
        table: &Table,
        program: &mut Halted<'_>,
        halts: &[Halt],
    ) -> Result<PatchAttempt> {
        let pcs = self.thread_pcs(program)?;
        for halt in halts.iter().filter(|halt| matches!(halt.reason, Reason::Hit(_))) {
            self.at_last_hit.insert(halt.thread, self.times_scheduled(halt.thread));
        }
        let (Some(probe), Some(breakpoint)) = (self.probes.get_mut(&id), table.entries.get(&id)) else {
            return Ok(PatchAttempt::Unfit(PatchError::Gone.into()));
        };
        let (earlier, passes) = probe.fruitless;
        let fruitless = if passes == probe.counted.passes { earlier + 1 } else { 0 };
        probe.fruitless = (fruitless, probe.counted.passes);
        let mut outcome = PatchAttempt::JumpsWritten(probe.left_over.clone());
        let probe = &self.probes[&id];
        if self.is_thread_in_the_way(id, probe, &pcs, program) {
            self.probes.entry(id).and_modify(|probe| probe.fruitless.0 = earlier);
            return Ok(PatchAttempt::BadMoment(PatchError::ThreadInTheWay.into()));
        }
        if fruitless >= HOT_PASSES {
            if probe.left_over.is_none() {
                outcome = PatchAttempt::Obstructed(PatchError::LeavesEveryPass.into());
            }
            if !fruitless.is_multiple_of(RETRY_PASSES) {
                return Ok(outcome);
            }
        }

        table.enable_natives(id, false)?;
        if let Some(attempt) = self.changed_code(probe, program) {
            table.enable_natives(id, true)?;
            return Ok(attempt);
        }
        self.arena.ring.allow(probe.number, hits_without_stop(breakpoint));
        // From here on a failure leaves a probe that the next withdrawal takes out.
        self.probes.entry(id).and_modify(|probe| probe.is_armed = true);
        for window in self.probes[&id].windows() {
            write_code(&self.memory, window.address, &window.jump)?;
        }
        for trampoline in self.probes[&id].patches.iter().map(|patch| &patch.trampoline) {
            // These hits have been dealt with. Other threads at the site have yet to be counted, by the probe.
            for (thread, pc) in &pcs {
                if *pc == trampoline.site() && self.at_last_hit.get(thread) == Some(&self.times_scheduled(*thread)) {
                    program.set_pc(*thread, trampoline.resume_address())?;
                }
            }
        }
        Ok(outcome)
    }

    fn is_thread_in_the_way(
        &self,
        id: BreakpointId,
        probe: &Probe,
        pcs: &[(ThreadId, u64)],
        program: &Halted<'_>,
    ) -> bool {
        let is_inside = |pc: &u64| probe.windows().any(|window| window.inside().contains(pc));
        for (thread, pc) in pcs {
            let is_at_site = probe.patches.iter().any(|patch| patch.trampoline.site() == *pc);
            // One in the trampoline of a neighbour may be about to go on in the middle of our jump.
            let other = self.patch_at(*pc).filter(|(other, _)| *other != id);
            let is_near = other.is_some_and(|(_, other)| {
                let overlaps =
                    |own: &Window| other.trampoline.windows.iter().any(|theirs| theirs.overlaps(&own.covered()));
                probe.windows().any(overlaps)
            });
            if is_inside(pc) || is_near || (is_at_site && !self.at_last_hit.contains_key(thread)) {
                return true;
            }
        }
        // A signal handler that is running now returns to wherever the signal came.
        let mut split = probe.windows().filter(|window| !window.is_one_instruction).peekable();
        split.peek().is_some()
            && has_signal_handlers(program)
            && split.any(|window| pcs.iter().any(|(thread, _)| may_return_into(window, *thread, &program.inspect())))
    }

    /// What it means if the code at a site is not what the probe was built for.
    fn changed_code(&self, probe: &Probe, program: &Halted<'_>) -> Option<PatchAttempt> {
        let opcode = program.inspect().platform().breakpoint_instruction().unwrap_or_default();
        let mut outcome = None;
        for window in probe.windows() {
            let code = self.memory.read(window.address, window.original.len());
            if code == window.original {
                continue;
            }
            // A breakpoint of the debugger's own, as during a signal handler, will be gone by another time.
            if memchr::memmem::find(&code, opcode).is_some() {
                return Some(PatchAttempt::BadMoment(PatchError::DebuggersBreakpoint.into()));
            }
            outcome = Some(PatchAttempt::Unfit(PatchError::CodeChanged.into()));
        }
        outcome
    }
}

/// An investigation lets many passes go by only where it knows that there will be many.
fn is_hot(breakpoint: &Breakpoint) -> bool {
    breakpoint.passes >= HOT_PASSES || (!breakpoint.is_listed && breakpoint.spec.ignore_count >= HOT_PASSES)
}

fn has_signal_handlers(program: &Halted<'_>) -> bool {
    // The C library handles the two between these for itself.
    (1..32).chain(34..=64).any(|number| program.target.has_handler(&linux_signal_name(number)))
}

fn may_return_into(site: &Window, thread: ThreadId, inspector: &Inspector<'_>) -> bool {
    let frames = inspector.frames(thread, 0, MAX_HANDLER_FRAMES).unwrap_or_default();
    if frames.iter().any(|frame| site.inside().contains(&frame.pc)) {
        return true;
    }
    let is_whole = (2..MAX_HANDLER_FRAMES).contains(&frames.len())
        && frames.last().is_some_and(|last| last.name() == "main" || last.name().contains("clone"));
    if is_whole {
        return false;
    }
    // Where unwinding fails, any word on the stack may be the place to return to.
    let Some(sp) = inspector.sp(FrameRef::top(thread)) else { return true };
    let word_size = inspector.platform().word_size();
    let stack = inspector.read(sp - sp % word_size, MAX_HANDLER_BYTES);
    let mut words = stack.chunks_exact(word_size as usize);
    words.any(|word| site.inside().any(|address| address.to_le_bytes().starts_with(word)))
}
