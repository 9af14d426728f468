//! Passes the program's children to a follower, for as long as anyone wants them.
//!
//! The debugger of a process sees its forks first. It keeps the newborn stopped while we put it on hold, then lets it
//! go, and the follower takes it and all its descendants.

use crate::backend::{Backend, ForkHook, Halt, Reason};
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::frameworks;
use crate::model::{Location, Note, Pid, Result, linux_signal_name};
use crate::os::{self, Follower, Held};
use std::sync::Arc;

/// The values of `si_code` for a child that died of a signal.
const CHILD_KILLED: [i32; 2] = [2, 3];

pub trait FollowPolicy: Send {
    fn wants_children(&self) -> bool;
    /// `None` once the server is shutting down.
    fn start_follower(&self) -> Option<Follower>;
}

pub struct Children {
    backend: Arc<dyn Backend>,
    policy: Box<dyn FollowPolicy>,
    /// It outlasts the process, whose children may still crash or start what a waitfor wants.
    follower: Option<Arc<Follower>>,
    holds_forks: bool,
    /// On Windows, whose debuggers tell of no children.
    starter: Option<Trap>,
}

pub fn is_in_death_test(pid: Pid) -> bool {
    const STDERR: u64 = 2;
    os::open_file_of(pid, STDERR).is_some_and(|file| frameworks::is_death_tests_stderr(&file))
}

impl Children {
    pub fn new(backend: Arc<dyn Backend>, policy: Box<dyn FollowPolicy>) -> Self {
        Self { backend, policy, follower: None, holds_forks: false, starter: None }
    }

    pub fn follower(&mut self) -> Option<Arc<Follower>> {
        if self.follower.is_none() {
            self.follower = self.policy.start_follower().map(Arc::new);
        }
        self.follower.clone()
    }

    pub fn stop_following(&mut self) {
        self.follower = None;
        self.starter = None;
    }

    /// A trap belongs to one process.
    pub fn end_run(&mut self) {
        self.starter = None;
    }

    fn start_following(&mut self, target: &Target) -> Result<()> {
        let Some(follower) = self.follower() else { return Ok(()) };
        let mut existing = target.pid().map(os::descendants).unwrap_or_default();
        existing.extend(self.backend.process().orphans());
        for pid in existing {
            if os::tracer_of(pid).is_none() {
                follower.follow(Held::running(pid));
            }
        }
        let follower = Arc::downgrade(&follower);
        let hook: ForkHook = Arc::new(move |parent| {
            let Some(follower) = follower.upgrade() else { return };
            for child in Held::newborns(parent) {
                follower.follow(child);
            }
        });
        self.hold_forks(target, Some(hook))
    }

    fn hold_forks(&self, target: &Target, hook: Option<ForkHook>) -> Result<()> {
        let Some(recorded) = &target.recorded else { return self.backend.hold_forks(hook) };
        let parent = recorded.link.program();
        recorded.link.hold_children(hook.map(|hook| Box::new(move || hook(parent)) as _));
        Ok(())
    }
}

impl Monitor for Children {
    fn prepare(&mut self, target: &mut Target) -> Result<()> {
        let is_wanted = os::CAN_FOLLOW && target.mode.is_local() && self.policy.wants_children();
        if let Some(function) = os::CHILD_STARTER {
            if !is_wanted {
                self.starter = None;
            } else if self.starter.is_none() {
                self.starter = Some(target.plant(Location::function(function))?);
            }
            return Ok(());
        }
        if is_wanted && (self.follower.is_none() || !self.holds_forks) {
            self.start_following(target)?;
        } else if !is_wanted && self.holds_forks {
            self.hold_forks(target, None)?;
            self.stop_following();
        }
        self.holds_forks = is_wanted;
        Ok(())
    }

    /// A child that is not followed shows its crash only in the signal to its parent.
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if self.starter.as_ref().is_some_and(|trap| trap.is_hit(halt))
            && let Some(parent) = program.target.pid()
            && let Some(follower) = self.follower()
        {
            for child in Held::newborns(parent) {
                follower.follow(child);
            }
        }
        if matches!(&halt.reason, Reason::Signal(name) if name == "SIGCHLD")
            && self.follower.is_none()
            && let Some(info) = program.target.signal_info(halt.thread)
            && CHILD_KILLED.contains(&info.code)
            && !program.target.pid().is_some_and(is_in_death_test)
        {
            let note = Note::ChildKilled { pid: info.sender, signal: linux_signal_name(info.status) };
            program.target.bulletin().note(note);
        }
        Ok(Verdict::GoOn)
    }
}
