//! Finding the allocator, its arenas, and the memory that each has cut into chunks.

use crate::platform::System;
use crate::snapshot::Snapshot;
use crate::symbols::{Malloc, Module};
use crate::values::reader::Reader;
use std::ops::Range;

pub(super) const WORD: u64 = 8;
/// A chunk begins with the size of the one before it and with its own, whose low bits are flags. Its block follows.
pub(super) const HEADER: u64 = 2 * WORD;
pub(super) const SMALLEST: u64 = 2 * HEADER;
pub(super) const FLAGS: u64 = WORD - 1;
pub(super) const PAGE: u64 = 4096;

// In an arena, from glibc 2.27 on.
const ARENA_FLAGS: u64 = 4;
const HAS_GAPS: u32 = 2;
pub(super) const TOP: u64 = 96;
pub(super) const BINS: u64 = 112;
pub(super) const BIN_COUNT: u64 = 127;
const NEXT_ARENA: u64 = 2160;
pub(super) const OBTAINED: u64 = 2184;
const ARENA_SIZE: u64 = 2200;

/// A further arena has mappings that are aligned to this. Each begins with the arena, the one before, and its own size.
const MAPPING_ALIGNMENT: u64 = 64 << 20;
const MAX_ARENAS: usize = 1024;
const MAX_MAPPINGS: usize = 4096;

pub struct Heap<'a> {
    pub(super) reader: Reader<'a>,
    libc: &'a Module,
    /// The main one is first.
    pub(super) arenas: Vec<u64>,
    /// From glibc 2.32 on, a link of a single list is mixed with its own address.
    pub(super) mixes_links: bool,
}

/// Chunks that follow each other.
pub(super) struct ChunkRow {
    pub memory: Range<u64>,
    pub top: u64,
    pub is_main: bool,
}

impl<'a> Heap<'a> {
    /// `None` unless the program's `malloc` is glibc's, with 64 bits, and has been called.
    pub fn of(snapshot: &'a dyn Snapshot) -> Option<Self> {
        let platform = snapshot.platform();
        if platform.system() != Some(System::Linux) || platform.word_size() != WORD {
            return None;
        }
        let modules = snapshot.modules().all().iter().filter(|module| !module.name().starts_with("ld-"));
        let mut allocators = modules.filter_map(|module| Some((module, module.image()?.malloc()?)));
        let (Some((libc, Malloc::Glibc { mixes_links })), None) = (allocators.next(), allocators.next()) else {
            return None;
        };
        let mut heap = Self { reader: Reader::new(snapshot), libc, arenas: Vec::new(), mixes_links };
        heap.arenas = heap.find_arenas()?;
        Some(heap)
    }

    pub fn libc(&self) -> &'a Module {
        self.libc
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        self.reader.word(address).ok()
    }

    /// All that can be read of the range, at one go.
    pub(super) fn words(&self, range: Range<u64>) -> Vec<u64> {
        let bytes = self.reader.up_to(range.start, range.end.saturating_sub(range.start) as usize);
        bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    }

    /// `None` for what cannot be a chunk.
    pub(super) fn size_of(&self, chunk: u64) -> Option<u64> {
        let size = self.word(chunk.checked_add(WORD)?)? & !FLAGS;
        chunk.checked_add(size)?.checked_add(HEADER)?;
        (chunk.is_multiple_of(HEADER) && size.is_multiple_of(HEADER) && size >= SMALLEST).then_some(size)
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
    fn find_arenas(&self) -> Option<Vec<u64>> {
        let (start, size) = self.libc.section_span(".data")?;
        let last_bin = BINS + (BIN_COUNT - 1) * HEADER;
        let links = self.words(start + last_bin..(start + size).checked_sub(OBTAINED)? + last_bin + WORD);
        // From the end, since an empty bin before the last looks the same.
        for (index, links) in links.windows(2).enumerate().rev() {
            let arena = start + index as u64 * WORD;
            if links == [arena + last_bin - HEADER; 2]
                && let Some(ring) = self.ring_from(arena)
            {
                return Some(ring);
            }
        }
        None
    }

    /// Where the allocator itself keeps pointers, outside the rows.
    pub fn main_arena(&self) -> Range<u64> {
        self.arenas[0]..self.arenas[0] + ARENA_SIZE
    }

    pub(super) fn main_row(&self) -> Option<ChunkRow> {
        let arena = self.arenas[0];
        if self.reader.half_word(arena + ARENA_FLAGS).ok()? & HAS_GAPS != 0 {
            return None;
        }
        let end = self.word(self.libc.loaded(self.libc.image()?.address_of("__curbrk")?))?;
        let start = end.checked_sub(self.word(arena + OBTAINED)?)?.checked_next_multiple_of(HEADER)?;
        let top = self.word(arena + TOP)?;
        // Where the program has moved the break itself, the top does not end there.
        let ends_earlier = self.size_of(top).is_some_and(|size| top + size < end && (top + size).is_multiple_of(PAGE));
        let is_row = (start..end).contains(&top) && end.is_multiple_of(PAGE) && !ends_earlier;
        is_row.then_some(ChunkRow { memory: start..end, top, is_main: true })
    }

    fn add_further_rows(&self, arena: u64, rows: &mut Vec<ChunkRow>) -> Option<()> {
        let top = self.word(arena + TOP)?;
        let mut mapping = top - top % MAPPING_ALIGNMENT;
        while mapping != 0 {
            let (before, size) = (self.word(mapping + WORD)?, self.word(mapping + 2 * WORD)?);
            if self.word(mapping)? != arena || size > MAPPING_ALIGNMENT || rows.len() == MAX_MAPPINGS {
                return None;
            }
            let used = arena % MAPPING_ALIGNMENT + if before == 0 { ARENA_SIZE } else { 0 };
            let memory = mapping + used.next_multiple_of(HEADER)..mapping + size;
            rows.push(ChunkRow { memory, top, is_main: false });
            mapping = before;
        }
        Some(())
    }

    /// With whether they are all.
    pub(super) fn rows(&self) -> (Vec<ChunkRow>, bool) {
        let mut rows = Vec::from_iter(self.main_row());
        let mut is_whole = !rows.is_empty() || self.word(self.arenas[0] + OBTAINED) == Some(0);
        for arena in &self.arenas[1..] {
            is_whole &= self.add_further_rows(*arena, &mut rows).is_some();
        }
        (rows, is_whole)
    }
}
