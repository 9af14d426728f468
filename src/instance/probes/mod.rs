//! When a breakpoint is hot, replaces it with a probe for as long as the program simply runs.
//!
//! A probe goes in at a hit that the user does not see. It comes out when it has a hit for us, and before anything
//! looks at the program, so no stop, backtrace or memory read ever shows it.

mod area;
mod building;
mod withdrawing;

use crate::backend::{Halt, Reason};
use crate::instance::Session;
use crate::instance::breakpoints::{Action, Breakpoint};
use crate::model::*;
use crate::patch::{PatchSite as Site, Trampoline};
use area::Area;
use std::collections::{BTreeMap, HashMap};

/// Compiling costs about as much as this many ordinary passes.
const HOT_PASSES: u64 = 64;
pub(super) const BREAKPOINT_OPCODE: u8 = 0xcc;
const MAX_THREADS: usize = 256;
const MAX_HANDLER_FRAMES: usize = 64;
const MAX_HANDLER_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Probes {
    area: Option<Area>,
    /// Each hot breakpoint's probe, or why it has none.
    by_breakpoint: BTreeMap<BreakpointId, Result<Probe, String>>,
    /// Why a hot breakpoint's probe is out for now.
    held_back: HashMap<BreakpointId, String>,
    made: u32,
    thread_numbers: HashMap<Pid, ThreadId>,
    /// How often each thread had been scheduled at its last hit. If that is unchanged, it has not left the place yet.
    at_last_hit: HashMap<ThreadId, Option<u64>>,
}

struct Probe {
    number: u32,
    patches: Vec<(Site, Trampoline)>,
    is_armed: bool,
    /// How many more times it may fail to go in and still count as compiled. It starts at 0.
    patience: u64,
    /// The counters as they were last read.
    counted: [u64; 2],
}

impl Probes {
    fn all(&self) -> impl Iterator<Item = (BreakpointId, &Probe)> {
        self.by_breakpoint.iter().filter_map(|(id, probe)| Some((*id, probe.as_ref().ok()?)))
    }

    fn trampoline_at(&self, pc: u64) -> Option<(BreakpointId, &Trampoline, u64)> {
        let holds =
            |trampoline: &Trampoline| (trampoline.start..trampoline.start + trampoline.code.len() as u64).contains(&pc);
        self.all().find_map(|(id, probe)| {
            probe
                .patches
                .iter()
                .find(|(_, trampoline)| holds(trampoline))
                .map(|(site, trampoline)| (id, trampoline, site.address))
        })
    }

    fn note_attempt(&mut self, id: BreakpointId, hindrance: Option<&str>) {
        let Some(Ok(probe)) = self.by_breakpoint.get_mut(&id) else { return };
        probe.patience = if hindrance.is_some() { probe.patience.saturating_sub(1) } else { HOT_PASSES };
        match hindrance.filter(|_| probe.patience == 0) {
            Some(why) => self.held_back.insert(id, why.into()),
            None => self.held_back.remove(&id),
        };
    }

    /// For when a breakpoint goes, which may have been what held another back.
    pub fn forget_hindrances(&mut self) {
        for (id, _) in self.held_back.drain() {
            self.by_breakpoint.get_mut(&id).into_iter().flatten().for_each(|probe| probe.patience = 0);
        }
    }

    pub fn is_armed(&self, id: BreakpointId) -> bool {
        self.all().any(|(own, probe)| own == id && probe.is_armed)
    }
}

fn columns(action: &Action) -> &[String] {
    match action {
        Action::Log(expressions) => expressions,
        Action::Trace(trace) => &trace.expressions,
        _ => &[],
    }
}

impl Session {
    /// Which way a breakpoint's condition, count or log runs.
    pub fn how_it_runs(&self, breakpoint: &Breakpoint) -> Option<String> {
        let spec = &breakpoint.spec;
        let has_work = spec.condition.is_some() || spec.ignore_count > 0 || !columns(&spec.action).is_empty();
        let (probe, held_back) =
            (self.probes.by_breakpoint.get(&breakpoint.id), self.probes.held_back.get(&breakpoint.id));
        has_work.then(|| match (probe, held_back) {
            (Some(Err(why)), _) | (_, Some(why)) => format!("not compiled, so each pass is a stop: {why}"),
            (Some(Ok(probe)), None) if probe.patience > 0 => "compiled into the program".into(),
            _ if breakpoint.passes >= HOT_PASSES => "not compiled yet; that happens only during a continue".into(),
            _ => "not compiled, since it is not hot".into(),
        })
    }

    /// Called after a stop that the user does not see, just before a continue.
    pub(in crate::instance) fn arm_probes(&mut self, halts: &[Halt]) -> Result<()> {
        let hitter = |breakpoint: &Breakpoint| {
            let is_its = |halt: &&Halt| matches!(&halt.reason, Reason::Hit(natives) if breakpoint.natives.iter().any(|native| natives.contains(native)));
            halts.iter().find(is_its).map(|halt| (breakpoint.id, halt.thread))
        };
        let hot: Vec<_> = self
            .table
            .entries
            .values()
            .filter(|breakpoint| breakpoint.passes >= HOT_PASSES)
            .filter_map(hitter)
            .collect();
        for (id, thread) in hot {
            if matches!(self.probes.by_breakpoint.get(&id), Some(Err(_))) {
                continue;
            }
            let mut obstacle = self.lasting_obstacle(id)?;
            if obstacle.is_none() && !self.probes.by_breakpoint.contains_key(&id) {
                let probe = match self.build_probe(id, thread) {
                    Err(Error::Refused(why) | Error::Debugger(why)) => Err(why),
                    built => Ok(built?),
                };
                self.probes.by_breakpoint.insert(id, probe);
                // Only now is it known which code the jump covers.
                obstacle = self.lasting_obstacle(id)?;
            }
            if let Some(why) = obstacle {
                self.probes.held_back.insert(id, why);
            } else {
                let hindrance = self.arm(id, halts)?;
                self.probes.note_attempt(id, hindrance);
            }
        }
        Ok(())
    }

    /// What keeps a breakpoint from being compiled until the user or the program changes it.
    fn lasting_obstacle(&self, id: BreakpointId) -> Result<Option<String>> {
        let Some(breakpoint) = self.breakpoint(id) else { return Ok(Some("it is gone".into())) };
        if let Err(why) = self.check_can_patch(breakpoint) {
            return Ok(Some(why.to_string()));
        }
        let others = || self.table.entries.values().filter(|other| other.id != id && other.is_active());
        let patches = self.probes.all().filter(|(own, _)| *own == id).flat_map(|(_, probe)| &probe.patches);
        let covered: Vec<_> = patches.map(|(site, _)| site.address..site.inside().end).collect();
        let overlaps =
            |other: &Breakpoint| other.sites.iter().any(|site| covered.iter().any(|code| code.contains(&site.address)));
        let spec = &breakpoint.spec;
        let why = if !matches!(spec.action, Action::Stop) && (spec.ignore_count > breakpoint.hits || spec.temporary) {
            "it logs, and is temporary or still has hits to ignore".into()
        } else if others().any(Breakpoint::is_watchpoint) {
            "a watchpoint is set, which the added code would set off".into()
        } else if others().any(overlaps) {
            "another breakpoint is in the code that it would replace".into()
        } else if self.inspect().threads()?.len() > MAX_THREADS {
            format!("the program has more than {MAX_THREADS} threads")
        } else {
            return Ok(None);
        };
        Ok(Some(why))
    }

    fn thread_pcs(&mut self) -> Result<Vec<(ThreadId, u64)>> {
        let threads = self.inspect().threads()?;
        self.probes.thread_numbers.extend(threads.iter().filter_map(|thread| Some((thread.os_id?, thread.id))));
        let pc = |thread: &Thread| Some((thread.id, self.inspect().register(FrameRef::top(thread.id), "rip")?));
        Ok(threads.iter().filter_map(pc).collect())
    }

    /// Puts the jumps in, or says why this is a bad moment.
    fn arm(&mut self, id: BreakpointId, halts: &[Halt]) -> Result<Option<&'static str>> {
        if !matches!(self.probes.by_breakpoint.get(&id), Some(Ok(_))) {
            return Ok(None);
        }
        let pcs = self.thread_pcs()?;
        let numbers = self.probes.thread_numbers.clone();
        let scheduled = |thread: ThreadId| {
            numbers
                .iter()
                .find(|(_, number)| **number == thread)
                .and_then(|(os_id, _)| crate::os::times_scheduled(*os_id))
        };
        let hitters = halts.iter().filter(|halt| matches!(halt.reason, Reason::Hit(_)));
        self.probes.at_last_hit.extend(hitters.map(|halt| (halt.thread, scheduled(halt.thread))));
        let (Some(Ok(probe)), Some(breakpoint), Some(area), Some(memory)) =
            (self.probes.by_breakpoint.get(&id), self.breakpoint(id), &self.probes.area, &self.memory)
        else {
            return Ok(None);
        };
        let is_in_the_way = |site: &Site| {
            pcs.iter().any(|(thread, pc)| {
                site.inside().contains(pc) || (*pc == site.address && !self.probes.at_last_hit.contains_key(thread))
            }) || (!site.is_one_instruction() && self.may_return_into(site, &pcs))
        };
        let allowed = match &breakpoint.spec.action {
            Action::Stop => breakpoint.spec.ignore_count.saturating_sub(breakpoint.hits),
            Action::Trace(trace) => trace.batch - trace.rows.lock().count % trace.batch - 1,
            _ => u64::MAX,
        };
        if probe.patches.iter().any(|(site, _)| is_in_the_way(site)) {
            return Ok(Some(
                "a thread is in the code that it would replace, or may return there from a signal handler",
            ));
        }
        let backend = self.backend()?;
        breakpoint.natives.iter().try_for_each(|native| backend.enable(*native, false))?;
        if probe.patches.iter().any(|(site, _)| memory.read(site.address, site.original.len()) != site.original) {
            breakpoint.natives.iter().try_for_each(|native| backend.enable(*native, true))?;
            // A breakpoint of the debugger's own, as during a signal handler, will be gone by another time.
            if probe
                .patches
                .iter()
                .all(|(site, _)| !memory.read(site.address, site.original.len()).contains(&BREAKPOINT_OPCODE))
            {
                self.probes.by_breakpoint.insert(id, Err("the program's code is not as in its file".into()));
            }
            return Ok(Some("the debugger has a breakpoint of its own there"));
        }
        area.allow(probe.number, allowed);
        for (site, trampoline) in &probe.patches {
            memory.write(site.address, &trampoline.jump).context("cannot patch the program")?;
            // These hits have been dealt with. Other threads at the site have yet to be counted, by the probe.
            let is_counted = |thread: &ThreadId| self.probes.at_last_hit.get(thread) == Some(&scheduled(*thread));
            for (thread, _) in pcs.iter().filter(|(thread, pc)| *pc == site.address && is_counted(thread)) {
                backend.set_registers(*thread, &[("rip", trampoline.resume_address())])?;
            }
        }
        self.probes.by_breakpoint.get_mut(&id).into_iter().flatten().for_each(|probe| probe.is_armed = true);
        Ok(None)
    }

    /// A signal handler that is running now returns to wherever the signal came.
    fn may_return_into(&self, site: &Site, pcs: &[(ThreadId, u64)]) -> bool {
        let has_handlers = (1..=64)
            .filter(|number| !(32..34).contains(number))
            .any(|number| self.has_handler(&linux_signal_name(number)));
        let paused = self.inspect();
        let may_return = |thread: ThreadId| {
            let frames = paused.frames(thread, 0, MAX_HANDLER_FRAMES).unwrap_or_default();
            let is_whole = (2..MAX_HANDLER_FRAMES).contains(&frames.len())
                && frames.last().is_some_and(|last| last.name() == "main" || last.name().contains("clone"));
            // Where unwinding fails, any word on the stack may be the place to return to.
            let is_on_stack = || {
                let Some((sp, memory)) = paused.sp(FrameRef::top(thread)).zip(self.memory.as_ref()) else {
                    return true;
                };
                let stack = memory.read(sp & !7, MAX_HANDLER_BYTES);
                stack.as_chunks().0.iter().any(|word| site.inside().contains(&u64::from_le_bytes(*word)))
            };
            frames.iter().any(|frame| site.inside().contains(&frame.pc)) || (!is_whole && is_on_stack())
        };
        has_handlers && pcs.iter().any(|(thread, _)| may_return(*thread))
    }
}
