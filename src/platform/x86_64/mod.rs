//! x86-64, with the System V calling convention and glibc.

pub mod abi;
mod decoding;
mod faults;
mod locks;
mod processor;
mod results;
mod syscalls;

#[cfg(test)]
pub use faults::samples;
pub use processor::X86_64;
