//! `stop_at_entry`.

use super::main_trap::MainTrap;
use crate::backend::Halt;
use crate::control::{Halted, Monitor, Verdict};
use crate::model::{Cause, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct EntryStop {
    main: MainTrap,
    /// A wrapper was to stop at entry, and no real program has yet. The processes of a run share this.
    is_awaited: Arc<AtomicBool>,
    /// It stops even if another process has.
    always_stops: bool,
}

impl EntryStop {
    pub fn of_launch(main: MainTrap, is_awaited: Arc<AtomicBool>) -> Self {
        Self { main, is_awaited, always_stops: true }
    }

    pub fn of_child(main: MainTrap, is_awaited: Arc<AtomicBool>) -> Self {
        Self { main, is_awaited, always_stops: false }
    }
}

impl Monitor for EntryStop {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if !self.main.is_reached(program.target, halt) {
            return Ok(Verdict::GoOn);
        }
        let was_awaited = self.is_awaited.swap(false, Ordering::Relaxed);
        Ok(if was_awaited || self.always_stops { Verdict::Stop(Cause::Entry.into()) } else { Verdict::GoOn })
    }
}
