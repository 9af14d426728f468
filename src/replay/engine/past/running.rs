//! Running a replay forwards, and checking it against the recording at each event.

use super::interests::{Encounter, Interests};
use super::replayer::Replayer;
use crate::model::ReplayFailure;
use crate::os::{Leash, Wakeup};
use crate::replay::engine::event::{Arrival, Recorded};
use crate::replay::engine::landmark::{Landmark, MAX_WITNESSES, differences, hash_of, witnesses_among};
use crate::replay::engine::orders::{Siginfo, screened};
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::ranges::span;
use crate::replay::engine::timeline::Mark;
use crate::replay::engine::traps::{Spot, Wanted};
use crate::replay::engine::waiter::{Awoken, Outcome};
use crate::replay::engine::x86_64::instructions::about_to_write;
use crate::replay::engine::x86_64::probes::{Filter, Screen};
use crate::replay::engine::x86_64::registers::{Extended, General, WORD};
use crate::replay::engine::x86_64::watches;
use crate::replay::messages::Milestone;
use std::collections::BTreeMap;
use std::time::Instant;

/// How many witnesses are learnt from one state that only looked like a mark's.
const WITNESSES_AT_ONCE: usize = 16;

/// Where the present run of the current thread ends.
#[derive(Clone, Copy)]
enum Sought<'a> {
    Mark(&'a Mark),
    Landmark(&'a Landmark),
    /// It comes by itself.
    Event,
}

/// How one move of the process has ended.
pub(super) enum Moved {
    Between(Option<Encounter>),
    /// With the signal, unless it is entering a call.
    Arrived(Option<Siginfo>),
}

impl Replayer {
    /// `goal` must be the next mark. When it is interrupted, it stands at a moment from which it can go on.
    pub fn run(&mut self, goal: &Mark, interests: &Interests) -> Outcome<Encounter> {
        let start = Instant::now();
        let outcome = self.run_events(goal, interests);
        self.elapsed += start.elapsed();
        outcome
    }

    fn run_events(&mut self, goal: &Mark, interests: &Interests) -> Outcome<Encounter> {
        loop {
            let is_last = self.moment.offset == goal.moment.offset;
            if is_last && !goal.moment.has_run {
                return if self.has_memory_of(goal) { Ok(Encounter::Goal) } else { Err(self.diverged()) };
            }
            let (until, buffered, next) = match self.tape.read(self.moment.offset)? {
                Some((Recorded::Run { until, buffered }, next)) => (Some(until), buffered, next),
                Some((Recorded::Effect(effect), next)) if !is_last => {
                    self.moment.offset = next;
                    match self.apply(effect, interests)? {
                        Some(encounter) => return Ok(encounter),
                        None => continue,
                    }
                }
                // The thread was resumed, and a signal came before it had run.
                Some(_) => return if self.has_memory_of(goal) { Ok(Encounter::Goal) } else { Err(self.diverged()) },
                None if is_last => (None, self.tape.tail.borrow().clone(), self.moment.offset),
                None => return Err(self.diverged()),
            };
            if self.loaded.replace(self.moment.offset) != Some(self.moment.offset) && !buffered.is_empty() {
                self.fork.write(self.fork.area.buffer().start, &buffered)?;
            }
            let sought = match &until {
                _ if is_last => Sought::Mark(goal),
                Some(Arrival::Landmark(landmark)) => Sought::Landmark(landmark),
                _ => Sought::Event,
            };
            match (self.run_thread(sought, interests)?, until) {
                (Moved::Between(Some(encounter)), _) => return Ok(encounter),
                (Moved::Between(None), _) if is_last => return Ok(Encounter::Goal),
                (Moved::Between(None), _) => {}
                (Moved::Arrived(signal), Some(until)) if !is_last && self.has_arrived(&until, signal) => {}
                _ => return Err(self.diverged()),
            }
            if !buffered.is_empty() {
                if self.fork.word(self.fork.area.cursor()) != Some(buffered.len() as u64) {
                    return Err(self.diverged());
                }
                self.fork.empty_buffer()?;
            }
            self.moment.offset = next;
            self.moment.has_run = false;
        }
    }

    fn has_arrived(&self, until: &Arrival, signal: Option<Siginfo>) -> bool {
        match (until, signal) {
            (Arrival::Call { registers, input, hash }, None) => {
                registers.agrees_with(&self.registers())
                    && registers.call() == self.registers().call()
                    && hash_of(&self.fork, &input.iter().cloned().collect()) == *hash
            }
            (Arrival::Fault { registers, signal }, Some(info)) => {
                registers.agrees_with(&self.registers()) && *signal == info.number()
            }
            _ => false,
        }
    }

    /// If it has not, the mark learns how to tell this state from its own.
    fn has_memory_of(&mut self, mark: &Mark) -> bool {
        let Some(truth) = &mark.fork else { return true };
        self.traps.lift(&self.fork);
        let memory = mark.written.borrow().without(&mark.moment.unsettled().with(&self.moment.unsettled()));
        let runs = differences(&self.fork, truth, &memory, WORD);
        let is_same = runs.is_empty();
        let mut witnesses = mark.witnesses.borrow_mut();
        witnesses.splice(..0, witnesses_among(runs, truth, WITNESSES_AT_ONCE));
        witnesses.truncate(MAX_WITNESSES);
        is_same
    }

    fn filter_for(&self, sought: Sought<'_>) -> Option<Filter> {
        match sought {
            Sought::Event => None,
            Sought::Landmark(landmark) => Some(landmark.filter()),
            Sought::Mark(mark) => {
                let thread = mark.moment.threads.get(&mark.moment.current)?;
                let cursor = self.fork.area.cursor();
                let mut witnesses = Vec::from([(cursor, mark.fork.as_ref()?.word(cursor)?)]);
                witnesses.extend(mark.witnesses.borrow().iter());
                Some(Filter { registers: thread.registers, numbers: thread.extended.numbers(), witnesses })
            }
        }
    }

    fn is_at(&mut self, sought: Sought<'_>, filter: &Filter) -> Outcome<bool> {
        if !self.registers().agrees_with(&filter.registers)
            || filter.witnesses.iter().any(|(address, value)| self.fork.word(*address).unwrap_or(0) != *value)
            || Extended::of(self.fork.thread())?.numbers() != filter.numbers
        {
            return Ok(false);
        }
        self.traps.lift(&self.fork);
        Ok(match sought {
            Sought::Event => false,
            Sought::Landmark(landmark) => hash_of(&self.fork, &landmark.memory) == landmark.hash,
            Sought::Mark(mark) => self.has_memory_of(mark),
        })
    }

    /// Ends between two events with no encounter when it has found what is sought.
    fn run_thread(&mut self, sought: Sought<'_>, interests: &Interests) -> Outcome<Moved> {
        let current = self.moment.current;
        let mut filter = self.filter_for(sought);
        loop {
            let pc = self.registers().pc();
            if let Some(known) = filter.as_ref().filter(|filter| filter.registers.pc() == pc) {
                if self.is_at(sought, known)? {
                    return Ok(Moved::Between(None));
                }
                filter = self.filter_for(sought);
            }
            if let Some(encounter) = self.look(pc, interests) {
                return Ok(Moved::Between(Some(encounter)));
            }
            if self.fork.waiter.is_called() {
                return Err(ReplayFailure::Interrupted);
            }

            self.lookouts.post(&self.fork, &interests.watches)?;
            let mut is_step = interests.stepped == Some(current) || self.fork.area.range().contains(&pc);
            if !is_step {
                self.plant(Wanted {
                    breakpoints: self.breakpoints_for(interests),
                    filter: filter.clone(),
                    counted: interests.counted,
                })?;
                is_step = self.traps.is_in_the_way(pc);
            }
            self.moment.has_run = true;
            self.looked_at.remove(&current);
            match if is_step { self.step()? } else { self.go()? } {
                Moved::Between(None) => {}
                moved => return Ok(moved),
            }
        }
    }

    /// What there is to tell of the current thread's next instruction, once.
    fn look(&mut self, pc: u64, interests: &Interests) -> Option<Encounter> {
        let current = self.moment.current;
        if self.looked_at.contains(&current) || self.fork.area.range().contains(&pc) {
            return None;
        }
        if interests.counted == Some(pc) {
            let Some(left) = self.passes_left.checked_sub(1) else { return Some(Encounter::Counted) };
            self.passes_left = left;
        }
        self.looked_at.insert(current);
        let (thread, milestones) = &interests.milestones;
        let milestone = milestones.get(&pc);
        let is_reached = |own: &Milestone| {
            let value = self.registers().for_unwinding().get(usize::from(own.register)).copied();
            *thread == current && value >= Some(own.least)
        };
        if interests.stepped == Some(current) || milestone.is_some_and(is_reached) {
            Some(Encounter::Instruction)
        } else if interests.breakpoints.contains(&pc) && self.tape.can_break_at(pc) {
            Some(Encounter::Breakpoint)
        } else {
            milestone.filter(|_| !self.missed.insert(pc)).map(|_| Encounter::NearMiss)
        }
    }

    fn breakpoints_for(&self, interests: &Interests) -> BTreeMap<u64, Option<Screen>> {
        let mut all = screened(interests.breakpoints.iter().copied(), &interests.sieves);
        for (address, Milestone { register, least, .. }) in &interests.milestones.1 {
            let is_screened = self.missed.contains(address) && *least > 0 && !all.contains_key(address);
            all.insert(*address, is_screened.then_some(Screen::AtLeast(*register, *least)));
        }
        all.retain(|address, _| self.tape.can_break_at(*address));
        all
    }

    /// Gives the process the current thread's registers, lets it run, and takes them back.
    pub(super) fn resume(&mut self, leash: Leash, may_take_long: bool) -> Outcome<Halting> {
        let thread = self.fork.thread();
        self.registers().outside_call().give_to(thread)?;
        thread.resume(leash, 0)?;
        let wakeup = match may_take_long.then(|| self.fork.waiter.next(&|other| other == thread.0, None)) {
            Some(Awoken::By(_, wakeup)) => wakeup,
            Some(_) => {
                thread.interrupt()?;
                self.fork.waiter.soon(thread)?
            }
            None => self.fork.waiter.soon(thread)?,
        };
        if matches!(wakeup, Wakeup::Ended(_)) {
            self.fork.waiter.put_back(thread.0, wakeup);
            return Err(ReplayFailure::Stuck);
        }
        let found = General::of(thread)?;
        if wakeup == Wakeup::Call {
            self.set_registers(found.entered());
            return Ok(Halting::Call);
        }
        self.set_registers(found.outside_call());
        let Wakeup::Signal(_) = wakeup else { return Ok(Halting::Other) };
        let info = Siginfo(thread.signal_info()?);
        Ok(if info.is_from_debug_register() {
            Halting::Debug(watches::triggered(thread, &self.lookouts.hardware)?.map(|watch| watch.address))
        } else if info.is_fault() {
            Halting::Fault(info)
        } else {
            Halting::Other
        })
    }

    pub(super) fn go(&mut self) -> Outcome<Moved> {
        let counter = self.traps.counter();
        if let Some(counter) = counter {
            self.fork.write(counter, &self.passes_left.to_le_bytes())?;
        }
        let mut halting = self.resume(Leash::ToSkippedCall, true)?;
        let mut watched = None;
        let is_in_place = loop {
            let registers = self.registers();
            let fault = match halting {
                Halting::Call => break true,
                Halting::Fault(info) => Some(info),
                Halting::Debug(address) => {
                    watched = watched.or(address);
                    None
                }
                Halting::Other => None,
            };
            let spot = self.traps.spot_of(registers.pc(), fault);
            let (Spot::Before(pc) | Spot::Trapped(pc) | Spot::Faulted(pc) | Spot::Inside(pc)) = spot;
            self.set_registers(registers.at(pc));
            match spot {
                Spot::Faulted(_) => break true,
                Spot::Inside(_) => halting = self.resume(Leash::StepSkippingCall, false)?,
                Spot::Before(_) | Spot::Trapped(_) => {
                    halting = Halting::Other;
                    break fault.is_some();
                }
            }
        };
        if let Some(counter) = counter {
            self.passes_left = self.fork.word(counter).unwrap_or(0);
        }
        let may_be_repeating = !is_in_place && !self.traps.is_in_the_way(self.registers().pc());
        self.conclude(halting, watched, may_be_repeating)
    }

    pub(super) fn step(&mut self) -> Outcome<Moved> {
        self.traps.lift(&self.fork);
        let pc = self.registers().pc();
        let halting = loop {
            match self.resume(Leash::StepSkippingCall, false)? {
                Halting::Other if self.registers().pc() == pc => {}
                halting => break halting,
            }
        };
        let watched = if let Halting::Debug(address) = halting { address } else { None };
        self.conclude(halting, watched, self.registers().pc() == pc)
    }

    fn conclude(&mut self, halting: Halting, mut watched: Option<u64>, may_be_repeating: bool) -> Outcome<Moved> {
        match halting {
            Halting::Call => return Ok(Moved::Arrived(None)),
            Halting::Fault(info) if info.number() == libc::SIGSEGV && self.lookouts.guards(info.address()) => {
                return self.pass_guard(info.address());
            }
            Halting::Fault(info) => return Ok(Moved::Arrived(Some(info))),
            Halting::Debug(_) | Halting::Other => {}
        }
        if let Some(exits) = self.fork.ways_out(&self.registers(), may_be_repeating) {
            self.traps.lift(&self.fork);
            let mut planted = CodeOverlay::default();
            planted.put_traps(&self.fork.memory, exits);
            let halting = loop {
                match self.resume(Leash::ToSkippedCall, false)? {
                    Halting::Debug(address) => watched = watched.or(address),
                    Halting::Other => {}
                    halting => break halting,
                }
            };
            let exit = self.registers().pc().wrapping_sub(1);
            let is_out =
                matches!(halting, Halting::Fault(info) if info.is_from_trap_instruction() && planted.covers(exit));
            planted.lift(&self.fork.memory);
            if !is_out {
                return self.conclude(halting, watched, false);
            }
            self.set_registers(self.registers().at(exit));
        }
        // What a routine has written counts as written by its caller.
        if watched.is_some() && self.fork.area.routines().contains(&self.registers().pc()) {
            self.resume(Leash::StepSkippingCall, false)?;
        }
        Ok(Moved::Between(watched.map(|address| Encounter::Watch(address, None))))
    }

    /// The thread's next instruction writes to a guarded page, at `address` or just before.
    fn pass_guard(&mut self, address: u64) -> Outcome<Moved> {
        self.traps.lift(&self.fork);
        let written =
            about_to_write(&self.fork.memory, &self.registers()).unwrap_or_else(|| Vec::from([span(address, 1)]));
        let mut touched = written.iter().find_map(|range| self.lookouts.touched_by(range));
        if self.fork.area.is_in_routine(&self.registers()) {
            // It goes on to write a whole time.
            touched = touched.or_else(|| self.lookouts.touched_by(&span(address, 2 * WORD as u64)));
        }
        self.lookouts.unguard(&self.fork)?;
        Ok(match (self.step()?, touched) {
            (Moved::Between(_), Some(address)) => self.conclude(Halting::Other, Some(address), false)?,
            (Moved::Between(_), None) => Moved::Between(Some(Encounter::NearMiss)),
            (arrived, _) => arrived,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Halting {
    Call,
    /// After a step or an access, with the address of the watchpoint.
    Debug(Option<u64>),
    Fault(Siginfo),
    Other,
}
