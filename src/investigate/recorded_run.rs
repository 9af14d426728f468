//! A second run under our own recorder, whose recording is then searched backwards.

use super::recorded_history::{HistoryReach, HistorySubject, WriteSearch};
use super::second_run::{History, SecondRun, Shortfall};
use super::skips::SPARE_WRITES;
use super::writes::{Write, Writes};
use crate::model::{Error, InvestigationError, Result, RunError, RunSettings};

/// The search gives up after this many writes that have left the value as it was.
const MAX_UNCHANGED: usize = 1000;

/// `None` where a watchpoint may do better. That takes no recording, and lets threads run side by side as the first
/// run's did.
pub fn history(run: &SecondRun<'_>, settings: &RunSettings, keep: usize) -> Result<Option<History>> {
    let (writes, is_complete) = match record_and_search(run, settings, keep) {
        Ok(writes) => (writes, true),
        Err(Shortfall::OutOfTime) => (Writes { has_gap: true, ..Writes::default() }, false),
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
    Ok(Some(History { address, value, writes, is_complete, second_run: run.report(settings) }))
}

fn record_and_search(run: &SecondRun<'_>, settings: &RunSettings, keep: usize) -> Result<Writes, Shortfall> {
    let at_main = run.start(RunSettings { record: true, ..settings.clone() })?;
    run.follow(at_main, &mut |_, request| run.resume(request))?;
    Ok(search(run, keep)?)
}

fn search(run: &SecondRun<'_>, keep: usize) -> Result<Writes> {
    let session = run.second.session();
    let link = session.recorder().ok_or(RunError::NothingRecorded)?;
    if let Some(why) = link.status()?.unrecordable {
        return Err(RunError::NotRecordedThisFar(why).into());
    }
    let subject = HistorySubject::find(&session, &link, |_, _| Ok(run.first_run.object.clone()))?;
    let search =
        WriteSearch { session: &session, link: &link, asker: run.first, deadline: run.deadline, client: run.client };
    let mut found = Vec::new();
    let mut changes = 0;
    let reach = search.run(&subject, &mut |write| {
        changes += usize::from(write.is_change);
        found.push(write);
        changes < keep + SPARE_WRITES && found.len() - changes < MAX_UNCHANGED
    })?;
    let last = worth_listing(found, keep).into_iter().rev().collect();
    Ok(Writes { total: changes as u64, last, has_gap: reach != HistoryReach::Start })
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
