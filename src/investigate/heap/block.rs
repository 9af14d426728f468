//! One block: its bounds, its state, and what points to it.

use super::scanning::{LIST_TIME, WORD, arena_blocks, scan};
use crate::inspect::Inspector;
use crate::model::{Frame, FrameRef, HeapBlock, HeapPlace, InvestigationError, Result, ThreadId};
use crate::symbols::little_endian;
use crate::values::{Heap, Reader, Value};

const SEARCHED_FRAMES: usize = 64;
const SEARCHED_THREADS: usize = 32;
const SEARCHED_VALUES: usize = 300_000;
const LOOKED_AT_BYTES: u64 = 64 << 10;
const MAX_HOLDERS: usize = 1000;

pub struct BlockReport {
    pub address: u64,
    /// `None` if it cannot be told.
    pub place: Option<HeapPlace>,
    /// For an address outside the heap.
    pub region: OtherRegion,
    pub class: Option<String>,
    pub named: Vec<NamedReferrer>,
    pub by_symbol: Vec<SymbolReferrer>,
    /// The blocks in use that hold a pointer to it, which no name was found for.
    pub unnamed: Vec<UnnamedReferrer>,
    /// All variables were followed to their ends.
    pub is_whole: bool,
}

pub enum OtherRegion {
    Unreadable,
    Stack(ThreadId),
    Static(String),
    Unknown,
}

pub struct NamedReferrer {
    pub path: String,
    /// `None` for a global, and for a variable of the frame that was asked in.
    pub frame: Option<(ThreadId, Frame)>,
    pub target: u64,
}

pub struct SymbolReferrer {
    pub name: String,
    pub offset: u64,
    /// For a thread-local.
    pub thread: Option<ThreadId>,
}

pub struct UnnamedReferrer {
    pub block: HeapBlock,
    pub offset: u64,
    pub class: Option<String>,
}

pub fn class_of(reader: &Reader<'_>, block: HeapBlock) -> Option<String> {
    reader.class_with_vtable(reader.word(block.start).ok()?)
}

/// Those that have a pointer in them. Looking each up in the debug info would take long in a large program.
fn global_roots(inspector: &Inspector<'_>, reader: &Reader<'_>) -> Vec<(String, Value)> {
    const POINTERS: std::ops::Range<u64> = 1 << 16..1 << 48;
    let is_pointer = |word: &[u8]| {
        let address = little_endian(word) as u64;
        POINTERS.contains(&address) && inspector.modules().at(address).is_none()
    };
    let mut roots = Vec::new();
    for (module, image) in inspector.modules().own() {
        for symbol in image.symbols().iter().filter(|symbol| !symbol.is_function && symbol.size >= WORD) {
            let start = module.start_of(symbol);
            if symbol.size > LOOKED_AT_BYTES
                || reader.up_to(start, symbol.size as usize).windows(WORD as usize).any(is_pointer)
            {
                roots.extend(inspector.global_holding(start));
            }
        }
    }
    roots.dedup_by_key(|(_, value)| value.address());
    roots
}

fn region_of(inspector: &Inspector<'_>, address: u64) -> OtherRegion {
    if inspector.read(address, 1).is_empty() {
        return OtherRegion::Unreadable;
    }
    if let Some((name, _)) = inspector.global_holding(address) {
        return OtherRegion::Static(name);
    }
    if let Some(module) = inspector.modules().at(address) {
        return OtherRegion::Static(module.name());
    }
    let threads = inspector.threads().unwrap_or_default();
    let owner = threads.iter().find(|thread| inspector.caller_of_holder(thread.id, address).is_some());
    owner.map_or(OtherRegion::Unknown, |thread| OtherRegion::Stack(thread.id))
}

impl BlockReport {
    /// With no referrers yet.
    pub fn of(inspector: &Inspector<'_>, address: u64, is_wanted: &dyn Fn() -> bool) -> Result<Self> {
        let heap = Heap::of(inspector.snapshot()).ok_or(InvestigationError::NoKnownHeap)?;
        let place = heap.place_of(&heap.free_lists(LIST_TIME), address, is_wanted);
        let mut report = Self {
            address,
            place,
            region: OtherRegion::Unknown,
            class: None,
            named: Vec::new(),
            by_symbol: Vec::new(),
            unnamed: Vec::new(),
            is_whole: false,
        };
        match place {
            Some(HeapPlace::Live(block) | HeapPlace::Unsure(block)) => {
                report.class = class_of(&inspector.reader(), block)
            }
            Some(HeapPlace::Outside) => report.region = region_of(inspector, address),
            _ => {}
        }
        Ok(report)
    }

    pub fn find_referrers(
        &mut self,
        inspector: &Inspector<'_>,
        at: FrameRef,
        block: HeapBlock,
        is_wanted: &dyn Fn() -> bool,
    ) {
        let mut threads: Vec<ThreadId> =
            inspector.threads().unwrap_or_default().iter().map(|thread| thread.id).collect();
        threads.sort_by_key(|thread| *thread != at.thread);
        let reader = inspector.reader();
        let mut roots = Vec::new();
        let mut homes = Vec::new();
        self.is_whole = threads.len() <= SEARCHED_THREADS;
        for thread in threads.into_iter().take(SEARCHED_THREADS) {
            let frames = inspector.frames(thread, 0, SEARCHED_FRAMES).unwrap_or_default();
            self.is_whole &= frames.len() < SEARCHED_FRAMES;
            for frame in frames.into_iter().filter(|frame| frame.is_user) {
                let own = FrameRef { thread, index: frame.index };
                roots.extend(inspector.local_roots(&reader, own));
                homes.resize(roots.len(), (own != at).then_some((thread, frame)));
            }
        }
        roots.extend(global_roots(inspector, &reader));
        homes.resize(roots.len(), None);

        // A block that has shrunk is in use up to its new end.
        let is_freed = matches!(self.place, Some(HeapPlace::Freed(_)));
        let is_target = |address| block.holds(address) && (!is_freed || reader.is_freed(address));
        let (found, is_whole) = inspector.reader().referrers(&roots, &is_target, SEARCHED_VALUES);
        self.is_whole &= is_whole;
        let named_at: Vec<u64> = found.iter().filter_map(|referrer| referrer.own_address).collect();
        for referrer in found {
            self.named.push(NamedReferrer {
                path: referrer.path,
                frame: homes[referrer.root].clone(),
                target: referrer.target,
            });
        }
        self.find_by_symbols(inspector, &is_target, &named_at);
        self.find_unnamed(inspector, block, &named_at, is_wanted);
    }

    /// Thread-locals, the statics of functions, and variables that have no debug info.
    fn find_by_symbols(&mut self, inspector: &Inspector<'_>, is_target: &dyn Fn(u64) -> bool, named_at: &[u64]) {
        let threads = inspector.threads().unwrap_or_default();
        let mut variables = Vec::new();
        for (module, image) in inspector.modules().own() {
            for symbol in image.symbols().iter().filter(|symbol| !symbol.is_function && symbol.size >= WORD) {
                variables.push((symbol.clone(), module.start_of(symbol), None));
            }
            for (symbol, offset) in image.thread_local_symbols().into_iter().filter(|_| module.is_program) {
                for thread in threads.iter().take(SEARCHED_THREADS) {
                    let start = inspector.thread_pointer(thread.id).map(|pointer| pointer.wrapping_add_signed(offset));
                    variables.extend(start.map(|start| (symbol.clone(), start, Some(thread.id))));
                }
            }
        }
        let reader = inspector.reader();
        for (symbol, start, thread) in variables {
            let bytes = reader.up_to(start, symbol.size.min(LOOKED_AT_BYTES) as usize);
            let mut words =
                (0..).step_by(WORD as usize).zip(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)));
            if let Some((offset, _)) = words.find(|(_, word)| is_target(*word))
                && !named_at.iter().any(|named| named.wrapping_sub(start) < symbol.size)
            {
                self.by_symbol.push(SymbolReferrer { name: symbol.name(), offset, thread });
            }
        }
    }

    fn find_unnamed(
        &mut self,
        inspector: &Inspector<'_>,
        block: HeapBlock,
        named_at: &[u64],
        is_wanted: &dyn Fn() -> bool,
    ) {
        let Some(heap) = Heap::of(inspector.snapshot()) else { return };
        let live = arena_blocks(&heap, is_wanted).live;
        let named_holders: Vec<usize> =
            named_at.iter().filter_map(|address| HeapBlock::index_among(&live, *address)).collect();
        let reader = inspector.reader();
        for memory in heap.memory() {
            self.is_whole &= scan(inspector, memory, is_wanted, |address, word| {
                if block.holds(word)
                    && self.unnamed.len() < MAX_HOLDERS
                    && let Some(index) =
                        HeapBlock::index_among(&live, address).filter(|index| !named_holders.contains(index))
                    && live[index] != block
                    && self.unnamed.last().is_none_or(|last| last.block != live[index])
                {
                    let holder = live[index];
                    self.unnamed.push(UnnamedReferrer {
                        block: holder,
                        offset: address - holder.start,
                        class: class_of(&reader, holder),
                    });
                }
            });
        }
    }
}
