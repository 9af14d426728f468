//! Whose turn it is in a shuffled run. No clock has a say, so that a seed gives the same order again.
//!
//! A thread runs until it waits, polls or is held back. A sleep or a timed wait is never cut short, and lasts until its
//! thread's turn comes.

use crate::model::Pid;
use std::collections::BTreeMap;
use std::time::Duration;

/// Others may be made to wait for a sleep of up to this length.
const SHORT_SLEEP: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Sleep {
    length: Duration,
    /// By a clock that only sleeps advance.
    end: Duration,
    pub futex: Option<u64>,
}

#[derive(Default)]
pub struct Rota {
    /// The thread that has waited longest is first.
    queue: Vec<Pid>,
    /// Those that are held back, each with how many sleeps of others that is to outlast.
    held: BTreeMap<Pid, u32>,
    pub sleepers: BTreeMap<Pid, Sleep>,
    /// A sleeper whose turn it is, once it has really woken.
    awaited: Option<Pid>,
    now: Duration,
    /// The current thread seems to poll for something that another has to do.
    pub is_yielding: bool,
}

impl Rota {
    /// `threads` are in the order of their births.
    pub fn keep_to(&mut self, threads: &[Pid]) {
        self.queue.retain(|id| threads.contains(id));
        let born: Vec<Pid> = threads.iter().copied().filter(|id| !self.queue.contains(id)).collect();
        self.queue.extend(born);
        self.held.retain(|id, _| threads.contains(id));
        self.sleepers.retain(|id, _| threads.contains(id));
        self.awaited.take_if(|id| !threads.contains(id));
    }

    pub fn begin_sleep(&mut self, thread: Pid, length: Duration, futex: Option<u64>) {
        self.sleepers.insert(thread, Sleep { length, end: self.now.saturating_add(length), futex });
    }

    fn is_held(&self, thread: Pid) -> bool {
        self.held.contains_key(&thread)
    }

    fn is_in_short_sleep(&self, thread: Pid) -> bool {
        self.sleepers.get(&thread).is_some_and(|sleep| sleep.length <= SHORT_SLEEP)
    }

    /// Whether any but `current` could take over. `can_run` says that a thread is not in the kernel.
    pub fn has_other(&self, current: Pid, can_run: &dyn Fn(Pid) -> bool) -> bool {
        let could = |id: Pid| self.is_in_short_sleep(id) || (can_run(id) && !self.sleepers.contains_key(&id));
        self.queue.iter().any(|id| *id != current && could(*id))
    }

    /// `dice` says who is next, and whether it stays back while others sleep.
    pub fn hold_back(&mut self, current: Pid, dice: u64, can_run: &dyn Fn(Pid) -> bool) {
        const OUTLASTED_SLEEPS: [u32; 4] = [0, 1, 1, 3];
        let is_awake = |id: &Pid| *id != current && can_run(*id) && !self.sleepers.contains_key(id);
        let awake: Vec<Pid> = self.queue.iter().copied().filter(is_awake).collect();
        let sleeps = OUTLASTED_SLEEPS[dice as usize % OUTLASTED_SLEEPS.len()].max(u32::from(awake.is_empty()));
        self.held.insert(current, sleeps);
        if let Some(index) = ((dice >> u8::BITS) as usize).checked_rem(awake.len()) {
            self.queue.sort_by_key(|id| *id != awake[index]);
        }
    }

    fn wake(&mut self, thread: Pid, can_run: &dyn Fn(Pid) -> bool) -> Option<Pid> {
        self.now = self.now.max(self.sleepers.remove(&thread)?.end);
        self.awaited = Some(thread);
        can_run(thread).then_some(thread)
    }

    fn choose(&mut self, current: Pid, can_run: &dyn Fn(Pid) -> bool, may_run: &dyn Fn(Pid) -> bool) -> Option<Pid> {
        let allowed: Vec<Pid> = self.queue.iter().copied().filter(|id| may_run(*id)).collect();
        let is_awake = |id: Pid| can_run(id) && !self.sleepers.contains_key(&id);
        // A long sleep is waited for by nobody, and counts only once it is over.
        if std::mem::take(&mut self.is_yielding)
            && let Some(&id) =
                allowed.iter().find(|id| **id != current && (can_run(**id) || self.is_in_short_sleep(**id)))
        {
            return if is_awake(id) { Some(id) } else { self.wake(id, can_run) };
        }
        let awaited = self.awaited.filter(|id| may_run(*id));
        if let Some(id) = awaited.filter(|id| can_run(*id)) {
            return Some(id);
        }
        let is_free =
            |id: &Pid| may_run(*id) && is_awake(*id) && !self.is_held(*id) && !(awaited.is_some() && *id == current);
        if let Some(id) = [current].iter().chain(&allowed).copied().find(is_free) {
            return Some(id);
        }
        if awaited.is_some() {
            return None;
        }
        let sleeper =
            allowed.iter().filter_map(|id| Some((self.sleepers.get(id)?.end, *id))).min_by_key(|(end, _)| *end);
        let can_outlast = sleeper.is_some_and(|(_, id)| self.is_in_short_sleep(id));
        if let Some(&id) = allowed.iter().find(|id| is_awake(**id) && !(can_outlast && self.held.get(id) > Some(&0))) {
            return Some(id);
        }
        for sleeps in self.held.values_mut() {
            *sleeps = sleeps.saturating_sub(1);
        }
        self.wake(sleeper?.1, can_run)
    }

    /// `None` to wait for a thread's call to return. The debugger decides who `may_run` at all.
    pub fn next(&mut self, current: Pid, can_run: &dyn Fn(Pid) -> bool, may_run: &dyn Fn(Pid) -> bool) -> Option<Pid> {
        let next = self.choose(current, can_run, may_run)?;
        self.awaited = None;
        self.held.remove(&next);
        self.queue.sort_by_key(|id| *id == next);
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rota() -> Rota {
        let mut rota = Rota::default();
        rota.keep_to(&[1, 2, 3]);
        assert_eq!(rota.next(1, &|_| true, &|_| true), Some(1));
        rota
    }

    #[test]
    fn a_thread_that_is_held_back_comes_last() {
        let mut rota = rota();
        rota.hold_back(1, 0, &|_| true);
        assert_eq!(rota.next(1, &|_| true, &|_| true), Some(2));
        assert_eq!(rota.next(2, &|id| id != 2, &|_| true), Some(3));
        assert_eq!(rota.next(3, &|id| id == 1, &|_| true), Some(1));
    }

    #[test]
    fn sleeps_end_in_the_order_of_their_lengths_whichever_is_over_first() {
        let mut rota = rota();
        rota.begin_sleep(2, Duration::from_millis(9), None);
        rota.begin_sleep(3, Duration::from_millis(5), None);
        assert_eq!(rota.next(1, &|_| true, &|_| true), Some(1));
        assert_eq!(rota.next(1, &|id| id == 2, &|_| true), None);
        assert_eq!(rota.next(1, &|id| id != 1, &|_| true), Some(3));
    }

    #[test]
    fn a_thread_that_polls_lets_even_a_held_one_run() {
        let mut rota = rota();
        rota.hold_back(1, 3, &|id| id != 3);
        assert_eq!(rota.next(1, &|id| id != 3, &|_| true), Some(2));
        rota.is_yielding = true;
        assert_eq!(rota.next(2, &|id| id != 3, &|_| true), Some(1));
    }
}
