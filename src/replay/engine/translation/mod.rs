//! Running a replay from a translated copy of its code, which can count or log every block and stop anywhere.
//!
//! At each of the program's instructions its registers, flags and memory are what they were in the recording. So the
//! stack holds the program's own return addresses, and a return or an indirect jump looks its target up in a table.

mod x86_64;

pub use x86_64::{CacheLayout, CodeCache, Hooks, Pitfall};
