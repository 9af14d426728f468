//! Stops when Valgrind has found an error. Its stub reports that as a trap, or as the end of a step.

use crate::backend::memcheck::{Memcheck, freed_block_in};
use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Verdict};
use crate::model::{Cause, Note, Result};
use std::sync::Arc;

pub struct MemoryErrors {
    memcheck: Arc<Memcheck>,
    known: usize,
    is_new: bool,
}

impl MemoryErrors {
    pub fn new(memcheck: Arc<Memcheck>) -> Self {
        Self { memcheck, known: 0, is_new: false }
    }
}

impl Monitor for MemoryErrors {
    fn on_halt(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        let errors = self.memcheck.errors();
        self.is_new = std::mem::replace(&mut self.known, errors.len()) < errors.len();
        program.target.space.freed = errors.last().filter(|_| self.is_new).and_then(|error| freed_block_in(error));
        if program.target.space.freed.is_some() {
            program.target.bulletin().note_once(Note::OnlyOneBlockMarked);
        }
        for halt in halts.iter_mut().filter(|_| self.is_new) {
            if matches!(&halt.reason, Reason::Done { .. }) || halt.reason == Reason::Signal("SIGTRAP".into()) {
                halt.reason = Reason::Hit(Vec::new());
            }
        }
        Ok(())
    }

    fn judge(&mut self, _program: &mut Halted<'_>, _halt: &Halt) -> Result<Verdict> {
        Ok(if std::mem::take(&mut self.is_new) { Verdict::Stop(Cause::Sanitizer.into()) } else { Verdict::GoOn })
    }
}
