//! Reading memory as words, any of which may be a pointer.

use crate::inspect::Inspector;
use crate::model::{HeapBlock, HeapPlace};
use crate::values::{Heap, WalkEnd};
use std::ops::Range;
use std::time::Duration;

pub const WORD: u64 = 8;
const PIECE: u64 = 1 << 20;
const MAX_BLOCKS: usize = 1 << 22;
pub const LIST_TIME: Duration = Duration::from_secs(5);

pub struct ArenaBlocks {
    /// By address.
    pub live: Vec<HeapBlock>,
    pub free_bytes: u64,
    /// Some of `live` may be free.
    pub is_unsure: bool,
    pub end: WalkEnd,
}

/// The threads' caches are the allocator's own, and are left out.
pub fn arena_blocks(heap: &Heap<'_>, is_wanted: &dyn Fn() -> bool) -> ArenaBlocks {
    let lists = heap.free_lists(LIST_TIME);
    let mut live = Vec::new();
    let mut free_bytes = lists.tops.iter().map(|top| top.end - top.start).sum();
    let end = heap.walk(&lists, &mut |place| {
        match place {
            HeapPlace::Freed(block) => free_bytes += block.size,
            _ => live.extend(place.block().filter(|block| !lists.caches.contains(&block.start))),
        }
        live.len() < MAX_BLOCKS && (!live.len().is_multiple_of(1024) || is_wanted())
    });
    live.sort_unstable();
    ArenaBlocks { live, free_bytes, is_unsure: !lists.is_whole, end }
}

/// Gives `take` each word with its address. Returns false if `is_wanted` has said no.
pub fn scan(
    inspector: &Inspector<'_>,
    memory: Range<u64>,
    is_wanted: &dyn Fn() -> bool,
    mut take: impl FnMut(u64, u64),
) -> bool {
    for start in (memory.start.next_multiple_of(WORD)..memory.end).step_by(PIECE as usize) {
        if !is_wanted() {
            return false;
        }
        let bytes = inspector.read(start, PIECE.min(memory.end - start) as usize);
        for (address, word) in (start..).step_by(WORD as usize).zip(bytes.as_chunks().0) {
            take(address, u64::from_le_bytes(*word));
        }
    }
    true
}
