//! Something that stands still, and can be looked at: a paused process, a core file, or what a test has made up.

mod filled;
mod traits;

pub use filled::FilledSnapshot;
pub use traits::{Debugger, DebuggerValue, Snapshot};
