//! Looking at a snapshot as the user thinks of it: frames, variables and expressions. It needs no process.

mod calls;
pub mod checking;
mod coroutines;
mod evaluation;
mod frames;
mod inspector;
pub mod kernel_calls;
mod line_watch;
mod objects;
pub mod places;
mod results;
mod roots;
mod scopes;
mod source_lines;
mod temporaries;
mod test_frames;
#[cfg(test)]
mod tests;
mod variables;

pub use evaluation::{CELL, Evaluated, HIT_LIMIT};
pub use frames::SEARCH_DEPTH;
pub use inspector::{Inspector, SourceFinder};
pub use line_watch::LineWatch;
pub use objects::MemoryObject;
pub use source_lines::{indexed_members_in, is_head_of_catch, is_loop, is_only_punctuation, members_in, members_of_in};
