//! An instance as any call may see it at any time.

use super::family::Family;
use crate::backend::Backend;
use crate::control::{Pauser, RunState, Transition};
use crate::model::{Exit, InstanceId, Mode, Pid, Process, State, Stop};
use crate::os::Supervised;
use crate::replay::RecorderLink;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Status {
    /// `None` while the instance is the server's own: a second run, or a followed child that has not stopped.
    pub id: Option<InstanceId>,
    pub mode: Mode,
    pub process: Option<Process>,
    /// Rises with every stop and exit.
    pub stops: u64,
    /// Rises whenever the process is replaced or given up.
    pub generation: u64,
    /// The name that a waitfor instance waits for.
    pub awaited: Option<String>,
    /// How many calls are waiting for this instance to stop.
    pub waiters: usize,
    /// How often conditions and trace points were passed in this run.
    pub passes: u64,
    pub family: Arc<Family>,
    pub backend: Option<Arc<dyn Backend>>,
    pub recorder: Option<Arc<RecorderLink>>,
    pub(super) pauser: Option<Arc<Pauser>>,
    run_state: RunState,
    /// The instance was ended for good, and must start no debugger.
    is_closed: bool,
}

impl Status {
    pub(super) fn new(id: Option<InstanceId>) -> Self {
        Self { id, ..Self::default() }
    }

    /// The only way in which the run state changes. Returns false if it did not.
    pub(super) fn apply(&mut self, transition: Transition) -> bool {
        if self.is_closed {
            return false;
        }
        let Some(next) = self.run_state.after(transition.clone()) else {
            tracing::debug!("{transition:?} cannot happen in {:?}", self.run_state);
            return false;
        };
        self.run_state = next;
        match transition {
            Transition::Start => {
                self.mode = Mode::Launch;
                self.process = None;
            }
            Transition::Load => self.process = None,
            Transition::Await => self.mode = Mode::Waitfor,
            Transition::Acquire => self.generation += 1,
            Transition::Resume => {}
            Transition::Stop(_) => self.stops += 1,
            Transition::End(_) => {
                self.stops += 1;
                self.awaited = None;
            }
            Transition::Close => {
                self.is_closed = true;
                self.generation += 1;
                self.process = None;
                self.awaited = None;
            }
        }
        true
    }

    pub fn state(&self) -> State {
        self.run_state.state()
    }

    pub fn stop(&self) -> Option<&Stop> {
        if let RunState::Paused(stop) = &self.run_state { Some(stop) } else { None }
    }

    pub fn exit(&self) -> Option<&Exit> {
        if let RunState::Exited(exit) = &self.run_state { Some(exit) } else { None }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state(), State::Running | State::Paused)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Those under which the instance's processes run.
    pub fn keepers(&self) -> impl Iterator<Item = &Supervised> {
        self.backend.iter().map(|backend| backend.process()).chain(self.recorder.iter().map(|link| link.process()))
    }

    /// The launched processes whose parents have ended.
    pub fn orphans(&self) -> Vec<Pid> {
        self.keepers().flat_map(Supervised::orphans).collect()
    }

    /// The process, if it is alive on this machine.
    pub fn local_pid(&self) -> Option<Pid> {
        if self.is_live() && self.mode.is_local() { Some(self.process.as_ref()?.pid) } else { None }
    }
}
