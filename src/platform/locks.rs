//! glibc's mutexes and read-write locks, read without its debug info.

use crate::model::Pid;
use std::ops::Range;

/// Linux gives out no thread id beyond these.
const THREAD_IDS: Range<u32> = 1..1 << 22;
/// The lock word of a mutex for which someone waits.
const CONTENDED: u32 = 2;
/// The bits of a mutex's kind that no plain, recursive, error-checking or adaptive one has.
const UNUSUAL_KINDS: u32 = 0x7c;
/// The kinds whose lock word is the owner's id: robust, and priority-inheriting.
const OWNER_IN_WORD_KINDS: u32 = 0x30;
/// In such a word.
const HAS_WAITERS: u32 = 1 << 31;
/// Of a read-write lock's state: it is in a write phase, and a writer has it.
const WRITE_LOCKED: u32 = 3;
/// A read-write lock's futex while it is taken, and the same once someone waits.
const TAKEN: u32 = 1;
const AWAITED: u32 = 3;
/// Where a read-write lock has its futex for readers, and its futex for writers.
const FUTEX_OFFSETS: [u64; 2] = [8, 12];

/// Reads an `int` of the program's.
pub type ReadInt<'a> = &'a dyn Fn(u64) -> Option<u32>;

/// What differs in the locks between processors. A mutex begins with its lock word on all.
#[derive(Debug, Clone, Copy)]
pub struct LockLayout {
    pub mutex_bytes: u64,
    pub owner_offset: u64,
    pub users_offset: u64,
    pub kind_offset: u64,
    pub read_write_lock_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeldLock {
    pub address: u64,
    pub owner: Pid,
}

impl LockLayout {
    pub(super) const LP64: Self =
        Self { mutex_bytes: 40, owner_offset: 8, users_offset: 12, kind_offset: 16, read_write_lock_bytes: 56 };
    pub(super) const ILP32: Self =
        Self { mutex_bytes: 24, owner_offset: 8, users_offset: 16, kind_offset: 12, read_write_lock_bytes: 32 };

    /// The mutex that a thread waits for, if it sleeps while the futex at `address` has `value`.
    pub fn held_mutex(&self, address: u64, value: u32, int: ReadInt<'_>) -> Option<HeldLock> {
        if value != CONTENDED || int(address)? != CONTENDED {
            return None;
        }
        let owner = int(address.wrapping_add(self.owner_offset))?;
        let users = int(address.wrapping_add(self.users_offset))?;
        let kind = int(address.wrapping_add(self.kind_offset))?;
        let is_plausible = THREAD_IDS.contains(&owner) && users > 0 && kind & UNUSUAL_KINDS == 0;
        is_plausible.then_some(HeldLock { address, owner })
    }

    /// The same for a robust or priority-inheriting mutex.
    pub fn held_by_id(&self, address: u64, int: ReadInt<'_>) -> Option<HeldLock> {
        let owner = int(address)?.checked_sub(HAS_WAITERS)?;
        let kind = int(address.wrapping_add(self.kind_offset))?;
        (THREAD_IDS.contains(&owner) && kind & OWNER_IN_WORD_KINDS != 0).then_some(HeldLock { address, owner })
    }

    /// The same for a read-write lock that a writer holds. Readers leave no record of who they are.
    pub fn held_by_writer(&self, futex: u64, value: u32, int: ReadInt<'_>) -> Option<HeldLock> {
        if value != AWAITED {
            return None;
        }
        FUTEX_OFFSETS.into_iter().find_map(|offset| write_locked_at(self, futex.wrapping_sub(offset), int))
    }
}

fn write_locked_at(layout: &LockLayout, address: u64, int: ReadInt<'_>) -> Option<HeldLock> {
    let field = |index: usize| int(address.wrapping_add((index * size_of::<u32>()) as u64)).unwrap_or(u32::MAX);
    // Its state, a count, a futex for readers and one for writers, padding, and its writer.
    let [state, _, readers, writers, 0, 0, owner] = std::array::from_fn(field) else { return None };
    // With 32 bits, its flags come before the writer.
    let owner = if layout.read_write_lock_bytes < LockLayout::LP64.read_write_lock_bytes { field(7) } else { owner };
    let is_held = state & WRITE_LOCKED == WRITE_LOCKED
        && matches!(readers, TAKEN | AWAITED)
        && matches!(writers, TAKEN | AWAITED)
        && THREAD_IDS.contains(&owner);
    is_held.then_some(HeldLock { address, owner })
}
