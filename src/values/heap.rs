//! The free blocks of glibc's allocator, read from its own lists. Every node is checked, and a list ends at the first
//! that is amiss, so a block that is in use is never among them. Of another allocator nothing is known.

use super::reader::Reader;
use crate::platform::System;
use crate::symbols::Module;
use std::collections::BTreeMap;

const WORD: u64 = 8;
/// A chunk begins with the size of the one before it and with its own, whose low bits are flags.
const HEADER: u64 = 2 * WORD;
const SMALLEST: u64 = 2 * HEADER;
const MAX_NODES: usize = 200_000;
const MAX_ARENAS: usize = 1024;

// In an arena, from glibc 2.27 on.
const FAST_BINS: u64 = 16;
const FAST_BIN_COUNT: u64 = 10;
const TOP: u64 = 96;
const BINS: u64 = 112;
const BIN_COUNT: u64 = 127;
const NEXT_ARENA: u64 = 2160;
const OBTAINED: u64 = 2184;

// A thread's cache has a count of two bytes for each of its lists, and then their heads.
const CACHE_LISTS: u64 = 64;
const CACHE_SIZE: u64 = HEADER + CACHE_LISTS * (2 + WORD);
/// The pointer to it is among the thread-locals this near to the thread pointer.
const CACHE_REACH: u64 = 8192;

/// By where each chunk begins, with its end.
#[derive(Default)]
pub struct FreeBlocks(BTreeMap<u64, u64>);

struct HeapWalk<'a> {
    reader: &'a Reader<'a>,
    free: BTreeMap<u64, u64>,
    /// From glibc 2.32 on, a link of a single list is mixed with its own address.
    mixes_links: bool,
}

impl FreeBlocks {
    pub fn holds(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(start, end)| (start + HEADER..*end).contains(&address))
    }
}

impl HeapWalk<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        self.reader.word(address).ok()
    }

    fn size_of(&self, chunk: u64) -> Option<u64> {
        let size = self.word(chunk.checked_add(WORD)?)? & !(WORD - 1);
        (chunk.is_multiple_of(HEADER) && size.is_multiple_of(HEADER) && size >= SMALLEST).then_some(size)
    }

    /// Returns false if it is there already, or there are too many.
    fn add(&mut self, chunk: u64, size: u64) -> bool {
        self.free.len() < MAX_NODES && self.free.insert(chunk, chunk.saturating_add(size)).is_none()
    }

    /// The arenas of the ring that `first` is in, if it is one.
    fn ring_from(&self, first: u64) -> Option<Vec<u64>> {
        let mut ring = vec![first];
        loop {
            match self.word(ring[ring.len() - 1].checked_add(NEXT_ARENA)?)? {
                next if next == first => return Some(ring),
                _ if ring.len() == MAX_ARENAS => return None,
                next => ring.push(next),
            }
        }
    }

    /// The main arena has no symbol in a usual build. Its last bin is never used, and so points to itself.
    fn arenas(&self, libc: &Module) -> Option<Vec<u64>> {
        let (start, size) = libc.section_span(".data")?;
        let last_bin = BINS + (BIN_COUNT - 1) * HEADER;
        for arena in (start..(start + size).checked_sub(OBTAINED)?).step_by(WORD as usize) {
            let is_empty = |link| self.word(arena + last_bin + link) == Some(arena + last_bin - HEADER);
            if is_empty(0)
                && is_empty(WORD)
                && self.word(arena + OBTAINED).is_some_and(|bytes| bytes > 0)
                && let Some(ring) = self.ring_from(arena)
            {
                return Some(ring);
            }
        }
        None
    }

    /// Its links are `offset` into their chunks.
    fn add_single_list(&mut self, mut node: u64, offset: u64, size: u64, most: usize) {
        for _ in 0..most {
            let chunk = node.wrapping_sub(offset);
            if self.size_of(chunk) != Some(size) || !self.add(chunk, size) {
                return;
            }
            let link = chunk + HEADER;
            let Some(stored) = self.word(link) else { return };
            node = if self.mixes_links { stored ^ (link >> 12) } else { stored };
        }
    }

    fn add_bin(&mut self, head: u64) -> Option<()> {
        let mut previous = head;
        loop {
            let chunk = self.word(previous + HEADER).filter(|chunk| *chunk != head)?;
            let size = self.size_of(chunk)?;
            let is_whole =
                self.word(chunk + HEADER + WORD) == Some(previous) && self.word(chunk.checked_add(size)?) == Some(size);
            if !is_whole || !self.add(chunk, size) {
                return None;
            }
            previous = chunk;
        }
    }

    fn add_arena(&mut self, arena: u64) -> Option<()> {
        for index in 0..FAST_BIN_COUNT {
            self.add_single_list(self.word(arena + FAST_BINS + index * WORD)?, 0, SMALLEST + index * HEADER, MAX_NODES);
        }
        for index in 0..BIN_COUNT {
            self.add_bin(arena + BINS + index * HEADER - HEADER);
        }
        let top = self.word(arena + TOP)?;
        let size = self.size_of(top).filter(|size| Some(*size) <= self.word(arena + OBTAINED))?;
        // It ends with a page, unless its size was overwritten.
        if (top + size).is_multiple_of(4096) {
            self.add(top, size);
        }
        Some(())
    }

    fn add_cache(&mut self, cache: u64) -> Option<()> {
        let counts = self.reader.exactly(cache, 2 * CACHE_LISTS as usize).ok()?;
        let mut lists = Vec::new();
        for (index, count) in (0..).zip(counts.as_chunks().0) {
            let (count, size) = (u16::from_le_bytes(*count), SMALLEST + index * HEADER);
            let head = self.word(cache + 2 * CACHE_LISTS + index * WORD)?;
            // Whatever else has the size of a cache does not have lists like one.
            if (count == 0) != (head == 0) {
                return None;
            }
            lists.push((head, size, count));
        }
        for (head, size, count) in lists {
            self.add_single_list(head, HEADER, size, count.into());
        }
        Some(())
    }

    fn add_caches(&mut self) {
        let snapshot = self.reader.snapshot;
        for thread in snapshot.threads().unwrap_or_default() {
            let Some(pointer) = snapshot.thread_pointer(thread.id) else { continue };
            for address in
                (pointer.saturating_sub(CACHE_REACH)..pointer.saturating_add(CACHE_REACH / 4)).step_by(WORD as usize)
            {
                if let Some(cache) =
                    self.word(address).filter(|cache| *cache > CACHE_REACH && cache.is_multiple_of(HEADER))
                    && self.size_of(cache - HEADER) == Some(CACHE_SIZE)
                {
                    self.add_cache(cache);
                }
            }
        }
    }
}

impl Reader<'_> {
    /// `None` unless the program's `malloc` is glibc's, with 64 bits.
    pub fn free_blocks(&self) -> Option<FreeBlocks> {
        if self.platform.system() != Some(System::Linux) || self.word_size() != WORD {
            return None;
        }
        let defines = |module: &Module, name| module.image().is_some_and(|image| image.address_of(name).is_some());
        let mut allocators =
            self.modules.all().iter().filter(|own| !own.name().starts_with("ld-") && defines(own, "malloc"));
        let libc = allocators.next().filter(|first| defines(first, "__libc_malloc") && allocators.next().is_none())?;
        let mut walk =
            HeapWalk { reader: self, free: BTreeMap::new(), mixes_links: defines(libc, "__libc_single_threaded") };
        for arena in walk.arenas(libc)? {
            walk.add_arena(arena);
        }
        walk.add_caches();
        Some(FreeBlocks(walk.free))
    }
}
