//! What a shuffled run remembers of its threads' turns.

use super::heat::TrapHeat;
use super::rota::Rota;
use super::stacks::CallPaths;
use super::strategy::Strategy;
use crate::model::{ForcedSwitch, Pid, SwitchPoint, ThreadAtPoint, ThreadOrder};
use crate::os;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

/// A thread gives way after this many points, or after it has been in the same state at this many.
const LONGEST_TURN: u32 = 20_000;
const SHORT_POLL: u32 = 100;
/// A thread that passes no point is looked at this often, and gives way once it has had this much of a processor.
const LOOK_EVERY: Duration = Duration::from_millis(10);
const SPIN_SECONDS: f64 = 0.015;
pub const MAX_PATHS: usize = 1 << 20;

pub struct Shuffler {
    pub strategy: Strategy,
    pub rota: Rota,
    pub paths: CallPaths,
    /// By the thread's number and the path.
    pub passes: HashMap<(usize, u64), u64>,
    /// By the lock or atomic.
    uses: HashMap<u64, u64>,
    pub switches: Vec<ForcedSwitch>,
    /// The index of the switch that each thread is held back by.
    pub held_by: BTreeMap<Pid, usize>,
    pub before_exchange: BTreeSet<Pid>,
    /// The point at the end of each thread's present call.
    pub after_call: BTreeMap<Pid, SwitchPoint>,
    /// A call has been made, which may have woken threads that have yet to say so.
    pub is_unsettled: bool,
    turn: ShuffledTurn,
    pub heat: TrapHeat,
    pub has_called: bool,
}

#[derive(Default)]
struct ShuffledTurn {
    points: u32,
    states: HashMap<u64, u32>,
    /// The program's age at the latest point or look, and its processor time at the first look since a point.
    last_seen: Duration,
    seconds_at_look: Option<f64>,
}

impl Shuffler {
    pub fn new(order: ThreadOrder) -> Self {
        Self {
            strategy: Strategy(order),
            rota: Rota::default(),
            paths: CallPaths::default(),
            passes: HashMap::new(),
            uses: HashMap::new(),
            switches: Vec::new(),
            held_by: BTreeMap::new(),
            before_exchange: BTreeSet::new(),
            after_call: BTreeMap::new(),
            is_unsettled: false,
            turn: ShuffledTurn::default(),
            heat: TrapHeat::default(),
            has_called: false,
        }
    }

    /// The age at which a thread that has passed no point is looked at.
    pub fn next_look(&self) -> Duration {
        self.turn.last_seen + LOOK_EVERY
    }

    pub fn begin_turn(&mut self, age: Duration) {
        self.turn = ShuffledTurn { last_seen: age, ..ShuffledTurn::default() };
    }

    pub fn count_point(&mut self, state: u64, age: Duration) {
        // A loop whose counter is not on the stack looks like polling, so some seeds let it be.
        let longest_poll = if self.strategy.dice(&[]).is_multiple_of(3) { LONGEST_TURN } else { SHORT_POLL };
        let turn = &mut self.turn;
        (turn.last_seen, turn.seconds_at_look) = (age, None);
        turn.points += 1;
        let alike = turn.states.entry(state).or_default();
        *alike += 1;
        if *alike >= longest_poll || turn.points >= LONGEST_TURN {
            self.rota.is_yielding = true;
            self.begin_turn(age);
        }
    }

    pub fn count_use(&mut self, object: u64) -> u64 {
        if self.uses.len() >= MAX_PATHS {
            self.uses.clear();
        }
        let uses = self.uses.entry(object).or_default();
        std::mem::replace(uses, *uses + 1)
    }

    /// The clock does not tell a thread that spins from one that a busy machine has kept waiting.
    pub fn look_for_spin(&mut self, process: Pid, age: Duration) {
        let seconds = os::cpu_seconds(process).unwrap_or(0.0);
        self.turn.last_seen = age;
        if seconds - *self.turn.seconds_at_look.get_or_insert(seconds) >= SPIN_SECONDS {
            self.rota.is_yielding = true;
            self.turn.seconds_at_look = None;
        }
    }

    /// Another thread has come to a place for the first time.
    pub fn tell_held(&mut self, news: &ThreadAtPoint) {
        for index in self.held_by.values() {
            let ForcedSwitch { held, other, .. } = &mut self.switches[*index];
            if !other.as_ref().is_some_and(|other| other.object.is_some() && other.object == held.object) {
                *other = Some(news.clone());
            }
        }
    }
}
