//! Takes probes out of the way of whatever is about to look at the program.

use super::set::{Patch, PatchedProcess, Probes};
use super::standing::Standing;
use crate::backend::{Halt, NativeId, Reason};
use crate::control::{Halted, Target};
use crate::model::{BreakpointId, FrameRef, Location, Motion, PatchError, Result, ThreadId};
use crate::monitors::breakpoints::breakpoint::HOT_PASSES;
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::{Displaced, code_generator};

const MAX_STEPS_OUT: usize = 2000;

fn is_watched_write(halt: &Halt) -> bool {
    matches!(&halt.reason, Reason::Hit(natives) if matches!(natives[..], [NativeId::Watchpoint(_), ..]))
}

/// Moves a thread from among the displaced instructions to where it would be without the probe.
fn send_home(program: &mut Halted<'_>, halt: &mut Halt, place: Displaced) -> Result<()> {
    let (platform, sp) = (program.inspect().platform(), program.inspect().sp(FrameRef::top(halt.thread)));
    halt.pc = place.original;
    let popped = sp.filter(|_| place.pushed > 0).map(|sp| (platform.sp(), sp + place.pushed));
    program.set_registers(halt.thread, &Vec::from_iter(popped.into_iter().chain([(platform.pc(), place.original)])))
}

impl Probes {
    pub fn on_halt(&mut self, table: &mut Table, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        let earlier = table.passes;
        self.take_in(table, program, halts)?;
        program.target.unseen_passes += table.passes - earlier;
        Ok(())
    }

    fn take_in(&mut self, table: &mut Table, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        self.filters.collect(table)?;
        if self.patched.as_ref().is_some_and(|patched| patched.execution != program.target.space.executions) {
            self.patched = None;
            self.standings.clear();
        }
        if self.sieves.take_if(|sieves| sieves.execution != program.target.space.executions).is_some() {
            self.standings.clear();
        }
        if let Some(sieves) = &mut self.sieves {
            sieves.collect(table, program.target);
        }
        let Some(patched) = &mut self.patched else { return Ok(()) };
        patched.mend_faults(table, program, halts)?;
        for id in patched.mend_writes(table, program, halts)? {
            self.standings.insert(id, Standing::Unfit(PatchError::WatchpointSet.into()));
        }
        patched.collect(table, program.target);
        Ok(())
    }

    /// Takes every probe out, and steps each thread out of the trampolines. Returns the hits that this led to.
    pub fn withdraw(&mut self, table: &mut Table, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        let mut hits = Vec::new();
        self.filters.remove_all(table)?;
        if let Some(sieves) = &mut self.sieves {
            sieves.withdraw()?;
        }
        let Some(patched) = &mut self.patched else { return Ok(hits) };
        patched.at_last_hit.clear();
        for probe in patched.probes.values_mut().filter(|probe| probe.fruitless.0 < HOT_PASSES) {
            probe.fruitless.0 = 0;
        }
        patched.disarm_all(table)?;
        for (thread, pc) in patched.thread_pcs(program)? {
            let Some((id, patch)) = patched.patch_at(pc) else { continue };
            let site = patch.trampoline.site();
            let own = halts.iter_mut().find(|halt| halt.thread == thread);
            if patched.leave_trampoline(table, program, thread, pc, own, &mut hits)? == Some(site)
                && let Some(breakpoint) = table.entries.get(&id)
            {
                hits.push(Halt { thread, pc: site, reason: Reason::Hit(breakpoint.natives.clone()) });
            }
        }
        for halt in halts {
            if patched.patch_at(halt.pc).is_some() {
                halt.pc = 0;
            }
        }
        patched.collect(table, program.target);
        Ok(hits)
    }

    /// For a process that has gone.
    pub fn end_run(&mut self, table: &mut Table, target: &Target) -> Result<()> {
        if let Some(mut sieves) = self.sieves.take() {
            sieves.collect_last(table, target);
        }
        let unfiltered = self.filters.collect(table).and_then(|()| self.filters.remove_all(table));
        let Some(mut patched) = self.patched.take() else { return unfiltered };
        patched.collect(table, target);
        patched.disarm_all(table).and(unfiltered)
    }
}

impl PatchedProcess {
    /// Deals with signals that came inside a trampoline. Our own faults are dropped, and the thread is sent to the
    /// ordinary breakpoint. The fault of a displaced instruction is the program's, and is moved to where it belongs.
    fn mend_faults(&mut self, table: &Table, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        let debugger = program.target.debugger().clone();
        for halt in halts {
            let Reason::Signal(signal) = &halt.reason else { continue };
            let Some((id, Patch { trampoline, .. })) = self.patch_at(halt.pc) else { continue };
            if !matches!(signal.as_str(), "SIGSEGV" | "SIGBUS" | "SIGFPE")
                || debugger.signal_info(halt.thread).is_some_and(|info| info.was_sent())
            {
                continue;
            }
            if let Some(place) = trampoline.origin_of(halt.pc) {
                send_home(program, halt, place)?;
            } else if let Some(generator) = code_generator(program.inspect().platform()) {
                let sp = program.inspect().sp(FrameRef::top(halt.thread)).unwrap_or(0);
                program.set_registers(halt.thread, &generator.mend_fault(trampoline, halt.pc, sp))?;
                debugger.discard_signal(halt.thread, signal)?;
                halt.reason = Reason::Incidental;
            }
            self.disarm(id, table)?;
        }
        Ok(())
    }

    /// Deals with watched writes made in a trampoline. That of a displaced instruction is moved to where it belongs.
    /// Our own are to stack that the program is not using, and are dropped. Returns the probes that made those.
    fn mend_writes(
        &mut self,
        table: &Table,
        program: &mut Halted<'_>,
        halts: &mut [Halt],
    ) -> Result<Vec<BreakpointId>> {
        let mut unfit = Vec::new();
        for halt in halts.iter_mut().filter(|halt| is_watched_write(halt)) {
            let Some((id, Patch { trampoline, .. })) = self.patch_at(halt.pc) else { continue };
            if let Some(place) = trampoline.origin_of(halt.pc) {
                send_home(program, halt, place)?;
            } else {
                halt.reason = Reason::Incidental;
                unfit.push(id);
            }
            self.disarm(id, table)?;
        }
        Ok(unfit)
    }

    /// Steps a thread to the end of its trampoline. If it left its hit to the debugger, returns where it is now.
    /// The watched writes that it makes on the way are added to `hits`.
    fn leave_trampoline(
        &mut self,
        table: &Table,
        program: &mut Halted<'_>,
        thread: ThreadId,
        mut pc: u64,
        halt: Option<&mut Halt>,
        hits: &mut Vec<Halt>,
    ) -> Result<Option<u64>> {
        let _alone = program.run_alone(thread)?;
        // A signal that is to be reported must not be delivered by these steps. It is sent again after them.
        let mut postponed = None;
        if let Some(halt) = halt
            && let Reason::Signal(name) = halt.reason.clone()
            && name != "SIGSTOP"
        {
            program.target.debugger().discard_signal(thread, &name)?;
            if let (Some(pid), Some(os_id)) = (program.target.pid(), self.os_id_of(thread)) {
                halt.reason = Reason::Incidental;
                postponed = Some(scopeguard::guard(name, move |name| os::signal_thread(pid, os_id, &name)));
            }
        }
        let mut has_bailed = false;
        for _ in 0..MAX_STEPS_OUT {
            let Some((_, patch)) = self.patch_at(pc) else { break };
            // The test could take many steps, so the evaluator makes it instead.
            if (patch.trampoline.body..patch.trampoline.tested).contains(&pc) {
                pc = patch.trampoline.bail;
                program.set_pc(thread, pc)?;
            }
            has_bailed = pc >= patch.trampoline.bail;
            pc = self.step_in_trampoline(table, program, thread, pc, hits)?;
        }
        drop(postponed);
        Ok(if has_bailed { Some(pc) } else { None })
    }

    /// Steps one instruction, and returns the new pc. A signal handler that comes first is run to its end.
    fn step_in_trampoline(
        &mut self,
        table: &Table,
        program: &mut Halted<'_>,
        thread: ThreadId,
        from: u64,
        hits: &mut Vec<Halt>,
    ) -> Result<u64> {
        let sp_before = program.inspect().sp(FrameRef::top(thread));
        let mut halts = program.advance(thread, Motion::InstructionInto)?;
        self.mend_faults(table, program, &mut halts)?;
        self.mend_writes(table, program, &mut halts)?;
        hits.extend(halts.into_iter().filter(is_watched_write));
        let pc = program.pc(thread).unwrap_or(0);
        // Every way out is a jump, which leaves the stack pointer alone, or a return.
        let popped =
            program.inspect().sp(FrameRef::top(thread)).zip(sp_before).map(|(now, before)| now.wrapping_sub(before));
        if self.patch_at(pc).is_some() || popped.is_none_or(|bytes| bytes <= program.inspect().platform().word_size()) {
            return Ok(pc);
        }
        let _landing = program.target.plant(Location::Address(from))?;
        let is_paused = |halt: &Halt| halt.thread == thread && halt.reason == Reason::Signal("SIGSTOP".into());
        // The pause that this is part of may have been asked for twice.
        if program.advance(thread, Motion::Continue)?.iter().any(is_paused) {
            program.advance(thread, Motion::Continue)?;
        }
        Ok(program.pc(thread).unwrap_or(0))
    }
}
