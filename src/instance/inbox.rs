//! The debugger's events, queued until whoever holds the session applies them.

use crate::backend::Event;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::time::Duration;

#[derive(Default)]
pub struct Inbox {
    queue: Mutex<Queue>,
    arrived: Condvar,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    /// Counts debuggers. What an earlier one still says is dropped.
    sender: u64,
    closed: bool,
}

impl Inbox {
    /// Forgets the present debugger's events, and returns the number for the next one's.
    pub fn new_sender(&self) -> u64 {
        let mut queue = self.queue.lock();
        queue.events.clear();
        queue.sender += 1;
        queue.sender
    }

    pub fn sender(&self) -> u64 {
        self.queue.lock().sender
    }

    pub fn push(&self, sender: u64, event: Event) {
        let mut queue = self.queue.lock();
        if queue.sender == sender {
            queue.events.push_back(event);
            self.arrived.notify_all();
        }
    }

    pub fn put_back(&self, event: Event) {
        self.queue.lock().events.push_front(event);
        self.arrived.notify_all();
    }

    pub fn is_empty(&self) -> bool {
        self.queue.lock().events.is_empty()
    }

    pub fn pop(&self) -> Option<Event> {
        self.queue.lock().events.pop_front()
    }

    pub fn pop_within(&self, limit: Duration) -> Option<Event> {
        let mut queue = self.queue.lock();
        self.arrived.wait_while_for(&mut queue, |queue| queue.events.is_empty() && !queue.closed, limit);
        queue.events.pop_front()
    }

    /// Drops what concerns a process that has been given up.
    pub fn forget_process(&self) {
        self.queue.lock().events.retain(|event| matches!(event, Event::Died(_)));
    }

    /// Waits for an event, for at most `limit`. Returns false once the inbox is closed.
    pub fn wait(&self, limit: Duration) -> bool {
        let mut queue = self.queue.lock();
        self.arrived.wait_while_for(&mut queue, |queue| queue.events.is_empty() && !queue.closed, limit);
        !queue.closed
    }

    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.arrived.notify_all();
    }
}
