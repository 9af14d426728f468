//! Only a debugger learns of a crash here, so each child that is followed gets one from its start.

use super::hold::{Held, release};
use super::process::process;
use crate::model::Pid;
use crate::os::{Sighting, Watcher};
use parking_lot::Mutex;

pub const CAN_FOLLOW: bool = true;
/// A new process is made standing still, and its parent lets it run with this function.
pub const CHILD_STARTER: Option<&str> = Some("NtResumeThread");

pub struct Follower(Mutex<Box<dyn Watcher>>);

impl Follower {
    pub fn start(watcher: impl Watcher) -> Self {
        Self(Mutex::new(Box::new(watcher)))
    }

    pub fn follow(&self, child: Held) {
        if !process(child.pid).is_some_and(|process| self.0.lock().wants(&process, &Sighting::Started)) {
            release(child.pid);
        }
    }

    /// Any debugger may attach without our help.
    pub fn hand_over(&self, _pid: Pid) {}
}
