//! Runs under Valgrind's memcheck.

use super::program::Program;
use super::run::RunMonitors;
use super::session::Session;
use crate::backend::StubKind;
use crate::backend::memcheck::Valgrind;
use crate::control::Target;
use crate::model::{FrameRef, Invocation, MemcheckFailure, Motion, Note, Pid, ProgramError, Result, RunSettings};
use crate::monitors::MemoryErrors;
use std::ffi::OsStr;
use std::sync::Arc;

/// Fails unless such a run can be made.
pub(super) fn valgrind_for(program: &Program, settings: &RunSettings, search_path: &OsStr) -> Result<Valgrind> {
    let obstacle = if settings.record || settings.follow_children || settings.thread_order.is_some() {
        Some(MemcheckFailure::Combined)
    } else if program.has_shadow_memory() {
        Some(MemcheckFailure::Sanitized)
    } else if program.is_wrapper() {
        Some(MemcheckFailure::Wrapper)
    } else {
        program.image.loader().is_none().then_some(MemcheckFailure::Static)
    };
    let valgrind = Valgrind::find(search_path).and_then(|found| obstacle.map_or(Ok(found), Err));
    Ok(valgrind.map_err(ProgramError::CannotCheckMemory)?)
}

impl Session {
    /// Starts the program under Valgrind, with the debugger on it.
    pub(super) fn launch_checked(
        &mut self,
        program: &Program,
        invocation: &Invocation,
        monitors: &mut RunMonitors,
        target: &mut Target,
    ) -> Result<Pid> {
        let backend = self.backend()?;
        let valgrind = valgrind_for(program, &self.settings, &self.shared.config().finder.search_path)?;
        self.active_debugger()?.is_spent = true;
        let memcheck =
            Arc::new(valgrind.start(invocation, backend.process().scratch()).map_err(ProgramError::CannotCheckMemory)?);
        self.active_debugger()?.memcheck = Some(memcheck.clone());
        let (_, thread) = backend.connect(&memcheck.socket().to_string_lossy(), StubKind::Valgrind(memcheck.pid))?;
        target.space.emulate_in(memcheck.pid);
        monitors.memory_errors = Some(MemoryErrors::new(memcheck.clone()));
        self.prepare_monitors(monitors, target)?;
        backend.resume(FrameRef::top(thread), Motion::Continue, false)?;
        Ok(memcheck.pid)
    }

    /// Those of the latest run, if that was checked, as Valgrind has written them.
    pub fn memory_errors(&self) -> Option<Vec<String>> {
        let memcheck = self.debugger.as_ref()?.memcheck.as_ref()?;
        if memcheck.has_faulty_child() {
            self.note_once(Note::FaultyChild);
        }
        Some(memcheck.errors())
    }
}
