//! Debug info that is detached from its library, as the C library's is.
//!
//! Reading it doubles the time to the first breakpoint, and with glibc's, LLDB 19 cannot unwind out of `read`. So the
//! debugger does not get it until something needs it. Our own reading of names and variables is not affected.

use super::{Role, Session};
use crate::model::*;

impl Session {
    /// Lets the debugger read detached debug info from now on, starting with that of the modules it has.
    pub fn use_detached_debug_info(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.uses_detached, true) {
            return Ok(());
        }
        let modules = if self.shared.status().is_live() { self.modules.clone() } else { Default::default() };
        let files: Vec<_> =
            modules.all().iter().filter_map(|module| Some(module.image()?.debug_file()?.path.clone())).collect();
        self.cache.take();
        self.backend()?.use_detached_debug_info(&files)
    }

    /// A breakpoint that is not bound may be meant for such a library.
    pub(super) fn use_detached_if_unbound(&mut self, id: BreakpointId) -> Result<()> {
        let is_unbound = self.breakpoint(id).is_some_and(|breakpoint| {
            matches!(breakpoint.role, Role::User | Role::Borrowed | Role::Until)
                && breakpoint.sites.is_empty()
                && matches!(
                    breakpoint.spec.target,
                    super::Target::Code(Location::Line { .. } | Location::Function { .. })
                )
        });
        if is_unbound && !self.uses_detached {
            self.use_detached_debug_info()?;
            self.uninstall(id)?;
            self.install(id)?;
        }
        Ok(())
    }

    /// Any library but the language's own runtime is one whose lines the user may want.
    pub(super) fn use_detached_if_loaded(&mut self) -> Result<()> {
        let has_detached = |module: &std::sync::Arc<crate::symbols::Module>| {
            !module.is_runtime() && module.image().is_some_and(|image| image.debug_file().is_some())
        };
        if !self.uses_detached && self.modules.all().iter().any(has_detached) {
            self.use_detached_debug_info()
        } else {
            Ok(())
        }
    }
}
