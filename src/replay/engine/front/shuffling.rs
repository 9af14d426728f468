//! A run whose threads change places where a seed says, and nowhere else that can be helped.

use super::scheduling::{Choice, can_run};
use super::shuffler::MAX_PATHS;
use super::state::{Doing, Front};
use crate::model::{ForcedSwitch, Pid, SwitchPoint, Syscall, ThreadAtPoint};
use crate::os::{self, Tracee};
use crate::replay::engine::calls::{Blocking, PlannedCall};
use crate::replay::engine::orders::Orders;
use crate::replay::engine::space::Space;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{General, WORD};
use libc::{FUTEX_CLOCK_REALTIME, FUTEX_CMD_MASK, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE, FUTEX_WAKE_BITSET};
use nix::time::{ClockId, clock_gettime};
use std::time::{Duration, Instant};

const SETTLING: Duration = Duration::from_micros(50);
const MAX_SWITCHES: usize = 300;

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
            shuffler.begin_turn(self.pacing.age);
        }
        Some(Choice::Run(next))
    }
}
