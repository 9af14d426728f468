//! Why a request failed, as data. `render` has the words and the remedy for each.

mod backend;
mod breakpoint;
mod input;
mod inspection;
mod investigation;
mod patch;
mod program;
mod run;
mod testing;
mod unfit;

use super::recording::ReplayFailure;
pub use backend::{
    Alternative, BackendError, BridgeError, Death, RawRefusal, ScriptPlace, StartFailure, StartObstacle,
};
pub use breakpoint::{BreakpointError, Unbound};
pub use input::InputError;
pub use inspection::{
    CastProblem, Damage, EvaluationFailure, InspectionError, Misspelling, NearbyLocal, Unreadable, ValueNote,
};
pub use investigation::InvestigationError;
pub use patch::PatchError;
pub use program::{Acquisition, FileProblem, MemcheckFailure, ProgramError};
pub use run::{PauseObstacle, RunError};
pub use testing::TestError;
pub use unfit::Unfit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The debugger turned a request down, in its own words.
    Debugger(String),
    /// The debugger is gone.
    Died(Death),
    Cancelled,
    Backend(BackendError),
    Input(InputError),
    Inspection(InspectionError),
    Investigation(InvestigationError),
    Breakpoint(BreakpointError),
    Patch(PatchError),
    Program(ProgramError),
    Replay(ReplayFailure),
    Run(RunError),
    Test(TestError),
    NotAcquired(Acquisition, Box<Error>),
}

impl Error {
    /// Whether the debugger lives, and has turned the request down.
    pub fn is_debuggers_refusal(&self) -> bool {
        matches!(self, Self::Debugger(_) | Self::Backend(BackendError::Bridge(_)))
    }
}

impl TryFrom<Error> for EvaluationFailure {
    type Error = Error;

    fn try_from(error: Error) -> Result<Self, Error> {
        match error {
            Error::Debugger(words) => Ok(Self::Debugger(words)),
            Error::Backend(error) => Ok(Self::Backend(error)),
            Error::Inspection(error) => Ok(Self::Inspection(error)),
            other => Err(other),
        }
    }
}

macro_rules! error_from {
    ($($variant:ident($source:ty)),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self::$variant(source)
            }
        }
    )*};
}
error_from!(
    Backend(BackendError),
    Input(InputError),
    Inspection(InspectionError),
    Investigation(InvestigationError),
    Breakpoint(BreakpointError),
    Patch(PatchError),
    Program(ProgramError),
    Replay(ReplayFailure),
    Run(RunError),
    Test(TestError)
);
