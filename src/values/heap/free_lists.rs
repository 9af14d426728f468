//! The free blocks. Every node is checked, and a list ends at the first that is amiss, so a block that is in use is never
//! among them.

use super::arenas::{BIN_COUNT, BINS, FLAGS, HEADER, Heap, OBTAINED, PAGE, SMALLEST, TOP, WORD};
use crate::model::{FreeLists, HeapBlock, HeapDamage};
use crate::values::reader::Reader;
use std::ops::Range;
use std::time::{Duration, Instant};

const MAX_NODES: usize = 1 << 20;
/// For marking the pointers of one stop. A few nodes are read however slow the machine is.
const MARKING_TIME: Duration = Duration::from_millis(50);
const SURE_NODES: usize = 2000;
/// How far into a top the trace of a freed block is looked for.
const TOP_REACH: u64 = 256 << 10;
/// Nothing else is mapped this far below where the main thread's stack begins.
const STACK_REACH: u64 = 128 << 10;

// In an arena.
const FAST_BINS: u64 = 16;
const FAST_BIN_COUNT: u64 = 10;

// A thread's cache has a count of two bytes for each of its lists, and then their heads.
const CACHE_LISTS: u64 = 64;
const CACHE_SIZE: u64 = HEADER + CACHE_LISTS * (2 + WORD);
/// The pointer to it is among the thread-locals this near to the thread pointer.
const CACHE_REACH: u64 = 8192;

struct FreeListWalk<'a> {
    heap: &'a Heap<'a>,
    lists: FreeLists,
    deadline: Instant,
}

/// A block has the use of the first word of the next chunk.
pub(super) fn block_of(chunk: u64, size: u64) -> HeapBlock {
    HeapBlock { start: chunk + HEADER, size: size - WORD }
}

impl FreeListWalk<'_> {
    /// Returns false if it is there already, or there are too many.
    fn add(&mut self, block: HeapBlock) -> bool {
        let count = self.lists.blocks.len();
        if count >= MAX_NODES || (count >= SURE_NODES && Instant::now() > self.deadline) {
            self.lists.is_whole = false;
            return false;
        }
        self.lists.blocks.insert(block.start, block).is_none()
    }

    /// Its links are `offset` into their chunks.
    fn add_single_list(&mut self, mut node: u64, offset: u64, size: u64, most: usize) {
        let mut previous = None;
        for _ in 0..most {
            let chunk = node.wrapping_sub(offset);
            if self.heap.size_of(chunk) != Some(size) {
                if node != 0 {
                    self.lists.damage.get_or_insert(HeapDamage::Link { block: previous, size: size - WORD });
                    self.lists.is_whole = false;
                }
                return;
            }
            let block = block_of(chunk, size);
            let (true, Some(stored)) = (self.add(block), self.heap.word(block.start)) else { return };
            node = if self.heap.mixes_links { stored ^ (block.start >> 12) } else { stored };
            previous = Some(block);
        }
    }

    fn add_bin(&mut self, head: u64) -> Option<()> {
        let heap = self.heap;
        let mut previous = head;
        loop {
            let chunk = heap.word(previous + HEADER).filter(|chunk| *chunk != head)?;
            let size = heap.size_of(chunk)?;
            let is_whole = heap.word(chunk + HEADER + WORD) == Some(previous) && heap.word(chunk + size) == Some(size);
            if !is_whole || !self.add(block_of(chunk, size)) {
                return None;
            }
            previous = chunk;
        }
    }

    fn add_arena(&mut self, arena: u64) -> Option<()> {
        let heap = self.heap;
        for index in 0..FAST_BIN_COUNT {
            self.add_single_list(heap.word(arena + FAST_BINS + index * WORD)?, 0, SMALLEST + index * HEADER, MAX_NODES);
        }
        let links = heap.words(arena + BINS..arena + BINS + BIN_COUNT * HEADER);
        for (head, links) in (arena + BINS - HEADER..).step_by(HEADER as usize).zip(links.chunks(2)) {
            if links[0] != head {
                self.add_bin(head);
            }
        }
        let top = heap.word(arena + TOP)?;
        let size = heap.size_of(top).filter(|size| Some(*size) <= heap.word(arena + OBTAINED))?;
        // It ends with a page, unless its size was overwritten.
        if (top + size).is_multiple_of(PAGE) {
            self.lists.tops.push(top + HEADER..top + size);
        }
        Some(())
    }

    fn add_cache(&mut self, cache: u64) -> Option<()> {
        let counts = self.heap.reader.exactly(cache, 2 * CACHE_LISTS as usize).ok()?;
        let heads = self.heap.words(cache + 2 * CACHE_LISTS..cache + CACHE_SIZE - HEADER);
        let mut lists = Vec::new();
        for (index, count) in (0..).zip(counts.as_chunks().0) {
            let (count, size) = (u16::from_le_bytes(*count), SMALLEST + index * HEADER);
            let head = *heads.get(index as usize)?;
            // Whatever else has the size of a cache does not have lists like one.
            if (count == 0) != (head == 0) {
                return None;
            }
            lists.push((head, size, count));
        }
        for (head, size, count) in lists {
            self.add_single_list(head, HEADER, size, count.into());
        }
        self.lists.caches.push(cache);
        Some(())
    }

    fn add_caches(&mut self) {
        let heap = self.heap;
        // Each word that may be a pointer costs a read of another page.
        let only_row = heap.main_row().filter(|_| heap.arenas.len() == 1);
        for pointer in heap.reader.snapshot.thread_pointers() {
            let Some(pointer) = pointer else {
                self.lists.is_whole = false;
                continue;
            };
            for cache in heap.words_near(pointer) {
                if cache > CACHE_REACH
                    && cache.is_multiple_of(HEADER)
                    && only_row.as_ref().is_none_or(|row| row.memory.contains(&cache))
                    && heap.size_of(cache - HEADER) == Some(CACHE_SIZE)
                    && !self.lists.caches.contains(&cache)
                {
                    self.add_cache(cache);
                }
            }
        }
        // A later glibc lays its caches out in another way.
        self.lists.is_whole &= !self.lists.caches.is_empty();
    }
}

impl Heap<'_> {
    /// Page by page, since the thread's block may be near either end of its mapping.
    fn words_near(&self, thread_pointer: u64) -> Vec<u64> {
        let (start, end) = (thread_pointer.saturating_sub(CACHE_REACH), thread_pointer.saturating_add(CACHE_REACH / 4));
        let pages = (start - start % PAGE..end).step_by(PAGE as usize);
        pages.flat_map(|page| self.words(page.max(start)..page.saturating_add(PAGE).min(end))).collect()
    }

    /// Those that were freed last come first.
    pub fn free_lists(&self, limit: Duration) -> FreeLists {
        let lists = FreeLists { is_whole: true, ..FreeLists::default() };
        let mut walk = FreeListWalk { heap: self, lists, deadline: Instant::now() + limit };
        walk.add_caches();
        for arena in &self.arenas {
            walk.add_arena(*arena);
        }
        walk.lists
    }
}

impl Reader<'_> {
    /// A block that has become part of a top leaves the top's earlier header behind it, which reaches to the end of a
    /// page. Memory that was never given out has none.
    fn part_of_top(&self, top: &Range<u64>, address: u64) -> Option<HeapBlock> {
        let first = address.next_multiple_of(HEADER);
        let bytes = self.up_to(first, top.end.saturating_sub(first).min(TOP_REACH) as usize);
        for (chunk, header) in (first..).step_by(HEADER as usize).zip(bytes.as_chunks::<{ HEADER as usize }>().0) {
            let size_word = (u128::from_le_bytes(*header) >> u64::BITS) as u64;
            let size = size_word & !FLAGS;
            if size_word & FLAGS == 1 && (SMALLEST..1 << 32).contains(&size) && (chunk + size).is_multiple_of(PAGE) {
                return Some(HeapBlock { start: top.start, size: chunk + WORD - top.start });
            }
        }
        None
    }

    pub(super) fn freed_block_in(&self, lists: &FreeLists, address: u64) -> Option<HeapBlock> {
        match lists.blocks.range(..=address).next_back() {
            Some((_, block)) if block.holds(address) => Some(*block),
            _ => self.part_of_top(lists.tops.iter().find(|top| top.contains(&address))?, address),
        }
    }

    /// Pointers to the main thread's locals are common, and should not cost each step a walk of the free lists.
    fn is_near_top_of_stack(&self, address: u64) -> bool {
        let loader = self.modules.all().iter().find(|module| module.name().starts_with("ld-"));
        let variable = loader.and_then(|loader| Some(loader.loaded(loader.image()?.address_of("__libc_stack_end")?)));
        let top = variable.and_then(|variable| self.word(variable).ok());
        top.is_some_and(|top| top.wrapping_sub(address) < STACK_REACH)
    }

    /// The free block that `address` is known to be in.
    pub fn freed_block_at(&self, address: u64) -> Option<HeapBlock> {
        if address < PAGE || self.modules.at(address).is_some() || self.is_near_top_of_stack(address) {
            return None;
        }
        let read = || self.snapshot.free_lists(&|| Some(Heap::of(self.snapshot)?.free_lists(MARKING_TIME)));
        self.freed_block_in(self.free_lists.get_or_init(read).as_ref()?, address)
    }

    pub fn is_freed(&self, address: u64) -> bool {
        self.freed_block_at(address).is_some()
    }
}
