//! Probes as x86-64 code.

mod assembly;
mod compiler;
mod completion;
mod containers;
mod conversions;
mod generator;
mod keys;
mod objects;
mod operators;
mod sieve;
mod site;
mod stack_frame;
mod system_calls;
mod terms;
mod text;

pub use generator::Generator;
