//! What holds the memory, and the blocks that nothing reaches.

use super::scanning::{arena_blocks, scan};
use crate::inspect::Inspector;
use crate::model::{FrameRef, HeapBlock, InvestigationError, Result};
use crate::values::{Heap, Reader, WalkEnd};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

const PAGE: u64 = 4096;
/// A function may keep its variables this far below the stack pointer.
const RED_ZONE: u64 = 128;
/// The registers of any processor have numbers below this.
const REGISTERS: u16 = 32;

pub struct Census {
    /// Those in use, by address.
    pub blocks: Vec<HeapBlock>,
    pub free_bytes: u64,
    /// Some of `blocks` may be free.
    pub is_unsure: bool,
    pub end: WalkEnd,
    /// The index in `class_names` of each block's dynamic type.
    classes: Vec<Option<u32>>,
    class_names: Vec<String>,
    /// Indices. `None` if not all memory could be searched.
    pub unreached: Option<Vec<usize>>,
}

/// The blocks that are alike in some way.
pub struct HeapShare<Likeness> {
    pub likeness: Likeness,
    pub blocks: u64,
    pub bytes: u64,
    pub example: u64,
}

fn without(memory: Vec<Range<u64>>, hole: &Range<u64>) -> Vec<Range<u64>> {
    let sides = |own: Range<u64>| [own.start..own.end.min(hole.start), own.start.max(hole.end)..own.end];
    memory.into_iter().flat_map(sides).filter(|part| !part.is_empty()).collect()
}

/// Takes the blocks that have mappings of their own out of `memory`, and returns the rest.
fn take_mapped(
    heap: &Heap<'_>,
    memory: Vec<Range<u64>>,
    blocks: &mut Vec<HeapBlock>,
    is_wanted: &dyn Fn() -> bool,
) -> Option<Vec<Range<u64>>> {
    let mut rest = Vec::new();
    for mut part in memory {
        let mut page = part.start.next_multiple_of(PAGE);
        while page < part.end {
            match heap.mapped_block_at(page).filter(|block| block.start + block.size <= part.end) {
                Some(block) => {
                    blocks.push(block);
                    rest.push(part.start..page);
                    page = block.start + block.size;
                    part.start = page;
                }
                None if is_wanted() => page += PAGE,
                None => return None,
            }
        }
        rest.push(part);
    }
    Some(rest)
}

/// The memory outside the arenas, less what is left of calls that have returned.
fn memory_outside(inspector: &Inspector<'_>, heap: &Heap<'_>) -> Option<Vec<Range<u64>>> {
    let mut memory = inspector.snapshot().writable_memory()?;
    for thread in inspector.threads().ok()? {
        let sp = inspector.sp(FrameRef::top(thread.id))?;
        // Only a stack that is a mapping of its own begins where that does. Below it is a guard, or nothing.
        let is_arena = |start: u64| heap.memory().iter().any(|own| own.contains(&start));
        let begins_alone =
            |start: u64| memory.iter().all(|other| other.end != start) && inspector.modules().at(start).is_none();
        if let Some(index) = memory.iter().position(|own| own.contains(&sp) && begins_alone(own.start) && !is_arena(sp))
        {
            memory[index].start = memory[index].start.max(sp.saturating_sub(RED_ZONE));
        }
    }
    // The loader protects these once it has filled them in.
    let relocated = inspector.modules().all().iter().filter_map(|module| module.section_span(".data.rel.ro"));
    memory.extend(relocated.map(|(start, size)| start..start + size));
    for own in heap.memory().iter().chain([&heap.main_arena()]) {
        memory = without(memory, own);
    }
    Some(memory)
}

fn unreached(
    inspector: &Inspector<'_>,
    blocks: &[HeapBlock],
    roots: Vec<Range<u64>>,
    is_wanted: &dyn Fn() -> bool,
) -> Option<Vec<usize>> {
    let mut is_reached = vec![false; blocks.len()];
    let mut waiting = Vec::new();
    let mut reach = |waiting: &mut Vec<usize>, word: u64| {
        if let Some(index) = HeapBlock::index_among(blocks, word)
            && !std::mem::replace(&mut is_reached[index], true)
        {
            waiting.push(index);
        }
    };
    for thread in inspector.threads().ok()? {
        for register in (0..REGISTERS).filter_map(|number| inspector.platform().dwarf_register(number)) {
            reach(&mut waiting, inspector.register(FrameRef::top(thread.id), register).unwrap_or(0));
        }
    }
    for memory in roots {
        scan(inspector, memory, is_wanted, |_, word| reach(&mut waiting, word)).then_some(())?;
    }
    let reader = inspector.reader();
    while let Some(index) = waiting.pop() {
        let HeapBlock { start, size } = blocks[index];
        if size > PAGE {
            scan(inspector, start..start + size, is_wanted, |_, word| reach(&mut waiting, word)).then_some(())?;
            continue;
        }
        // The reader keeps the pages, which small blocks share.
        for word in reader.up_to(start, size as usize).as_chunks().0 {
            reach(&mut waiting, u64::from_le_bytes(*word));
        }
        if index.is_multiple_of(1024) && !is_wanted() {
            return None;
        }
    }
    Some((0..blocks.len()).filter(|index| !is_reached[*index]).collect())
}

impl Census {
    pub fn take(inspector: &Inspector<'_>, is_wanted: &dyn Fn() -> bool) -> Result<Self> {
        let heap = Heap::of(inspector.snapshot()).ok_or(InvestigationError::NoKnownHeap)?;
        let found = arena_blocks(&heap, is_wanted);
        let mut blocks = found.live;
        let roots =
            memory_outside(inspector, &heap).and_then(|memory| take_mapped(&heap, memory, &mut blocks, is_wanted));
        blocks.sort_unstable();
        let roots = roots.filter(|_| found.end == WalkEnd::Whole && !found.is_unsure);
        let mut census = Self {
            unreached: roots.and_then(|roots| unreached(inspector, &blocks, roots, is_wanted)),
            blocks,
            free_bytes: found.free_bytes,
            is_unsure: found.is_unsure,
            end: found.end,
            classes: Vec::new(),
            class_names: Vec::new(),
        };
        census.find_classes(&inspector.reader());
        Ok(census)
    }

    fn find_classes(&mut self, reader: &Reader<'_>) {
        let mut known: HashMap<u64, Option<u32>> = HashMap::new();
        for block in &self.blocks {
            let vtable = reader.word(block.start).ok().filter(|word| reader.modules.at(*word).is_some());
            self.classes.push(vtable.and_then(|vtable| {
                *known.entry(vtable).or_insert_with(|| {
                    self.class_names.push(reader.class_with_vtable(vtable)?);
                    Some(self.class_names.len() as u32 - 1)
                })
            }));
        }
    }

    pub fn class_of(&self, index: usize) -> Option<&str> {
        Some(&self.class_names[self.classes[index]? as usize])
    }

    /// Of the blocks at `indices` that have a likeness, the largest share first.
    pub fn shares<Likeness: Hash + Eq + Clone>(
        &self,
        indices: impl IntoIterator<Item = usize>,
        likeness_of: impl Fn(usize) -> Option<Likeness>,
    ) -> Vec<HeapShare<Likeness>> {
        let mut shares = HashMap::new();
        for index in indices {
            let (Some(likeness), HeapBlock { start, size }) = (likeness_of(index), self.blocks[index]) else {
                continue;
            };
            let share =
                shares.entry(likeness.clone()).or_insert(HeapShare { likeness, blocks: 0, bytes: 0, example: start });
            share.blocks += 1;
            share.bytes += size;
        }
        let mut shares: Vec<_> = shares.into_values().collect();
        shares.sort_by_key(|share| (Reverse(share.bytes), share.example));
        shares
    }
}
