//! What each thread is waiting for, and whether that can ever come. It reads system calls and glibc's locks, so it needs
//! no debug info for the C library.

use crate::model::{Pid, Syscall, Thread};
use crate::os::{self, ThreadActivity};
use crate::platform::{HeldLock, LockLayout, Platform, SyscallKind};
use std::collections::{BTreeMap, HashSet};

const FUTEX_WAIT: u64 = 0;
const FUTEX_LOCK_PI: u64 = 6;
const FUTEX_LOCK_PI2: u64 = 13;
const FUTEX_WAIT_BITSET: u64 = 9;
const FUTEX_COMMAND_MASK: u64 = 0x7f;
const FUTEX_PRIVATE_FLAG: u64 = 0x80;
const POLL_INPUT: u32 = 0x41;
const POLL_ROOM: u32 = 0x104;
/// A futex that holds no more than this is a lock word, whichever threads there are.
const HIGHEST_LOCK_WORD: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    Running,
    /// A mutex, or a read-write lock that a writer holds.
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
    Write(u64),
    Child,
    Other(Blocker),
}

/// A wait of which we know only the kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocker {
    Futex,
    /// On one descriptor, which could not be read or is not plainly awaited for input or for room.
    Poll,
    /// On several, or with a time limit.
    Descriptors,
    Accept,
    Connect,
    Signal,
    FileLock,
    Open,
    Unknown,
}

pub type Waits = BTreeMap<Pid, Wait>;

impl Wait {
    /// Only something else in the program can end it.
    pub fn is_passive(&self) -> bool {
        matches!(self, Self::Mutex { is_private: true, .. } | Self::Join(_) | Self::Untimed)
    }
}

struct Classifier<'a> {
    platform: Platform,
    locks: LockLayout,
    threads: &'a [ThreadActivity],
    local_pid: Option<Pid>,
    read: &'a dyn Fn(u64, usize) -> Vec<u8>,
}

/// `read` gives the bytes at an address. Without a `local_pid`, any memory may be shared with another process.
pub fn classify(
    platform: Platform,
    threads: &[ThreadActivity],
    local_pid: Option<Pid>,
    read: &dyn Fn(u64, usize) -> Vec<u8>,
) -> Waits {
    let mut waits = Waits::new();
    for thread in threads {
        let wait = match (thread.syscall, platform.processor()) {
            (Some(syscall), Some(processor)) => {
                Classifier { platform, locks: processor.lock_layout(), threads, local_pid, read }
                    .wait_in(thread.os_id, syscall)
            }
            (Some(_), None) => Wait::Other(Blocker::Unknown),
            (None, _) => Wait::Running,
        };
        waits.insert(thread.os_id, wait);
    }
    waits
}

impl Classifier<'_> {
    fn int(&self, address: u64) -> Option<u32> {
        Some(u32::from_le_bytes((self.read)(address, size_of::<u32>()).try_into().ok()?))
    }

    fn wait_in(&self, thread: Pid, call: Syscall) -> Wait {
        match (SyscallKind::of(&call, self.platform), call.args) {
            (SyscallKind::Futex, [address, operation, value, timeout, ..]) => {
                self.futex(thread, address, operation, value as u32, timeout != 0)
            }
            (SyscallKind::Read, [descriptor, ..]) => Wait::Read(descriptor),
            (SyscallKind::Poll, [entry, 1, timeout, ..]) if (timeout as i32) < 0 => self.poll_of_one(entry),
            (SyscallKind::Ppoll, [entry, 1, 0, ..]) => self.poll_of_one(entry),
            // This is `pause`, on processors that have no call of that name.
            (SyscallKind::Ppoll, [_, 0, 0, ..]) => Wait::Other(Blocker::Signal),
            // Of the descriptors below 1, with no time limit.
            (SyscallKind::Select, [1, readable, 0, _, 0, _]) if readable != 0 => Wait::Read(0),
            (SyscallKind::Poll | SyscallKind::Ppoll | SyscallKind::Select | SyscallKind::Epoll, _) => {
                Wait::Other(Blocker::Descriptors)
            }
            (SyscallKind::Sleep, _) => Wait::Timed,
            (SyscallKind::Yield, _) => Wait::Running,
            (SyscallKind::WaitForChild, _) => Wait::Child,
            (SyscallKind::Write, [descriptor, ..]) => Wait::Write(descriptor),
            (SyscallKind::Accept, _) => Wait::Other(Blocker::Accept),
            (SyscallKind::Connect, _) => Wait::Other(Blocker::Connect),
            (SyscallKind::WaitForSignal, _) => Wait::Other(Blocker::Signal),
            (SyscallKind::FileLock, _) => Wait::Other(Blocker::FileLock),
            (SyscallKind::Open, _) => Wait::Other(Blocker::Open),
            (SyscallKind::Other, _) => Wait::Other(Blocker::Unknown),
        }
    }

    /// `entry` is a `struct pollfd`: a descriptor, and the events that are asked for.
    fn poll_of_one(&self, entry: u64) -> Wait {
        let (Some(descriptor), Some(events)) = (self.int(entry), self.int(entry + 4)) else {
            return Wait::Other(Blocker::Poll);
        };
        match (events & POLL_INPUT != 0, events & POLL_ROOM != 0) {
            (true, false) => Wait::Read(descriptor.into()),
            (false, true) => Wait::Write(descriptor.into()),
            _ => Wait::Other(Blocker::Poll),
        }
    }

    /// The thread sleeps for as long as the `int` at `address` is `value`.
    fn futex(&self, thread: Pid, address: u64, operation: u64, value: u32, is_timed: bool) -> Wait {
        let command = operation & FUTEX_COMMAND_MASK;
        if ![FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_LOCK_PI, FUTEX_LOCK_PI2].contains(&command) {
            return Wait::Other(Blocker::Futex);
        }
        if is_timed {
            return Wait::Timed;
        }
        // Futures, robust mutexes and the guards of statics do not say that their futex is private.
        let has_private_flag = operation & FUTEX_PRIVATE_FLAG != 0;
        let is_private = || has_private_flag || self.local_pid.is_some_and(|pid| os::is_private_memory(pid, address));
        let mutex = |HeldLock { address, owner }| Wait::Mutex { address, owner, is_private: is_private() };
        let locks = self.locks;
        let int = |address: u64| self.int(address);
        if matches!(command, FUTEX_LOCK_PI | FUTEX_LOCK_PI2) {
            return match locks.held_by_id(address, &int) {
                Some(held) if held.owner != thread => mutex(held),
                _ => Wait::Other(Blocker::Futex),
            };
        }
        if self.int(address) != Some(value) {
            // A latch changes its word without waking anyone. A thread that was stopped will see the change.
            let sleeps_on = self.local_pid.is_some() && os::is_thread_asleep(thread) && is_private();
            return if sleeps_on { Wait::Untimed } else { Wait::Running };
        }
        if command == FUTEX_WAIT
            && let Some(held) = locks.held_mutex(address, value, &int).or_else(|| locks.held_by_id(address, &int))
        {
            return mutex(held);
        }
        if has_private_flag {
            return locks.held_by_writer(address, value, &int).map_or(Wait::Untimed, mutex);
        }
        if let Some(joined) = self.joined_thread(address, value) {
            return Wait::Join(joined);
        }
        if is_private() { Wait::Untimed } else { Wait::Other(Blocker::Futex) }
    }

    /// A join waits for the kernel to clear a word in the other thread's block: its id, or since glibc 2.43 a state.
    fn joined_thread(&self, address: u64, value: u32) -> Option<Pid> {
        let mut threads = self.threads.iter().map(|thread| thread.os_id);
        if value > HIGHEST_LOCK_WORD {
            return threads.find(|thread| *thread == value);
        }
        self.local_pid?;
        let block = self.platform.thread_block()?;
        threads.find(|thread| {
            let start = os::robust_list(*thread).and_then(|list| list.checked_sub(block.robust_list));
            start.is_some_and(|start| (start..start + block.size).contains(&address))
        })
    }
}

/// The threads that are in a cycle of waits, or that wait for a mutex whose owner is gone.
pub fn deadlocked(waits: &Waits) -> Vec<Pid> {
    let awaited = |thread: &Pid| match waits.get(thread)? {
        Wait::Mutex { owner: other, .. } | Wait::Join(other) => Some(*other),
        _ => None,
    };
    let is_in_cycle =
        |start: &Pid| std::iter::successors(awaited(start), awaited).take(waits.len()).any(|thread| thread == *start);
    let owners: HashSet<Pid> = waits.keys().filter_map(awaited).collect();
    let mut stuck = Vec::new();
    for (thread, wait) in waits {
        // The owner of a shared mutex may be in another process.
        let is_orphaned = matches!(wait, Wait::Mutex { owner, is_private: true, .. } if !waits.contains_key(owner));
        if is_orphaned || (owners.contains(thread) && is_in_cycle(thread)) {
            stuck.push(*thread);
        }
    }
    stuck
}

/// A thread of which the system says nothing counts as running.
pub fn wait_of<'a>(thread: &Thread, waits: &'a Waits) -> &'a Wait {
    thread.os_id.and_then(|os_id| waits.get(&os_id)).unwrap_or(&Wait::Running)
}

/// Whether nothing in the process can move.
pub fn is_stuck(waits: &Waits) -> bool {
    waits.values().all(Wait::is_passive)
}

pub fn any_runs(waits: &Waits) -> bool {
    waits.values().any(|wait| *wait == Wait::Running)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutex(owner: Pid) -> Wait {
        Wait::Mutex { address: 0, owner, is_private: true }
    }

    #[test]
    fn a_poll_waits_for_what_it_asks() {
        const POLL: u64 = 7;
        let wait_for = |events: u32| {
            let syscall = Some(Syscall { number: POLL, args: [0, 1, u64::MAX, 0, 0, 0] });
            let read = |address: u64, _| if address == 0 { 5u32 } else { events }.to_le_bytes().to_vec();
            let platform = Platform::linux_x86_64();
            classify(platform, &[ThreadActivity { os_id: 1, syscall }], None, &read).remove(&1).unwrap()
        };
        assert_eq!([1, 4, 5].map(wait_for), [Wait::Read(5), Wait::Write(5), Wait::Other(Blocker::Poll)]);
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
