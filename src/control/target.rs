//! One process under a debugger, as monitors and steps may use it whether or not it stands still.

use super::address_space::AddressSpace;
use super::bulletin::Bulletin;
use super::host::HostProcess;
use super::live::{LiveSnapshot, StopContext};
use super::pauser::Pauser;
use super::surroundings::Surroundings;
use super::traps::{Trap, Traps};
use crate::backend::{Debuggee, Halt};
use crate::model::{FrameRef, Location, Mode, Pid, Result};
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
    pub is_recording: bool,
    /// The id that the process has or had, also on another machine or in a core file.
    pub reported_pid: Option<Pid>,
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
            reported_pid: None,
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
        let pid = self.pid();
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
            is_local: self.process.is_some(),
            is_reversing: self.is_reversing,
            focus: self.focus,
        };
        LiveSnapshot::new(self.surroundings.clone(), self.space.clone(), context)
    }
}
