//! Letting the current thread run, and making sense of its stop.

use super::state::Front;
use crate::os::{Leash, Wakeup};
use crate::replay::engine::orders::{Orders, Siginfo, Tidings, screened};
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::traps::{Spot, Wanted};
use crate::replay::engine::waiter::{Awoken, Outcome};
use crate::replay::engine::x86_64::probes::{READ_LENGTH, length_to_step_past, may_cover_target};
use crate::replay::engine::x86_64::registers::General;
use crate::replay::engine::x86_64::watches::{self, HardwareWatch};
use std::time::{Duration, Instant};

const DISPATCH: u64 = 59;
const DISPATCH_CODE: i32 = 2;
/// What a step counts for in a thread's turn.
const STEP_TIME: Duration = Duration::from_micros(20);
const STEPS_TO_ROOM: usize = 16;

enum Reached {
    /// Somewhere between two events.
    Place(Option<HardwareWatch>),
    /// The same, at one of the traps that are planted.
    Trap,
    Event(Option<Tidings>),
}

impl Front {
    fn arm_watches(&mut self, orders: &Orders) -> Outcome<()> {
        if self.thread().watches != orders.watches {
            watches::set(self.tracee(), &orders.watches)?;
            self.thread().watches.clone_from(&orders.watches);
        }
        Ok(())
    }

    fn plant_breakpoints(&mut self, orders: &Orders) -> Outcome<()> {
        let plantable = orders.breakpoints.iter().copied().filter(|address| self.tape.can_break_at(*address));
        let wanted = Wanted { breakpoints: screened(plantable, &orders.sieves), ..Wanted::default() };
        let thread = self.tracee();
        let mut traps = std::mem::take(&mut self.traps);
        let call =
            |number, arguments: &[u64]| self.borrowing(thread, false, || self.space.call(thread, number, arguments));
        let outcome = traps.plant(&self.space, &call, wanted);
        self.traps = traps;
        outcome
    }

    /// For a thread that has run among the breakpoints, and may be in a probe.
    fn classify_among_probes(&mut self, mut wakeup: Wakeup, had_run: bool) -> Outcome<RawStop> {
        let thread = self.tracee();
        let mut watched = None;
        loop {
            let stop = self.classify(wakeup, &CodeOverlay::default(), had_run)?;
            let (found, fault) = match stop {
                RawStop::Place(found, watch) => {
                    watched = watched.or(watch);
                    (found, None)
                }
                RawStop::Signal { found, .. } => (found, None),
                RawStop::Fault(found, info) => (found, Some(info)),
                _ => return Ok(stop),
            };
            let spot = self.traps.spot_of(found.pc(), fault);
            let (Spot::Before(pc) | Spot::Trapped(pc) | Spot::Faulted(pc) | Spot::Inside(pc)) = spot;
            if pc != found.pc() {
                found.at(pc).give_to(thread)?;
            }
            match (spot, stop) {
                (Spot::Trapped(_), _) => return Ok(RawStop::Trap(found.at(pc))),
                (Spot::Faulted(_), RawStop::Fault(_, info)) => return Ok(RawStop::Fault(found.at(pc), info)),
                (Spot::Inside(_), RawStop::Signal { info, .. }) => drop(self.on_signal(info, &found, true)?),
                (Spot::Inside(_), _) => {}
                (_, RawStop::Signal { info, .. }) => return Ok(RawStop::Signal { found: found.at(pc), info, had_run }),
                _ => return Ok(RawStop::Place(found.at(pc), watched)),
            }
            thread.resume(Leash::Step, 0)?;
            wakeup = self.space.waiter.soon(thread)?;
        }
    }

    /// Runs the current thread to its next event, or until its time is up.
    pub(super) fn go(&mut self, orders: &Orders) -> Outcome<Option<Tidings>> {
        self.arm_watches(orders)?;
        self.plant_breakpoints(orders)?;
        let pc = self.registers().pc();
        if self.traps.is_inside_jump(pc) {
            return self.step(orders);
        }
        let thread = self.tracee();
        let is_dispatching = self.shortcuts.is_hot && self.begin_dispatching()?;
        let had_run = std::mem::replace(&mut self.has_run, true);
        let leash = if is_dispatching { Leash::Free } else { Leash::ToCall };
        thread.resume(leash, 0)?;
        let (start, age) = (Instant::now(), self.pacing.age);
        let mut is_interrupted = false;
        let wakeup = loop {
            let deadline = self.age_to_stop_at(orders, age).map(|stop| start + (stop - age));
            match self.space.waiter.next(&|id| self.is_ours(id), deadline) {
                Awoken::By(id, wakeup) if id == thread.0 => break wakeup,
                Awoken::By(id, wakeup) => self.on_news(id, wakeup)?,
                Awoken::TimedOut | Awoken::Called => {
                    is_interrupted = true;
                    break self.space.waiter.interrupt(thread, leash)?;
                }
            }
        };
        self.pacing.age += start.elapsed();
        self.shortcuts.is_hot = is_dispatching;
        if is_dispatching {
            self.space.write(self.space.area.selector(), &[0])?;
        }
        if is_interrupted && wakeup == Wakeup::Call {
            // The interrupt is still to come, and would cut the call short.
            self.borrowing(thread, true, || self.space.call(thread, libc::SYS_getpid, &[]))?;
        }
        let stop = self.classify_among_probes(wakeup, had_run)?;
        match self.act_on(stop)? {
            Reached::Trap => Ok(Some(Tidings::Breakpoint(thread.0))),
            Reached::Event(tidings) => Ok(tidings),
            Reached::Place(watch) => {
                let is_at_breakpoint = orders.breakpoints.contains(&self.registers().pc());
                match self.come_to_rest(watch, !is_at_breakpoint)? {
                    None if is_interrupted && !self.space.waiter.is_called() => self.seek_room_for_probe(orders),
                    tidings => Ok(tidings),
                }
            }
        }
    }

    /// A replay has to find this moment again. A probe that covers a second instruction traps at each jump to that one,
    /// which in an interpreter's loop is millions of times.
    fn seek_room_for_probe(&mut self, orders: &Orders) -> Outcome<Option<Tidings>> {
        let mut targets = Vec::new();
        for steps in 0..2 * STEPS_TO_ROOM {
            if !self.has_run || !self.is_recording() || !self.is_standing(self.current) {
                break;
            }
            let pc = self.registers().pc();
            let code = self.space.memory.read(pc, READ_LENGTH);
            let Some(length) = length_to_step_past(&code).filter(|_| !orders.breakpoints.contains(&pc)) else { break };
            // A loop may have short instructions only. By now its jumps have been seen.
            if steps >= STEPS_TO_ROOM && !may_cover_target(pc, &code, &targets) {
                break;
            }
            if let Some(tidings) = self.step(orders)? {
                return Ok(Some(tidings));
            }
            if self.registers().pc() != pc + length {
                targets.push(self.registers().pc());
            }
        }
        Ok(None)
    }

    /// Returns `None` also when the step is done, and the thread stands.
    pub(super) fn step(&mut self, orders: &Orders) -> Outcome<Option<Tidings>> {
        self.arm_watches(orders)?;
        self.pacing.age += STEP_TIME;
        let pc = self.registers().pc();
        match self.step_once()? {
            Reached::Event(tidings) => Ok(tidings),
            Reached::Trap => Ok(None),
            Reached::Place(watch) => {
                let is_repeating = self.registers().pc() == pc;
                self.come_to_rest(watch, is_repeating)
            }
        }
    }

    fn step_once(&mut self) -> Outcome<Reached> {
        self.lift_breakpoints();
        let pc = self.registers().pc();
        let leash = if self.space.is_call_at(pc) { Leash::ToCall } else { Leash::Step };
        loop {
            // Something else can stop it before the instruction has run.
            let before = self.registers();
            let held = self.thread().held.len();
            let (reached, is_stepped) = self.move_briefly(leash, &CodeOverlay::default())?;
            let has_stayed = self.registers() == before || self.thread().held.len() > held;
            if is_stepped || !matches!(reached, Reached::Place(None)) || !has_stayed {
                return Ok(reached);
            }
        }
    }

    /// Also returns whether a step or a watchpoint has stopped it.
    fn move_briefly(&mut self, leash: Leash, planted: &CodeOverlay) -> Outcome<(Reached, bool)> {
        let had_run = std::mem::replace(&mut self.has_run, true);
        self.tracee().resume(leash, 0)?;
        let wakeup = self.space.waiter.soon(self.tracee())?;
        let stop = self.classify(wakeup, planted, had_run)?;
        Ok((self.act_on(stop)?, wakeup == Wakeup::Signal(libc::SIGTRAP)))
    }

    /// Takes the thread on to a place that a replay can find and a debugger can show.
    fn come_to_rest(&mut self, mut watch: Option<HardwareWatch>, may_be_repeating: bool) -> Outcome<Option<Tidings>> {
        let registers = self.registers();
        if let Some(exits) = self.space.ways_out(&registers, may_be_repeating) {
            self.lift_breakpoints();
            let mut planted = CodeOverlay::default();
            planted.put_traps(&self.space.memory, exits);
            let reached = loop {
                match self.move_briefly(Leash::ToCall, &planted) {
                    Ok((Reached::Place(other), _)) => watch = watch.or(other),
                    other => break other,
                }
            };
            planted.lift(&self.space.memory);
            if let (Reached::Event(tidings), _) = reached? {
                return Ok(tidings);
            }
        }
        while self.space.area.range().contains(&self.registers().pc()) {
            if let Reached::Event(tidings) = self.step_once()? {
                return Ok(tidings);
            }
        }
        Ok(watch.map(|watch| Tidings::Watched(self.current, watch)))
    }

    /// Has the kernel let the routines' calls through, and turn any other into a signal. Then the thread needs no stop
    /// at each call.
    fn begin_dispatching(&mut self) -> Outcome<bool> {
        let thread = self.tracee();
        let area = self.space.area.clone();
        if self.thread().can_dispatch.is_none() {
            let routines = area.routines();
            let arguments = [DISPATCH, 1, routines.start, routines.end - routines.start, area.selector()];
            let tried = self.borrowing(thread, false, || Ok(self.space.call(thread, libc::SYS_prctl, &arguments)))?;
            self.thread().can_dispatch = Some(tried.is_ok());
        }
        // The kernel would unblock the signal for good.
        let can = self.thread().can_dispatch == Some(true) && thread.blocked_signals()? >> (libc::SIGSYS - 1) & 1 == 0;
        if can {
            self.space.write(area.selector(), &[1])?;
        }
        Ok(can)
    }

    fn classify(&mut self, wakeup: Wakeup, planted: &CodeOverlay, had_run: bool) -> Outcome<RawStop> {
        let thread = self.tracee();
        if matches!(wakeup, Wakeup::Ended(_) | Wakeup::Executed) {
            return Ok(RawStop::Gone(wakeup));
        }
        let found = General::of(thread)?;
        let Wakeup::Signal(_) = wakeup else {
            return Ok(if wakeup == Wakeup::Call { RawStop::Call(found) } else { RawStop::Place(found, None) });
        };
        let info = Siginfo(thread.signal_info()?);
        Ok(if info.is_from_debug_register() {
            RawStop::Place(found, watches::triggered(thread, &self.thread().watches)?)
        } else if info.is_from_trap_instruction() && planted.covers(found.pc() - 1) {
            RawStop::Trap(found.at(found.pc() - 1))
        } else if info.number() == libc::SIGSYS && info.code() == DISPATCH_CODE {
            RawStop::Dispatched(found)
        } else if info.is_fault() {
            RawStop::Fault(found, info)
        } else {
            RawStop::Signal { found, info, had_run }
        })
    }

    fn act_on(&mut self, stop: RawStop) -> Outcome<Reached> {
        let thread = self.tracee();
        match stop {
            RawStop::Gone(wakeup) => {
                self.on_news(thread.0, wakeup)?;
                Ok(Reached::Event(None))
            }
            RawStop::Place(found, watch) => {
                self.thread().state.registers = found.as_resumed();
                Ok(Reached::Place(watch))
            }
            RawStop::Trap(registers) => {
                registers.give_to(thread)?;
                self.thread().state.registers = registers;
                Ok(Reached::Trap)
            }
            RawStop::Dispatched(found) => {
                self.shortcuts.is_hot = false;
                self.borrowing(thread, true, || Ok(()))?;
                self.on_call(General::of(thread).unwrap_or(found))
            }
            RawStop::Call(found) => self.on_call(found),
            RawStop::Fault(found, info) => Ok(Reached::Event(self.on_fault(found, info)?)),
            RawStop::Signal { found, info, had_run } => {
                let tidings = self.on_signal(info, &found, had_run)?;
                if !self.has_run {
                    return Ok(Reached::Event(tidings));
                }
                self.thread().state.registers = found.as_resumed();
                Ok(Reached::Place(None))
            }
        }
    }

    fn on_call(&mut self, found: General) -> Outcome<Reached> {
        match found.call() {
            Some(call) if !self.space.area.is_in_routine(&found) => {
                self.shortcuts.is_hot = false;
                self.enter_call(found, call)?;
                Ok(Reached::Event(None))
            }
            _ => {
                self.run_to_call(self.tracee())?;
                self.thread().state.registers = General::of(self.tracee())?.as_resumed();
                self.shortcuts.is_hot = self.space.area.routines().contains(&found.pc());
                Ok(Reached::Place(None))
            }
        }
    }
}

/// A stop, before anything is done about it.
#[derive(Clone, Copy)]
enum RawStop {
    Gone(Wakeup),
    Place(General, Option<HardwareWatch>),
    Trap(General),
    Call(General),
    /// A call that the kernel has turned into a signal.
    Dispatched(General),
    Fault(General, Siginfo),
    Signal {
        found: General,
        info: Siginfo,
        had_run: bool,
    },
}
