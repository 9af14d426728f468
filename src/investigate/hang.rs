//! What each thread is waiting for, and whether that can ever come. It reads system calls and glibc's mutexes, so it
//! needs no debug info for the C library.

use super::stack;
use super::{Finding, FindingKind};
use crate::instance::Paused;
use crate::model::*;
use crate::os::{self, ProcessMemory, ThreadActivity};
use crate::symbols::NameKind;
use crate::values::{Memory, Value};
use std::collections::BTreeMap;

const MUTEX_BYTES: u64 = 40;
const READ_WRITE_LOCK_BYTES: u64 = 56;
const MAX_EDGES: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    Running,
    /// A mutex, or a read-write lock that a writer holds. Readers leave no record of who they are.
    Mutex {
        address: u64,
        owner: Pid,
        is_private: bool,
    },
    Join(Pid),
    /// A condition variable, a semaphore or the like, with no time limit, that only this process can signal.
    Untimed,
    Timed,
    /// For input on one descriptor, with no time limit.
    Read(u64),
    Child,
    Other(&'static str),
}

pub type Waits = BTreeMap<Pid, Wait>;

impl Wait {
    pub fn describe(&self) -> String {
        match self {
            Self::Running => "running".into(),
            Self::Mutex { owner, .. } => format!("waiting for a mutex that tid {owner} holds"),
            Self::Join(thread) => format!("joining tid {thread}"),
            Self::Untimed => "waiting on a condition variable or the like".into(),
            Self::Timed => "sleeping or in a timed wait".into(),
            Self::Read(0) => "reading stdin".into(),
            Self::Read(descriptor) => format!("reading descriptor {descriptor}"),
            Self::Child => "waiting for a child process".into(),
            Self::Other(what) => (*what).into(),
        }
    }

    /// Only something else in the program can end it.
    fn is_passive(&self) -> bool {
        matches!(self, Self::Mutex { is_private: true, .. } | Self::Join(_) | Self::Untimed)
    }
}

/// Reads x86-64's system calls.
fn classify(threads: &[ThreadActivity], read: &dyn Fn(u64, usize) -> Vec<u8>) -> Waits {
    let int = |address: u64| read(address, 4).try_into().ok().map(u32::from_le_bytes);
    let futex = |[address, operation, value, timeout, ..]: [u64; 6]| {
        let (is_private, value) = (operation & 128 != 0, value as u32);
        // A glibc mutex is its lock word, a count, its owner, its users and its kind.
        let owner = int(address.wrapping_add(8)).filter(|owner| {
            (1..1 << 22).contains(owner)
                && int(address.wrapping_add(12)) > Some(0)
                && int(address.wrapping_add(16)).is_some_and(|kind| kind & 0x7c == 0)
        });
        // A read-write lock is its state, a count, a futex for readers and one for writers, padding, and its writer.
        let write_locked = |start: u64| {
            let [state, _, readers, writers, 0, 0, owner @ 1..0x40_0000] =
                std::array::from_fn(|index| int(start.wrapping_add(index as u64 * 4)).unwrap_or(u32::MAX))
            else {
                return None;
            };
            let is_held = state & 3 == 3 && [readers, writers].iter().all(|futex| matches!(futex, 1 | 3));
            is_held.then_some(Wait::Mutex { address: start, owner, is_private })
        };
        match (operation & 0x7f, owner) {
            (0 | 9, _) if timeout != 0 => Wait::Timed,
            (0, Some(owner)) if value == 2 && int(address) == Some(2) => Wait::Mutex { address, owner, is_private },
            (0 | 9, _) if int(address) != Some(value) => Wait::Running,
            (0 | 9, _) if !is_private && value > 2 && threads.iter().any(|thread| thread.os_id == value) => {
                Wait::Join(value)
            }
            (0 | 9, _) if is_private => {
                let mut starts = [8, 12].into_iter().filter(|_| value == 3).map(|offset| address.wrapping_sub(offset));
                starts.find_map(write_locked).unwrap_or(Wait::Untimed)
            }
            _ => Wait::Other("waiting on a futex"),
        }
    };
    let wait = |Syscall { number, args }: Syscall| match number {
        202 => futex(args),
        0 | 19 | 45 | 47 => Wait::Read(args[0]),
        7 if args[1] == 1 && (args[2] as i32) < 0 => {
            int(args[0]).map_or(Wait::Other("in poll"), |descriptor| Wait::Read(descriptor.into()))
        }
        271 if args[1] == 1 && args[2] == 0 => {
            int(args[0]).map_or(Wait::Other("in poll"), |descriptor| Wait::Read(descriptor.into()))
        }
        23 | 270 if args[0] == 1 && args[4] == 0 && args[1] != 0 => Wait::Read(0),
        7 | 23 | 232 | 270 | 271 | 281 | 441 => Wait::Other("in poll, select or epoll"),
        35 | 230 | 219 => Wait::Timed,
        61 | 247 => Wait::Child,
        1 | 20 | 44 | 46 => Wait::Other("writing"),
        43 | 288 => Wait::Other("in accept"),
        42 => Wait::Other("in connect"),
        34 | 128 | 130 => Wait::Other("waiting for a signal"),
        72 | 73 => Wait::Other("in fcntl or flock"),
        2 | 257 => Wait::Other("opening a file"),
        _ => Wait::Other("in a system call"),
    };
    threads.iter().map(|thread| (thread.os_id, thread.syscall.map_or(Wait::Running, wait))).collect()
}

/// Looks at a running process without stopping it, so the threads are not seen at one instant.
pub fn glance(pid: Pid) -> Option<Waits> {
    let (threads, memory) = (os::thread_activity(pid)?, ProcessMemory::open(pid)?);
    Some(classify(&threads, &|address, length| memory.read(address, length)))
}

pub fn waits(paused: &Paused<'_>) -> Waits {
    let live = || os::thread_activity(paused.session.shared.status().local_pid()?);
    let threads = paused.session.core.as_ref().map(|core| core.threads.clone()).or_else(live).unwrap_or_default();
    classify(&threads, &|address, length| paused.read(address, length))
}

/// The threads that are in a cycle of waits, or that wait for a mutex whose owner is gone.
pub fn deadlocked(waits: &Waits) -> Vec<Pid> {
    let awaited = |thread: &Pid| match waits.get(thread)? {
        Wait::Mutex { owner: other, .. } | Wait::Join(other) => Some(*other),
        _ => None,
    };
    let is_in_cycle =
        |start: &Pid| std::iter::successors(awaited(start), awaited).take(waits.len()).any(|thread| thread == *start);
    // The owner of a shared mutex may be in another process.
    let is_orphaned =
        |wait: &Wait| matches!(wait, Wait::Mutex { owner, is_private: true, .. } if !waits.contains_key(owner));
    let owners: std::collections::HashSet<Pid> = waits.keys().filter_map(awaited).collect();
    waits
        .iter()
        .filter(|(thread, wait)| is_orphaned(wait) || (owners.contains(thread) && is_in_cycle(thread)))
        .map(|(thread, _)| *thread)
        .collect()
}

/// Whether nothing in the process can move.
pub fn is_stuck(waits: &Waits) -> bool {
    waits.values().all(Wait::is_passive)
}

/// Whether the program and its children can do nothing until their stdin gives them something.
pub fn needs_input(pid: Pid, waits: &Waits, streams: &os::Streams) -> bool {
    let mut has_reader = false;
    let mut is_idle = |pid: Pid, waits: &Waits| {
        waits.values().all(|wait| match wait {
            Wait::Read(descriptor) => streams.is_starved(pid, *descriptor).then(|| has_reader = true).is_some(),
            wait => wait.is_passive() || *wait == Wait::Child,
        })
    };
    let is_parent = waits.values().any(|wait| *wait == Wait::Child);
    is_idle(pid, waits)
        && (!is_parent
            || os::descendants(pid).into_iter().all(|child| glance(child).is_some_and(|waits| is_idle(child, &waits))))
        && has_reader
}

/// `2 threads running, 4 sleeping or in a timed wait`.
pub fn tally(waits: &Waits) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    waits.values().for_each(|wait| *counts.entry(wait.describe()).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(what, count)| (what != "running", std::cmp::Reverse(*count)));
    let part = |(what, count): &(String, usize)| {
        if waits.len() == 1 { what.clone() } else { format!("{} {what}", text::count(*count, "thread")) }
    };
    counts
        .iter()
        .take(4)
        .map(part)
        .chain((counts.len() > 4).then(|| "and others".into()))
        .collect::<Vec<_>>()
        .join(", ")
}

pub struct Deadlock {
    pub finding: Finding,
    pub os_ids: Vec<Pid>,
    pub threads: Vec<ThreadId>,
    /// The threads that have no part in it.
    pub others: Vec<stack::Group>,
}

/// The deadlock that a stopped program is in, if it certainly is in one.
pub fn deadlock(paused: &Paused<'_>) -> Option<Deadlock> {
    let waits = waits(paused);
    let os_ids = Some(deadlocked(&waits)).filter(|stuck| !stuck.is_empty())?;
    let all = paused.threads().ok()?;
    let number = |os_id: Pid| all.iter().find(|thread| thread.os_id == Some(os_id)).map(|thread| thread.id);
    let mut finding = Finding::new(FindingKind::Deadlock, "");
    let mut threads = Vec::new();
    for os_id in &os_ids {
        let thread = number(*os_id)?;
        threads.push(thread);
        if threads.len() > MAX_EDGES {
            continue;
        }
        let edge = match &waits[os_id] {
            Wait::Join(other) => format!("joins thread {}", number(*other)?),
            Wait::Mutex { address, owner, .. } => {
                // Other things use futexes too, and could look like a mutex by chance.
                let frames = paused.frames(thread, 0, 6).ok()?;
                let is_in = |part: &str| frames.iter().any(|frame| frame.name().contains(part));
                let bytes = match () {
                    () if is_in("rwlock") || is_in("shared_mutex") => READ_WRITE_LOCK_BYTES,
                    () if is_in("mutex") || is_in("mtx_lock") => MUTEX_BYTES,
                    () => return None,
                };
                let holder = match number(*owner).filter(|_| waits.contains_key(owner)) {
                    Some(holder) if holder == thread => "which it holds itself".into(),
                    Some(holder) => format!("held by thread {holder}"),
                    None => format!("whose owner (tid {owner}) is gone without unlocking it"),
                };
                format!(
                    "waits for {}, {holder}",
                    mutex_name(paused, thread, *address, bytes).unwrap_or(format!("the mutex at {address:#x}"))
                )
            }
            _ => continue,
        };
        finding = finding.seeing(
            format!("thread {thread} {edge}, in"),
            paused.user_frame(thread).and_then(|user| paused.frame(user).ok()),
        );
    }
    finding.summary = match threads[..] {
        [only] => format!("deadlock: thread {only} can never get its mutex"),
        _ => format!("deadlock: {} threads can never go on", threads.len()),
    };
    let others = stack::group_threads(
        paused,
        all.iter().filter(|thread| !threads.contains(&thread.id)).cloned().collect(),
        |_, frames| frames.iter().find(|frame| frame.is_user).map(|frame| frame.pc),
    );
    Some(Deadlock { finding, os_ids, threads, others })
}

/// By a global that holds it, or else by a variable of the waiting thread that leads to it.
fn mutex_name(paused: &Paused<'_>, thread: ThreadId, address: u64, bytes: u64) -> Option<String> {
    let reader = paused.reader();
    let global = || {
        let module =
            paused.modules().all().iter().find(|module| !module.is_system && module.symbol_at(address).is_some())?;
        let symbol = module.symbol_at(address)?;
        let (name, start) = (symbol.name(), module.start_of(symbol));
        let typed = || {
            reader.path_to(
                &name,
                &Value::at(module.image()?.debug_info()?.find(NameKind::Variable, &name)?.value_type(), start),
                address,
                bytes,
            )
        };
        typed().or((start == address).then_some(name))
    };
    let in_frame = |frame: &Frame| {
        let scope = paused.frame_scope(&reader, FrameRef { thread, index: frame.index })?;
        scope
            .locals
            .iter()
            .filter(|local| !local.is_hidden)
            .find_map(|local| reader.path_to(&local.name, &scope.lookup(&local.name).ok()?, address, bytes))
    };
    global().or_else(|| {
        Some(format!(
            "{} ({address:#x})",
            paused.frames(thread, 0, 32).ok()?.iter().filter(|frame| frame.is_user).find_map(in_frame)?
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutex(owner: Pid) -> Wait {
        Wait::Mutex { address: 0, owner, is_private: true }
    }

    #[test]
    fn only_the_cycle_is_a_deadlock() {
        let waits =
            Waits::from([(1, Wait::Join(2)), (2, mutex(3)), (3, Wait::Join(4)), (4, mutex(2)), (5, Wait::Untimed)]);
        assert_eq!(deadlocked(&waits), [2, 3, 4]);
    }

    #[test]
    fn a_slow_holder_is_none_and_a_missing_one_is() {
        assert_eq!(deadlocked(&Waits::from([(1, mutex(2)), (2, Wait::Timed)])), [0; 0]);
        assert_eq!(deadlocked(&Waits::from([(1, mutex(9))])), [1]);
        assert_eq!(deadlocked(&Waits::from([(1, Wait::Mutex { address: 0, owner: 9, is_private: false })])), [0; 0]);
    }
}
