//! The news that passes between instances, and waiting for any of them to change.

use crate::model::{InstanceId, Notice};
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const MAX_NOTICES: usize = 64;

#[derive(Default)]
pub struct Board {
    notices: Mutex<VecDeque<Notice>>,
    /// Counts changes to any instance, so that one wait can cover them all.
    changes: Mutex<u64>,
    changed: Condvar,
}

impl Board {
    pub(super) fn announce(&self, notice: Notice) {
        let mut notices = self.notices.lock();
        // Only an instance's latest news is still true.
        notices.retain(|earlier| earlier.id != notice.id);
        notices.push_back(notice);
        if notices.len() > MAX_NOTICES {
            notices.pop_front();
        }
    }

    /// Drops the news of an instance, because a reply has told it or it has become stale.
    pub fn withdraw_notice(&self, id: Option<InstanceId>) {
        self.notices.lock().retain(|notice| Some(notice.id) != id);
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.notices.lock().iter().cloned().collect()
    }

    /// Up to `most` pieces of news of instances other than `reader`. Each is handed out once.
    pub fn take_notices(&self, reader: Option<InstanceId>, most: usize) -> Vec<Notice> {
        let mut notices = self.notices.lock();
        let mut taken = Vec::new();
        for notice in std::mem::take(&mut *notices) {
            if Some(notice.id) == reader || taken.len() == most {
                notices.push_back(notice);
            } else {
                taken.push(notice);
            }
        }
        taken
    }

    pub(super) fn ring(&self) {
        *self.changes.lock() += 1;
        self.changed.notify_all();
    }

    /// Calls `check` now and after every change, until it gives an answer or `limit` has passed.
    pub fn wait_for<T>(&self, limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + limit;
        loop {
            let seen = *self.changes.lock();
            if let Some(answer) = check() {
                return Some(answer);
            }
            let mut changes = self.changes.lock();
            if Instant::now() >= deadline
                || self.changed.wait_while_until(&mut changes, |changes| *changes == seen, deadline).timed_out()
            {
                return None;
            }
        }
    }

    /// Whether `holds` came true within `limit`.
    pub fn wait_until(&self, limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
        self.wait_for(limit, || holds().then_some(())).is_some()
    }
}
