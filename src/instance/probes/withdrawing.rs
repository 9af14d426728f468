//! Takes probes out of the way, and collects what they have recorded.

use super::{Probe, columns};
use crate::backend::{Halt, Motion, Reason};
use crate::inspect::CELL;
use crate::instance::Session;
use crate::instance::breakpoints::Action;
use crate::model::*;
use crate::snapshot::FilledSnapshot;
use crate::values::{Reader, Value};
use std::collections::BTreeMap;

const MAX_STEPS_OUT: usize = 2000;

impl Session {
    /// Takes the jumps out. A thread that is in the trampoline can still finish there.
    pub(in crate::instance) fn disarm(&mut self, id: BreakpointId) -> Result<()> {
        let Some(Ok(probe @ Probe { is_armed: true, .. })) = self.probes.by_breakpoint.get_mut(&id) else {
            return Ok(());
        };
        probe.is_armed = false;
        for (memory, (site, trampoline)) in self.memory.iter().cycle().zip(&probe.patches) {
            if memory.read(site.address, trampoline.jump.len()) == trampoline.jump {
                memory.write(site.address, &site.original).context("cannot restore the program's code")?;
            }
        }
        let natives = self.breakpoint(id).map(|breakpoint| breakpoint.natives.clone()).unwrap_or_default();
        natives.into_iter().try_for_each(|native| self.backend()?.enable(native, true))
    }

    pub(in crate::instance) fn disarm_all(&mut self) -> Result<()> {
        self.probes.all().map(|(id, _)| id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.disarm(id))
    }

    /// Deals with signals that came inside a trampoline. Our own faults are dropped, and the thread is sent to the
    /// ordinary breakpoint. The fault of a displaced instruction is the program's, and is moved to where it belongs.
    pub(in crate::instance) fn mend_faults(&mut self, halts: &mut [Halt]) -> Result<()> {
        for halt in halts {
            let (Reason::Signal(signal), Some((id, trampoline, _))) =
                (&halt.reason, self.probes.trampoline_at(halt.pc))
            else {
                continue;
            };
            let backend = self.backend()?;
            if !matches!(signal.as_str(), "SIGSEGV" | "SIGBUS" | "SIGFPE")
                || backend.signal_info(halt.thread).is_some_and(|info| info.was_sent())
            {
                continue;
            }
            if let Some(original) = trampoline.origin_of(halt.pc) {
                halt.pc = original;
                backend.set_registers(halt.thread, &[("rip", original)])?;
                self.disarm(id)?;
                continue;
            }
            // Before the body, only the first store can fault: the stack is nearly full.
            let sp = self.inspect().sp(FrameRef::top(halt.thread)).unwrap_or(0);
            let Some(generator) = crate::patch::code_generator(self.inspect().platform()) else { continue };
            let mended: Vec<_> = generator
                .mend_fault(trampoline, halt.pc, sp)
                .into_iter()
                .map(|(register, value)| (register.name(), value))
                .collect();
            backend.set_registers(halt.thread, &mended)?;
            backend.discard_signal(halt.thread, signal)?;
            halt.reason = Reason::Incidental;
            self.disarm(id)?;
        }
        self.cache.take();
        Ok(())
    }

    /// Takes every probe out, and steps each thread out of the trampolines. Returns the hits that this led to.
    pub(in crate::instance) fn withdraw_probes(&mut self, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        let mut hits = Vec::new();
        self.probes.at_last_hit.clear();
        if self.probes.area.is_none() {
            return Ok(hits);
        }
        self.disarm_all()?;
        self.cache.take();
        let inside: Vec<_> = self
            .thread_pcs()?
            .into_iter()
            .filter_map(|(thread, pc)| self.probes.trampoline_at(pc).map(|(id, _, site)| (thread, pc, id, site)))
            .collect();
        for (thread, mut pc, id, site) in inside {
            self.backend()?.run_one_thread(Some(thread))?;
            // A signal that is to be reported must not be delivered by these steps. It is sent again after them.
            let own = halts.iter_mut().find(|halt| halt.thread == thread);
            let signal = own
                .as_ref()
                .and_then(|halt| if let Reason::Signal(name) = &halt.reason { Some(name.clone()) } else { None })
                .filter(|name| name != "SIGSTOP");
            signal.iter().try_for_each(|name| self.backend()?.discard_signal(thread, name))?;
            let mut has_bailed = false;
            for _ in 0..MAX_STEPS_OUT {
                let Some((_, trampoline, _)) = self.probes.trampoline_at(pc) else { break };
                has_bailed = pc >= trampoline.bail;
                pc = self.step_in_trampoline(thread, pc)?;
            }
            self.backend()?.run_one_thread(None)?;
            let os_id =
                self.probes.thread_numbers.iter().find(|(_, number)| **number == thread).map(|(os_id, _)| *os_id);
            if let (Some(name), Some(pid), Some(os_id)) = (signal, self.shared.status().local_pid(), os_id) {
                crate::os::signal_thread(pid, os_id, &name);
                own.into_iter().for_each(|halt| halt.reason = Reason::Incidental);
            }
            let natives =
                self.breakpoint(id).map(|breakpoint| breakpoint.natives.clone()).filter(|_| has_bailed && pc == site);
            hits.extend(natives.map(|natives| Halt { thread, pc, reason: Reason::Hit(natives) }));
        }
        halts.iter_mut().filter(|halt| self.probes.trampoline_at(halt.pc).is_some()).for_each(|halt| halt.pc = 0);
        self.collect_from_probes();
        Ok(hits)
    }

    /// Steps one instruction, and returns the new pc. A signal handler that comes first is run to its end.
    fn step_in_trampoline(&mut self, thread: ThreadId, from: u64) -> Result<u64> {
        let register = |session: &Self, name| session.inspect().register(FrameRef::top(thread), name).unwrap_or(0);
        let sp = register(self, "rsp");
        let mut halts = self.step_and_wait(thread, Motion::InstructionInto)?;
        self.mend_faults(&mut halts)?;
        let pc = register(self, "rip");
        // Every way out is a jump, which leaves the stack pointer alone.
        if self.probes.trampoline_at(pc).is_some() || register(self, "rsp") == sp {
            return Ok(pc);
        }
        let backend = self.backend()?;
        let landing = backend.set_breakpoint(&Location::Address(from))?.id;
        let is_paused = |halt: &Halt| halt.thread == thread && halt.reason == Reason::Signal("SIGSTOP".into());
        let mut returned = self.step_and_wait(thread, Motion::Continue);
        // The pause that this is part of may have been asked for twice.
        if returned.as_ref().is_ok_and(|halts| halts.iter().any(is_paused)) {
            returned = self.step_and_wait(thread, Motion::Continue);
        }
        backend.delete(landing)?;
        returned.map(|_| register(self, "rip"))
    }

    /// Brings the counts up to date, and takes the recorded rows.
    pub(in crate::instance) fn collect_from_probes(&mut self) {
        let Some(mut area) = self.probes.area.take() else { return };
        for id in self.probes.all().map(|(id, _)| id).collect::<Vec<_>>() {
            let Some(Ok(probe)) = self.probes.by_breakpoint.get_mut(&id) else { continue };
            let now = area.counters(probe.number);
            let before = std::mem::replace(&mut probe.counted, now);
            self.count_passes(id, now[0].saturating_sub(before[0]));
            self.table
                .entries
                .get_mut(&id)
                .into_iter()
                .filter(|breakpoint| matches!(breakpoint.spec.action, Action::Stop))
                .for_each(|breakpoint| breakpoint.hits += now[1].saturating_sub(before[1]));
        }
        let snapshot = FilledSnapshot::zeroed(&self.modules);
        let (reader, mut row_counts, mut has_asked) =
            (Reader::new(&snapshot), BTreeMap::<BreakpointId, u64>::new(), false);
        let mut numbers = self.probes.thread_numbers.clone();
        area.take_rows(|number, os_id, words| {
            let Some((breakpoint, probe)) = self
                .probes
                .all()
                .find(|(_, probe)| probe.number == number)
                .and_then(|(id, probe)| Some((self.breakpoint(id)?, probe)))
            else {
                return;
            };
            if !numbers.contains_key(&os_id) && !std::mem::replace(&mut has_asked, true) {
                numbers.extend(
                    self.inspect()
                        .threads()
                        .unwrap_or_default()
                        .iter()
                        .filter_map(|thread| Some((thread.os_id?, thread.id))),
                );
            }
            // A thread that came and went between two stops never got a number from us, and keeps the system's.
            let thread = numbers.get(&os_id).copied().unwrap_or(os_id);
            let cells = probe.patches[0]
                .1
                .column_types
                .iter()
                .zip(words)
                .map(|(ty, bits)| reader.show(&Value::from_bits(ty.clone(), *bits), CELL).to_string())
                .collect();
            match &breakpoint.spec.action {
                Action::Trace(trace) => _ = self.trace_row(trace, thread, cells),
                action => self.log_row(&breakpoint.spec, columns(action), thread, &cells),
            }
            *row_counts.entry(breakpoint.id).or_default() += 1;
        });
        drop(reader);
        row_counts
            .into_iter()
            .for_each(|(id, rows)| _ = self.table.entries.entry(id).and_modify(|breakpoint| breakpoint.hits += rows));
        (self.probes.area, self.probes.thread_numbers) = (Some(area), numbers);
    }

    /// For a process that has gone. The verdicts stay, for the list of breakpoints.
    pub(in crate::instance) fn forget_probes(&mut self) -> Result<()> {
        self.collect_from_probes();
        self.memory = None;
        self.probes.area = None;
        self.disarm_all()
    }
}
