//! The past of the run: replays from checkpoints, and searches backwards through them.
//!
//! A replay makes no system call of the program's, so it needs no threads of its own. It is one process with one thread,
//! which is given the registers of whichever thread was running.

mod astray;
mod effects;
mod guards;
mod interests;
mod moving;
mod replayer;
mod running;
mod search;
mod surveying;

pub use interests::{Encounter, Interests, WatchedRange};
pub use replayer::Replayer;
pub use search::{Search, SearchHit};
