//! Doing to a replay what was done to the program.

use super::interests::{Encounter, Interests};
use super::replayer::Replayer;
use crate::model::Author;
use crate::os::RECORDERS_CALL;
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::orders::Siginfo;
use crate::replay::engine::ranges::{Ranges, overlap, span};
use crate::replay::engine::timeline::ThreadAtMoment;
use crate::replay::engine::waiter::Outcome;
use std::rc::Rc;

impl Replayer {
    pub(super) fn apply(&mut self, effect: OutsideEffect, interests: &Interests) -> Outcome<Option<Encounter>> {
        let current = self.moment.current;
        match effect {
            OutsideEffect::Registers(registers) => {
                self.looked_at.remove(&current);
                self.set_registers(registers);
                self.set_unsettled(Ranges::default());
            }
            OutsideEffect::Extended(extended) => extended.give_to(self.fork.thread())?,
            OutsideEffect::Unsettle(ranges) => self.set_unsettled(ranges),
            OutsideEffect::Write { address, bytes, by } => {
                if matches!(by, Author::Debugger | Author::Recorder) {
                    self.discard_traps()?;
                }
                let written = span(address, bytes.len() as u64);
                self.notice_change(&written)?;
                self.fork.write(address, &bytes).map_err(|_| self.diverged())?;
                let touched = interests.watches.iter().find_map(|own| overlap(&own.range, &written));
                return Ok(touched
                    .filter(|_| interests.sees_effects)
                    .map(|part| Encounter::Watch(part.start, Some(by))));
            }
            OutsideEffect::Remap { number, mut arguments, file, result } => {
                self.clear()?;
                if number != libc::SYS_brk {
                    self.notice_change(&span(arguments[0], arguments[1]))?;
                }
                if let Some(file) = file {
                    let name = self.fork.area.text();
                    self.fork.write(name, format!("{}\0", self.tape.path_of(file)).as_bytes())?;
                    arguments[4] =
                        self.fork.make(libc::SYS_open, &[name, libc::O_RDONLY as u64, 0, 0, 0, RECORDERS_CALL])?;
                }
                if self.fork.make(number, &arguments)? != result {
                    return Err(self.diverged());
                }
                if file.is_some() {
                    self.fork.make(libc::SYS_close, &[arguments[4]])?;
                }
                return Ok((interests.sees_effects && !interests.watches.is_empty()).then_some(Encounter::Remapped));
            }
            OutsideEffect::Spawn { id, number, registers, extended } => {
                let state =
                    ThreadAtMoment { registers, extended: Rc::new(extended), unsettled: Ranges::default(), number };
                self.moment.threads.insert(id, state);
            }
            OutsideEffect::Exit(id) => drop(self.moment.threads.remove(&id)),
            OutsideEffect::Switch(id) => {
                self.switch_to(id)?;
                return Ok(interests.sees_switches.then_some(Encounter::Switched));
            }
            OutsideEffect::Signal(info) => {
                let info = Siginfo(info.try_into().map_err(|_| self.diverged())?);
                return Ok(interests.signals.then_some(Encounter::Signal(info)));
            }
        }
        Ok(None)
    }

    fn set_unsettled(&mut self, ranges: Ranges) {
        if let Some(thread) = self.moment.threads.get_mut(&self.moment.current) {
            thread.unsettled = ranges;
        }
    }
}
