//! Runs under our own recorder: starting one, and coming back to one that is over.

use super::journal::Journal;
use super::program::Program;
use super::run::{Run, RunMonitors};
use super::session::Session;
use crate::backend::StubKind;
use crate::control::{Controller, RecordedProcess, RecordedRun, Target};
use crate::inspect::Inspector;
use crate::model::{Cause, FrameRef, Invocation, Mode, Motion, Pid, ProgramError, Result, RunError, Stop, ThreadId};
use crate::monitors::MainTrap;
use crate::os;
use crate::platform::System;
use crate::replay::{CAN_RECORD, RecordedSnapshot, RecorderLink, RecorderSetup, Sight};
use std::sync::Arc;

/// Otherwise it is left to GDB. A sanitizer's shadow memory is too large to keep checkpoints of.
pub(super) fn suits_recorder(program: &Program) -> bool {
    let kind = program.image.platform().architecture().map(|own| (own.system, own.machine));
    CAN_RECORD && kind == Some((System::Linux, object::Architecture::X86_64)) && !program.has_shadow_memory()
}

fn starts_threads(symbol: &[u8]) -> bool {
    const STARTERS: [&str; 4] = ["pthread_create", "_ZNSt6thread15_M_start", "GOMP_", "__kmpc_"];
    STARTERS.iter().any(|own| symbol.starts_with(own.as_bytes()))
}

impl Session {
    /// Whether our own recorder would take the program.
    pub fn can_record(&self) -> bool {
        !self.settings.check_memory && self.program.as_ref().is_some_and(suits_recorder)
    }

    /// The same, for a program that starts no threads, whose order a recording would change.
    pub fn can_record_unchanged(&self) -> bool {
        let is_plain = |program: &Program| {
            !program.is_wrapper() && !program.image.mentions(starts_threads) && !program.image.needs_more_than_runtime()
        };
        self.can_record() && self.program.as_ref().is_some_and(is_plain)
    }

    pub fn can_shuffle_threads(&self) -> bool {
        self.can_record() && self.program.as_ref().is_some_and(|program| program.image.mentions(starts_threads))
    }

    /// That of the latest run, which may be over.
    pub fn recorder(&self) -> Option<Arc<RecorderLink>> {
        self.debugger.as_ref()?.recorder.clone()
    }

    fn connect_to_recorder(&mut self, link: &Arc<RecorderLink>, target: &mut Target) -> Result<ThreadId> {
        let (_, thread) = self.backend()?.connect(&link.socket().to_string_lossy(), StubKind::Recorder)?;
        target.recorded = Some(RecordedRun::new(link.clone()));
        target.is_recording = true;
        Ok(thread)
    }

    /// Starts the program under the recorder, with the debugger on it.
    pub(super) fn launch_recorded(
        &mut self,
        invocation: &Invocation,
        monitors: &mut RunMonitors,
        target: &mut Target,
    ) -> Result<Pid> {
        let backend = self.backend()?;
        let setup = RecorderSetup {
            limit: self.shared.config().recording_limit,
            order: self.settings.thread_order.clone(),
            triple: backend.host_triple()?.unwrap_or_default(),
        };
        let link = match RecorderLink::start(invocation, backend.process().scratch(), &setup, self.confinement) {
            Ok(link) => Arc::new(link),
            Err(_) if !os::can_trace() => return Err(ProgramError::CannotTrace(os::tracing_obstacle(None)).into()),
            Err(failure) => return Err(failure.into()),
        };
        let debugger = self.active_debugger()?;
        debugger.is_spent = true;
        debugger.recorder = Some(link.clone());
        debugger.recorded = Some(target.surroundings.clone());
        self.shared.edit(|status| status.recorder = Some(link.clone()));
        let thread = self.connect_to_recorder(&link, target)?;
        self.prepare_monitors(monitors, target)?;
        backend.resume(FrameRef::top(thread), Motion::Continue, false)?;
        Ok(link.program())
    }

    /// Pauses a recorded run that is over at its last moment, so that it can be run backwards.
    pub(super) fn reopen_recording(&mut self) -> Result<()> {
        let link = self.recorder().ok_or(RunError::NothingRecorded)?;
        link.restore()?;
        let mut target = Target::new(self.surroundings()?, Mode::Launch);
        let thread = self.connect_to_recorder(&link, &mut target)?;
        self.begin_breakpoints(Mode::Launch, MainTrap::default())?;
        target.reported_pid = Some(link.program());
        let controller = Controller::new(target, Some(Arc::new(RecordedProcess(link))));
        let process = self.shared.status().process;
        self.begin_run(Run::new(controller, RunMonitors::default(), Journal::default()), process)?;
        self.report_first_stop(Stop { thread, cause: Cause::Attached });
        if let (Some(program), breakpoints) = self.halted() {
            breakpoints.rearm_watchpoints(&program)?;
        }
        Ok(())
    }

    /// Undoes what the debugger has done in the past, as by calling a function.
    pub(super) fn leave_no_trace(&mut self) -> Result<()> {
        if let Some(link) = self.recorder().filter(|link| link.is_past()) {
            link.restore()?;
            if let (Some(mut program), _) = self.halted() {
                program.look_again();
            }
        }
        Ok(())
    }

    pub fn recorded_snapshot(&self, sight: Sight) -> RecordedSnapshot {
        RecordedSnapshot::new(sight, &self.last_modules())
    }

    pub fn inspect_recorded<'a>(&'a self, snapshot: &'a RecordedSnapshot) -> Inspector<'a> {
        let inspector = Inspector::new(snapshot, self.source_finder());
        match self.debugger.as_ref().and_then(|debugger| debugger.recorded.as_ref()) {
            Some(surroundings) => inspector.with_visualisers(&surroundings.visualisers),
            None => inspector,
        }
    }
}
