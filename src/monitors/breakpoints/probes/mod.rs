//! When a breakpoint is hot, replaces it with a probe for as long as the program simply runs.
//!
//! A probe goes in at a hit that the user does not see. It comes out when it has a hit for us, and before anything
//! looks at the program, so no stop, backtrace or memory read ever shows it.

mod arming;
mod building;
mod collecting;
mod filtering;
mod job;
mod set;
mod sieving;
mod standing;
mod withdrawing;

pub use job::PatchPolicy;
pub use set::Probes;
