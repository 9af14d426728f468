//! Our own recorder, which can go back in any run with no special hardware. `docs/recording.md` has the design.
//!
//! It is a process of its own, which traces the program. A debugger sees it as a remote stub, and the server tells it
//! over a second channel where in time to go.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod engine;
mod link;
mod messages;
mod pursuit;
mod snapshot;
mod tour;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use engine::{LldbRequest, Recorded};
pub use link::{CAN_RECORD, RecorderLink};
pub use messages::{
    BlockCount, Clue, ClueKind, FoundWrite, Journey, Landing, Lap, LapEnd, LapPlan, LoggedCalls, MAX_LOG_WORDS,
    Milestone, OperandClue, RecordedThread, RecorderSetup, RecorderStatus, Sight, Sightseeing, SurveyKind, SurveyPlan,
};
pub use snapshot::RecordedSnapshot;
pub use tour::{Footprint, FootprintKind, Tour};

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs the recorder, if the command line names that role.
pub fn run_helper(args: &[OsString]) -> Option<ExitCode> {
    match args.get(1)?.to_str()? {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        messages::ROLE => Some(engine::serve(&args[2..])),
        _ => None,
    }
}
