//! The front of the run: the real program, of which one thread runs at a time while all that reaches it is recorded.

mod atomics;
mod beginning;
mod calling;
mod checkpoints;
mod editing;
mod faults;
mod heat;
mod hooks;
mod mappings;
mod motion;
mod offspring;
mod rota;
mod scheduling;
mod shuffler;
mod shuffling;
mod signals;
mod stacks;
mod state;
mod strategy;

pub use beginning::run_to_program;
pub use state::Front;
