//! The front of the run: the real program, of which one thread runs at a time while all that reaches it is recorded.

mod beginning;
mod calling;
mod checkpoints;
mod editing;
mod faults;
mod hooks;
mod mappings;
mod motion;
mod offspring;
mod scheduling;
mod signals;
mod state;

pub use beginning::run_to_program;
pub use state::Front;
