//! Windows has no signal for `abort`, which just exits. So we stop a program that calls it, as the signal would.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Cause, Location, Result};

/// The last two print a failed assertion, and may then exit without the first.
const ENDINGS: [&str; 3] = ["abort", "_assert", "_wassert"];
const STUB_BYTES: u64 = 8;

#[derive(Default)]
pub struct Aborts(Vec<Trap>);

impl Aborts {
    pub fn plant(target: &mut Target) -> Result<Self> {
        ENDINGS.into_iter().map(|name| target.plant(Location::function(name))).collect::<Result<_>>().map(Self)
    }
}

/// MinGW gives each import a stub of the same name, which jumps to the real one.
fn is_in_stub(target: &Target, pc: u64) -> Option<bool> {
    let code = target.modules().at(pc)?.code(pc, STUB_BYTES)?;
    Some(target.space.platform().processor()?.linkage_slot(code, pc).is_some())
}

impl Monitor for Aborts {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if !self.0.iter().any(|trap| trap.is_hit(halt)) || is_in_stub(program.target, halt.pc) == Some(true) {
            return Ok(Verdict::GoOn);
        }
        self.0.clear();
        Ok(Verdict::Stop(Cause::Signal { name: "SIGABRT".into(), info: None, has_handler: false }.into()))
    }
}
