//! A run whose threads change places where a seed says, and nowhere else that can be helped.

use super::heat::TrapHeat;
use super::rota::Rota;
use super::scheduling::{Choice, can_run};
use super::stacks::CallPaths;
use super::state::{Doing, Front};
use super::strategy::Strategy;
use crate::model::{ForcedSwitch, Pid, SwitchPoint, Syscall, ThreadAtPoint, ThreadOrder};
use crate::os::{self, Tracee};
use crate::replay::engine::calls::{Blocking, PlannedCall};
use crate::replay::engine::orders::Orders;
use crate::replay::engine::space::Space;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{General, WORD};
use libc::{FUTEX_CLOCK_REALTIME, FUTEX_CMD_MASK, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE, FUTEX_WAKE_BITSET};
use nix::time::{ClockId, clock_gettime};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// A thread gives way after this many points, or after it has been in the same state at this many.
const LONGEST_TURN: u32 = 20_000;
const SHORT_POLL: u32 = 100;
/// A thread that passes no point is looked at this often, and gives way once it has had this much of a processor.
const LOOK_EVERY: Duration = Duration::from_millis(10);
const SPIN_SECONDS: f64 = 0.015;
const SETTLING: Duration = Duration::from_micros(50);
const MAX_SWITCHES: usize = 300;
const MAX_PATHS: usize = 1 << 20;

pub struct Shuffler {
    strategy: Strategy,
    rota: Rota,
    paths: CallPaths,
    /// By the thread's number and the path.
    passes: HashMap<(usize, u64), u64>,
    /// By the lock or atomic.
    uses: HashMap<u64, u64>,
    switches: Vec<ForcedSwitch>,
    /// The index of the switch that each thread is held back by.
    held_by: BTreeMap<Pid, usize>,
    pub before_exchange: BTreeSet<Pid>,
    /// The point at the end of each thread's present call.
    after_call: BTreeMap<Pid, SwitchPoint>,
    /// A call has been made, which may have woken threads that have yet to say so.
    is_unsettled: bool,
    turn: ShuffledTurn,
    pub heat: TrapHeat,
    has_called: bool,
}

#[derive(Default)]
struct ShuffledTurn {
    points: u32,
    states: HashMap<u64, u32>,
    /// The program's age at the latest point or look, and its processor time at the first look since a point.
    last_seen: Duration,
    seconds_at_look: Option<f64>,
}

/// How long a call is to sleep at most, and the futex that can wake it.
fn sleep_of(call: &Syscall, space: &Space) -> Option<(Duration, Option<u64>)> {
    let time_at = |address: u64| {
        let (seconds, nanoseconds) = (space.word(address)?, space.word(address.checked_add(WORD as u64)?)?);
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds))
    };
    // Whole milliseconds, so that the time since the program has read the clock makes no difference.
    let until = |address: u64, clock: i32| {
        let left = time_at(address)?.saturating_sub(clock_gettime(ClockId::from_raw(clock)).ok()?.into());
        Some(Duration::from_millis(u64::try_from(left.as_micros().div_ceil(1000)).unwrap_or(u64::MAX)))
    };
    let [first, second, third, fourth, ..] = call.args;
    Some(match (call.number as i64, second as i32 & FUTEX_CMD_MASK) {
        (libc::SYS_nanosleep, _) => (time_at(first)?, None),
        (libc::SYS_clock_nanosleep, libc::TIMER_ABSTIME) => (until(third, first as i32)?, None),
        (libc::SYS_clock_nanosleep, _) => (time_at(third)?, None),
        (libc::SYS_futex, FUTEX_WAIT) => (time_at(fourth)?, Some(first)),
        (libc::SYS_futex, FUTEX_WAIT_BITSET) => {
            let is_real = second as i32 & FUTEX_CLOCK_REALTIME != 0;
            (until(fourth, if is_real { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC })?, Some(first))
        }
        _ => return None,
    })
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

    fn count_point(&mut self, state: u64, age: Duration) {
        // A loop whose counter is not on the stack looks like polling, so some seeds let it be.
        let longest_poll = if self.strategy.dice(&[]).is_multiple_of(3) { LONGEST_TURN } else { SHORT_POLL };
        let turn = &mut self.turn;
        (turn.last_seen, turn.seconds_at_look) = (age, None);
        turn.points += 1;
        let alike = turn.states.entry(state).or_default();
        *alike += 1;
        if *alike >= longest_poll || turn.points >= LONGEST_TURN {
            self.rota.is_yielding = true;
            self.turn = ShuffledTurn { last_seen: age, ..ShuffledTurn::default() };
        }
    }

    fn count_use(&mut self, object: u64) -> u64 {
        if self.uses.len() >= MAX_PATHS {
            self.uses.clear();
        }
        let uses = self.uses.entry(object).or_default();
        std::mem::replace(uses, *uses + 1)
    }

    /// The clock does not tell a thread that spins from one that a busy machine has kept waiting.
    fn look_for_spin(&mut self, process: Pid, age: Duration) {
        let seconds = os::cpu_seconds(process).unwrap_or(0.0);
        self.turn.last_seen = age;
        if seconds - *self.turn.seconds_at_look.get_or_insert(seconds) >= SPIN_SECONDS {
            self.rota.is_yielding = true;
            self.turn.seconds_at_look = None;
        }
    }

    /// Another thread has come to a place for the first time.
    fn tell_held(&mut self, news: &ThreadAtPoint) {
        for index in self.held_by.values() {
            let ForcedSwitch { held, other, .. } = &mut self.switches[*index];
            if !other.as_ref().is_some_and(|other| other.object.is_some() && other.object == held.object) {
                *other = Some(news.clone());
            }
        }
    }
}

impl Front {
    pub fn forced_switches(&self) -> Vec<ForcedSwitch> {
        self.shuffler.as_ref().map(|shuffler| shuffler.switches.clone()).unwrap_or_default()
    }

    pub(super) fn is_in_own_code(&mut self, pc: u64) -> bool {
        self.shuffler.as_mut().is_some_and(|shuffler| shuffler.paths.is_own(self.current, pc))
    }

    /// Returns whether the current thread is held back there.
    pub(super) fn pass_point(&mut self, point: SwitchPoint, registers: &General, object: Option<u64>) -> bool {
        let (current, thread) = (self.current, self.thread().state.number);
        let ids = self.thread_ids();
        let Some(shuffler) = self.shuffler.as_mut() else { return false };
        let (path, state) = shuffler.paths.of(&self.space, current, registers);
        shuffler.count_point(state, self.pacing.age);
        shuffler.rota.keep_to(&ids);
        let can_run = |id: Pid| self.threads.get(&id).is_some_and(can_run);
        let uses = object.map_or(0, |object| shuffler.count_use(object));
        let is_of_interest = path.is_in_own_code || point == SwitchPoint::ThreadStart;
        let (key, has_other) = (path.hash.wrapping_add(point as u64), shuffler.rota.has_other(current, &can_run));
        let is_usable = is_of_interest && has_other && shuffler.passes.len() < MAX_PATHS;
        shuffler.heat.count(has_other, is_usable && !shuffler.passes.contains_key(&(thread, key)));
        if !is_usable {
            return false;
        }
        let passes = shuffler.passes.entry((thread, key)).or_default();
        let pass = std::mem::replace(passes, *passes + 1);
        let here = || ThreadAtPoint { thread, point, stack: path.calls.clone(), object };
        if pass == 0 && path.is_in_own_code {
            shuffler.tell_held(&here());
        }
        let Some(id) =
            shuffler.strategy.switch_at(thread, key, pass, uses).filter(|_| shuffler.switches.len() < MAX_SWITCHES)
        else {
            return false;
        };
        shuffler.held_by.insert(current, shuffler.switches.len());
        shuffler.switches.push(ForcedSwitch { id, held: here(), other: None });
        shuffler.rota.hold_back(current, shuffler.strategy.dice(&[id]), &can_run);
        true
    }

    /// For a call that the current thread is entering.
    pub(super) fn note_call(&mut self, plan: &PlannedCall) {
        let Some(shuffler) = &mut self.shuffler else { return };
        let PlannedCall { call, blocking, .. } = plan;
        (shuffler.is_unsettled, shuffler.has_called) = (true, true);
        if let Some((length, futex)) = sleep_of(call, &self.space) {
            shuffler.rota.begin_sleep(self.current, length, futex);
        }
        let point = match call.number as i64 {
            libc::SYS_clone if call.args[0] as i32 & libc::CLONE_THREAD != 0 => SwitchPoint::AfterSpawn,
            libc::SYS_set_robust_list => SwitchPoint::ThreadStart,
            libc::SYS_sched_yield => return shuffler.rota.is_yielding = true,
            libc::SYS_futex if matches!(call.args[1] as i32 & FUTEX_CMD_MASK, FUTEX_WAKE | FUTEX_WAKE_BITSET) => {
                // A wait whose time has run out unseen is woken as if it had not.
                let is_over = |id: &Pid| self.threads.get(id).is_some_and(can_run);
                return shuffler.rota.sleepers.retain(|id, sleep| sleep.futex != Some(call.args[0]) || !is_over(id));
            }
            libc::SYS_futex => return,
            _ if *blocking == Blocking::Never => return,
            _ => SwitchPoint::AfterCall,
        };
        shuffler.after_call.insert(self.current, point);
    }

    /// For the current thread, before it runs. Returns whether it is held back.
    pub(super) fn pass_end_of_call(&mut self) -> Outcome<bool> {
        if !self.has_run && self.shuffler.as_mut().is_some_and(|shuffler| std::mem::take(&mut shuffler.has_called)) {
            self.put_back_traps();
        }
        let Some(point) = self.shuffler.as_mut().and_then(|shuffler| shuffler.after_call.remove(&self.current)) else {
            return Ok(false);
        };
        if point == SwitchPoint::AfterSpawn && self.births == 2 {
            self.trap_all_atomics()?;
        }
        let registers = self.registers();
        Ok(self.threads.len() > 1 && self.pass_point(point, &registers, None))
    }

    /// Fails with when to ask again, until each thread in a call either sleeps or has returned.
    fn settle(&self) -> Result<(), Option<Instant>> {
        let is_busy = |id: &Pid| {
            matches!(self.threads.get(id).map(|own| &own.doing), Some(Doing::Calling(_))) && !os::is_thread_asleep(*id)
        };
        self.may_switch()?;
        if [self.current].iter().chain(self.threads.keys()).any(is_busy) {
            Err(Some(Instant::now() + SETTLING))
        } else {
            Ok(())
        }
    }

    /// `None` unless the run is shuffled.
    pub(super) fn choose_shuffled(&mut self, orders: &Orders) -> Option<Choice> {
        if self.shuffler.as_ref()?.is_unsettled
            && self.threads.len() > 1
            && let Err(deadline) = self.settle()
        {
            return Some(Choice::Wait(deadline));
        }
        let (current, ids) = (self.current, self.thread_ids());
        let has_offer = self.threads.get(&current).is_some_and(|thread| can_run(thread) && thread.offered.is_some());
        let must_stay = has_offer || (self.is_standing(current) && self.is_about_to_hit(orders));
        let shuffler = self.shuffler.as_mut()?;
        shuffler.is_unsettled = false;
        if must_stay && orders.lets_run(current) {
            return Some(Choice::Run(current));
        }
        if self.has_run && self.pacing.age >= shuffler.next_look() {
            shuffler.look_for_spin(self.space.pid, self.pacing.age);
        }
        let can_run = |id: Pid| self.threads.get(&id).is_some_and(can_run);
        shuffler.rota.keep_to(&ids);
        shuffler.rota.sleepers.retain(|id, sleep| {
            let timed_out = if sleep.futex.is_some() { -i64::from(libc::ETIMEDOUT) } else { 0 };
            let is_returning = matches!(self.threads[id].doing, Doing::Returning(_));
            !can_run(*id) || (is_returning && General::of(Tracee(*id)).is_ok_and(|found| found.result() == timed_out))
        });
        let Some(next) = shuffler.rota.next(current, &can_run, &|id| orders.lets_run(id)) else {
            return Some(Choice::Wait(None));
        };
        shuffler.held_by.remove(&next);
        if next != current {
            shuffler.turn = ShuffledTurn { last_seen: self.pacing.age, ..ShuffledTurn::default() };
        }
        Some(Choice::Run(next))
    }
}
