//! The last writes to one address, with the code that made each.

use crate::inspect::Inspector;
use crate::model::{Author, Frame, FrameRef, Pid, Thread, ThreadId, Variable};
use crate::values::Limits;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

const SEARCHED_FRAMES: usize = 24;
const FRAMES_EACH: usize = 3;

#[derive(Debug, Clone)]
pub struct Write {
    pub old: String,
    pub new: String,
    /// The member or element that the values are of, such as `.cells[3]`. Empty for the whole.
    pub part: String,
    pub is_change: bool,
    /// A container's, before and after. In the midst of a change they mean nothing.
    pub sizes: [Option<u64>; 2],
    pub writer: Writer,
    /// Its index among the recorder's waypoints, if it is one.
    pub waypoint: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Writer {
    pub thread: WritingThread,
    /// `None` for the program's own code.
    pub author: Option<Author>,
    /// The library function that made the write, if the user's code did not.
    pub through: Option<String>,
    /// The user's innermost frames, with their arguments.
    pub calls: Vec<(Frame, Vec<Variable>)>,
}

impl Writer {
    /// For one whose thread has its number from a recording. `threads` are the debugger's.
    pub fn renumbered(mut self, os_id: Pid, threads: &[Thread]) -> Self {
        if let Some(known) = threads.iter().find(|thread| thread.os_id == Some(os_id)) {
            self.thread = WritingThread::Numbered(known.id);
        } else if threads.iter().any(|other| self.thread == WritingThread::Numbered(other.id)) {
            self.thread = WritingThread::Ended(os_id);
        }
        self
    }

    /// How deep in a library each is does not count.
    pub fn is_in_statement_of(&self, other: &Self) -> bool {
        let statement = |own: &Self| (own.thread, own.calls.iter().map(|(frame, _)| frame.pc).collect::<Vec<_>>());
        statement(self) == statement(other)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WritingThread {
    Numbered(ThreadId),
    /// It has ended, and another has its number now.
    Ended(Pid),
}

/// What a second run has found.
#[derive(Default, Clone)]
pub struct Writes {
    /// The changes that were seen.
    pub total: u64,
    /// With no change between any two of them.
    pub last: VecDeque<Write>,
    /// Some of the run before the first of `last` was not looked at.
    pub has_gap: bool,
}

/// The call that an address on the stack belongs to. Writes made under other calls are to other variables.
#[derive(Clone, PartialEq, Eq)]
pub struct StackOwner {
    thread: ThreadId,
    function: Option<String>,
    caller_sp: Option<u64>,
}

impl StackOwner {
    pub fn of(inspector: &Inspector<'_>, thread: ThreadId, address: u64) -> Option<Self> {
        let caller = inspector.caller_of_holder(thread, address)?;
        let holder = inspector.frame(FrameRef { thread, index: caller.index.checked_sub(1)? }).ok()?;
        Some(Self { thread, function: holder.function, caller_sp: inspector.sp(caller) })
    }
}

pub struct WriteRecorder {
    address: u64,
    owner: Option<StackOwner>,
    keep: usize,
    state: Mutex<WatchedWrites>,
}

#[derive(Default)]
struct WatchedWrites {
    writes: Writes,
    stretch: Stretch,
    /// Where the user's innermost frame was at each write of this stretch.
    places: Vec<u64>,
}

/// How to watch from one resume to the next stop.
#[derive(Default, Clone, Copy)]
pub struct Stretch {
    /// The program is stopped once it has written so often.
    pub limit: Option<usize>,
    /// Later writes are sure to take the place of these, so they are only counted.
    pub is_superseded: bool,
}

impl WriteRecorder {
    pub fn new(address: u64, owner: Option<StackOwner>, keep: usize) -> Self {
        Self { address, owner, keep, state: Mutex::default() }
    }

    pub fn begin(&self, stretch: Stretch) {
        let mut state = self.state.lock();
        state.stretch = stretch;
        state.places.clear();
    }

    pub fn note_gap(&self) {
        let writes = &mut self.state.lock().writes;
        writes.last.clear();
        writes.has_gap = true;
    }

    /// For a program that is stopped just after a write. Returns whether the stretch has reached its limit.
    pub fn record(&self, inspector: &Inspector<'_>, thread: ThreadId, old: &str, new: &str) -> bool {
        let WatchedWrites { writes, stretch, places } = &mut *self.state.lock();
        if let Some(owner) = &self.owner
            && StackOwner::of(inspector, owner.thread, self.address).as_ref() != Some(owner)
        {
            *writes = Writes::default();
        } else if stretch.is_superseded {
            writes.total += 1;
        } else {
            writes.total += 1;
            let writer = writer(inspector, thread);
            writes.last.push_back(Write {
                old: old.to_owned(),
                new: new.to_owned(),
                part: String::new(),
                is_change: true,
                sizes: [None; 2],
                writer,
                waypoint: None,
            });
            if writes.last.len() > self.keep {
                writes.last.pop_front();
            }
        }
        let Some(limit) = stretch.limit else { return false };
        let frame = if stretch.is_superseded { None } else { inspector.user_frame(thread) };
        places.push(frame.and_then(|frame| inspector.raw_frame(frame).ok()).map_or(0, |frame| frame.pc));
        places.len() >= limit
    }

    /// The code that wrote in the later half of this stretch, most often first.
    pub fn busiest_places(&self) -> Vec<u64> {
        let places = &self.state.lock().places;
        let later = &places[places.len() / 2..];
        let mut distinct = Vec::from_iter(BTreeSet::from_iter(later.iter().copied()));
        distinct.sort_by_key(|place| Reverse(later.iter().filter(|other| *other == place).count()));
        distinct
    }

    pub fn writes(&self) -> Writes {
        self.state.lock().writes.clone()
    }
}

pub fn writer(inspector: &Inspector<'_>, thread: ThreadId) -> Writer {
    let frames = inspector.frames_after_write(thread, SEARCHED_FRAMES);
    let through = frames.iter().take_while(|frame| !frame.is_user).last().map(|frame| frame.name().to_owned());
    let mut calls = Vec::new();
    for frame in frames.into_iter().filter(|frame| frame.is_user).take(FRAMES_EACH) {
        let arguments = inspector.arguments(FrameRef { thread, index: frame.index }, Limits::within(30, 0));
        calls.push((frame, arguments));
    }
    Writer { thread: WritingThread::Numbered(thread), author: None, through, calls }
}
