//! The tool that looks at the heap.

use super::call::Call;
use super::failure::ToolResult;
use crate::inspect::Inspector;
use crate::instance::Session;
use crate::investigate::heap::block::{BlockReport, OtherRegion};
use crate::investigate::heap::census::Census;
use crate::investigate::heap_history::{self, BlockHistory};
use crate::investigate::surveys::allocations;
use crate::investigate::surveys::{Patience, recorder_of};
use crate::model::{Error, FrameRef, HeapPlace, Result};
use crate::render::advice::ToolName::{Backtrace, Evaluate, Run, Stop};
use crate::render::{self, Text};

/// With no frame, the run is over, and `look` gets its last moment.
fn inspecting<T>(
    session: &Session,
    at: Option<FrameRef>,
    look: impl FnOnce(&Inspector<'_>, FrameRef) -> Result<T>,
) -> Result<T> {
    if let Some(at) = at {
        return look(&session.paused()?, at);
    }
    let link = recorder_of(session)?;
    link.status()?.check_whole_run()?;
    let snapshot = session.recorded_snapshot(link.look()?);
    let (last, thread) = (session.inspect_recorded(&snapshot), snapshot.current().0);
    look(&last, last.user_frame(thread).unwrap_or(FrameRef::top(thread)))
}

pub fn heap(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let _waiting = instance.waiting();
    let patience = Patience::new(&instance, call.timeout(), call.client);
    let at = call.frame_if_paused(&instance.session())?;
    call.hints = if at.is_some() { &[Evaluate, Backtrace, Stop] } else { &[Evaluate, Run, Stop] };
    match call.args.string("expression") {
        Some(expression) => block(call, at, &expression, &patience),
        None => census(&instance.session(), at, &patience),
    }
}

fn block(call: &Call<'_>, at: Option<FrameRef>, expression: &str, patience: &Patience<'_>) -> ToolResult<Text> {
    let is_wanted = || patience.lasts();
    let mut report = inspecting(&call.instance.session(), at, |inspector, at| {
        BlockReport::of(inspector, inspector.pointee(at, expression)?, &is_wanted)
    })?;
    // A large block is unmapped when it is freed, and so is the end of a heap that shrinks.
    let may_have_past = report.place != Some(HeapPlace::Outside)
        || (matches!(report.region, OtherRegion::Unreadable) && report.address > u64::from(u16::MAX));
    let past = may_have_past.then(|| heap_history::history(call.registry, &call.instance, at, &report, patience));
    if let Some(BlockHistory::Failed(Error::Cancelled)) = past {
        return Err(Error::Cancelled.into());
    }
    // A freed block may have been merged with others, whose pointers are not its own.
    let block = match (report.place, &past) {
        (Some(HeapPlace::Live(block) | HeapPlace::Unsure(block)), _) => Some(block),
        (place, Some(BlockHistory::Found(past, _))) => {
            past.last_block(report.address).or(place.and_then(HeapPlace::block))
        }
        (place, _) => place.and_then(HeapPlace::block),
    };
    let searched = inspecting(&call.instance.session(), at, |inspector, at| {
        Ok(block.map(|block| {
            report.find_referrers(inspector, at, block, &is_wanted);
            (block, at.thread)
        }))
    })?;
    Ok(render::heap::block(expression, &report, searched, past.as_ref()))
}

fn census(session: &Session, at: Option<FrameRef>, patience: &Patience<'_>) -> ToolResult<Text> {
    let census = inspecting(session, at, |inspector, _| Census::take(inspector, &|| patience.lasts()))?;
    let sites = match session.recorder().filter(|link| link.known().check_up_to_here().is_ok()) {
        Some(link) => Some(allocations::sites_of(session, &link, &census.blocks, patience)?),
        None => None,
    };
    Ok(render::heap::census(&census, sites.as_ref().map(Option::as_ref)))
}
