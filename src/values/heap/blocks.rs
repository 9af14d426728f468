//! Going from each chunk to the next, which finds the blocks in use, and damage.

use super::arenas::{ChunkRow, FLAGS, HEADER, Heap, PAGE, SMALLEST, WORD};
use super::free_lists::block_of;
use crate::model::{FreeLists, HeapBlock, HeapDamage, HeapPlace};
use std::ops::Range;

const FOLLOWS_USED: u64 = 1;
const IS_MAPPED: u64 = 2;
const IS_IN_FURTHER_ARENA: u64 = 4;
/// How far before an address the header of a block with its own mapping is looked for.
const MAPPED_REACH: u64 = 256 << 20;

/// How a walk has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WalkEnd {
    Whole,
    /// The visitor had enough, or some of the heap cannot be read.
    Early,
    Damage(HeapDamage),
}

impl Heap<'_> {
    /// Whether a chunk of `row` can have this in its header. `before` is the size of the one before it.
    fn is_size_word(&self, row: &ChunkRow, chunk: u64, size_word: u64, before: Option<u64>) -> bool {
        let size = size_word & !FLAGS;
        let fits = if chunk == row.top {
            size == row.memory.end - chunk
        } else {
            let end = if row.memory.contains(&row.top) { row.top } else { row.memory.end - HEADER };
            size >= SMALLEST && size.is_multiple_of(HEADER) && size <= end - chunk
        };
        let foreign_flags = if row.is_main { IS_MAPPED | IS_IN_FURTHER_ARENA } else { IS_MAPPED };
        let follows_free = before.is_some() && self.word(chunk) == before;
        fits && size_word & foreign_flags == 0 && (size_word & FOLLOWS_USED != 0 || follows_free)
    }

    fn walk_row(&self, row: &ChunkRow, lists: &FreeLists, visit: &mut dyn FnMut(HeapPlace) -> bool) -> WalkEnd {
        let mut chunk = row.memory.start;
        let mut before: Option<HeapBlock> = None;
        loop {
            let Some(size_word) = self.word(chunk + WORD) else { return WalkEnd::Early };
            // An arena closes what it cannot extend with chunks that are nothing but headers.
            let is_fence = size_word & !FLAGS <= HEADER && row.memory.end - chunk <= SMALLEST && chunk != row.top;
            let is_gap =
                row.is_main && size_word & !FLAGS == HEADER && self.word(chunk + HEADER + WORD) == Some(HEADER | 1);
            let is_sound = self.is_size_word(row, chunk, size_word, before.map(|block| block.size + WORD));
            if let Some(block) = before {
                let is_merged = (is_sound || is_fence || is_gap) && size_word & FOLLOWS_USED == 0;
                let place = if is_merged || lists.blocks.contains_key(&block.start) {
                    HeapPlace::Freed(block)
                } else if lists.is_whole {
                    HeapPlace::Live(block)
                } else {
                    HeapPlace::Unsure(block)
                };
                if !visit(place) {
                    return WalkEnd::Early;
                }
            }
            if is_fence || (is_sound && chunk == row.top) {
                return WalkEnd::Whole;
            }
            if is_gap {
                return WalkEnd::Early;
            }
            if !is_sound {
                let is_top = chunk == row.top;
                return WalkEnd::Damage(HeapDamage::Header { start: chunk + HEADER, size_word, is_top, before });
            }
            before = Some(block_of(chunk, size_word & !FLAGS));
            chunk += size_word & !FLAGS;
        }
    }

    /// Gives `visit` the blocks of the arenas, for as long as it returns true.
    pub fn walk(&self, lists: &FreeLists, visit: &mut dyn FnMut(HeapPlace) -> bool) -> WalkEnd {
        let (rows, mut is_whole) = self.rows();
        for row in &rows {
            match self.walk_row(row, lists, visit) {
                WalkEnd::Whole => {}
                WalkEnd::Early => is_whole = false,
                end => return end,
            }
        }
        if is_whole { WalkEnd::Whole } else { WalkEnd::Early }
    }

    /// The memory of the arenas, with their own records where those are beside the chunks.
    pub fn memory(&self) -> Vec<Range<u64>> {
        let with_records = |row: ChunkRow| {
            if row.is_main { row.memory } else { row.memory.start - row.memory.start % PAGE..row.memory.end }
        };
        self.rows().0.into_iter().map(with_records).collect()
    }

    /// The block that has a mapping of its own, if one begins at `page`.
    pub fn mapped_block_at(&self, page: u64) -> Option<HeapBlock> {
        let header = self.reader.snapshot.read(page, HEADER as usize);
        let [before, size_word] = <[[u8; 8]; 2]>::try_from(header.as_chunks().0).ok()?.map(u64::from_le_bytes);
        let size =
            size_word.checked_sub(IS_MAPPED).filter(|size| before == 0 && *size > 0 && size.is_multiple_of(PAGE))?;
        self.word(page.checked_add(size)? - WORD)?;
        Some(HeapBlock { start: page + HEADER, size: size - HEADER })
    }

    fn mapped_block_around(&self, address: u64) -> Option<HeapBlock> {
        let last = address - address % PAGE;
        let pages = (0..=MAPPED_REACH.min(last) / PAGE).map(|back| last - back * PAGE);
        let is_plain =
            |page: &u64| self.reader.modules.at(*page).is_none() && !self.reader.snapshot.read(*page, 1).is_empty();
        pages.take_while(is_plain).find_map(|page| self.mapped_block_at(page)).filter(|block| block.holds(address))
    }

    /// The header that follows a block counts as part of it. `None` if `is_wanted` has said no, or it cannot be told.
    pub fn place_of(&self, lists: &FreeLists, address: u64, is_wanted: &dyn Fn() -> bool) -> Option<HeapPlace> {
        if let Some(block) = self.reader.freed_block_in(lists, address) {
            return Some(HeapPlace::Freed(block));
        }
        let (rows, is_whole) = self.rows();
        let Some(row) = rows.iter().find(|row| row.memory.contains(&address)) else {
            return self.mapped_block_around(address).map(HeapPlace::Live).or(is_whole.then_some(HeapPlace::Outside));
        };
        let mut found = None;
        let end = self.walk_row(row, lists, &mut |place| {
            if place.block().is_some_and(|block| address < block.start + block.size + WORD) {
                found = Some(place);
            }
            found.is_none() && is_wanted()
        });
        match end {
            WalkEnd::Whole => Some(HeapPlace::Unused),
            WalkEnd::Damage(_) => Some(HeapPlace::BeyondDamage),
            WalkEnd::Early => found,
        }
    }
}
