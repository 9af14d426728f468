//! x86, with 64 bits and with 32.

pub mod amd64;
mod decoding;
pub mod encoding;
mod faults;
pub mod i386;
mod processor;
mod registers;
mod system_v;

#[cfg(test)]
pub use faults::samples;
