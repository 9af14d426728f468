//! Tells at a throw whether the exception is going to fail the test.

use crate::backend::Halt;
use crate::control::{Halted, Target, Trap};
use crate::frameworks::{self, Framework};
use crate::inspect::Inspector;
use crate::model::{Exception, FailureEvent, Frame, FrameRef, Location, Note, Result, ThreadId};
use std::collections::{HashMap, HashSet};

/// Each costs a few milliseconds, so tests that throw routinely are left alone after this many.
const MAX_EXPECTED_THROWS: u64 = 2000;

#[derive(Default)]
pub struct Escapes {
    traps: Vec<(Trap, ThrowKind)>,
    expected: u64,
    /// Each thread's latest exception, and the user's frame that threw it first.
    latest: HashMap<ThreadId, (Exception, Frame)>,
    /// The threads whose exception the user has seen, and the framework has yet to report.
    told: HashSet<ThreadId>,
}

#[derive(Clone, Copy, PartialEq)]
enum ThrowKind {
    First,
    /// `throw;`
    Again,
    /// From a `std::exception_ptr`.
    Stored,
}

impl Escapes {
    pub fn plant(target: &mut Target) -> Result<Self> {
        let places = [
            (Location::Throw(None), ThrowKind::First),
            (Location::function("__cxa_rethrow"), ThrowKind::Again),
            (Location::function("std::rethrow_exception"), ThrowKind::Stored),
        ];
        let mut escapes = Self::default();
        for (location, kind) in places {
            escapes.traps.push((target.plant(location)?, kind));
        }
        Ok(escapes)
    }

    /// For when the framework reports an exception. Returns whether the user has seen that one thrown.
    pub fn take_told(&mut self, thread: ThreadId) -> bool {
        self.told.remove(&thread)
    }

    pub fn last_throw(&self, thread: ThreadId) -> Option<Frame> {
        self.latest.get(&thread).map(|(_, frame)| frame.clone())
    }

    pub fn on_hit(&mut self, framework: &Framework, program: &Halted<'_>, halt: &Halt) -> Option<FailureEvent> {
        let kind = self.traps.iter().find(|(trap, _)| trap.is_hit(halt))?.1;
        if self.told.contains(&halt.thread) {
            return None;
        }
        let event = self.judge(framework, &program.inspect(), halt.thread, kind);
        if event.is_some() {
            self.told.insert(halt.thread);
            return event;
        }
        self.expected += 1;
        if self.expected == MAX_EXPECTED_THROWS {
            program.target.bulletin().note(Note::ThrowsUnwatched(self.expected));
            self.traps.clear();
            self.latest.clear();
        }
        None
    }

    fn judge(
        &mut self,
        framework: &Framework,
        inspector: &Inspector<'_>,
        thread: ThreadId,
        kind: ThrowKind,
    ) -> Option<FailureEvent> {
        let top = FrameRef::top(thread);
        let exception = match kind {
            ThrowKind::First => inspector.exception_at(top, false),
            ThrowKind::Again => inspector.reader().current_exception(inspector.thread_pointer(thread)?),
            ThrowKind::Stored => inspector.reader().stored_exception(inspector.argument_at_entry(top, 0)?),
        }?;
        // That is how a fatal assertion leaves its test.
        if frameworks::is_own_name(&exception.type_name) {
            return None;
        }
        let thrower = inspector.frame(inspector.user_frame(thread)?).ok()?;
        let mut first_throw = None;
        if kind == ThrowKind::First {
            self.latest.insert(thread, (exception.clone(), thrower.clone()));
        } else if self.latest.get(&thread).is_some_and(|(latest, _)| *latest == exception) {
            first_throw = self.last_throw(thread);
        }

        let catcher = inspector.catcher(thread, &exception).filter(|catcher| catcher.index >= thrower.index)?;
        let function = inspector.modules().at(catcher.pc)?.symbol_at(catcher.pc - 1).map(|symbol| symbol.name());
        let is_in_assertion = if function.is_some_and(|function| framework.runners.contains(&function.as_str())) {
            false
        } else if catcher.is_user
            && frameworks::is_plain_assertion(framework, &inspector.source_from(catcher.place.as_ref()?)?)
        {
            true
        } else {
            return None;
        };
        Some(FailureEvent::Thrown { exception, is_in_assertion, first_throw })
    }
}
