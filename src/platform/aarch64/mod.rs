//! 64-bit ARM.

pub mod abi;
mod decoding;
mod registers;
