//! One process under a debugger, as monitors and steps may use it whether or not it stands still.

use super::address_space::AddressSpace;
use super::bulletin::Bulletin;
use super::host::HostProcess;
use super::live::{LiveSnapshot, StopContext};
use super::pauser::Pauser;
use super::recorded::RecordedRun;
use super::surroundings::Surroundings;
use super::traps::{Trap, Traps};
use crate::backend::{Debuggee, Halt, Reason};
use crate::model::{Anomaly, FrameRef, Location, Mode, Note, Pid, Result, SignalInfo, ThreadId};
use crate::os::Disposition;
use crate::symbols::Modules;
use std::collections::HashSet;
use std::sync::Arc;

const MAX_KNOWN_PCS: usize = 1000;

pub struct Target {
    pub surroundings: Arc<Surroundings>,
    pub mode: Mode,
    pub space: AddressSpace,
    pub traps: Traps,
    /// By GDB or by us.
    pub is_recording: bool,
    pub recorded: Option<RecordedRun>,
    /// The id that the process has or had, also on another machine or in a core file.
    pub reported_pid: Option<Pid>,
    /// How often breakpoints have been passed without a halt.
    pub unseen_passes: u64,
    /// The frame that inspection and stepping start from.
    pub(super) focus: FrameRef,
    /// The latest resume went backwards.
    pub(super) is_reversing: bool,
    /// `None` before the launch, and for a process that is not on this machine.
    pub(super) process: Option<Arc<dyn HostProcess>>,
    pub(super) pauser: Arc<Pauser>,
    /// Where threads have stopped. A new place may be in a new module.
    known_pcs: HashSet<u64>,
}

impl Target {
    /// It has no process yet, so that traps can be planted before the launch.
    pub fn new(surroundings: Surroundings, mode: Mode) -> Self {
        Self {
            pauser: Pauser::new(surroundings.debugger.clone(), None),
            surroundings: Arc::new(surroundings),
            mode,
            space: AddressSpace::default(),
            traps: Traps::default(),
            is_recording: false,
            recorded: None,
            reported_pid: None,
            unseen_passes: 0,
            focus: FrameRef::default(),
            is_reversing: false,
            process: None,
            known_pcs: HashSet::new(),
        }
    }

    pub fn debugger(&self) -> &Arc<dyn Debuggee> {
        &self.surroundings.debugger
    }

    pub fn bulletin(&self) -> &Bulletin {
        &self.surroundings.bulletin
    }

    pub fn modules(&self) -> &Modules {
        &self.space.modules
    }

    pub fn pauser(&self) -> &Arc<Pauser> {
        &self.pauser
    }

    pub fn is_reversing(&self) -> bool {
        self.is_reversing
    }

    /// Whether the program is shown at an earlier moment of its recording.
    pub fn is_past(&self) -> bool {
        self.recorded.as_ref().is_some_and(|recorded| recorded.link.is_past())
    }

    /// Whether the run has been at this stop before.
    pub fn is_seen_again(&self) -> bool {
        self.recorded.as_ref().map(|recorded| recorded.link.known()).is_some_and(|now| now.is_past || now.is_revisit)
    }

    pub fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo> {
        match &self.recorded {
            Some(recorded) => recorded.signal_info(),
            // Valgrind's stub has other things in the place of a fault's address.
            None if self.space.is_emulated => None,
            None => self.debugger().signal_info(thread),
        }
    }

    /// First at every stop. Returns whether the address space is a new one.
    pub(super) fn observe(&mut self, halts: &mut [Halt]) -> bool {
        let Some(recorded) = &self.recorded else { return false };
        let has_moved = recorded.observe(halts).unwrap_or_else(|error| {
            for halt in halts {
                halt.reason = Reason::Other(Anomaly::CannotGoOn(error.clone()));
            }
            false
        });
        if let Some(why) = recorded.link.known().unrecordable {
            self.bulletin().note_once(Note::RecordingEnded(why));
        }
        if has_moved {
            self.refresh_modules();
        }
        has_moved
    }

    /// The process, if it is on this machine.
    pub fn pid(&self) -> Option<Pid> {
        self.process.as_ref().map(|process| process.pid())
    }

    pub fn disposition(&self, signal: &str) -> Option<Disposition> {
        self.process.as_ref()?.disposition(signal)
    }

    pub fn has_handler(&self, signal: &str) -> bool {
        self.disposition(signal) == Some(Disposition::Handled)
    }

    /// The program must not be running.
    pub fn plant(&mut self, location: Location) -> Result<Trap> {
        self.traps.plant(&self.surroundings.debugger, location)
    }

    pub(super) fn refresh_modules(&mut self) {
        let pid = self.recorded.as_ref().map(|recorded| recorded.link.known().shown).or(self.pid());
        self.space.refresh(&*self.surroundings.debugger, pid, self.surroundings.program.as_ref());
    }

    /// Reading the modules at every hit would double its cost.
    pub(super) fn refresh_modules_if_new(&mut self, halts: &[Halt]) {
        let mut is_new = false;
        for halt in halts {
            is_new |= self.known_pcs.len() > MAX_KNOWN_PCS || self.known_pcs.insert(halt.pc);
        }
        if is_new {
            self.refresh_modules();
        }
    }

    /// The caller must know that the program stands still.
    pub(super) fn snapshot(&self) -> LiveSnapshot {
        let context = StopContext {
            pid: self.reported_pid,
            is_local: self.process.is_some() && !self.is_past(),
            is_recorded: self.recorded.is_some(),
            is_past: self.is_past(),
            is_reversing: self.is_reversing,
            focus: self.focus,
        };
        LiveSnapshot::new(self.surroundings.clone(), self.space.clone(), context)
    }
}
