//! Searching backwards: the stretches between marks are replayed, from the latest to the earliest.
//!
//! Each stop costs microseconds, so a stretch with many is not run through. Its busiest instruction is counted instead,
//! and marks are made ever closer to its last pass.

use super::interests::{Encounter, Interests};
use super::replayer::Replayer;
use crate::model::{Author, ReplayFailure};
use crate::replay::engine::tape::Tape;
use crate::replay::engine::timeline::{Mark, Timeline};
use crate::replay::engine::waiter::Outcome;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

const MAX_STOPS: usize = 256;
/// Each mark is this many times as many passes from the end as the next.
const SPLIT: u64 = 24;
/// A hit gets a mark if replaying up to it takes longer than this.
const WORTH_A_MARK: Duration = Duration::from_millis(8);
const RUN_UP: Duration = Duration::from_millis(15);
/// A replay runs this many times as long as a mark for a run-up costs.
const RUN_UP_SHARE: u32 = 12;
const STEPS_TO_RUN_UP: u32 = 60;

/// A hit, as the way to it.
struct Route {
    from: Rc<Mark>,
    /// `from` was made at a hit, which does not count again.
    is_past_hit: bool,
    /// How many hits come first, with this one the last. 0 if `from` is it.
    hits: usize,
    to: Rc<Mark>,
    encounter: Encounter,
    before: Vec<u8>,
}

enum Scanned {
    /// With `is_first`, no earlier stretch is of interest.
    Whole {
        routes: Vec<Route>,
        is_first: bool,
    },
    TooBusyAt(u64),
}

pub struct SearchHit {
    pub replayer: Replayer,
    pub encounter: Encounter,
    /// What the first watch held before.
    pub before: Vec<u8>,
}

pub struct Search {
    interests: Interests,
    tape: Rc<Tape>,
    /// It goes back only to where the first watch's memory was mapped. Whatever had the address before was another thing.
    pub ends_with_memory: bool,
    /// Each hit has a mark shortly before it, from which its last instructions can be retraced at little cost.
    pub leaves_run_ups: bool,
    /// All hits after this mark have been found.
    end: Rc<Mark>,
    found: Vec<Route>,
}

/// The stops of one scan.
#[derive(Default)]
struct StopTally {
    /// By their instructions: how many, and which stop was the latest.
    places: HashMap<u64, (usize, usize)>,
    stops: usize,
    hits: usize,
}

impl StopTally {
    /// Returns the busiest instruction once the stretch is better split. That helps little where near misses are spread.
    fn add(&mut self, pc: u64, is_hit: bool) -> Option<u64> {
        self.stops += 1;
        self.hits += usize::from(is_hit);
        let own = self.places.entry(pc).or_default();
        *own = (own.0 + 1, self.stops);
        if own.0 <= MAX_STOPS && self.hits <= MAX_STOPS {
            return None;
        }
        // Of equals the latest, which leaves least to search.
        self.places.iter().max_by_key(|(_, tally)| **tally).map(|(place, _)| *place)
    }
}

impl Search {
    pub fn new(end: Rc<Mark>, interests: Interests, tape: Rc<Tape>) -> Self {
        Self { interests, tape, ends_with_memory: false, leaves_run_ups: false, end, found: Vec::new() }
    }

    /// A replay at the next hit back. `None` at the start of the recording.
    pub fn next(&mut self, timeline: &mut Timeline) -> Outcome<Option<SearchHit>> {
        loop {
            if let Some(route) = self.found.pop() {
                return self.follow(route).map(Some);
            }
            timeline.thin_before(&self.end);
            let Some(start) = timeline.before(&self.end) else { return Ok(None) };
            match self.scan(&start, timeline)? {
                Scanned::Whole { routes, is_first } => {
                    self.found = routes;
                    self.end = if is_first { timeline.marks[0].clone() } else { start };
                }
                Scanned::TooBusyAt(busiest) => self.split(busiest, timeline)?,
            }
        }
    }

    fn watched_bytes(&self, replayer: &Replayer) -> Vec<u8> {
        self.interests.watches.first().map(|watch| replayer.fork.read(&watch.range)).unwrap_or_default()
    }

    /// A stop that only looks like the end counts as a hit, though a sieve might have let it pass. The end learns from it,
    /// so a second replay need not stop there.
    fn may_not_recur(&self, replayer: &Replayer) -> bool {
        let (registers, end) = (replayer.registers(), &self.end.moment);
        self.interests.sieves.iter().any(|sieve| sieve.site == registers.pc())
            && end.threads.get(&end.current).is_some_and(|thread| thread.registers.agrees_with(&registers))
    }

    fn scan(&self, start: &Rc<Mark>, timeline: &mut Timeline) -> Outcome<Scanned> {
        let mut replayer = Replayer::from(start, &self.tape)?;
        let mut routes = Vec::new();
        let mut tally = StopTally::default();
        let mut hits = 0;
        let mut is_past_hit = false;
        let mut before = self.watched_bytes(&replayer);
        let mut is_first = self.ends_with_memory && before.is_empty();
        let mut idle = Duration::ZERO;
        let mut run_up = None;
        let mut run_up_length = RUN_UP;
        loop {
            let elapsed = replayer.elapsed;
            if self.leaves_run_ups {
                replayer.alarm.get_or_insert((Instant::now() + run_up_length, STEPS_TO_RUN_UP));
            }
            let encounter = replayer.run(&self.end, &self.interests)?;
            if encounter == Encounter::Alarm {
                let start = Instant::now();
                if let Some(earlier) = run_up.replace(replayer.mark(timeline)?) {
                    timeline.remove(earlier);
                }
                run_up_length = RUN_UP.max(start.elapsed() * RUN_UP_SHARE);
                (hits, idle, is_past_hit) = (0, Duration::ZERO, false);
            }
            if matches!(encounter, Encounter::Alarm | Encounter::NoAlarm) {
                continue;
            }
            if encounter == Encounter::Goal {
                return Ok(Scanned::Whole { routes, is_first });
            }
            if encounter == Encounter::Remapped {
                before = self.watched_bytes(&replayer);
                if self.ends_with_memory && before.is_empty() {
                    routes.clear();
                    is_first = true;
                }
                continue;
            }
            // Where the debugger has written, the thread need not pass again.
            if !matches!(encounter, Encounter::Watch(_, Some(Author::Debugger)))
                && let Some(busiest) = tally.add(replayer.registers().pc(), encounter != Encounter::NearMiss)
            {
                return Ok(Scanned::TooBusyAt(busiest));
            }
            idle += replayer.elapsed - elapsed;
            if encounter == Encounter::NearMiss {
                continue;
            }
            hits += 1;
            if idle > WORTH_A_MARK || self.may_not_recur(&replayer) {
                replayer.mark(timeline)?;
                run_up = None;
                (hits, idle, is_past_hit) = (0, Duration::ZERO, !matches!(encounter, Encounter::Watch(..)));
            }
            let before = std::mem::replace(&mut before, self.watched_bytes(&replayer));
            routes.push(Route {
                from: replayer.previous.clone(),
                is_past_hit,
                hits,
                to: self.end.clone(),
                encounter,
                before,
            });
        }
    }

    fn split(&self, place: u64, timeline: &mut Timeline) -> Outcome<()> {
        let start = timeline.before(&self.end).ok_or(ReplayFailure::Stuck)?;
        let counting = Interests { counted: Some(place), ..Interests::default() };
        let mut counter = Replayer::from(&start, &self.tape)?;
        counter.passes_left = u64::MAX;
        counter.run(&self.end, &counting)?;
        let Some(last) = (u64::MAX - counter.passes_left).checked_sub(1) else { return Ok(()) };
        drop(counter);

        let distances = std::iter::successors(Some(SPLIT), |distance| distance.checked_mul(SPLIT));
        let mut passes: Vec<u64> =
            [0].into_iter().chain(distances).map_while(|distance| last.checked_sub(distance)).collect();
        passes.reverse();
        let mut replayer = Replayer::from(&start, &self.tape)?;
        let mut done = 0;
        for pass in passes {
            replayer.passes_left = pass - done;
            if replayer.run(&self.end, &counting)? != Encounter::Counted {
                return Err(ReplayFailure::Diverged(place));
            }
            replayer.mark(timeline)?;
            done = pass;
        }
        Ok(())
    }

    fn follow(&self, route: Route) -> Outcome<SearchHit> {
        let mut replayer = Replayer::from(&route.from, &self.tape)?;
        if route.is_past_hit {
            replayer.looked_at.insert(replayer.moment.current);
        }
        let mut hits = 0;
        while hits < route.hits {
            match replayer.run(&route.to, &self.interests)? {
                Encounter::Goal => return Err(ReplayFailure::Diverged(replayer.registers().pc())),
                Encounter::NearMiss | Encounter::Remapped => {}
                _ => hits += 1,
            }
        }
        replayer.show()?;
        Ok(SearchHit { replayer, encounter: route.encounter, before: route.before })
    }
}
