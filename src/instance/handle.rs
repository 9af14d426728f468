//! An instance, as calls hold it.

use super::session::Session;
use super::shared::Shared;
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
}

impl std::ops::Deref for Instance {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}
