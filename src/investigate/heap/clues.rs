//! What the heap has to say about a crash, or about an abort of the allocator.

use super::block::class_of;
use crate::inspect::Inspector;
use crate::investigate::finding::{Abort, BadAddress, BlockName, Fact, Fault, Finding, Problem};
use crate::model::text::words;
use crate::model::{FrameRef, FreeLists, HeapBlock, HeapDamage, ThreadId};
use crate::symbols::NameKind;
use crate::values::{Heap, Value, WalkEnd};
use std::ops::Range;
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(1);
const SEARCHED_VALUES: usize = 5000;
const MOST_POINTERS: usize = 2;
/// An access through a pointer is about this far from it. `free` reads the word before.
const NEAR_POINTER: Range<i64> = -16..512;
const SMALLEST_LINK: u64 = 1 << 8;

/// The variables of the user's innermost frame, and the globals that its line names.
struct Suspects<'a> {
    inspector: &'a Inspector<'a>,
    /// Those that the line names come first.
    roots: Vec<(String, Value)>,
    named: usize,
}

impl<'a> Suspects<'a> {
    fn of(inspector: &'a Inspector<'a>, at: Option<FrameRef>) -> Self {
        let Some(at) = at else { return Self { inspector, roots: Vec::new(), named: 0 } };
        let reader = inspector.reader();
        let mut roots = inspector.local_roots(&reader, at);
        let line = inspector.source_line(at).unwrap_or_default();
        let words: Vec<&str> = words(&line).collect();
        if let Some(scope) = inspector.frame_scope(&reader, at) {
            for word in &words {
                if roots.iter().all(|(name, _)| name != word)
                    && let Some((die, module)) = scope.find(NameKind::Variable, word)
                {
                    roots.extend(scope.variable(&die, &module).ok().map(|value| (word.to_string(), value)));
                }
            }
        }
        let is_named = |name: &str| name == "this" || words.contains(&name);
        roots.sort_by_key(|(name, _)| !is_named(name));
        Self { inspector, named: roots.iter().filter(|(name, _)| is_named(name)).count(), roots }
    }

    fn name_of(&self, block: HeapBlock) -> BlockName {
        let reader = self.inspector.reader();
        let (found, _) = reader.referrers(&self.roots, &|address| block.holds(address), SEARCHED_VALUES);
        BlockName { block, path: found.into_iter().next().map(|first| first.path), class: class_of(&reader, block) }
    }

    /// Those that the line may have used, and those whose block has the word that is nearest to the bad pointer.
    fn add_freed(&self, finding: &mut Finding, distance_in: &dyn Fn(HeapBlock) -> Option<u64>) {
        let reader = self.inspector.reader();
        let (found, _) = reader.referrers(&self.roots, &|address| reader.is_freed(address), SEARCHED_VALUES);
        let mut candidates = Vec::new();
        for referrer in found {
            let Some(block) = reader.freed_block_at(referrer.target) else { continue };
            let distance = distance_in(block);
            if distance.is_some() || referrer.root < self.named {
                candidates.push(((distance.is_none(), referrer.root >= self.named, distance), block, referrer));
            }
        }
        candidates.sort_by_key(|(weakness, ..)| *weakness);
        let Some(&((_, _, nearest), best, _)) = candidates.first() else { return };
        // Neighbours have links that are alike.
        candidates.retain(|(_, block, _)| nearest.is_none() || *block == best);
        for (.., referrer) in candidates.into_iter().take(MOST_POINTERS) {
            finding.add(
                Fact::FreedPointer {
                    path: referrer.path,
                    address: referrer.target,
                    has_bad_pointer: nearest.is_some(),
                },
                None,
            );
        }
    }

    fn add_damage(&self, finding: &mut Finding, heap: &Heap<'_>, lists: &FreeLists) {
        let deadline = Instant::now() + TIME_LIMIT;
        let end = heap.walk(lists, &mut |_| Instant::now() < deadline);
        let is_refused = matches!(&finding.problem, Problem::Abort(Abort::HeapDamage { message }) if message.contains("(): invalid pointer") || message.contains("(): invalid size"));
        let in_chunks = match end {
            WalkEnd::Damage(damage) => Some(damage),
            WalkEnd::Whole | WalkEnd::Early => None,
        };
        let fact = match in_chunks.or(lists.damage) {
            Some(HeapDamage::Header { start, size_word, is_top, before }) => Fact::DamagedHeader {
                damaged: (!is_top).then(|| self.name_of(HeapBlock { start, size: 1 })),
                size_word,
                before: before.map(|block| self.name_of(block)),
            },
            Some(HeapDamage::Link { block, size }) => {
                Fact::DamagedLink { block: block.map(|block| self.name_of(block)), size }
            }
            None if is_refused && end == WalkEnd::Whole => Fact::SoundHeap,
            None => return,
        };
        finding.add(fact, None);
    }
}

/// `None` for a fault that a dangling pointer is no likely cause of.
fn bad_pointer(fault: &Fault) -> Option<u64> {
    match fault {
        Fault::BadAccess {
            meaning: BadAddress::StackOverflow | BadAddress::ReadOnly | BadAddress::Unbacked, ..
        } => None,
        Fault::BadAccess { address, .. } | Fault::NoCode { pc: address } => Some(*address),
        Fault::BadCall { target } => Some(target.unwrap_or(0)),
        Fault::GeneralProtection | Fault::Unexplained => Some(0),
        _ => None,
    }
}

fn is_in_allocator(inspector: &Inspector<'_>, thread: ThreadId, user: Option<FrameRef>) -> bool {
    let frames = inspector.frames(thread, 0, user.map_or(8, |frame| frame.index)).unwrap_or_default();
    frames.iter().any(|frame| ["malloc", "calloc", "realloc", "free"].iter().any(|name| frame.name().ends_with(name)))
}

pub fn with_heap(inspector: &Inspector<'_>, thread: ThreadId, mut finding: Finding) -> Finding {
    let bad = match &finding.problem {
        Problem::Crash { fault, .. } if bad_pointer(fault).is_some() => bad_pointer(fault),
        Problem::Abort(Abort::DoubleFree { .. } | Abort::HeapDamage { .. }) => None,
        _ => return finding,
    };
    let Some(heap) = Heap::of(inspector.snapshot()) else { return finding };
    let (lists, reader) = (heap.free_lists(TIME_LIMIT), inspector.reader());
    // The allocator keeps its own records in the first two words of a freed block.
    let distance_in = |block: HeapBlock| {
        let words =
            (0..2).filter_map(|index| reader.word_at(block.start, index).ok()).filter(|word| *word >= SMALLEST_LINK);
        let distances = words.filter_map(|word| Some(bad?.wrapping_sub(word) as i64));
        distances.filter(|distance| NEAR_POINTER.contains(distance)).map(i64::unsigned_abs).min()
    };
    let user = inspector.user_frame(thread);
    let suspects = Suspects::of(inspector, user);
    let seen_before = finding.seen.len();
    if bad.is_none() || is_in_allocator(inspector, thread, user) {
        suspects.add_damage(&mut finding, &heap, &lists);
    }
    if finding.seen[seen_before..].iter().all(|evidence| evidence.fact == Fact::SoundHeap) {
        suspects.add_freed(&mut finding, &distance_in);
    }
    if finding.seen.len() == seen_before
        && let Some(block) = lists.blocks.values().find(|block| distance_in(**block).is_some())
    {
        finding.add(Fact::PointerFromFreed { example: block.start }, None);
    }
    finding
}
