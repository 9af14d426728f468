//! Run control: the run state, pausing, stepping, and what to make of each stop.
//!
//! It knows a debugger only as a [`Debuggee`](crate::backend::Debuggee), and features only as [`Monitor`]s.

mod address_space;
mod bulletin;
mod controller;
mod coroutine_step;
mod deciding;
mod ending;
mod formatters;
mod goal;
mod halted;
mod host;
mod inbox;
mod judging;
mod leaps;
mod live;
mod lost_caller;
mod monitor;
mod pauser;
mod recorded;
mod request;
mod returns;
mod rewind;
mod selection;
mod state;
mod statement_frames;
mod step;
mod surroundings;
mod target;
mod traps;
mod waypoints;

#[cfg(test)]
pub(crate) mod rig;
#[cfg(test)]
mod tests;

pub use bulletin::Bulletin;
pub use controller::{Controller, RunEvent};
pub use formatters::Formatters;
pub use halted::Halted;
pub use host::{HostProcess, SystemProcess};
pub use inbox::Inbox;
pub use monitor::{Claim, Monitor, Monitors, Verdict};
pub use pauser::{PAUSE_RETRY, Pauser};
pub use recorded::{RecordedProcess, RecordedRun};
pub use request::Request;
pub use state::{RunState, Transition};
pub use surroundings::Surroundings;
pub use target::Target;
pub use traps::{Trap, Traps};
