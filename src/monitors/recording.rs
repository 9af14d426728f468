//! Starts the debugger's recording at `main`, or in the test that was named.

use super::main_trap::MainTrap;
use crate::backend::Halt;
use crate::control::{Halted, Monitor, Verdict};
use crate::model::Result;

#[derive(Default)]
pub struct Recording(pub MainTrap);

pub fn start_recording(program: &mut Halted<'_>) -> Result<()> {
    program.target.debugger().recorder()?.start_recording()?;
    program.target.is_recording = true;
    Ok(())
}

impl Monitor for Recording {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if self.0.is_reached(program.target, halt) {
            start_recording(program)?;
        }
        Ok(Verdict::GoOn)
    }
}
