//! What each system call does to the memory of its caller.

mod outputs;
mod table;

pub use outputs::PlannedCall;
pub use table::Blocking;
