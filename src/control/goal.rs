//! What the program was last resumed for, and how that is taken up again after a stop that nobody wanted.

use super::halted::Halted;
use super::leaps::LeapTraps;
use super::request::Request;
use super::rewind::Rewind;
use super::step::{Progress, Step};
use crate::backend::Halt;
use crate::model::{FrameRef, Motion, Result, ThreadId};

#[derive(Default)]
pub enum Goal {
    #[default]
    Continue,
    Step(Box<Step>),
    /// Backwards in our own recording.
    Rewind(Box<Rewind>),
    /// A raw command resumed it, so whatever the debugger calls done is a stop.
    Raw,
}

impl Goal {
    /// Sets the program going.
    pub fn begin(program: &mut Halted<'_>, request: &Request, from: FrameRef, leaps: &mut LeapTraps) -> Result<Self> {
        if request.reverse && program.target.recorded.is_some() {
            return Ok(Self::Rewind(Box::new(Rewind::begin(program, request.clone(), from)?)));
        }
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
        match self {
            Self::Step(step) => Some(step.thread()),
            Self::Rewind(rewind) => rewind.thread(),
            Self::Continue | Self::Raw => None,
        }
    }

    pub fn shows_library(&self) -> bool {
        match self {
            Self::Step(step) => step.shows_library(),
            Self::Rewind(rewind) => rewind.shows_library(),
            Self::Continue | Self::Raw => false,
        }
    }

    pub fn pursue(
        &mut self,
        program: &mut Halted<'_>,
        halts: &[Halt],
        thread: ThreadId,
        leaps: &LeapTraps,
    ) -> Result<Progress> {
        match self {
            Self::Step(step) => return step.advance(program, halts, leaps),
            Self::Rewind(rewind) => return rewind.advance(program, halts.first().map_or(thread, |halt| halt.thread)),
            Self::Continue | Self::Raw => {}
        }
        *self = Self::Continue;
        program.start(FrameRef::top(thread), Motion::Continue)?;
        Ok(Progress::Underway)
    }
}
