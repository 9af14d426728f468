//! Probes as x86-64 code.

mod assembly;
mod compiler;
mod completion;
mod conversions;
mod generator;
mod objects;
mod operators;
mod sieve;
mod site;
mod stack_frame;
mod system_calls;

pub use generator::Generator;
