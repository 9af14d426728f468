//! Stops once a sanitizer has printed its report, and stands aside for the leak check.

use super::main_trap::MainTrap;
use crate::backend::{Backend, Halt};
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Cause, Location, Result};
use std::sync::Arc;

pub struct Sanitizers {
    backend: Arc<dyn Backend>,
    main: MainTrap,
    report: Trap,
    leak_check: Option<Trap>,
}

impl Sanitizers {
    pub fn plant(backend: Arc<dyn Backend>, main: MainTrap, target: &mut Target) -> Result<Self> {
        let report = target.plant(Location::function("__sanitizer_report_error_summary"))?;
        Ok(Self { backend, main, report, leak_check: None })
    }

    fn at_main(&mut self, target: &mut Target) -> Result<()> {
        self.backend.ignore_sanitizers()?;
        if let Some(address) = target.modules().runtime_function("_ZN6__lsan11DoLeakCheckEv") {
            self.leak_check = Some(target.plant(Location::Address(address))?);
        } else if target.modules().runtime_function("__lsan_do_leak_check").is_some() {
            self.leak_check = Some(target.plant(Location::function("exit"))?);
        }
        Ok(())
    }
}

impl Monitor for Sanitizers {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if self.main.is_reached(program.target, halt) {
            self.at_main(program.target)?;
        }
        if self.report.is_hit(halt) {
            return Ok(Verdict::Stop(Cause::Sanitizer.into()));
        }
        // LeakSanitizer traces the process itself, and fails the exit if it cannot.
        if self.leak_check.as_ref().is_some_and(|trap| trap.is_hit(halt)) && program.target.pid().is_some() {
            return Ok(Verdict::Release);
        }
        Ok(Verdict::GoOn)
    }
}
