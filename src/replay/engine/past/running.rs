//! Running a replay forwards, and checking it against the recording at each event.

use super::interests::{Encounter, Interests};
use super::moving::Moved;
use super::replayer::Replayer;
use crate::model::ReplayFailure;
use crate::os;
use crate::replay::engine::event::{Recorded, ThreadArrival};
use crate::replay::engine::landmark::{Landmark, MAX_WITNESSES, differences, hash_of, witnesses_among};
use crate::replay::engine::orders::{Siginfo, screened};
use crate::replay::engine::timeline::Mark;
use crate::replay::engine::traps::Wanted;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::probes::{Filter, READ_LENGTH, TrapScreen, has_room_for_jump};
use crate::replay::engine::x86_64::registers::{Extended, WORD};
use crate::replay::messages::Milestone;
use std::collections::BTreeMap;
use std::time::Instant;

/// How many witnesses are learnt from one state that only looked like a mark's.
const WITNESSES_AT_ONCE: usize = 16;

/// Where the present run of the current thread ends.
#[derive(Clone, Copy)]
enum SoughtMoment<'a> {
    Mark(&'a Mark),
    Landmark(&'a Landmark),
    /// It comes by itself.
    Event,
}

impl Replayer {
    /// `goal` must be the next mark. When it is interrupted, it stands at a moment from which it can go on.
    pub fn run(&mut self, goal: &Mark, interests: &Interests) -> Outcome<Encounter> {
        let start = Instant::now();
        let outcome = self.run_events(goal, interests);
        self.elapsed += start.elapsed();
        // A mark is known by its fork's memory, so one that has lost it is run past.
        if outcome.is_err() && goal.fork.as_ref().is_some_and(|fork| os::is_dying(fork.pid)) {
            return Err(ReplayFailure::Killed);
        }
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
                _ if is_last => SoughtMoment::Mark(goal),
                Some(ThreadArrival::Landmark(landmark)) => SoughtMoment::Landmark(landmark),
                _ => SoughtMoment::Event,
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

    fn has_arrived(&self, until: &ThreadArrival, signal: Option<Siginfo>) -> bool {
        match (until, signal) {
            (ThreadArrival::Call { registers, input, hash }, None) => {
                registers.agrees_with(&self.registers())
                    && registers.call() == self.registers().call()
                    && hash_of(&self.fork, &input.iter().cloned().collect()) == *hash
            }
            (ThreadArrival::Fault { registers, signal }, Some(info)) => {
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

    fn filter_for(&self, sought: SoughtMoment<'_>) -> Option<Filter> {
        match sought {
            SoughtMoment::Event => None,
            SoughtMoment::Landmark(landmark) => Some(landmark.filter()),
            SoughtMoment::Mark(mark) => {
                let thread = mark.moment.threads.get(&mark.moment.current)?;
                let cursor = self.fork.area.cursor();
                let mut witnesses = Vec::from([(cursor, mark.fork.as_ref()?.word(cursor)?)]);
                witnesses.extend(mark.witnesses.borrow().iter());
                Some(Filter { registers: thread.registers, numbers: thread.extended.numbers(), witnesses })
            }
        }
    }

    fn is_at(&mut self, sought: SoughtMoment<'_>, filter: &Filter) -> Outcome<bool> {
        if !self.registers().agrees_with(&filter.registers)
            || filter.witnesses.iter().any(|(address, value)| self.fork.word(*address).unwrap_or(0) != *value)
            || Extended::of(self.fork.thread())?.numbers() != filter.numbers
        {
            return Ok(false);
        }
        self.traps.lift(&self.fork);
        Ok(match sought {
            SoughtMoment::Event => false,
            SoughtMoment::Landmark(landmark) => hash_of(&self.fork, &landmark.memory) == landmark.hash,
            SoughtMoment::Mark(mark) => self.has_memory_of(mark),
        })
    }

    /// Ends between two events with no encounter when it has found what is sought.
    fn run_thread(&mut self, sought: SoughtMoment<'_>, interests: &Interests) -> Outcome<Moved> {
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

            self.moment.has_run = true;
            self.looked_at.remove(&current);
            let moved = match self.survey {
                Some(_) => self.go_translated(filter.as_ref(), interests)?,
                None => self.go_in_place(filter.as_ref(), interests)?,
            };
            if !matches!(moved, Moved::Between(None)) {
                return Ok(moved);
            }
        }
    }

    fn go_in_place(&mut self, filter: Option<&Filter>, interests: &Interests) -> Outcome<Moved> {
        let pc = self.registers().pc();
        self.lookouts.post(&self.fork, &interests.watches)?;
        if let Some((time, steps)) = self.alarm.filter(|(time, _)| *time <= Instant::now()) {
            self.traps.lift(&self.fork);
            if steps == 0 || has_room_for_jump(&self.fork.memory.read(pc, READ_LENGTH)) {
                self.alarm = None;
                return Ok(Moved::Between(Some(if steps == 0 { Encounter::NoAlarm } else { Encounter::Alarm })));
            }
            self.alarm = Some((time, steps - 1));
            return self.step();
        }
        if interests.stepped == Some(self.moment.current) || self.fork.area.range().contains(&pc) {
            return self.step();
        }
        let breakpoints = self.breakpoints_for(interests);
        self.plant(Wanted { breakpoints, filter: filter.cloned(), counted: interests.counted })?;
        if self.traps.is_in_the_way(pc) { self.step() } else { self.go() }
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

    fn breakpoints_for(&self, interests: &Interests) -> BTreeMap<u64, Option<TrapScreen>> {
        let mut all = screened(interests.breakpoints.iter().copied(), &interests.sieves);
        for (address, Milestone { register, least, .. }) in &interests.milestones.1 {
            let is_screened = self.missed.contains(address) && *least > 0 && !all.contains_key(address);
            all.insert(*address, is_screened.then_some(TrapScreen::AtLeast(*register, *least)));
        }
        all.retain(|address, _| self.tape.can_break_at(*address));
        all
    }
}
