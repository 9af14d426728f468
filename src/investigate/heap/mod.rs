//! Questions about the heap of a program that stands still.

pub mod block;
pub mod census;
pub mod clues;
mod scanning;
