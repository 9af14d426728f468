//! Why a program does not move: a deadlock, or a wait for input.

use super::blocking::{self, Wait, Waits};
use super::finding::{Fact, Finding, Holder, Problem};
use super::stack::{self, Group};
use super::{glance, guards, naming};
use crate::inspect::Inspector;
use crate::model::{Frame, Pid, Thread, ThreadId};
use crate::os;

const MAX_EDGES: usize = 8;
/// The library's locking functions are among this many innermost frames.
const LOCKING_FRAMES: usize = 6;

pub struct Deadlock {
    pub finding: Finding,
    pub os_ids: Vec<Pid>,
    pub threads: Vec<ThreadId>,
    /// The threads that have no part in it.
    pub others: Vec<Group>,
}

/// Whether the system does not show what threads wait for, so that only their stacks can.
fn is_from_stacks(inspector: &Inspector<'_>) -> bool {
    let threads = inspector.snapshot().activity();
    threads.iter().all(|thread| thread.syscall.is_none())
        && inspector.snapshot().local_pid().and_then(glance::at).is_none()
}

pub fn waits(inspector: &Inspector<'_>) -> Waits {
    let threads = inspector.snapshot().activity();
    blocking::classify(inspector.platform(), &threads, inspector.snapshot().local_pid(), &|address, length| {
        inspector.read(address, length)
    })
}

/// This can take a look at every stack.
pub fn waits_by_any_means(inspector: &Inspector<'_>) -> Waits {
    if is_from_stacks(inspector) { guards::waits(inspector) } else { waits(inspector) }
}

/// Whether the program and its children can do nothing until their stdin gives them something.
pub fn needs_input(pid: Pid, waits: &Waits, streams: &os::Streams) -> bool {
    let Some(mut readers) = starved_readers(pid, waits, streams) else { return false };
    if waits.values().any(|wait| *wait == Wait::Child) {
        for child in os::descendants(pid) {
            let Some(waits) = glance::at(child) else { return false };
            let Some(more) = starved_readers(child, &waits, streams) else { return false };
            readers += more;
        }
    }
    readers > 0
}

/// How many threads of a process wait for stdin. `None` if any thread can go on without it.
fn starved_readers(pid: Pid, waits: &Waits, streams: &os::Streams) -> Option<usize> {
    let mut readers = 0;
    for wait in waits.values() {
        match wait {
            Wait::Read(descriptor) if streams.is_starved(pid, *descriptor) => readers += 1,
            Wait::Child => {}
            _ if wait.is_passive() => {}
            _ => return None,
        }
    }
    Some(readers)
}

/// The user's frame in which a thread waits for input.
pub fn input_reader(inspector: &Inspector<'_>) -> Option<Frame> {
    let waits = waits_by_any_means(inspector);
    let threads = inspector.threads().ok()?;
    let reader = threads.iter().find(|thread| matches!(blocking::wait_of(thread, &waits), Wait::Read(_)))?;
    stack::innermost_user_frame(inspector, reader.id)
}

/// The debugger's number for a thread.
pub fn thread_id(threads: &[Thread], os_id: Pid) -> Option<ThreadId> {
    threads.iter().find(|thread| thread.os_id == Some(os_id)).map(|thread| thread.id)
}

/// The deadlock that a stopped program is in, if it certainly is in one.
pub fn deadlock(inspector: &Inspector<'_>) -> Option<Deadlock> {
    let waits = waits_by_any_means(inspector);
    let os_ids = blocking::deadlocked(&waits);
    if os_ids.is_empty() {
        return None;
    }
    let all = inspector.threads().ok()?;
    let mut members = Vec::new();
    for os_id in &os_ids {
        members.push((thread_id(&all, *os_id)?, os_id));
    }
    // The system reuses its ids, so their order is chance.
    members.sort();
    let threads: Vec<ThreadId> = members.iter().map(|(thread, _)| *thread).collect();
    let mut finding = Finding::new(match threads[..] {
        [only] => Problem::LoneDeadlock(only),
        _ => Problem::Deadlock { threads: threads.len() },
    });
    for (thread, os_id) in members.into_iter().take(MAX_EDGES) {
        let fact = match waits[os_id] {
            Wait::Join(other) => Fact::Joins { thread, other: thread_id(&all, other)? },
            Wait::Mutex { address, owner, .. } => {
                let name = if is_from_stacks(inspector) {
                    naming::holder_of(inspector, thread, address)
                } else {
                    naming::object_at(inspector, thread, address, size_of_awaited_lock(inspector, thread)?)
                };
                let holder = match thread_id(&all, owner) {
                    Some(holder) if holder == thread => Holder::Itself,
                    Some(holder) if waits.contains_key(&owner) => Holder::Thread(holder),
                    _ => Holder::Gone(owner),
                };
                Fact::AwaitsMutex { thread, address, name, holder }
            }
            _ => continue,
        };
        finding.add(fact, stack::innermost_user_frame(inspector, thread));
    }
    let bystanders = all.into_iter().filter(|thread| !threads.contains(&thread.id)).collect();
    let others = stack::group_threads(inspector, bystanders, |_, frames| {
        frames.iter().find(|frame| frame.is_user).map(|frame| frame.pc)
    });
    Some(Deadlock { finding, os_ids, threads, others })
}

/// `None` if the thread is in no locking function. Other things use futexes too, and could look like a mutex by chance.
fn size_of_awaited_lock(inspector: &Inspector<'_>, thread: ThreadId) -> Option<u64> {
    let frames = inspector.frames(thread, 0, LOCKING_FRAMES).ok()?;
    let is_in = |part: &str| frames.iter().any(|frame| frame.name().contains(part));
    let layout = inspector.platform().processor()?.lock_layout();
    if is_in("rwlock") || is_in("shared_mutex") {
        Some(layout.read_write_lock_bytes)
    } else if is_in("mutex") || is_in("mtx_lock") {
        Some(layout.mutex_bytes)
    } else {
        None
    }
}
