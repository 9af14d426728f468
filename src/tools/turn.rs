//! Keeps the calls to one instance in the order in which they came.

use crate::model::InstanceId;
use parking_lot::{Condvar, Mutex};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default, Clone)]
pub struct Lanes {
    queue: Arc<Mutex<TurnQueue>>,
    changed: Arc<Condvar>,
}

#[derive(Default)]
struct TurnQueue {
    waiting: BTreeSet<(InstanceId, u64)>,
    issued: u64,
}

/// A place in line. Dropping it lets the next call go.
pub struct Ticket {
    lanes: Lanes,
    place: (InstanceId, u64),
}

impl Lanes {
    pub fn join(&self, id: InstanceId) -> Ticket {
        let mut queue = self.queue.lock();
        queue.issued += 1;
        let place = (id, queue.issued);
        queue.waiting.insert(place);
        Ticket { lanes: self.clone(), place }
    }
}

impl Ticket {
    /// Whether every earlier call had its turn within `limit`.
    pub fn wait(&self, limit: Duration) -> bool {
        let Lanes { queue, changed } = &self.lanes;
        let is_behind = |queue: &mut TurnQueue| queue.waiting.range((self.place.0, 0)..self.place).next().is_some();
        !changed.wait_while_for(&mut queue.lock(), is_behind, limit).timed_out()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.lanes.queue.lock().waiting.remove(&self.place);
        self.lanes.changed.notify_all();
    }
}
