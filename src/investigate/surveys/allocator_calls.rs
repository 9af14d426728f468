//! The calls of glibc's allocator in a recording, as what each has done to a block.

use super::surveyor::Surveyor;
use crate::model::{HeapBlock, InvestigationError, Pid, Result};
use crate::replay::{
    Footprint, FootprintKind, LapEnd, LapPlan, LoggedCalls, MAX_LOG_WORDS, Sightseeing, SurveyKind, SurveyPlan,
};
use crate::symbols::Malloc;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum AllocatorSignature {
    Size,
    CountAndSize,
    AlignmentAndSize,
    /// Its result is stored through the first argument.
    PointerAlignmentAndSize,
    BlockAndSize,
    Block,
}

const FUNCTIONS: [(&str, AllocatorSignature); 9] = [
    ("malloc", AllocatorSignature::Size),
    ("valloc", AllocatorSignature::Size),
    ("pvalloc", AllocatorSignature::Size),
    ("calloc", AllocatorSignature::CountAndSize),
    ("memalign", AllocatorSignature::AlignmentAndSize),
    ("aligned_alloc", AllocatorSignature::AlignmentAndSize),
    ("posix_memalign", AllocatorSignature::PointerAlignmentAndSize),
    ("realloc", AllocatorSignature::BlockAndSize),
    ("free", AllocatorSignature::Block),
];

/// Whether `function` returns a new block.
pub fn is_allocator(function: &str) -> bool {
    use AllocatorSignature::{Block, PointerAlignmentAndSize};
    match FUNCTIONS.iter().find(|(name, _)| *name == function) {
        Some((_, signature)) => !matches!(signature, Block | PointerAlignmentAndSize),
        None => matches!(function, "operator new" | "operator new[]"),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockChange {
    /// With the size that was asked for.
    Allocated(HeapBlock),
    Resized(HeapBlock),
    Freed(u64),
}

#[derive(Clone, Copy)]
pub struct AllocatorCall {
    pub change: BlockChange,
    /// At the allocator's first instruction.
    pub moment: Sightseeing,
    /// In the call by which the user's code has led to it, if callers are followed.
    pub site: Option<u64>,
}

#[derive(Default)]
struct ThreadCalls {
    /// The allocator's calls of itself are part of the outermost.
    open: Option<(AllocatorSignature, [u64; 3], Footprint)>,
    last_result: u64,
    /// For each of the user's calls, outermost first: its stack pointer and the last byte of its latest block.
    callers: Vec<(u32, u64)>,
}

pub struct AllocatorSurvey {
    plan: SurveyPlan,
    signatures: Vec<AllocatorSignature>,
    threads: HashMap<Pid, ThreadCalls>,
    /// The last byte of each block, if it is of a function of the user's.
    user_blocks: Vec<Option<u64>>,
}

impl ThreadCalls {
    /// Only the low half of a stack pointer is known.
    fn return_to(&mut self, sp: u32) {
        while self.callers.pop_if(|(own, _)| sp.wrapping_sub(*own) as i32 >= 0).is_some() {}
    }
}

/// Of a call that has returned. `inner_result` is that of the last call that it has made itself.
fn changes(
    signature: AllocatorSignature,
    [first, second, third]: [u64; 3],
    result: u64,
    inner_result: u64,
) -> [Option<BlockChange>; 2] {
    let allocated = |start, size| (start != 0).then_some(BlockChange::Allocated(HeapBlock { start, size }));
    let made = match signature {
        AllocatorSignature::Size => allocated(result, first),
        AllocatorSignature::CountAndSize => allocated(result, first.wrapping_mul(second)),
        AllocatorSignature::AlignmentAndSize => allocated(result, second),
        AllocatorSignature::PointerAlignmentAndSize => {
            allocated(inner_result, third).filter(|_| result as u32 == 0 && inner_result.is_multiple_of(second))
        }
        AllocatorSignature::BlockAndSize if first != 0 && result == first => {
            Some(BlockChange::Resized(HeapBlock { start: first, size: second }))
        }
        AllocatorSignature::BlockAndSize => {
            let is_freed = first != 0 && (result != 0 || second == 0);
            return [is_freed.then_some(BlockChange::Freed(first)), allocated(result, second)];
        }
        AllocatorSignature::Block => None,
    };
    [made, None]
}

impl AllocatorSurvey {
    /// Following the callers logs every block of the user's modules, which takes a few times as long.
    pub fn new(surveyor: &Surveyor<'_>, follows_callers: bool) -> Result<Self> {
        let modules = &surveyor.atlas.modules;
        let mut images = modules.all().iter().filter_map(|module| Some((module, module.image()?)));
        let (libc, image) = images
            .find(|(_, image)| matches!(image.malloc(), Some(Malloc::Glibc { .. })))
            .ok_or(InvestigationError::NoKnownHeap)?;
        let (entries, signatures) = FUNCTIONS
            .iter()
            .filter_map(|(name, signature)| Some((libc.loaded(image.address_of(name)?), *signature)))
            .unzip();
        let own = modules.own().filter(|(_, image)| follows_callers && image.has_debug_info());
        let plan = SurveyPlan {
            kind: SurveyKind::BlocksAndResults,
            code: own.map(|(module, _)| module.range.clone()).collect(),
            calls: LoggedCalls { entries, code: libc.range.clone() },
        };
        Ok(Self { plan, signatures, threads: HashMap::new(), user_blocks: Vec::new() })
    }

    /// At the start of the run.
    pub fn begin(&self, surveyor: &mut Surveyor<'_>) -> Result<()> {
        surveyor.tour.go_to_bookmark()?;
        Ok(surveyor.tour.survey(self.plan.clone())?)
    }

    fn take_in(&mut self, thread: Pid, footprint: Footprint, take: &mut dyn FnMut(AllocatorCall)) {
        let calls = self.threads.entry(thread).or_default();
        let site = calls.callers.last().map(|(_, site)| *site);
        let mut tell = |change, position| {
            take(AllocatorCall { change, moment: Sightseeing { position, address: None, thread }, site })
        };
        match footprint.kind {
            FootprintKind::Block(number) => {
                if let Some(Some(last_byte)) = self.user_blocks.get(number as usize) {
                    calls.return_to(footprint.sp);
                    calls.callers.push((footprint.sp, *last_byte));
                }
            }
            FootprintKind::Entry(..) if calls.open.is_some() => {}
            // A bad free does not return.
            FootprintKind::Entry(index, arguments) => match self.signatures[index] {
                AllocatorSignature::Block if arguments[0] == 0 => {}
                AllocatorSignature::Block => tell(BlockChange::Freed(arguments[0]), footprint.position),
                signature => calls.open = Some((signature, arguments, footprint)),
            },
            FootprintKind::Return([result, _]) => {
                if let Some((signature, arguments, entry)) = calls.open.take_if(|(.., entry)| entry.sp == footprint.sp)
                {
                    for change in changes(signature, arguments, result, calls.last_result).into_iter().flatten() {
                        tell(change, entry.position);
                    }
                }
                calls.last_result = result;
                calls.return_to(footprint.sp);
            }
        }
    }

    /// Goes on to a waypoint. Returns false if time ran out first.
    pub fn run_to(
        &mut self,
        surveyor: &mut Surveyor<'_>,
        waypoint: usize,
        take: &mut dyn FnMut(AllocatorCall),
    ) -> Result<bool> {
        let patience = surveyor.patience;
        loop {
            let plan = LapPlan { words: MAX_LOG_WORDS, last: Some(waypoint), ..LapPlan::default() };
            let lap = surveyor.tour.lap(plan, &|| patience.lasts())?;
            for (start, end) in &lap.blocks {
                let function = if self.plan.code.iter().any(|own| own.contains(start)) {
                    surveyor.atlas.function_at(*start)
                } else {
                    None
                };
                let is_users = function.is_some_and(|id| surveyor.atlas.functions[id].is_user);
                self.user_blocks.push(is_users.then_some(end - 1));
            }
            surveyor.tour.read_log(&lap, |footprint| self.take_in(lap.thread, footprint, take))?;
            if lap.end == LapEnd::Over {
                return Ok(true);
            }
            if lap.end == LapEnd::Interrupted || !patience.lasts() {
                return Ok(false);
            }
        }
    }
}
