//! What is known of the blocks of a heap.

use std::collections::BTreeMap;
use std::ops::Range;

/// The bytes that the program may use, which can be a few more than it has asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeapBlock {
    pub start: u64,
    pub size: u64,
}

impl HeapBlock {
    pub fn holds(&self, address: u64) -> bool {
        address.checked_sub(self.start).is_some_and(|offset| offset < self.size.max(1))
    }

    /// The one that holds `address`, of `blocks` that are in the order of their addresses.
    pub fn index_among(blocks: &[Self], address: u64) -> Option<usize> {
        let index = blocks.partition_point(|block| block.start <= address).checked_sub(1)?;
        blocks[index].holds(address).then_some(index)
    }
}

/// What an address is to the allocator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeapPlace {
    Live(HeapBlock),
    /// It may have been merged with free neighbours.
    Freed(HeapBlock),
    /// It is in none of the free lists that could be read, and not all could.
    Unsure(HeapBlock),
    /// In the room that the allocator has yet to give out.
    Unused,
    BeyondDamage,
    Outside,
}

impl HeapPlace {
    pub fn block(self) -> Option<HeapBlock> {
        match self {
            Self::Live(block) | Self::Freed(block) | Self::Unsure(block) => Some(block),
            Self::Unused | Self::BeyondDamage | Self::Outside => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeapDamage {
    /// No block can have the `size_word` that stands before `start`.
    Header { start: u64, size_word: u64, is_top: bool, before: Option<HeapBlock> },
    /// A free list of blocks of `size` leads to where there is none. Without a `block`, the one that had the bad link
    /// has been given out again.
    Link { block: Option<HeapBlock>, size: u64 },
}

/// The allocator's own record of what is free.
#[derive(Default)]
pub struct FreeLists {
    /// By their starts.
    pub blocks: BTreeMap<u64, HeapBlock>,
    /// The end of each arena. What is freed beside it becomes part of it.
    pub tops: Vec<Range<u64>>,
    /// The blocks that hold the threads' own lists.
    pub caches: Vec<u64>,
    pub damage: Option<HeapDamage>,
    pub is_whole: bool,
}
