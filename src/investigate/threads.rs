//! The threads of a stopped program, grouped by where they are and what they wait for.

use super::blocking::{Wait, wait_of};
use super::hang::{self, thread_id};
use super::stack::{self, Group};
use crate::inspect::Inspector;
use crate::model::{Pid, Thread, ThreadId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ThreadState {
    /// It would run, if the program did.
    Stopped,
    Joining(Peer),
    /// With the mutex's owner.
    Locking(Peer),
    Waiting(Wait),
}

/// Another thread, by the debugger's number if it has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Thread(ThreadId),
    Tid(Pid),
}

pub struct ThreadGroup {
    pub group: Group,
    pub state: ThreadState,
}

pub fn all(inspector: &Inspector<'_>) -> Vec<ThreadGroup> {
    grouped(inspector, |_| true)
}

pub fn blocked(inspector: &Inspector<'_>) -> Vec<ThreadGroup> {
    grouped(inspector, |wait| *wait != Wait::Running)
}

fn grouped(inspector: &Inspector<'_>, is_wanted: fn(&Wait) -> bool) -> Vec<ThreadGroup> {
    let waits = hang::waits(inspector);
    let threads = inspector.threads().unwrap_or_else(|error| {
        tracing::debug!("cannot list the threads: {error}");
        Vec::new()
    });
    let peer = |os_id: Pid| thread_id(&threads, os_id).map_or(Peer::Tid(os_id), Peer::Thread);
    let state = |thread: &Thread| match wait_of(thread, &waits) {
        Wait::Running => ThreadState::Stopped,
        Wait::Join(other) => ThreadState::Joining(peer(*other)),
        Wait::Mutex { owner, .. } => ThreadState::Locking(peer(*owner)),
        other => ThreadState::Waiting(other.clone()),
    };
    let wanted = threads.iter().filter(|thread| is_wanted(wait_of(thread, &waits))).cloned().collect();
    let groups = stack::group_threads(inspector, wanted, |thread, frames| (state(thread), stack::pcs(frames)));
    groups.into_iter().map(|group| ThreadGroup { state: state(&group.threads[0]), group }).collect()
}
