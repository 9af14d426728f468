//! The heap of glibc's allocator, read from its own records. Of another allocator nothing is known.

mod arenas;
mod blocks;
mod free_lists;

pub use arenas::Heap;
pub use blocks::WalkEnd;
