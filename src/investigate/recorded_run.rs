//! A second run under our own recorder, whose recording is then searched backwards.

use super::recorded_history::{HeapEvents, HistoryReach, HistorySubject, WriteSearch};
use super::second_run::{History, SecondRun, Shortfall};
use super::skips::SPARE_WRITES;
use super::surveys::recorder_of;
use super::writes::{Write, Writes};
use crate::model::{Error, InvestigationError, Result, RunSettings};

/// The search gives up after this many writes that have left the value as it was.
const MAX_UNCHANGED: usize = 1000;

/// `None` where a watchpoint may do better. That takes no recording, and lets threads run side by side as the first
/// run's did.
pub fn history(run: &SecondRun<'_>, settings: &RunSettings, keep: usize) -> Result<Option<History>> {
    let ((writes, heap_events), is_complete) = match record_and_search(run, settings, keep) {
        Ok(found) => (found, true),
        Err(Shortfall::OutOfTime) => ((Writes { has_gap: true, ..Writes::default() }, HeapEvents::NotOnHeap), false),
        Err(Shortfall::Failed(
            error @ (Error::Cancelled | Error::Investigation(InvestigationError::SecondRunEnded)),
        )) => {
            return Err(error);
        }
        Err(Shortfall::Failed(error)) => {
            tracing::debug!("a second run was not recorded: {error:?}");
            return Ok(None);
        }
        Err(Shortfall::Diverged(_)) => return Ok(None),
    };
    let (address, value) = (run.first_run.object.address, run.first_run.value.clone());
    Ok(Some(History { address, value, writes, heap_events, is_complete, second_run: run.report(settings) }))
}

fn record_and_search(
    run: &SecondRun<'_>,
    settings: &RunSettings,
    keep: usize,
) -> Result<(Writes, HeapEvents), Shortfall> {
    run.record(settings)?;
    Ok(search(run, keep)?)
}

fn search(run: &SecondRun<'_>, keep: usize) -> Result<(Writes, HeapEvents)> {
    let session = run.second.session();
    let link = recorder_of(&session)?;
    link.status()?.check_whole_run()?;
    let subject = HistorySubject::find(&session, &link, |_, _| Ok(run.first_run.object.clone()))?;
    let search =
        WriteSearch { session: &session, link: &link, asker: run.first, deadline: run.deadline, client: run.client };
    let (mut count, mut changes) = (0, 0);
    let mut wants_more = |write: &Write| {
        count += 1;
        changes += usize::from(write.is_change);
        changes < keep + SPARE_WRITES && count - changes < MAX_UNCHANGED
    };
    let oldest_first = |found| worth_listing(found, keep).into_iter().rev().collect();
    let (last, reach, heap_events) = search.run_with_heap(&subject, &mut wants_more, oldest_first)?;
    Ok((Writes { total: changes as u64, last: last.into(), has_gap: reach != HistoryReach::Start }, heap_events))
}

/// The last `keep` changes, with the writes of an equal value among them unless those are many. The latest come first.
fn worth_listing(found: Vec<Write>, keep: usize) -> Vec<Write> {
    let mut listed = Vec::new();
    let mut changes = 0;
    for write in found {
        if changes == keep {
            break;
        }
        changes += usize::from(write.is_change);
        listed.push(write);
    }
    if changes == 0 {
        listed.truncate(keep);
    } else if listed.len() - changes > keep {
        listed.retain(|write| write.is_change);
    }
    listed
}
