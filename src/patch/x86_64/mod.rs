//! Probes as x86-64 code.

mod assembly;
mod callees;
mod completion;
mod displacing;
mod generator;
mod recording;
mod routines;
mod sieve;
mod site;
mod stack_frame;
mod system_calls;
mod terms;

pub use generator::Generator;
