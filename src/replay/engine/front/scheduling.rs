//! Which thread runs, and for how long.

use super::state::{Doing, Front, LiveThread};
use crate::model::{Author, Pid, Unrecordable};
use crate::os::{self, Leash, Tracee, Wakeup};
use crate::replay::engine::calls::Blocking;
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::orders::{Orders, Tidings};
use crate::replay::engine::waiter::{Awoken, Outcome};
use std::time::{Duration, Instant};

/// After this, a thread gives way at its next event.
const TURN: Duration = Duration::from_millis(2);
/// After this, it is stopped wherever it is.
const LONGEST_TURN: Duration = Duration::from_millis(10);
const SHORTEST_RUN: Duration = Duration::from_micros(300);
/// A call that may block has this long to return, before another thread runs.
const GRACE: Duration = Duration::from_micros(200);

pub(super) fn can_run(thread: &LiveThread) -> bool {
    matches!(thread.doing, Doing::Standing | Doing::Returning(_))
}

pub(super) enum Choice {
    Run(Pid),
    /// For news of a thread, or until then.
    Wait(Option<Instant>),
}

impl Front {
    /// Lets the program run until there is something to tell. Its code is then without breakpoints.
    pub fn run(&mut self, orders: &Orders) -> Outcome<Tidings> {
        let outcome = self.run_threads(orders);
        if outcome.is_err() && os::is_dying(self.space.pid) {
            return self.await_end();
        }
        if !matches!(outcome, Ok(Tidings::Executed)) {
            self.lift_breakpoints();
        }
        outcome
    }

    fn run_threads(&mut self, orders: &Orders) -> Outcome<Tidings> {
        self.take_signal_orders(orders);
        let mut is_step_done = false;
        if let Some(id) = orders.stepping()
            && let Some(thread) = self.threads.get(&id)
        {
            is_step_done = !matches!(thread.doing, Doing::Standing);
            if can_run(thread) && self.may_switch().is_ok() {
                self.switch_to(id)?;
            }
        }
        loop {
            while let Some((id, wakeup)) = self.space.waiter.take(&|id| self.is_ours(id)) {
                if wakeup == Wakeup::Executed {
                    return Ok(Tidings::Executed);
                }
                self.on_news(id, wakeup)?;
            }
            if let Some(status) = self.status {
                return Ok(Tidings::Ended(status));
            }
            if self.is_ending() {
                return self.await_end();
            }
            if !self.has_run
                && let Some(why) = self.tape.obstacle(0)
            {
                self.end_recording(why);
            }
            if orders.stepping().is_some_and(|id| !self.threads.contains_key(&id)) || self.space.waiter.is_called() {
                return Ok(Tidings::Paused(self.shown_thread()));
            }
            if orders.step.is_none()
                && !orders.is_locked
                && let Some((id, thread)) = self.threads.iter_mut().find(|(_, thread)| thread.is_unannounced)
            {
                thread.is_unannounced = false;
                return Ok(Tidings::Born(*id));
            }
            let id = match self.choose_shuffled(orders).unwrap_or_else(|| self.choose(orders)) {
                Choice::Run(id) => id,
                Choice::Wait(deadline) => {
                    self.await_news(deadline)?;
                    continue;
                }
            };
            self.switch_to(id)?;
            if self.pass_end_of_call()? {
                continue;
            }
            // It may just have returned from starting one.
            let has_news = self.threads.values().any(|thread| thread.is_unannounced);
            if has_news && orders.step.is_none() && !orders.is_locked {
                continue;
            }
            let is_stepping = orders.stepping() == Some(id);
            let pc = self.registers().pc();
            if is_stepping && is_step_done && !orders.steps_on_at(pc) && !self.space.area.range().contains(&pc) {
                return Ok(Tidings::Stepped(id));
            }
            is_step_done |= is_stepping;
            let tidings = if let Some(offer) = self.thread().offered.take() {
                self.deliver(offer.info)?
            } else if is_stepping {
                self.step(orders)?
            } else {
                self.catch_up(orders)?;
                self.go(orders)?
            };
            if let Some(tidings) = tidings {
                return Ok(tidings);
            }
        }
    }

    pub fn shown_thread(&self) -> Pid {
        if self.threads.contains_key(&self.current) { self.current } else { self.any_thread().0 }
    }

    pub(super) fn is_ours(&self, id: Pid) -> bool {
        id == self.space.pid || self.threads.contains_key(&id)
    }

    fn is_ending(&self) -> bool {
        match self.threads.get(&self.current).map(|thread| &thread.doing) {
            Some(Doing::Dying) => true,
            Some(Doing::Calling(open)) => self.is_ending_process(&open.plan.call),
            _ => false,
        }
    }

    fn await_end(&mut self) -> Outcome<Tidings> {
        let leader = Tracee(self.space.pid);
        while self.status.is_none() {
            // Writing a core file takes its time.
            match self.space.waiter.soon(leader) {
                Ok(Wakeup::Executed) => return Ok(Tidings::Executed),
                Ok(ended @ Wakeup::Ended(_)) => self.on_news(leader.0, ended)?,
                Err(failure) if !os::is_dying(leader.0) => return Err(failure),
                _ => {}
            }
        }
        Ok(Tidings::Ended(self.status.unwrap_or(0)))
    }

    fn await_news(&mut self, deadline: Option<Instant>) -> Outcome<()> {
        match self.space.waiter.next(&|id| self.is_ours(id), deadline) {
            Awoken::By(id, wakeup) => self.space.waiter.put_back(id, wakeup),
            // The system tells of a main thread's end only with that of the process.
            Awoken::TimedOut if self.is_main_thread_exiting() && os::is_zombie(self.current) => {
                self.on_thread_gone(self.current)?;
            }
            Awoken::TimedOut | Awoken::Called => {}
        }
        Ok(())
    }

    fn is_main_thread_exiting(&self) -> bool {
        let call = self.threads.get(&self.current).and_then(|thread| thread.state.registers.call());
        self.current == self.space.pid && call.is_some_and(|call| call.number as i64 == libc::SYS_exit)
    }

    /// For a thread that was in the kernel, or that has been killed.
    pub(super) fn on_news(&mut self, id: Pid, wakeup: Wakeup) -> Outcome<()> {
        match wakeup {
            Wakeup::Ended(status) if id == self.space.pid => {
                self.status = Some(status);
                if self.is_recording()
                    && self
                        .timeline
                        .marks
                        .last()
                        .is_none_or(|mark| mark.moment.offset < self.tape.end() || self.has_run)
                {
                    self.unrecordable = Some(Unrecordable::Killed);
                }
            }
            Wakeup::Ended(_) => self.on_thread_gone(id)?,
            Wakeup::Spawned => self.on_spawn(id)?,
            Wakeup::Executed => self.space.waiter.put_back(id, wakeup),
            Wakeup::Call => {
                let thread = self.threads.entry(id).or_default();
                thread.doing = match std::mem::take(&mut thread.doing) {
                    Doing::Calling(open) => Doing::Returning(open),
                    other => other,
                };
            }
            Wakeup::Signal(_) | Wakeup::Interrupted => Tracee(id).resume(Leash::ToCall, 0)?,
        }
        Ok(())
    }

    /// Fails with when to ask again, if the current thread is in a call during which no other may run.
    pub(super) fn may_switch(&self) -> Result<(), Option<Instant>> {
        let Some(LiveThread { doing: Doing::Calling(open), .. }) = self.threads.get(&self.current) else {
            return Ok(());
        };
        let soon = Some(Instant::now() + GRACE);
        match open.plan.blocking {
            _ if self.is_main_thread_exiting() => Err(soon),
            Blocking::Never => Err(None),
            Blocking::Sometimes if open.since.elapsed() < GRACE => Err(Some(open.since + GRACE)),
            // Before it sleeps on a lock with priorities, the kernel marks the lock.
            _ if open.plan.writes_before_sleeping() && !os::is_thread_asleep(self.current) => Err(soon),
            _ => Ok(()),
        }
    }

    fn next_in_turn(&self, orders: &Orders) -> Option<Pid> {
        let others = self.threads.range(self.current + 1..).chain(self.threads.range(..self.current));
        others.filter(|(id, thread)| can_run(thread) && orders.lets_run(**id)).map(|(id, _)| *id).next()
    }

    fn end_of_turn(&self, has_run: bool) -> Duration {
        if has_run {
            self.pacing.next_landmark.max(self.pacing.slice_began + LONGEST_TURN)
        } else {
            self.pacing.slice_began + TURN
        }
    }

    /// A thread is not left at a breakpoint that it has yet to hit, since LLDB would take it to have.
    pub(super) fn is_about_to_hit(&self, orders: &Orders) -> bool {
        let pc = self.threads.get(&self.current).map(|thread| thread.state.registers.pc());
        pc.is_some_and(|pc| orders.breakpoints.contains(&pc) && self.tape.can_break_at(pc))
    }

    fn choose(&self, orders: &Orders) -> Choice {
        let current = self.threads.get(&self.current).filter(|thread| can_run(thread) && orders.lets_run(self.current));
        let Some(thread) = current else {
            let next = self.next_in_turn(orders);
            return match (self.may_switch(), next) {
                (Ok(()), Some(id)) => Choice::Run(id),
                (Err(deadline), _) if next.is_some() || self.is_main_thread_exiting() => Choice::Wait(deadline),
                _ => Choice::Wait(None),
            };
        };
        let yields =
            matches!(&thread.doing, Doing::Returning(open) if open.plan.call.number as i64 == libc::SYS_sched_yield);
        let is_over = yields || self.pacing.age >= self.end_of_turn(self.has_run);
        let must_stay = thread.offered.is_some() || self.is_about_to_hit(orders);
        Choice::Run(self.next_in_turn(orders).filter(|_| is_over && !must_stay).unwrap_or(self.current))
    }

    /// The thread must be able to run.
    pub(super) fn switch_to(&mut self, id: Pid) -> Outcome<()> {
        if id != self.current {
            self.end_run_here()?;
            // What a call has done to the address space must be recorded before the next one's.
            if self.threads.contains_key(&self.current) {
                self.leave_call()?;
            }
            if let Some(LiveThread { doing: Doing::Calling(open), state, .. }) = self.threads.get(&self.current) {
                if open.plan.writes_before_sleeping() {
                    self.log_memory(state.unsettled.iter(), Author::Kernel);
                }
                if state.unsettled.bytes() > 0 {
                    self.log(OutsideEffect::Unsettle(state.unsettled.clone()));
                }
            }
            self.log(OutsideEffect::Switch(id));
            self.current = id;
            self.pacing.slice_began = self.pacing.age;
            self.shortcuts.is_hot = false;
        }
        self.leave_call()
    }

    /// Does what has become due while the current thread ran.
    fn catch_up(&mut self, orders: &Orders) -> Outcome<()> {
        if self.has_run && self.is_about_to_hit(orders) {
            return Ok(());
        }
        if self.pacing.age >= self.pacing.next_checkpoint
            && self.registers().result() != -i64::from(libc::EINTR)
            && let Err(failure) = self.checkpoint(false)
        {
            eprintln!("a checkpoint was not made: {failure:?}");
        }
        if !self.thread().held.is_empty() && (!self.has_run || self.pacing.age >= self.pacing.next_landmark) {
            self.end_run_here()?;
            self.raise_held();
        }
        Ok(())
    }

    /// For the current thread, which was resumed at the age `since`.
    pub(super) fn age_to_stop_at(&self, orders: &Orders, since: Duration) -> Option<Duration> {
        let has_held = self.threads.get(&self.current).is_some_and(|thread| !thread.held.is_empty());
        let reasons = [
            self.is_recording().then_some(self.pacing.next_checkpoint),
            has_held.then_some(self.pacing.next_landmark),
            match &self.shuffler {
                Some(shuffler) => (self.threads.len() > 1).then(|| shuffler.next_look()),
                None => self.next_in_turn(orders).map(|_| self.end_of_turn(true)),
            },
        ];
        Some(reasons.into_iter().flatten().min()?.max(since + SHORTEST_RUN))
    }
}
