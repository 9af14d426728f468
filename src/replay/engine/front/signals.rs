//! Signals. One that comes between two events is held, and is sent again once the thread is at a place that has a name.

use super::state::{Doing, Front, Offer};
use crate::model::{Author, linux_signal_name};
use crate::os::{self, Disposition, Leash, Wakeup};
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::orders::{BIRTH_SIGNAL, Orders, Siginfo, Tidings};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};
use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};

const FIRST_QUEUED_SIGNAL: i32 = 32;
/// As in any debugger, a program that is sent one of the last four does not stay stopped.
const HARMLESS: [i32; 8] = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU];

impl Front {
    fn disposition(&self, info: &Siginfo) -> Disposition {
        match os::disposition(self.current, &linux_signal_name(info.number())) {
            Some(Disposition::Default) if HARMLESS.contains(&info.number()) => Disposition::Ignored,
            found => found.unwrap_or(Disposition::Default),
        }
    }

    /// For a signal that no instruction has caused. `found` is what the thread has stopped with.
    pub(super) fn on_signal(&mut self, info: Siginfo, found: &General, had_run: bool) -> Outcome<Option<Tidings>> {
        let mut offer = Offer { info, is_passed: info.is_quiet() };
        let raised = &mut self.thread().raised;
        let again = raised.iter().position(|own| info.is_from_recorder() && own.info.number() == info.number());
        if let Some(index) = again {
            offer = raised.remove(index);
        }
        // A routine's call is no event.
        if !had_run && (again.is_some() || (found.call().is_some() && !self.space.area.is_in_routine(found))) {
            self.has_run = false;
            return Ok(self.offer(offer));
        }
        if !(offer.is_passed && self.disposition(&info) == Disposition::Ignored) {
            self.hold(offer);
        }
        Ok(None)
    }

    fn hold(&mut self, offer: Offer) {
        let number = offer.info.number();
        let held = &mut self.thread().held;
        if number >= FIRST_QUEUED_SIGNAL || held.iter().all(|own| own.info.number() != number) {
            held.push(offer);
        }
    }

    /// The current thread is stopped at the signal, and has not run since the last event.
    pub(super) fn offer(&mut self, offer: Offer) -> Option<Tidings> {
        self.thread().offered = Some(offer);
        if offer.is_passed {
            return None;
        }
        self.log(OutsideEffect::Signal(offer.info.0.into()));
        Some(Tidings::Signalled(self.current, offer.info))
    }

    /// The current thread must not have run since the last event.
    pub(super) fn raise_held(&mut self) {
        for offer in std::mem::take(&mut self.thread().held) {
            let number = offer.info.number();
            os::signal_thread(self.space.pid, self.current, &linux_signal_name(number));
            let raised = &mut self.thread().raised;
            raised.retain(|own| number >= FIRST_QUEUED_SIGNAL || own.info.number() != number);
            raised.push(offer);
        }
    }

    /// A thread that the debugger resumes with no signal loses the one that it is stopped at.
    pub(super) fn take_signal_orders(&mut self, orders: &Orders) {
        for (id, thread) in self.threads.iter_mut().filter(|(id, _)| orders.lets_run(**id)) {
            let number = orders.named.get(id).copied().unwrap_or(0);
            match &mut thread.offered {
                Some(offer) if offer.is_passed => {}
                Some(offer) if offer.info.number() == number => offer.is_passed = true,
                offered => {
                    *offered = None;
                    if ![0, SIGSTOP, BIRTH_SIGNAL].contains(&number) {
                        thread.held.push(Offer { info: Siginfo::of_number(number), is_passed: true });
                    }
                }
            }
        }
    }

    /// Leaves the current thread at the first instruction of its handler, if it has one.
    pub(super) fn deliver(&mut self, info: Siginfo) -> Outcome<Option<Tidings>> {
        let thread = self.tracee();
        let disposition = self.disposition(&info);
        match disposition {
            Disposition::Ignored => return Ok(None),
            Disposition::Default => self.checkpoint(false)?,
            Disposition::Handled => {}
        }
        thread.set_signal_info(&info.0)?;
        if disposition == Disposition::Default {
            // A call such as `sigsuspend` may have had it unblocked, which the checkpoint has undone.
            thread.block_signals(0)?;
            thread.resume(Leash::ToCall, info.number())?;
            self.thread().doing = Doing::Dying;
            return Ok(None);
        }
        thread.resume(Leash::Step, info.number())?;
        match self.space.waiter.soon(thread)? {
            Wakeup::Signal(libc::SIGTRAP) => {}
            // There was no room for its frame.
            Wakeup::Signal(_) => {
                return Ok(self.offer(Offer { info: Siginfo(thread.signal_info()?), is_passed: false }));
            }
            other => {
                self.space.waiter.put_back(thread.0, other);
                self.thread().doing = Doing::Dying;
                return Ok(None);
            }
        }
        let registers = General::of(thread)?.outside_call();
        self.log_registers(registers);
        self.log(OutsideEffect::Extended(Extended::of(thread)?));
        self.log_memory(registers.signal_frame(&self.space.memory), Author::Kernel);
        Ok(None)
    }
}
