//! "Who wrote this?", from the recording of this very run.

use super::client::{CallProgress, ClientLink};
use super::writes::{StackOwner, Write, writer};
use crate::inspect::MemoryObject;
use crate::instance::{Instance, Session};
use crate::model::{Author, FrameRef, Pid, ReplayFailure, Result, RunError, ThreadId};
use crate::replay::{FoundWrite, RecorderLink};
use std::time::{Duration, Instant};

pub struct RecordedHistory {
    pub address: u64,
    pub value: String,
    /// Oldest first.
    pub writes: Vec<RecordedWrite>,
    pub reach: HistoryReach,
}

pub struct RecordedWrite {
    /// Its thread has the debugger's number, or 0 if it has ended and another has that number now.
    pub write: Write,
    /// The member or element that its values are of, such as `.cells[3]`. Empty for the whole.
    pub part: String,
    pub is_change: bool,
    pub os_id: Pid,
    pub author: Option<Author>,
}

/// How far back the search has gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HistoryReach {
    /// To the start of the run, or of the call whose variable it is.
    Start,
    /// There are earlier writes.
    Enough,
    /// It was cut short, and there may be.
    Unknown,
}

struct Subject {
    object: MemoryObject,
    value: String,
    owner: Option<(ThreadId, StackOwner)>,
}

/// With no frame, the run is over, and the expression is read at its last moment.
fn subject(session: &Session, link: &RecorderLink, at: Option<FrameRef>, expression: &str) -> Result<Subject> {
    let object = at.map(|at| session.paused()?.locate(at, expression)).transpose()?;
    let snapshot = session.recorded_snapshot(link.look()?);
    let (inspector, (thread, _)) = (session.inspect_recorded(&snapshot), snapshot.current());
    let object = match object {
        Some(object) => object,
        None => inspector.locate(inspector.user_frame(thread).unwrap_or(FrameRef::top(thread)), expression)?,
    };
    let owner_in = |thread: ThreadId| Some((thread, StackOwner::of(&inspector, thread, object.address)?));
    let owner = inspector.threads()?.into_iter().find_map(|thread| owner_in(thread.id));
    Ok(Subject { value: inspector.read_object(&object).1, object, owner })
}

/// `None` for a write to another variable, which had the address before.
fn describe(session: &Session, subject: &Subject, found: FoundWrite) -> Option<RecordedWrite> {
    let Subject { object, owner, .. } = subject;
    let mut snapshot = session.recorded_snapshot(found.sight);
    if found.author != Some(Author::Debugger) {
        snapshot = snapshot.after_write();
    }
    let inspector = session.inspect_recorded(&snapshot);
    if owner
        .as_ref()
        .is_some_and(|(thread, owner)| StackOwner::of(&inspector, *thread, object.address).as_ref() != Some(owner))
    {
        return None;
    }
    let values = |part: &MemoryObject| {
        let (_, old) = snapshot.pretending(object.address, &found.before, || inspector.read_object(part));
        (old, inspector.read_object(part).1)
    };
    let after = inspector.read(object.address, found.before.len());
    let changed = after.iter().zip(&found.before).position(|(new, old)| new != old);
    let (mut old, mut new) = values(object);
    let mut part = String::new();
    // The short form of a large object may not show the change.
    if old == new {
        let inner;
        (part, inner) = object.part_at(changed.map_or(found.address, |offset| object.address + offset as u64));
        (old, new) = values(&inner);
    }
    let (thread, os_id) = snapshot.current();
    let write = Write { old, new, writer: writer(&inspector, thread) };
    Some(RecordedWrite { write, part, is_change: changed.is_some(), os_id, author: found.author })
}

pub fn history(
    instance: &Instance,
    at: Option<FrameRef>,
    expression: &str,
    keep: usize,
    limit: Duration,
    client: &ClientLink,
) -> Result<RecordedHistory> {
    let deadline = Instant::now() + limit;
    let session = instance.session();
    let link = session.recorder().ok_or(RunError::NothingRecorded)?;
    let status = link.status()?;
    if let Some(why) = status.unrecordable.filter(|_| !status.is_past || at.is_none()) {
        return Err(RunError::NotRecordedThisFar(why).into());
    }
    let subject = subject(&session, &link, at, expression)?;
    let threads = session.paused().and_then(|paused| paused.threads()).unwrap_or_default();

    let _waiting = instance.waiting();
    instance.take_missed_interrupt();
    let is_wanted = || Instant::now() < deadline && !client.is_cancelled() && !instance.take_missed_interrupt();
    let mut writes = Vec::new();
    let mut reach = HistoryReach::Start;
    let memory = subject.object.address..subject.object.address.saturating_add(subject.object.size);
    let outcome = link.find_writes(memory, &is_wanted, &mut |found| {
        let Some(mut described) = describe(&session, &subject, found) else { return false };
        if writes.len() == keep {
            reach = HistoryReach::Enough;
            return false;
        }
        let known = threads.iter().find(|thread| thread.os_id == Some(described.os_id)).map(|thread| thread.id);
        let by_birth =
            Some(described.write.writer.thread).filter(|number| threads.iter().all(|other| other.id != *number));
        described.write.writer.thread = known.or(by_birth).unwrap_or(0);
        writes.push(described);
        client.set_progress(CallProgress::Writes(writes.len() as u64));
        true
    });
    match outcome {
        Err(ReplayFailure::Interrupted) => reach = HistoryReach::Unknown,
        outcome => outcome?,
    }
    writes.reverse();
    Ok(RecordedHistory { address: subject.object.address, value: subject.value, writes, reach })
}
