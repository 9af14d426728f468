//! What the program was last resumed for, and how that is taken up again after a stop that nobody wanted.

use super::halted::Halted;
use super::request::Request;
use super::step::{Progress, Step};
use super::traps::Trap;
use crate::backend::Halt;
use crate::model::{FrameRef, Location, Motion, Result, ThreadId};

#[derive(Default)]
pub enum Goal {
    #[default]
    Continue,
    Step(Box<Step>),
    /// A raw command resumed it, so whatever the debugger calls done is a stop.
    Raw,
}

/// Stops where an exception is caught, which a step would otherwise run past. It stays from one step to the next,
/// since planting it costs as much as a step.
#[derive(Default)]
pub struct CatchTrap {
    /// The address of `__cxa_begin_catch`, and the execution in which it was looked for.
    found: Option<(u64, Option<u64>)>,
    trap: Option<Trap>,
}

impl CatchTrap {
    fn plant(&mut self, program: &mut Halted<'_>) -> Result<()> {
        let execution = program.target.space.executions;
        if self.found.is_none_or(|(searched, _)| searched != execution) {
            self.found = Some((execution, program.target.modules().runtime_function("__cxa_begin_catch")));
            self.trap = None;
        }
        if let Some(address) = self.address()
            && !self.trap.as_ref().is_some_and(Trap::is_planted)
        {
            self.trap = Some(program.target.plant(Location::Address(address))?);
        }
        Ok(())
    }

    pub fn lift(&mut self) {
        self.trap = None;
    }

    fn address(&self) -> Option<u64> {
        self.found?.1
    }
}

impl Goal {
    /// Sets the program going.
    pub fn begin(program: &mut Halted<'_>, request: &Request, from: FrameRef, catch: &mut CatchTrap) -> Result<Self> {
        if request.motion == Motion::Continue {
            catch.lift();
            program.start(from, Motion::Continue)?;
            return Ok(Self::Continue);
        }
        let mut step = Step::plan(program, request.clone(), from)?;
        if !request.reverse {
            catch.plant(program)?;
        }
        step.begin(program)?;
        Ok(Self::Step(Box::new(step)))
    }

    pub fn stepping_thread(&self) -> Option<ThreadId> {
        if let Self::Step(step) = self { Some(step.thread()) } else { None }
    }

    pub fn shows_library(&self) -> bool {
        matches!(self, Self::Step(step) if step.shows_library())
    }

    pub fn pursue(
        &mut self,
        program: &mut Halted<'_>,
        halts: &[Halt],
        thread: ThreadId,
        catch: &CatchTrap,
    ) -> Result<Progress> {
        if let Self::Step(step) = self {
            return step.advance(program, halts, catch.address());
        }
        *self = Self::Continue;
        program.start(FrameRef::top(thread), Motion::Continue)?;
        Ok(Progress::Underway)
    }
}
