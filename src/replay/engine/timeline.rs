//! Checkpoints: forks of the program that stand still, in the order of the moments at which they were made.

use super::ranges::Ranges;
use super::space::Fork;
use super::x86_64::registers::{Extended, General};
use crate::model::{Pid, ReplayFailure};
use crate::replay::messages::{RecordedThread, Sight};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

const NEAR: Duration = Duration::from_millis(1);
const KEPT_BEFORE: usize = 12;
const MAX_MARKS: usize = 48;
/// Of the pages that only checkpoints hold.
const MAX_HELD_BYTES: u64 = 1 << 30;

/// All of a moment but its memory.
#[derive(Clone)]
pub struct Moment {
    /// Of the next event.
    pub offset: u64,
    /// The current thread may be somewhere on its way to that event.
    pub has_run: bool,
    pub current: Pid,
    pub threads: BTreeMap<Pid, ThreadAtMoment>,
}

#[derive(Clone, Default)]
pub struct ThreadAtMoment {
    pub registers: General,
    pub extended: Rc<Extended>,
    /// The memory that the kernel may be writing for it.
    pub unsettled: Ranges,
    /// Threads count from 1, in the order of their births.
    pub number: usize,
}

impl Moment {
    pub fn sight(&self, process: Pid, current: Pid) -> Sight {
        let thread = |(id, state): (&Pid, &ThreadAtMoment)| RecordedThread {
            id: *id,
            number: state.number,
            registers: state.registers.for_unwinding(),
            vectors: state.extended.numbers().vectors().into_iter().map(u128::to_le_bytes).collect(),
            thread_pointer: state.registers.thread_pointer(),
        };
        Sight { process, current, threads: self.threads.iter().map(thread).collect() }
    }

    pub fn unsettled(&self) -> Ranges {
        self.threads.values().flat_map(|thread| thread.unsettled.iter()).collect()
    }
}

pub struct Mark {
    pub moment: Moment,
    /// `None` at an event where the program could not be forked. A replay can end at such a mark, but not begin.
    pub fork: Option<Fork>,
    /// At least the pages that were written since the mark before it.
    pub written: RefCell<Ranges>,
    /// The words by which replays have told this moment from those before it.
    pub witnesses: RefCell<Vec<(u64, u64)>>,
    /// About how long the program had run.
    pub age: Duration,
}

impl Mark {
    pub fn sight(&self) -> Result<Sight, ReplayFailure> {
        Ok(self.moment.sight(self.fork.as_ref().ok_or(ReplayFailure::Stuck)?.pid, self.moment.current))
    }

    pub fn new(moment: Moment, fork: Option<Fork>, written: Ranges, age: Duration) -> Rc<Self> {
        Rc::new(Self { moment, fork, written: written.into(), witnesses: RefCell::default(), age })
    }
}

/// Only the last can lack a fork.
#[derive(Default)]
pub struct Timeline {
    pub marks: Vec<Rc<Mark>>,
}

impl Timeline {
    /// For a mark at the front.
    pub fn push(&mut self, mark: Rc<Mark>) {
        let age = mark.age;
        self.marks.pop_if(|last| last.fork.is_none());
        self.marks.push(mark);
        self.thin(age);
    }

    pub fn latest_fork(&self) -> Option<&Fork> {
        self.marks.iter().rev().find_map(|mark| mark.fork.as_ref())
    }

    fn index_of(&self, mark: &Rc<Mark>) -> Option<usize> {
        self.marks.iter().position(|known| Rc::ptr_eq(known, mark))
    }

    pub fn before(&self, mark: &Rc<Mark>) -> Option<Rc<Mark>> {
        self.marks.get(self.index_of(mark)?.checked_sub(1)?).cloned()
    }

    pub fn after(&self, mark: &Rc<Mark>) -> Option<Rc<Mark>> {
        self.marks.get(self.index_of(mark)? + 1).cloned()
    }

    pub fn insert_after(&mut self, earlier: &Rc<Mark>, mark: Rc<Mark>) {
        if let Some(index) = self.index_of(earlier) {
            self.marks.insert(index + 1, mark);
        }
    }

    /// For a search that goes back from `end`. The marks just before that stay, or it could make them again for ever.
    pub fn thin_before(&mut self, end: &Rc<Mark>) {
        let index = self.index_of(end).unwrap_or(0);
        let _in_use = self.marks[index.saturating_sub(KEPT_BEFORE)..index].to_vec();
        self.thin(end.age);
    }

    /// Leaves fewer marks the further they are from the age `focus`. One that is in use elsewhere stays.
    fn thin(&mut self, focus: Duration) {
        loop {
            let held: u64 = self.marks.iter().skip(2).map(|mark| mark.written.borrow().bytes()).sum();
            if self.marks.len() <= MAX_MARKS && held <= MAX_HELD_BYTES {
                return;
            }
            let loss = |index: usize| {
                let gap = self.marks[index + 1].age.abs_diff(self.marks[index - 1].age);
                (gap + NEAR).div_duration_f64(self.marks[index].age.abs_diff(focus) + NEAR)
            };
            // The front's latest fork is how its written pages are known.
            let end = self.marks.iter().rposition(|mark| mark.fork.is_some()).unwrap_or(0);
            let unused = (1..end).filter(|index| Rc::strong_count(&self.marks[*index]) == 1);
            let Some(least) = unused.min_by(|one, other| loss(*one).total_cmp(&loss(*other))) else { return };
            self.remove_at(least);
        }
    }

    fn remove_at(&mut self, index: usize) {
        let dropped = self.marks.remove(index);
        let written = dropped.written.borrow().with(&self.marks[index].written.borrow());
        self.marks[index].written.replace(written);
    }

    /// For one that has a later mark. It stays if it is in use elsewhere.
    pub fn remove(&mut self, mark: Rc<Mark>) {
        if let Some(index) = self.index_of(&mark).filter(|_| Rc::strong_count(&mark) == 2) {
            self.remove_at(index);
        }
    }
}
