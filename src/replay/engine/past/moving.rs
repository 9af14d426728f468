//! One move of a replay's process, up to a place that the program's own run went through.

use super::interests::Encounter;
use super::replayer::Replayer;
use crate::model::ReplayFailure;
use crate::os::{Leash, Wakeup};
use crate::replay::engine::orders::Siginfo;
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::ranges::span;
use crate::replay::engine::traps::Spot;
use crate::replay::engine::waiter::{Awoken, Outcome};
use crate::replay::engine::x86_64::instructions::about_to_write;
use crate::replay::engine::x86_64::registers::{General, WORD};
use crate::replay::engine::x86_64::watches;

/// How one move of the process has ended.
pub(super) enum Moved {
    Between(Option<Encounter>),
    /// With the signal, unless it is entering a call.
    Arrived(Option<Siginfo>),
}

#[derive(Clone, Copy)]
pub(super) enum Halting {
    Call,
    /// After a step or an access, with the address of the watchpoint.
    Debug(Option<u64>),
    Fault(Siginfo),
    Other,
}

impl Replayer {
    /// Gives the process the current thread's registers, lets it run, and takes them back.
    pub(super) fn resume(&mut self, leash: Leash, may_take_long: bool) -> Outcome<Halting> {
        let thread = self.fork.thread();
        self.registers().outside_call().give_to(thread)?;
        thread.resume(leash, 0)?;
        let wakeup = match may_take_long
            .then(|| self.fork.waiter.next(&|other| other == thread.0, self.alarm.map(|(time, _)| time)))
        {
            Some(Awoken::By(_, wakeup)) => wakeup,
            Some(_) => self.fork.waiter.interrupt(thread, leash)?,
            None => self.fork.waiter.soon(thread)?,
        };
        if matches!(wakeup, Wakeup::Ended(_)) {
            self.fork.waiter.put_back(thread.0, wakeup);
            return Err(ReplayFailure::Stuck);
        }
        let found = General::of(thread)?;
        if wakeup == Wakeup::Call {
            self.set_registers(found.entered());
            return Ok(Halting::Call);
        }
        self.set_registers(found.outside_call());
        let Wakeup::Signal(_) = wakeup else { return Ok(Halting::Other) };
        let info = Siginfo(thread.signal_info()?);
        Ok(if info.is_from_debug_register() {
            Halting::Debug(watches::triggered(thread, &self.lookouts.hardware)?.map(|watch| watch.address))
        } else if info.is_fault() {
            Halting::Fault(info)
        } else {
            Halting::Other
        })
    }

    pub(super) fn go(&mut self) -> Outcome<Moved> {
        let counter = self.traps.counter();
        if let Some(counter) = counter {
            self.fork.write(counter, &self.passes_left.to_le_bytes())?;
        }
        let mut halting = self.resume(Leash::ToSkippedCall, true)?;
        let mut watched = None;
        let is_in_place = loop {
            let registers = self.registers();
            let fault = match halting {
                Halting::Call => break true,
                Halting::Fault(info) => Some(info),
                Halting::Debug(address) => {
                    watched = watched.or(address);
                    None
                }
                Halting::Other => None,
            };
            let spot = self.traps.spot_of(registers.pc(), fault);
            let (Spot::Before(pc) | Spot::Trapped(pc) | Spot::Faulted(pc) | Spot::Inside(pc)) = spot;
            self.set_registers(registers.at(pc));
            match spot {
                Spot::Faulted(_) => break true,
                Spot::Inside(_) => halting = self.resume(Leash::StepSkippingCall, false)?,
                Spot::Before(_) | Spot::Trapped(_) => {
                    halting = Halting::Other;
                    break fault.is_some();
                }
            }
        };
        if let Some(counter) = counter {
            self.passes_left = self.fork.word(counter).unwrap_or(0);
        }
        let may_be_repeating = !is_in_place && !self.traps.is_in_the_way(self.registers().pc());
        self.conclude(halting, watched, may_be_repeating)
    }

    pub(super) fn step(&mut self) -> Outcome<Moved> {
        self.traps.lift(&self.fork);
        let pc = self.registers().pc();
        let halting = loop {
            match self.resume(Leash::StepSkippingCall, false)? {
                Halting::Other if self.registers().pc() == pc => {}
                halting => break halting,
            }
        };
        let watched = if let Halting::Debug(address) = halting { address } else { None };
        self.conclude(halting, watched, self.registers().pc() == pc)
    }

    fn conclude(&mut self, halting: Halting, mut watched: Option<u64>, may_be_repeating: bool) -> Outcome<Moved> {
        match halting {
            Halting::Call => return Ok(Moved::Arrived(None)),
            Halting::Fault(info) if info.number() == libc::SIGSEGV && self.lookouts.guards(info.address()) => {
                return self.pass_guard(info.address());
            }
            Halting::Fault(info) => return Ok(Moved::Arrived(Some(info))),
            Halting::Debug(_) | Halting::Other => {}
        }
        if let Some(exits) = self.fork.ways_out(&self.registers(), may_be_repeating) {
            self.traps.lift(&self.fork);
            let mut planted = CodeOverlay::default();
            planted.put_traps(&self.fork.memory, exits);
            let halting = loop {
                match self.resume(Leash::ToSkippedCall, false)? {
                    Halting::Debug(address) => watched = watched.or(address),
                    Halting::Other => {}
                    halting => break halting,
                }
            };
            let exit = self.registers().pc().wrapping_sub(1);
            let is_out =
                matches!(halting, Halting::Fault(info) if info.is_from_trap_instruction() && planted.covers(exit));
            planted.lift(&self.fork.memory);
            if !is_out {
                return self.conclude(halting, watched, false);
            }
            self.set_registers(self.registers().at(exit));
        }
        // What a routine has written counts as written by its caller.
        if watched.is_some() && self.fork.area.routines().contains(&self.registers().pc()) {
            self.resume(Leash::StepSkippingCall, false)?;
        }
        Ok(Moved::Between(watched.map(|address| Encounter::Watch(address, None))))
    }

    /// The thread's next instruction writes to a guarded page, at `address` or just before.
    fn pass_guard(&mut self, address: u64) -> Outcome<Moved> {
        self.traps.lift(&self.fork);
        let written =
            about_to_write(&self.fork.memory, &self.registers()).unwrap_or_else(|| Vec::from([span(address, 1)]));
        let mut touched = written.iter().find_map(|range| self.lookouts.touched_by(range));
        if self.fork.area.is_in_routine(&self.registers()) {
            // It goes on to write a whole time.
            touched = touched.or_else(|| self.lookouts.touched_by(&span(address, 2 * WORD as u64)));
        }
        self.lookouts.unguard(&self.fork)?;
        Ok(match (self.step()?, touched) {
            (Moved::Between(_), Some(address)) => self.conclude(Halting::Other, Some(address), false)?,
            (Moved::Between(_), None) => Moved::Between(Some(Encounter::NearMiss)),
            (arrived, _) => arrived,
        })
    }
}
