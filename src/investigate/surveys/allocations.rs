//! Who has allocated and freed a block, and where the blocks that are in use come from.

pub use super::allocator_calls::BlockChange;
use super::allocator_calls::{AllocatorCall, AllocatorSurvey};
use super::surveyor::{Patience, Surveyor};
use crate::instance::Session;
use crate::investigate::stack::user_frame_at;
use crate::investigate::writes::{Writer, writer};
use crate::model::{Frame, HeapBlock, Result};
use crate::replay::RecorderLink;
use std::collections::{HashMap, VecDeque};

#[derive(Debug, Clone)]
pub struct HeapEvent {
    pub change: BlockChange,
    /// It frees what was free already.
    pub is_repeat: bool,
    pub caller: Writer,
    /// How many waypoints come before it.
    pub stage: usize,
}

#[derive(Debug, Clone, Default)]
pub struct BlockPast {
    /// Oldest first.
    pub events: Vec<HeapEvent>,
    /// How many more came before those.
    pub earlier: u64,
}

impl BlockPast {
    /// As it was when it last held `address`.
    pub fn last_block(&self, address: u64) -> Option<HeapBlock> {
        self.events.iter().rev().find_map(|event| match event.change {
            BlockChange::Allocated(block) | BlockChange::Resized(block) => block.holds(address).then_some(block),
            BlockChange::Freed(_) => None,
        })
    }
}

/// The calls that concern one address, through every reuse.
struct AddressStory {
    address: u64,
    /// The latest block that has held it, and whether that is in use.
    block: Option<(u64, bool)>,
    calls: VecDeque<(AllocatorCall, bool, usize)>,
    earlier: u64,
}

impl AddressStory {
    fn add(&mut self, call: AllocatorCall, stage: usize) {
        let mut is_repeat = false;
        match (call.change, &mut self.block) {
            (BlockChange::Allocated(block) | BlockChange::Resized(block), _) if block.holds(self.address) => {
                self.block = Some((block.start, true));
            }
            (BlockChange::Resized(block), Some((start, _))) if block.start == *start => self.block = None,
            (BlockChange::Allocated(block), Some((start, _))) if block.start == *start => return self.block = None,
            (BlockChange::Freed(freed), Some((start, is_used))) if freed == *start => {
                is_repeat = !std::mem::take(is_used)
            }
            _ => return,
        }
        self.calls.push_back((call, is_repeat, stage));
    }

    fn keep_last(&mut self, count: usize) {
        while self.calls.len() > count {
            self.calls.pop_front();
            self.earlier += 1;
        }
    }
}

fn surveyor_of_recorded<'a>(
    session: &'a Session,
    link: &'a RecorderLink,
    patience: &'a Patience<'a>,
) -> Result<Surveyor<'a>> {
    link.status()?.check_up_to_here()?;
    Surveyor::new(session, link, patience)
}

/// Up to the moment that is shown, by way of the `waypoints` that have been added, of which the first is the latest.
/// Of the events before them all, only the last is kept. `None` if time ran out.
pub fn past_of(
    session: &Session,
    link: &RecorderLink,
    address: u64,
    waypoints: usize,
    keep: usize,
    patience: &Patience<'_>,
) -> Result<Option<BlockPast>> {
    scopeguard::defer!(link.forget_waypoints());
    let mut surveyor = surveyor_of_recorded(session, link, patience)?;
    link.add_waypoint()?;
    let mut survey = AllocatorSurvey::new(&surveyor, false)?;
    survey.begin(&mut surveyor)?;
    let mut story = AddressStory { address, block: None, calls: VecDeque::new(), earlier: 0 };
    for (stage, waypoint) in (0..waypoints).rev().chain([waypoints]).enumerate() {
        let kept = if stage == 0 && waypoints > 0 { 1 } else { keep };
        let mut take = |call| {
            story.add(call, stage);
            story.keep_last(kept);
        };
        if !survey.run_to(&mut surveyor, waypoint, &mut take)? {
            return Ok(None);
        }
    }

    let threads = session.paused().and_then(|paused| paused.threads()).unwrap_or_default();
    let moments: Vec<_> = story.calls.iter().map(|(call, ..)| call.moment).collect();
    let mut past = BlockPast { events: Vec::new(), earlier: story.earlier };
    let mut seen = 0;
    survey.begin(&mut surveyor)?;
    surveyor.pass_through(&moments, |index, inspector, top, _| {
        let (call, is_repeat, stage) = story.calls[index];
        let caller = writer(inspector, top.thread).renumbered(call.moment.thread, &threads);
        seen += 1;
        // A thread that ends frees the blocks of its cache again, which is the allocator's own business.
        if !is_repeat || !caller.calls.is_empty() {
            past.events.push(HeapEvent { change: call.change, is_repeat, caller, stage });
        }
    })?;
    Ok((seen == moments.len()).then_some(past))
}

/// The user's code that has allocated blocks.
pub struct AllocationSites {
    /// For each of the blocks, its index in `frames`.
    pub of_blocks: Vec<Option<usize>>,
    /// One for each line.
    pub frames: Vec<Frame>,
}

/// For the `blocks` that are in use at the moment that is shown, in the order of their addresses. `None` if time ran out.
pub fn sites_of(
    session: &Session,
    link: &RecorderLink,
    blocks: &[HeapBlock],
    patience: &Patience<'_>,
) -> Result<Option<AllocationSites>> {
    scopeguard::defer!(link.forget_waypoints());
    let mut surveyor = surveyor_of_recorded(session, link, patience)?;
    link.add_waypoint()?;
    let mut survey = AllocatorSurvey::new(&surveyor, true)?;
    survey.begin(&mut surveyor)?;
    let mut addresses = vec![None; blocks.len()];
    let mut take = |call: AllocatorCall| {
        if let BlockChange::Allocated(made) | BlockChange::Resized(made) = call.change
            && let Some(index) = HeapBlock::index_among(blocks, made.start)
        {
            addresses[index] = call.site;
        }
    };
    if !survey.run_to(&mut surveyor, 0, &mut take)? {
        return Ok(None);
    }
    let mut frames: Vec<Frame> = Vec::new();
    let mut known = HashMap::new();
    let mut index_of = |address: u64| {
        *known.entry(address).or_insert_with(|| {
            let frame = user_frame_at(&surveyor.atlas.modules, &session.source_finder(), address)?;
            let same_line = frames.iter().position(|other| other.place == frame.place);
            frames.extend(same_line.is_none().then_some(frame));
            same_line.or(Some(frames.len() - 1))
        })
    };
    let of_blocks = addresses.into_iter().map(|address| index_of(address?)).collect();
    Ok(Some(AllocationSites { of_blocks, frames }))
}
