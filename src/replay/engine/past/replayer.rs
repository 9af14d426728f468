//! One replay: a fork of a checkpoint, and where in the recording it is.

use super::guards::Lookouts;
use crate::model::{Pid, ReplayFailure};
use crate::replay::engine::ranges::Ranges;
use crate::replay::engine::space::Fork;
use crate::replay::engine::tape::Tape;
use crate::replay::engine::timeline::{Mark, Moment, Timeline};
use crate::replay::engine::translation::{CacheLayout, CodeCache};
use crate::replay::engine::traps::{PlantedTraps, Wanted};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

pub struct Replayer {
    pub fork: Fork,
    /// The current thread's extended registers are the process's, and may be stale here.
    pub moment: Moment,
    /// The latest mark of the timeline that is not after this moment.
    pub previous: Rc<Mark>,
    /// The threads whose next instruction has been told of.
    pub looked_at: BTreeSet<Pid>,
    pub passes_left: u64,
    /// How long it has run since `previous`.
    pub elapsed: Duration,
    /// When it is to stop, and how many steps it may then take to get to a good place.
    pub(super) alarm: Option<(Instant, u32)>,
    pub(super) tape: Rc<Tape>,
    pub(super) traps: PlantedTraps,
    pub(super) lookouts: Lookouts,
    /// The milestones that other activations have passed, which are worth a screen.
    pub(super) missed: BTreeSet<u64>,
    /// The offset of the event whose buffer the process has.
    pub(super) loaded: Option<u64>,
    /// The translation that it runs from, if it does.
    pub(super) survey: Option<Box<CodeCache>>,
    /// By the threads that have stopped in their midst, and where.
    pub(super) begun_blocks: BTreeMap<(Pid, u64), u32>,
}

impl Replayer {
    pub fn from(mark: &Rc<Mark>, tape: &Rc<Tape>) -> Outcome<Self> {
        let fork = mark.fork.as_ref().ok_or(ReplayFailure::Stuck)?.copy()?;
        if let Some(thread) = mark.moment.threads.get(&mark.moment.current) {
            thread.extended.give_to(fork.thread())?;
        }
        Ok(Self {
            fork,
            moment: mark.moment.clone(),
            previous: mark.clone(),
            looked_at: BTreeSet::new(),
            passes_left: 0,
            elapsed: Duration::ZERO,
            alarm: None,
            tape: tape.clone(),
            traps: PlantedTraps::default(),
            lookouts: Lookouts::default(),
            missed: BTreeSet::new(),
            loaded: None,
            survey: None,
            begun_blocks: BTreeMap::new(),
        })
    }

    pub fn registers(&self) -> General {
        self.moment.threads.get(&self.moment.current).map(|thread| thread.registers).unwrap_or_default()
    }

    pub(super) fn set_registers(&mut self, registers: General) {
        if let Some(thread) = self.moment.threads.get_mut(&self.moment.current) {
            thread.registers = registers;
        }
    }

    pub(super) fn diverged(&self) -> ReplayFailure {
        ReplayFailure::Diverged(self.registers().pc())
    }

    pub(super) fn save_extended(&mut self) -> Outcome<()> {
        if let Some(thread) = self.moment.threads.get_mut(&self.moment.current) {
            thread.extended = Rc::new(Extended::of(self.fork.thread())?);
        }
        Ok(())
    }

    pub(super) fn switch_to(&mut self, id: Pid) -> Outcome<()> {
        self.save_extended()?;
        self.moment.current = id;
        let thread = self.moment.threads.get(&id).ok_or_else(|| self.diverged())?;
        Ok(thread.extended.give_to(self.fork.thread())?)
    }

    /// Makes the process and [`Self::moment`] fit to be looked at.
    pub fn show(&mut self) -> Outcome<()> {
        self.traps.lift(&self.fork);
        self.save_extended()
    }

    /// The current thread, unless that has just ended.
    pub fn shown_thread(&self) -> Pid {
        let Moment { current, threads, .. } = &self.moment;
        if threads.contains_key(current) { *current } else { threads.keys().next().copied().unwrap_or(*current) }
    }

    /// Takes all of ours out of the process.
    pub(super) fn clear(&mut self) -> Outcome<()> {
        self.lookouts.forget_pages(&self.fork)?;
        self.discard_traps()
    }

    pub(super) fn discard_traps(&mut self) -> Outcome<()> {
        self.traps.discard(&self.fork, &|number, arguments| self.fork.make(number, arguments))
    }

    pub(super) fn plant(&mut self, wanted: Wanted) -> Outcome<()> {
        self.traps.plant(&self.fork, &|number, arguments| self.fork.make(number, arguments), wanted)
    }

    pub fn end_survey(&mut self) -> Outcome<()> {
        self.begun_blocks.clear();
        match self.survey.take() {
            Some(_) => CacheLayout::unmap(&self.fork),
            None => Ok(()),
        }
    }

    /// A mark that is in no timeline.
    pub fn snapshot(&mut self, written: Ranges, age: Duration) -> Outcome<Rc<Mark>> {
        self.end_survey()?;
        self.clear()?;
        self.save_extended()?;
        Ok(Mark::new(self.moment.clone(), Some(self.fork.copy()?), written, age))
    }

    /// Adds a mark for this moment to the timeline.
    pub fn mark(&mut self, timeline: &mut Timeline) -> Outcome<Rc<Mark>> {
        self.end_survey()?;
        self.clear()?;
        let next = timeline.after(&self.previous).map_or(self.previous.age, |next| next.age);
        let age = (self.previous.age + self.elapsed).min(next);
        let mark = self.snapshot(self.fork.written_pages(self.fork.thread())?, age)?;
        timeline.insert_after(&self.previous, mark.clone());
        self.pass(mark.clone());
        Ok(mark)
    }

    /// For a mark that it has come to.
    pub fn pass(&mut self, mark: Rc<Mark>) {
        self.previous = mark;
        self.elapsed = Duration::ZERO;
    }
}
