//! x86-64, with the System V calling convention and glibc.

pub mod abi;
mod decoding;
mod processor;

pub use processor::X86_64;
