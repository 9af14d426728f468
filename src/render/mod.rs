//! Typed results as text, within a byte budget. Nothing below this layer words a reply or names a tool.

mod activity;
pub mod advice;
pub mod breakpoints;
pub mod calls;
mod endings;
mod errors;
pub mod findings;
pub mod frames;
pub mod heap;
pub mod history;
pub mod listing;
mod log;
mod markers;
mod natvis;
mod notes;
pub mod origin;
pub mod output;
pub mod partings;
pub mod places;
pub mod races;
mod recording;
pub mod repeats;
pub mod runs;
pub mod screen;
pub mod stop;
pub mod symbols;
pub mod testing;
mod text;
pub mod values;
#[cfg(test)]
mod verdict_tests;
pub mod words;

pub use markers::{Envelope, Markers};
pub use text::{LineKind, Text, TextLine};
