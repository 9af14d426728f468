//! What the program was last resumed for, and how that is taken up again after a stop that nobody wanted.

use super::halted::Halted;
use super::leaps::LeapTraps;
use super::request::Request;
use super::step::{Progress, Step};
use crate::backend::Halt;
use crate::model::{FrameRef, Motion, Result, ThreadId};

#[derive(Default)]
pub enum Goal {
    #[default]
    Continue,
    Step(Box<Step>),
    /// A raw command resumed it, so whatever the debugger calls done is a stop.
    Raw,
}

impl Goal {
    /// Sets the program going.
    pub fn begin(program: &mut Halted<'_>, request: &Request, from: FrameRef, leaps: &mut LeapTraps) -> Result<Self> {
        if request.motion == Motion::Continue {
            leaps.lift();
            program.start(from, Motion::Continue)?;
            return Ok(Self::Continue);
        }
        let mut step = Step::plan(program, request.clone(), from)?;
        if !request.reverse {
            leaps.plant(program)?;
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
        leaps: &LeapTraps,
    ) -> Result<Progress> {
        if let Self::Step(step) = self {
            return step.advance(program, halts, leaps);
        }
        *self = Self::Continue;
        program.start(FrameRef::top(thread), Motion::Continue)?;
        Ok(Progress::Underway)
    }
}
