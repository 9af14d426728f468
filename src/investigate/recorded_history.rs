//! "Who wrote this?", from the recording of this very run.

use super::client::{CallProgress, ClientLink};
use super::surveys::Patience;
use super::surveys::allocations::{self, HeapEvent};
use super::surveys::recorder_of;
use super::writes::{StackOwner, Write, Writer, writer};
use crate::inspect::{Inspector, MemoryObject};
use crate::instance::{Instance, Session};
use crate::model::{Author, FrameRef, ReplayFailure, Result, Thread, ThreadId};
use crate::replay::{FoundWrite, RecorderLink};
use crate::values::Heap;
use std::time::{Duration, Instant};

/// Each write that allocations and frees are placed among takes a checkpoint.
const MAX_WAYPOINTS: usize = 64;
const MAX_HEAP_EVENTS: usize = 10;
/// Those take two replays of the whole run, which may last this long whatever the search for writes took.
const HEAP_EVENT_TIME: Duration = Duration::from_secs(2);

/// The allocations and frees of an object's memory.
#[derive(Debug, Clone, Default)]
pub enum HeapEvents {
    #[default]
    NotOnHeap,
    OutOfTime,
    /// Each with how many of the listed writes come before it.
    Found(Vec<(usize, HeapEvent)>),
}

pub struct RecordedHistory {
    pub address: u64,
    pub value: String,
    /// Oldest first.
    pub writes: Vec<Write>,
    pub reach: HistoryReach,
    /// Each of the writes then stands for all that one statement has made in a row.
    pub is_of_size: bool,
    pub heap_events: HeapEvents,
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

pub struct HistorySubject {
    pub object: MemoryObject,
    value: String,
    /// Its history is that of its size.
    pub is_container: bool,
    is_on_heap: bool,
    owner: Option<(ThreadId, StackOwner)>,
}

impl HistorySubject {
    /// `locate` is given the moment that the recorder shows, and its current thread.
    pub fn find(
        session: &Session,
        link: &RecorderLink,
        locate: impl FnOnce(&Inspector<'_>, ThreadId) -> Result<MemoryObject>,
    ) -> Result<Self> {
        let snapshot = session.recorded_snapshot(link.look()?);
        let inspector = session.inspect_recorded(&snapshot);
        let object = locate(&inspector, snapshot.current().0)?;
        let owner_in = |thread: ThreadId| Some((thread, StackOwner::of(&inspector, thread, object.address)?));
        let owner = inspector.threads()?.into_iter().find_map(|thread| owner_in(thread.id));
        Ok(Self {
            value: inspector.read_object(&object).1,
            is_container: inspector.length_of(&object).is_some(),
            is_on_heap: owner.is_none()
                && Heap::of(&snapshot)
                    .is_some_and(|heap| heap.memory().iter().any(|own| own.contains(&object.address))),
            object,
            owner,
        })
    }
}

/// `None` for a write to another variable, which had the address before.
fn describe(session: &Session, subject: &HistorySubject, threads: &[Thread], found: FoundWrite) -> Option<Write> {
    let HistorySubject { object, owner, .. } = subject;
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
    let size_before = || snapshot.pretending(object.address, &found.before, || inspector.length_of(object));
    let sizes = if subject.is_container { [size_before(), inspector.length_of(object)] } else { [None; 2] };
    let (by_birth, os_id) = snapshot.current();
    let writer = Writer { author: found.author, ..writer(&inspector, by_birth) }.renumbered(os_id, threads);
    Some(Write { old, new, part, is_change: changed.is_some(), sizes, writer, waypoint: None })
}

/// A search backwards through a session's recording.
pub(super) struct WriteSearch<'a> {
    pub session: &'a Session,
    pub link: &'a RecorderLink,
    /// An interrupt of this one ends the search.
    pub asker: &'a Instance,
    pub deadline: Instant,
    pub client: &'a ClientLink,
}

impl WriteSearch<'_> {
    /// As [`Self::run`], with one write for all that one caller has made in a row, and only if the size has changed.
    fn run_by_size(&self, subject: &HistorySubject, take: &mut dyn FnMut(Write) -> bool) -> Result<HistoryReach> {
        const MAX_WRITES: usize = 400;
        let has_resized = |write: &Write| write.sizes[0] != write.sizes[1];
        let mut gathered: Option<Write> = None;
        let mut count = 0;
        let mut reach = self.run(subject, &mut |write| {
            count += 1;
            if let Some(later) = gathered.as_mut().filter(|later| later.writer.is_in_statement_of(&write.writer)) {
                later.sizes[0] = write.sizes[0];
            } else if gathered.replace(write).filter(has_resized).is_some_and(|whole| !take(whole)) {
                gathered = None;
                return false;
            }
            count < MAX_WRITES
        })?;
        if let Some(mut earliest) = gathered {
            let is_unchanged = !has_resized(&earliest);
            // What came before is unknown, or was no container yet.
            earliest.sizes[0].take_if(|before| reach != HistoryReach::Start || *before > 0 || is_unchanged);
            if !take(earliest) {
                reach = HistoryReach::Enough;
            }
        }
        Ok(reach)
    }

    /// As [`Self::run`]. `choose` then picks the writes to list from those that `take` has had, oldest first.
    pub fn run_with_heap(
        &self,
        subject: &HistorySubject,
        take: &mut dyn FnMut(&Write) -> bool,
        choose: impl FnOnce(Vec<Write>) -> Vec<Write>,
    ) -> Result<(Vec<Write>, HistoryReach, HeapEvents)> {
        scopeguard::defer!(self.link.forget_waypoints());
        let start = Instant::now();
        let mut found = Vec::new();
        let mut waypoints = 0;
        let reach = self.run(subject, &mut |mut write| {
            if subject.is_on_heap && found.len() < MAX_WAYPOINTS && self.link.add_waypoint().is_ok() {
                write.waypoint = Some(waypoints);
                waypoints += 1;
            }
            let wants_more = take(&write);
            found.push(write);
            wants_more
        })?;
        let listed = choose(found);
        if !subject.is_on_heap {
            return Ok((listed, reach, HeapEvents::NotOnHeap));
        }
        let limit = self.deadline.saturating_duration_since(Instant::now()).min(HEAP_EVENT_TIME + start.elapsed());
        let patience = Patience::new(self.asker, limit, self.client);
        let _waiting = self.asker.waiting();
        let past = match reach {
            HistoryReach::Unknown => None,
            _ => allocations::past_of(
                self.session,
                self.link,
                subject.object.address,
                waypoints,
                MAX_HEAP_EVENTS,
                &patience,
            )?,
        };
        let events =
            past.map_or(HeapEvents::OutOfTime, |past| HeapEvents::Found(placed(past.events, &listed, waypoints)));
        Ok((listed, reach, events))
    }

    /// Gives `take` the writes, the latest first, until it has enough and returns false.
    pub fn run(&self, subject: &HistorySubject, take: &mut dyn FnMut(Write) -> bool) -> Result<HistoryReach> {
        let Self { session, link, asker, deadline, client } = *self;
        let threads = session.paused().and_then(|paused| paused.threads()).unwrap_or_default();
        let _waiting = asker.waiting();
        asker.take_missed_interrupt();
        let is_wanted = || Instant::now() < deadline && !client.is_cancelled() && !asker.take_missed_interrupt();
        let mut reach = HistoryReach::Start;
        let mut count = 0;
        let memory = subject.object.address..subject.object.address.saturating_add(subject.object.size);
        let outcome = link.find_writes(memory, &is_wanted, &mut |found| {
            let Some(write) = describe(session, subject, &threads, found) else { return false };
            if !take(write) {
                reach = HistoryReach::Enough;
                return false;
            }
            count += 1;
            client.set_progress(CallProgress::Writes(count));
            true
        });
        match outcome {
            Ok(()) => Ok(reach),
            Err(ReplayFailure::Interrupted) => Ok(HistoryReach::Unknown),
            Err(failure) => Err(failure.into()),
        }
    }
}

/// Of the events before the first of `writes`, only the last is of use. The waypoints are numbered from the latest.
fn placed(events: Vec<HeapEvent>, writes: &[Write], waypoints: usize) -> Vec<(usize, HeapEvent)> {
    let has_unplaced = writes.iter().any(|write| write.waypoint.is_none());
    let mut placed: Vec<(usize, HeapEvent)> = Vec::new();
    for event in events.into_iter().filter(|event| event.stage > 0 || !has_unplaced) {
        let is_before = |write: &&Write| write.waypoint.is_none_or(|waypoint| waypoints - waypoint <= event.stage);
        let before = writes.iter().filter(is_before).count();
        if before == 0 && !writes.is_empty() {
            placed.clear();
        }
        placed.push((before, event));
    }
    placed
}

/// With no frame, the run is over, and the expression is read at its last moment.
pub fn subject(
    session: &Session,
    link: &RecorderLink,
    at: Option<FrameRef>,
    expression: &str,
) -> Result<HistorySubject> {
    let status = link.status()?;
    if at.is_some() {
        status.check_up_to_here()?;
    } else {
        status.check_whole_run()?;
    }
    let located = at.map(|at| session.paused()?.locate(at, expression)).transpose()?;
    HistorySubject::find(session, link, |last, thread| match located {
        Some(object) => Ok(object),
        None => last.locate(last.user_frame(thread).unwrap_or(FrameRef::top(thread)), expression),
    })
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
    let link = recorder_of(&session)?;
    let subject = subject(&session, &link, at, expression)?;
    let search = WriteSearch { session: &session, link: &link, asker: instance, deadline, client };
    let oldest_first = |found: Vec<Write>| found.into_iter().take(keep).rev().collect();
    let (writes, reach, heap_events) = if subject.is_container {
        let mut found = Vec::new();
        let reach = search.run_by_size(&subject, &mut |write| {
            found.push(write);
            found.len() <= keep
        })?;
        (oldest_first(found), reach, HeapEvents::NotOnHeap)
    } else {
        let mut count = 0;
        let mut has_room = |_: &Write| {
            count += 1;
            count <= keep
        };
        search.run_with_heap(&subject, &mut has_room, oldest_first)?
    };
    let HistorySubject { object, value, is_container: is_of_size, .. } = subject;
    Ok(RecordedHistory { address: object.address, value, writes, reach, is_of_size, heap_events })
}
