//! News of one instance, for a call that is about another.

use super::error::Error;
use super::exit::{Ending, Exit};
use super::program::{Frame, InstanceId, Process};
use super::stop::Cause;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub id: InstanceId,
    pub news: News,
    /// The instance was made for this event: a followed child stopped.
    pub is_handover: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum News {
    /// By a waitfor.
    Caught(Option<Process>),
    NotCaught(Error),
    Stopped(Cause, Frame),
    Exited(Exit),
    DebuggerDied(Ending),
}
