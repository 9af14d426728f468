//! Who has allocated and freed a block: from the recording of this run, or else of a second one.

use super::first_run::FirstRun;
use super::heap::block::BlockReport;
use super::second_run::{Diverged, Divergence, SecondRun, Shortfall};
use super::surveys::allocations::{self, BlockPast};
use super::surveys::{Patience, recorder_of};
use super::understudy::Understudy;
use crate::instance::{Instance, Registry};
use crate::model::{ConfinedRun, Error, FrameRef, HeapPlace, Result};
use std::sync::Arc;
use std::time::Instant;

const LISTED_EVENTS: usize = 8;

pub enum BlockHistory {
    /// With the second run, if it is from one.
    Found(BlockPast, Option<ConfinedRun>),
    OutOfTime,
    CannotRecord,
    Diverged(Diverged),
    Failed(Error),
}

/// A pointer may lead past the bytes that were asked for, to some that the block has all the same.
fn followed_address(report: &BlockReport) -> u64 {
    match report.place {
        Some(HeapPlace::Live(block) | HeapPlace::Unsure(block)) if report.address - block.start < 1 << 16 => {
            block.start
        }
        _ => report.address,
    }
}

fn of_recording(instance: &Instance, report: &BlockReport, patience: &Patience<'_>) -> Result<Option<BlockPast>> {
    let session = instance.session();
    allocations::past_of(&session, &*recorder_of(&session)?, followed_address(report), 0, LISTED_EVENTS, patience)
}

fn of_second_run(
    registry: &Arc<Registry>,
    first: &Instance,
    at: FrameRef,
    report: &BlockReport,
    patience: &Patience<'_>,
) -> Result<BlockHistory> {
    // A freed block has random bytes in it, so the runs are compared by its header and its state.
    let start = report.place.and_then(HeapPlace::block).map_or(report.address, |block| block.start);
    let header = format!("*(unsigned long*){:#x}", start.saturating_sub(size_of::<u64>() as u64));
    let first_run = FirstRun::examine(&first.session(), at, &header)?;
    let second = Understudy::confined(registry, first, &first_run)?;
    let deadline = Instant::now() + patience.left();
    let run = SecondRun { first, second: &second.instance, first_run: &first_run, deadline, client: patience.client };
    let diverged = |how| Ok(BlockHistory::Diverged(Diverged { how, second_run: run.report(&second.settings) }));
    match run.record(&second.settings) {
        Ok(()) => {}
        Err(Shortfall::OutOfTime) => return Ok(BlockHistory::OutOfTime),
        Err(Shortfall::Diverged(Divergence::OtherValue { .. })) => return diverged(Divergence::OtherHeap),
        Err(Shortfall::Diverged(how)) => return diverged(how),
        Err(Shortfall::Failed(error)) => return Err(error),
    }
    if BlockReport::of(&second.instance.session().paused()?, report.address, &|| patience.lasts())?.place
        != report.place
    {
        return if patience.lasts() { diverged(Divergence::OtherHeap) } else { Ok(BlockHistory::OutOfTime) };
    }
    let past = of_recording(&second.instance, report, patience)?;
    Ok(past.map_or(BlockHistory::OutOfTime, |past| BlockHistory::Found(past, Some(run.report(&second.settings)))))
}

/// With no frame, the run is over.
pub fn history(
    registry: &Arc<Registry>,
    instance: &Instance,
    at: Option<FrameRef>,
    report: &BlockReport,
    patience: &Patience<'_>,
) -> BlockHistory {
    let can_record = instance.session().can_record();
    let found = match at.filter(|_| instance.status().recorder.is_none()) {
        Some(_) if !can_record => Ok(BlockHistory::CannotRecord),
        Some(at) => of_second_run(registry, instance, at, report, patience),
        None => of_recording(instance, report, patience)
            .map(|past| past.map_or(BlockHistory::OutOfTime, |past| BlockHistory::Found(past, None))),
    };
    found.unwrap_or_else(BlockHistory::Failed)
}
