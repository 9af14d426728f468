//! The last writes to one address, with the code that made each.

use crate::inspect::Inspector;
use crate::model::{Frame, FrameRef, ThreadId, Variable};
use crate::values::Limits;
use parking_lot::Mutex;
use std::collections::VecDeque;

const SEARCHED_FRAMES: usize = 24;
const FRAMES_EACH: usize = 3;

#[derive(Debug, Clone)]
pub struct Write {
    pub old: String,
    pub new: String,
    pub writer: Writer,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Writer {
    pub thread: ThreadId,
    /// The library function that made the write, if the user's code did not.
    pub through: Option<String>,
    /// The user's innermost frames, with their arguments.
    pub calls: Vec<(Frame, Vec<Variable>)>,
}

#[derive(Default, Clone)]
pub struct Writes {
    pub total: u64,
    pub last: VecDeque<Write>,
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
    writes: Mutex<Writes>,
}

impl WriteRecorder {
    pub fn new(address: u64, owner: Option<StackOwner>, keep: usize) -> Self {
        Self { address, owner, keep, writes: Mutex::default() }
    }

    /// For a program that is stopped just after a write.
    pub fn record(&self, inspector: &Inspector<'_>, thread: ThreadId, old: &str, new: &str) {
        let mut writes = self.writes.lock();
        if let Some(owner) = &self.owner
            && StackOwner::of(inspector, owner.thread, self.address).as_ref() != Some(owner)
        {
            *writes = Writes::default();
            return;
        }
        writes.total += 1;
        writes.last.push_back(Write { old: old.to_owned(), new: new.to_owned(), writer: writer(inspector, thread) });
        if writes.last.len() > self.keep {
            writes.last.pop_front();
        }
    }

    pub fn total(&self) -> u64 {
        self.writes.lock().total
    }

    pub fn writes(&self) -> Writes {
        self.writes.lock().clone()
    }
}

fn writer(inspector: &Inspector<'_>, thread: ThreadId) -> Writer {
    let frames = inspector.frames_after_write(thread, SEARCHED_FRAMES);
    let through = frames.iter().take_while(|frame| !frame.is_user).last().map(|frame| frame.name().to_owned());
    let mut calls = Vec::new();
    for frame in frames.into_iter().filter(|frame| frame.is_user).take(FRAMES_EACH) {
        let arguments = inspector.arguments(FrameRef { thread, index: frame.index }, Limits::within(30, 0));
        calls.push((frame, arguments));
    }
    Writer { thread, through, calls }
}
