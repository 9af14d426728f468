//! Questions that a recording answers by being replayed from a translation of its code. The program is not moved.

pub mod allocations;
mod allocator_calls;
mod atlas;
pub mod coverage;
pub mod hits;
pub mod partings;
mod passes;
mod paths;
pub mod recorded_calls;
pub mod recorded_lines;
mod results;
mod sites;
mod surveyor;
mod walker;

pub use allocator_calls::is_allocator;
pub use surveyor::{Extent, Patience, recorder_of};
