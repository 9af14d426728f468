//! Debug info that is detached from its library, as the C library's is.
//!
//! Reading it doubles the time to the first breakpoint, and with glibc's, LLDB 19 cannot unwind out of `read`. So the
//! debugger does not get it until something needs it. Our own reading of names and variables is not affected.

use super::{Evaluated, Role, Session};
use crate::model::*;
use crate::values::Limits;
use std::time::Duration;

impl Session {
    /// Lets the debugger read detached debug info from now on, starting with that of the modules it has.
    pub fn use_detached_debug_info(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.uses_detached, true) {
            return Ok(());
        }
        let modules = if self.shared.status().is_live() { self.modules.clone() } else { Default::default() };
        let files: Vec<_> =
            modules.all().iter().filter_map(|module| Some(module.image()?.debug_file()?.path.clone())).collect();
        let selected = self.paused().and_then(|paused| paused.frame(self.focus));
        self.cache.take();
        self.backend()?.use_detached_debug_info(&files)?;
        if let Some(focus) =
            selected.ok().map(|frame| self.renumbered(self.focus, &frame)).filter(|focus| *focus != self.focus)
        {
            self.note(format!(
                "library debug info was read, which adds inlined frames; the selected frame is now #{}",
                focus.index
            ));
            self.focus = focus;
        }
        Ok(())
    }

    /// Where `frame`, which was at `at`, is now that a library's inlined calls are frames too.
    fn renumbered(&self, at: FrameRef, frame: &Frame) -> FrameRef {
        let frames = self.inspect().frames(at.thread, at.index, 32).unwrap_or_default();
        frames
            .iter()
            .find(|now| now.pc == frame.pc && now.function == frame.function)
            .map_or(at, |now| FrameRef { index: now.index, ..at })
    }

    /// Evaluates in a frame. A name that nothing is known of may be a library's.
    pub fn evaluate(&mut self, at: FrameRef, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        match self.paused()?.evaluate(at, text, limits, limit) {
            Err(Error::Inspection(error)) if !self.uses_detached && error.is_unheard_of_name() => {
                let before = self.paused()?.frame(at)?;
                self.use_detached_debug_info()?;
                self.paused()?.evaluate(self.renumbered(at, &before), text, limits, limit)
            }
            result => result,
        }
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
