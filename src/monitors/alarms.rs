//! Whether the program may have set an alarm. The system shows that to nobody else, and it can end any wait.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Location, Result};
use crate::symbols::{Image, Modules};

const SETTERS: [&str; 3] = ["alarm", "setitimer", "ualarm"];

/// By default it has watched nothing, as for a process that was attached to.
#[derive(Default)]
pub struct Alarms {
    /// Empty once one was hit.
    traps: Vec<Trap>,
}

pub fn can_set_alarm(image: &Image) -> bool {
    !image.which_mentioned(&SETTERS).is_empty()
}

impl Alarms {
    /// For a program that is about to be launched.
    pub fn plant(program: &Image, target: &mut Target) -> Result<Self> {
        let mut traps = Vec::new();
        for setter in program.which_mentioned(&SETTERS) {
            traps.push(target.plant(Location::function(setter))?);
        }
        Ok(Self { traps })
    }

    pub fn may_be_set(&self, modules: &Modules) -> bool {
        let is_watched = !self.traps.is_empty() && self.traps.iter().all(Trap::is_planted);
        modules.own().any(|(module, image)| !(module.is_program && is_watched) && can_set_alarm(image))
    }
}

impl Monitor for Alarms {
    fn judge(&mut self, _program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if self.traps.iter().any(|trap| trap.is_hit(halt)) {
            self.traps.clear();
        }
        Ok(Verdict::GoOn)
    }
}
