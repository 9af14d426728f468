//! The run state that replies show, and the one function that changes it. `docs/architecture.md` has the diagram.

use crate::model::{Exit, State, Stop};

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum RunState {
    #[default]
    NotStarted,
    Started,
    Loaded,
    Waiting,
    /// Also while the program stands still for a moment that the user does not see.
    Running,
    Paused(Stop),
    Exited(Exit),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transition {
    /// A debugger with nothing in it takes the place of whatever there was.
    Start,
    Load,
    Await,
    /// A process was launched, attached to or opened from a core file.
    Acquire,
    Resume,
    Stop(Stop),
    End(Exit),
    Close,
}

impl RunState {
    /// The state that `transition` leads to, or `None` if it cannot happen in this one.
    pub fn after(&self, transition: Transition) -> Option<Self> {
        match (self, transition) {
            (_, Transition::Close) => Some(Self::NotStarted),
            (_, Transition::Start) => Some(Self::Started),
            (Self::Started | Self::Loaded | Self::Exited(_), Transition::Load) => Some(Self::Loaded),
            (Self::Started, Transition::Await) => Some(Self::Waiting),
            (Self::Started | Self::Loaded | Self::Waiting | Self::Exited(_), Transition::Acquire) => {
                Some(Self::Running)
            }
            (Self::Paused(_), Transition::Resume) => Some(Self::Running),
            (Self::Running, Transition::Stop(stop)) => Some(Self::Paused(stop)),
            (Self::Waiting | Self::Running | Self::Paused(_), Transition::End(exit)) => Some(Self::Exited(exit)),
            _ => None,
        }
    }

    pub fn state(&self) -> State {
        match self {
            Self::NotStarted => State::NotStarted,
            Self::Started => State::Started,
            Self::Loaded => State::Loaded,
            Self::Waiting => State::Waiting,
            Self::Running => State::Running,
            Self::Paused(_) => State::Paused,
            Self::Exited(_) => State::Exited,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Cause;

    #[test]
    fn only_a_running_program_stops_and_only_a_live_one_ends() {
        let stop = Stop { thread: 1, cause: Cause::Step };
        let paused = RunState::Paused(stop.clone());
        let exited = RunState::Exited(Exit::Code(3));
        assert_eq!(RunState::Running.after(Transition::Stop(stop.clone())), Some(paused.clone()));
        assert_eq!(paused.after(Transition::End(Exit::Code(3))), Some(exited.clone()));
        for state in [RunState::NotStarted, RunState::Started, RunState::Loaded, exited] {
            assert_eq!(state.after(Transition::Stop(stop.clone())), None);
            assert_eq!(state.after(Transition::Resume), None);
            assert_eq!(state.after(Transition::End(Exit::Code(0))), None);
        }
        for live in [RunState::Running, paused] {
            assert_eq!(live.after(Transition::Load), None);
            assert_eq!(live.after(Transition::Acquire), None);
        }
    }
}
