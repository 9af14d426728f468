//! The way in for whatever waits for the program to get somewhere.

use super::halted::Halted;
use super::request::Request;
use super::target::Target;
use crate::backend::Halt;
use crate::model::{BreakpointId, Cause, Location, Result};

/// A monitor owns its places, and decides what it means when the program stops at one. Run control calls the monitors
/// of a run in their order, and knows nothing else of them.
pub trait Monitor {
    /// Before the launch and before every resume, seen or not: plants whatever is needed by now.
    fn prepare(&mut self, _target: &mut Target) -> Result<()> {
        Ok(())
    }

    /// Before a resume that the user asked for, and before [`Self::prepare`].
    fn on_resume(&mut self, _program: &mut Halted<'_>, _request: &Request) -> Result<()> {
        Ok(())
    }

    /// First at every stop. It may rewrite halts that the monitor has caused itself.
    fn on_halt(&mut self, _program: &mut Halted<'_>, _halts: &mut [Halt]) -> Result<()> {
        Ok(())
    }

    /// What one thread's hit or signal means to this monitor.
    fn judge(&mut self, _program: &mut Halted<'_>, _halt: &Halt) -> Result<Verdict> {
        Ok(Verdict::GoOn)
    }

    /// Whether it also judges the stops of a replay, which it has seen when they first happened.
    fn judges_again(&self) -> bool {
        false
    }

    /// After a stop that nobody wanted, just before the program runs on freely.
    fn on_continue(&mut self, _program: &mut Halted<'_>, _halts: &[Halt]) -> Result<()> {
        Ok(())
    }

    /// Before anything looks at the program: takes out what must not be seen. Returns the hits that this led to.
    fn withdraw(&mut self, _program: &mut Halted<'_>, _halts: &mut [Halt]) -> Result<Vec<Halt>> {
        Ok(Vec::new())
    }

    /// At a stop that the user is about to see.
    fn on_pause(&mut self, _program: &mut Halted<'_>) -> Result<()> {
        Ok(())
    }

    /// Before the debugger lets go of a process that is to run on.
    fn on_release(&mut self, _program: &mut Halted<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether this monitor has the breakpoint, and would still stop for it.
    fn stops_at(&self, _breakpoint: BreakpointId) -> bool {
        false
    }
}

pub type Monitors<'a, 'm> = &'a mut [&'m mut dyn Monitor];

pub enum Verdict {
    GoOn,
    Stop(Claim),
    /// The debugger must let go of the process, whose end is then awaited.
    Release,
}

/// A monitor's reason to stop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub cause: Cause,
    /// A stop that has to wait its turn lapses with this breakpoint.
    pub breakpoint: Option<BreakpointId>,
    /// What the user named, which tells the frame that was meant from others inlined at its address.
    pub location: Option<Location>,
}

impl From<Cause> for Claim {
    fn from(cause: Cause) -> Self {
        Self { cause, breakpoint: None, location: None }
    }
}
