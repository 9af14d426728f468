//! When a breakpoint is hot, replaces it with a probe for as long as the program simply runs.
//!
//! A probe goes in at a hit that the user does not see. It comes out when it has a hit for us, and before anything
//! looks at the program, so no stop, backtrace or memory read ever shows it.

use super::Session;
use super::area::{Area, MAX_PROBES};
use super::breakpoints::{Action, Breakpoint, Role, Spec, Target};
use super::evaluation::CELL;
use super::placing::Zeros;
use crate::backend::{Halt, Motion, Reason};
use crate::model::*;
use crate::probe::{Job, Site, THREAD_ID_OFFSET, Trampoline};
use crate::symbols::Modules;
use crate::values::expression::{self, Expr};
use crate::values::{FrameScope, Reader, Value};
use std::collections::{BTreeMap, HashMap};

/// Compiling costs about as much as this many ordinary passes.
const HOT_PASSES: u64 = 64;
const BREAKPOINT_OPCODE: u8 = 0xcc;
const MAX_SITES: usize = 16;
const MAX_THREADS: usize = 256;
const MAX_STEPS_OUT: usize = 2000;

#[derive(Default)]
pub struct Probes {
    area: Option<Area>,
    /// Each hot breakpoint's probe, or why it has none.
    by_breakpoint: BTreeMap<BreakpointId, Result<Probe, String>>,
    made: u32,
    thread_numbers: HashMap<Pid, ThreadId>,
    /// How often each thread had been scheduled at its last hit. If that is unchanged, it has not left the place yet.
    at_last_hit: HashMap<ThreadId, Option<u64>>,
}

struct Probe {
    number: u32,
    patches: Vec<(Site, Trampoline)>,
    is_armed: bool,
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
        has_work.then(|| match self.probes.by_breakpoint.get(&breakpoint.id) {
            Some(Ok(_)) => "compiled into the program".into(),
            Some(Err(why)) => format!("not compiled, so each pass is a stop: {why}"),
            None => "not compiled, since it is not hot".into(),
        })
    }

    /// Called after a stop that the user does not see, just before a continue.
    pub(super) fn arm_probes(&mut self, halts: &[Halt]) -> Result<()> {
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
            if !self.probes.by_breakpoint.contains_key(&id) {
                let probe = match self.build_probe(id, thread) {
                    Err(Error::Refused(why) | Error::Debugger(why)) => Err(why),
                    built => Ok(built?),
                };
                self.probes.by_breakpoint.insert(id, probe);
            }
            self.arm(id, halts)?;
        }
        Ok(())
    }

    fn check_can_patch(&self, breakpoint: &Breakpoint) -> Result<()> {
        let status = self.shared.status();
        let obstacles = [
            (!self.shared.registry.config.code_patching, "--no-code-patching is set"),
            (!self.inspect().is_readable() || self.memory.is_none(), "that needs Linux on x86-64"),
            (status.mode != Mode::Launch, "a process that we attached to is never patched"),
            (status.is_recording, "the run is being recorded"),
            (
                !matches!(
                    breakpoint.spec.target,
                    Target::Code(Location::Line { .. } | Location::Function { .. } | Location::Address(_))
                ),
                "it is no place in the code",
            ),
            (breakpoint.native_condition.is_some() || breakpoint.has_commands, "a raw command has added to it"),
            (
                breakpoint.sites.len() > MAX_SITES
                    || self.probes.made == MAX_PROBES
                    || columns(&breakpoint.spec.action).len() > 16,
                "it has too many places or values",
            ),
        ];
        obstacles.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, why)| Err(Error::Refused((*why).into())))
    }

    fn build_probe(&mut self, id: BreakpointId, thread: ThreadId) -> Result<Probe> {
        self.sync_breakpoints()?;
        let breakpoint = self.breakpoint(id).context("it is gone")?;
        self.check_can_patch(breakpoint)?;
        let (spec, sites): (Spec, Vec<u64>) =
            (breakpoint.spec.clone(), breakpoint.sites.iter().map(|site| site.address).collect());
        let parse =
            |text: &String| expression::parse(text).ok().context(format!("only the debugger can read `{text}`"));
        let until = if let Action::Trace(trace) = &spec.action { trace.until.as_ref() } else { None };
        let (condition, until) = (spec.condition.as_ref().map(parse).transpose()?, until.map(parse).transpose()?);
        let columns: Vec<Expr> = columns(&spec.action).iter().map(parse).collect::<Result<_>>()?;
        if !columns.is_empty() {
            self.check_thread_ids(thread)?;
        }
        let job =
            Job { number: self.probes.made, condition: condition.as_ref(), until: until.as_ref(), columns: &columns };
        let first = *sites.first().context("it has no place")?;
        // A dry run, so that nothing is mapped for a condition that cannot be compiled.
        let modules = self.modules.clone();
        sites.iter().try_for_each(|site| {
            build_patch(
                &modules,
                *site,
                &job,
                &crate::probe::Addresses { code: *site ^ 0x10000, enabled: 0, counters: 0, rows: 0 },
            )
            .map(drop)
        })?;
        if self.probes.area.is_none() {
            self.probes.area = Some(self.map_area(thread, first)?);
            for address in ["execve", "dlclose"].map(|name| self.libc_function(name)).into_iter().flatten() {
                self.add(Spec::at(Location::Address(address)), Role::Unpatch)?;
            }
        }
        let mut patches = Vec::new();
        for site in sites {
            let (Some(area), Some(memory)) = (&mut self.probes.area, &self.memory) else {
                refuse!("its memory cannot be opened")
            };
            let (site, trampoline) = build_patch(&modules, site, &job, &area.addresses(job.number))?;
            area.code_used = (area.code_used + trampoline.code.len() as u64).next_multiple_of(64);
            if area.code_used > area.code.end {
                refuse!("there is no room for more compiled code");
            }
            memory.write(trampoline.start, &trampoline.code).context("its code cannot be written")?;
            self.add(Spec::at(Location::Address(trampoline.trap)), Role::ProbeTrap(id))?;
            patches.push((site, trampoline));
        }
        // Having moved this thread for the system calls, the debugger would take its return to the site for a new hit.
        let pc = self.inspect().register(FrameRef::top(thread), "rip");
        if let Some((_, trampoline)) = patches.iter().find(|(site, _)| Some(site.address) == pc) {
            self.backend()?.set_registers(thread, &[("rip", trampoline.displaced[0].0)])?;
            self.cache.take();
        }
        self.probes.made += 1;
        Ok(Probe { number: job.number, patches, is_armed: false, counted: [0; 2] })
    }

    fn check_thread_ids(&mut self, thread: ThreadId) -> Result<()> {
        let paused = self.inspect();
        let kept = paused
            .register(FrameRef::top(thread), "fs_base")
            .and_then(|pointer| paused.reader().word(pointer + THREAD_ID_OFFSET).ok());
        let real = paused.threads()?.into_iter().find(|own| own.id == thread).and_then(|own| own.os_id);
        (kept.map(|word| word as Pid) == real)
            .then_some(())
            .context("this C library or debugger does not show where a thread keeps its id")
    }

    /// Every thread's pc. `None` if there are too many to ask.
    fn thread_pcs(&mut self) -> Result<Option<Vec<(ThreadId, u64)>>> {
        let threads = self.inspect().threads()?;
        self.probes.thread_numbers.extend(threads.iter().filter_map(|thread| Some((thread.os_id?, thread.id))));
        let pc = |thread: &Thread| Some((thread.id, self.inspect().register(FrameRef::top(thread.id), "rip")?));
        Ok((threads.len() <= MAX_THREADS).then(|| threads.iter().filter_map(pc).collect()))
    }

    /// Puts the jumps in, unless this is a bad moment.
    fn arm(&mut self, id: BreakpointId, halts: &[Halt]) -> Result<()> {
        if !matches!(self.probes.by_breakpoint.get(&id), Some(Ok(_))) {
            return Ok(());
        }
        let Some(pcs) = self.thread_pcs()? else { return Ok(()) };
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
            return Ok(());
        };
        let overlaps = |site: &Site| {
            self.table.entries.values().any(|other| {
                other.id != id
                    && other.is_active()
                    && other.sites.iter().any(|own| (site.address..site.inside().end).contains(&own.address))
            })
        };
        let is_in_the_way = |site: &Site| {
            pcs.iter().any(|(thread, pc)| {
                site.inside().contains(pc) || (*pc == site.address && !self.probes.at_last_hit.contains_key(thread))
            }) || (!site.is_one_instruction() && self.may_return_into(site, &pcs))
        };
        let ignoring = breakpoint.spec.ignore_count.saturating_sub(breakpoint.hits);
        let allowed = match &breakpoint.spec.action {
            Action::Stop => ignoring,
            _ if ignoring > 0 || breakpoint.spec.temporary => return Ok(()),
            Action::Trace(trace) => trace.batch - trace.rows.lock().count % trace.batch - 1,
            _ => u64::MAX,
        };
        // A watchpoint would fire inside the trampoline.
        if self.check_can_patch(breakpoint).is_err()
            || self.table.entries.values().any(|other| other.is_watchpoint() && other.is_active())
            || probe.patches.iter().any(|(site, _)| overlaps(site) || is_in_the_way(site))
        {
            return Ok(());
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
            return Ok(());
        }
        area.allow(probe.number, allowed);
        for (site, trampoline) in &probe.patches {
            memory.write(site.address, &trampoline.jump).context("cannot patch the program")?;
            // These hits have been dealt with. Other threads at the site have yet to be counted, by the probe.
            let is_counted = |thread: &ThreadId| self.probes.at_last_hit.get(thread) == Some(&scheduled(*thread));
            for (thread, _) in pcs.iter().filter(|(thread, pc)| *pc == site.address && is_counted(thread)) {
                backend.set_registers(*thread, &[("rip", trampoline.displaced[0].0)])?;
            }
        }
        self.probes.by_breakpoint.get_mut(&id).into_iter().flatten().for_each(|probe| probe.is_armed = true);
        Ok(())
    }

    /// A signal handler that is running now returns to wherever the signal came.
    fn may_return_into(&self, site: &Site, pcs: &[(ThreadId, u64)]) -> bool {
        let has_handlers = (1..=64)
            .filter(|number| !(32..34).contains(number))
            .any(|number| self.has_handler(&linux_signal_name(number)));
        has_handlers
            && pcs.iter().any(|(thread, _)| {
                self.inspect()
                    .frames(*thread, 0, 64)
                    .unwrap_or_default()
                    .iter()
                    .any(|frame| site.inside().contains(&frame.pc))
            })
    }

    /// Takes the jumps out. A thread that is in the trampoline can still finish there.
    pub(super) fn disarm(&mut self, id: BreakpointId) -> Result<()> {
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

    pub(super) fn disarm_all(&mut self) -> Result<()> {
        self.probes.all().map(|(id, _)| id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.disarm(id))
    }

    /// Deals with signals that came inside a trampoline. Our own faults are dropped, and the thread is sent to the
    /// ordinary breakpoint. The fault of a displaced instruction is the program's, and is moved to where it belongs.
    pub(super) fn mend_faults(&mut self, halts: &mut [Halt]) -> Result<()> {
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
            if let Some((_, original)) = trampoline.displaced.iter().find(|(copy, _)| *copy == halt.pc) {
                halt.pc = *original;
                backend.set_registers(halt.thread, &[("rip", *original)])?;
                self.disarm(id)?;
                continue;
            }
            // Before the body, only the first store can fault: the stack is nearly full.
            let sp = self.inspect().sp(FrameRef::top(halt.thread)).unwrap_or(0);
            let mended = if halt.pc < trampoline.body.start {
                vec![("rsp", sp + trampoline.frame_bytes), ("rip", trampoline.trap + 1)]
            } else {
                vec![("rip", trampoline.bail)]
            };
            backend.set_registers(halt.thread, &mended)?;
            backend.discard_signal(halt.thread, signal)?;
            halt.reason = Reason::Incidental;
            self.disarm(id)?;
        }
        self.cache.take();
        Ok(())
    }

    /// Takes every probe out, and steps each thread out of the trampolines. Returns the hits that this led to.
    pub(super) fn withdraw_probes(&mut self, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        let mut hits = Vec::new();
        self.probes.at_last_hit.clear();
        if self.probes.area.is_none() {
            return Ok(hits);
        }
        self.disarm_all()?;
        self.cache.take();
        let inside: Vec<_> = self
            .thread_pcs()?
            .unwrap_or_default()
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
                let mut halts = self.step_and_wait(thread, Motion::InstructionInto)?;
                self.mend_faults(&mut halts)?;
                pc = self.inspect().register(FrameRef::top(thread), "rip").unwrap_or(0);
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

    /// Brings the counts up to date, and takes the recorded rows.
    pub(super) fn collect_from_probes(&mut self) {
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
        let (reader, mut row_counts, mut has_asked) =
            (Reader::new(&Zeros, &self.modules), BTreeMap::<BreakpointId, u64>::new(), false);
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
    pub(super) fn forget_probes(&mut self) -> Result<()> {
        self.collect_from_probes();
        self.memory = None;
        self.probes.area = None;
        self.disarm_all()
    }
}

fn build_patch(
    modules: &Modules,
    address: u64,
    job: &Job<'_>,
    at: &crate::probe::Addresses,
) -> Result<(Site, Trampoline)> {
    let module = modules.at(address).context("its place is not loaded")?;
    let scopes = module.scopes_at(address);
    let Some(scope) = scopes.last().filter(|scope| !scope.is_inlined()) else {
        refuse!("its code is inlined, or has no debug info")
    };
    let has_unready_arguments =
        scope.after_prologue().is_some_and(|body| (scope.ranges()[0].start..body).contains(&scope.address))
            && scope.locals().iter().any(|local| local.is_argument && local.die.has_fixed_slot());
    if has_unready_arguments {
        refuse!("it is before the function's arguments are in their places");
    }
    let reader = Reader::new(&Zeros, modules);
    let frame = FrameScope::new(&reader, module.clone(), scope.clone(), |_| None);
    let built = Site::examine(module, scope, address)
        .and_then(|site| Trampoline::build(&frame, &site, job, at).map(|trampoline| (site, trampoline)));
    built.map_err(|unfit| Error::Refused(unfit.0))
}
