//! What an instance may ask of the registry that holds it.

use super::family::Family;
use super::status::Status;
use crate::backend::Backend;
use crate::control::Inbox;
use crate::model::{DebuggerKind, Result};
use crate::os::Follower;
use std::sync::Arc;

/// The defaults are those of an instance that no registry holds, and that never runs anything.
pub trait Membership: Send + Sync {
    /// From now on, has the debugger's events applied while no call holds the session.
    fn serve(&self, _backend: &dyn Backend, _inbox: Arc<Inbox>) -> Result<()> {
        Ok(())
    }

    /// Gives the instance a number, by which calls can reach it.
    fn list(&self) {}

    /// Takes its number away. With `is_kept`, it lives on until everything is ended.
    fn unlist(&self, _is_kept: bool) {}

    /// Ends the instances that hold children of a run that is over.
    fn end_relatives(&self, _family: &Arc<Family>) {}

    /// Every instance that has a number.
    fn listed(&self) -> Vec<Status> {
        Vec::new()
    }

    /// Starts a follower that hands the family's processes to debuggers of this kind.
    fn start_follower(&self, _family: &Arc<Family>, _kind: DebuggerKind) -> Option<Follower> {
        None
    }
}

pub struct NoMembership;

impl Membership for NoMembership {}
