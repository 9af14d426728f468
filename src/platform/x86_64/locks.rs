//! glibc's locks on x86-64.

use crate::platform::locks::LockLayout;

pub(super) const LAYOUT: LockLayout =
    LockLayout { mutex_bytes: 40, owner_offset: 8, users_offset: 12, kind_offset: 16, read_write_lock_bytes: 56 };
