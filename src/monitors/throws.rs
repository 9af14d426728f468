//! Notes where exceptions are thrown, since a `noexcept` function unwinds the stack before it aborts.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Frame, Location, Result, ThreadId};
use std::collections::HashMap;

/// Each costs a few milliseconds, so a program that throws routinely is left alone after this many.
const MAX_NOTED_THROWS: u64 = 100;

#[derive(Default)]
pub struct Throws {
    trap: Option<Trap>,
    count: u64,
    latest: HashMap<ThreadId, Frame>,
}

impl Throws {
    pub fn plant(target: &mut Target) -> Result<Self> {
        Ok(Self { trap: Some(target.plant(Location::Throw(None))?), ..Self::default() })
    }

    /// The user's frame at the thread's latest throw, if that was noted.
    pub fn latest(&self, thread: ThreadId) -> Option<&Frame> {
        self.latest.get(&thread)
    }
}

impl Monitor for Throws {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if !self.trap.as_ref().is_some_and(|trap| trap.is_hit(halt)) {
            return Ok(Verdict::GoOn);
        }
        self.count += 1;
        if self.count > MAX_NOTED_THROWS {
            *self = Self::default();
            return Ok(Verdict::GoOn);
        }
        let inspector = program.inspect();
        self.latest.remove(&halt.thread);
        if let Some(user) = inspector.user_frame(halt.thread)
            && let Ok(frame) = inspector.frame(user)
        {
            self.latest.insert(halt.thread, frame);
        }
        Ok(Verdict::GoOn)
    }
}
