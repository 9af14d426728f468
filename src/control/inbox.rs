//! One debugger's events, queued until whoever holds the session applies them.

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
    is_woken: bool,
    is_closed: bool,
}

impl Inbox {
    pub fn push(&self, event: Event) {
        let mut queue = self.queue.lock();
        if !queue.is_closed {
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
        self.arrived.wait_while_for(&mut queue, |queue| queue.events.is_empty() && !queue.is_closed, limit);
        queue.events.pop_front()
    }

    /// Drops what concerns a process that has been given up.
    pub fn forget_process(&self) {
        self.queue.lock().events.retain(|event| matches!(event, Event::Died(_)));
    }

    /// Ends a [`Self::wait`], for work that is no event.
    pub fn wake(&self) {
        self.queue.lock().is_woken = true;
        self.arrived.notify_all();
    }

    /// Waits until there may be work, for at most `limit`. Returns false once the inbox is closed.
    pub fn wait(&self, limit: Duration) -> bool {
        let mut queue = self.queue.lock();
        let is_idle = |queue: &mut Queue| queue.events.is_empty() && !queue.is_woken && !queue.is_closed;
        self.arrived.wait_while_for(&mut queue, is_idle, limit);
        queue.is_woken = false;
        !queue.is_closed
    }

    /// Whatever the debugger has said, or still says, is dropped.
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        queue.is_closed = true;
        queue.events.clear();
        self.arrived.notify_all();
    }
}
