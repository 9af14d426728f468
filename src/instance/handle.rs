//! An instance, as calls hold it.

use super::session::Session;
use super::shared::Shared;
use crate::model::Mode;
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;

/// Dropping it ends its debugger.
pub struct Instance {
    pub shared: Arc<Shared>,
    session: Mutex<Session>,
}

impl Instance {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { session: Mutex::new(Session::new(shared.clone())), shared }
    }

    /// The session, with every event so far applied to it.
    pub fn session(&self) -> MutexGuard<'_, Session> {
        let mut session = self.session.lock();
        session.apply_events();
        session
    }

    /// Readies an attached process for its debugger's end, unless that would mean waiting for the session.
    pub(super) fn prepare_end(&self) {
        if let Some(mut session) = self.session.try_lock()
            && session.current_run().is_some_and(|run| run.monitors.restarts.has_transfers())
            && self.status().mode != Mode::Launch
            && let Some(Err(error)) = session.control(|controller, monitors| controller.prepare_release(monitors))
        {
            tracing::debug!("a process was not readied for its debugger's end: {error:?}");
        }
    }
}

impl std::ops::Deref for Instance {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}
