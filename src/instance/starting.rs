//! The life of a session's debugger: starting, replacing, dropping and rebuilding it.

use super::debugger::ActiveDebugger;
use super::family::Family;
use super::session::Session;
use crate::backend::Backend;
use crate::control::Transition;
use crate::model::{Death, DebuggerKind, Environment, Error, Mode, Result, RunError};
use std::sync::Arc;
use std::time::Duration;

const SHUTDOWN_LIMIT: Duration = Duration::from_secs(3);

impl Session {
    pub fn start(&mut self, asked: Option<DebuggerKind>, env: Environment) -> Result<()> {
        self.start_afresh(&self.shared.config().kinds(asked, false), env)?;
        self.is_kind_pinned = asked.is_some();
        Ok(())
    }

    /// Gives up whatever the instance held, and leaves it started with the first of `kinds` that works.
    pub(super) fn start_afresh(&mut self, kinds: &[DebuggerKind], env: Environment) -> Result<()> {
        let family = Arc::new(Family::default());
        let debugger = match self.take_reusable_debugger(kinds, &env) {
            Some(debugger) => debugger,
            None => {
                // If no debugger starts, the instance keeps what it has.
                let (debugger, notes) = ActiveDebugger::start(&self.shared, kinds, &env, self.confinement)?;
                for note in notes {
                    family.bulletin.note(note);
                }
                self.drop_debugger();
                self.serve(&debugger)?;
                debugger
            }
        };
        *self =
            Self { env, kind: Some(debugger.kind()), confinement: self.confinement, ..Self::new(self.shared.clone()) };
        self.breakpoints.move_to(Some(debugger.backend.clone()));
        self.debugger = Some(debugger);
        self.shared.update(|status| {
            status.family = family;
            status.apply(Transition::Start);
        });
        Ok(())
    }

    /// A debugger that is as new, or that only ever launched programs, can serve again. It is emptied first.
    fn take_reusable_debugger(&mut self, kinds: &[DebuggerKind], env: &Environment) -> Option<ActiveDebugger> {
        let debugger = self.debugger.as_ref()?;
        let finder = &self.shared.config().finder;
        let first_found = kinds.iter().copied().find(|kind| !finder.candidates(*kind).is_empty());
        if self.shared.status().mode != Mode::Launch
            || debugger.has_had_raw_commands
            || self.has_spent_debugger()
            || *env != self.env
            || Some(debugger.kind()) != first_found
        {
            return None;
        }
        if let Err(error) = self.end_process().and_then(|()| self.breakpoints.uninstall_all()) {
            tracing::debug!("the debugger cannot serve again: {error:?}");
            return None;
        }
        self.debugger.take()
    }

    pub(super) fn has_spent_debugger(&self) -> bool {
        self.debugger.as_ref().is_some_and(|debugger| debugger.is_spent)
            || self.current_run().is_some_and(|run| run.controller.target.is_recording)
    }

    /// Has a new debugger's events applied, and lets other calls end it.
    pub(super) fn serve(&self, debugger: &ActiveDebugger) -> Result<()> {
        self.shared.membership.serve(&*debugger.backend, debugger.inbox.clone())?;
        self.shared.edit(|status| {
            if status.is_closed() {
                return Err(Error::Died(Death::ShutDown));
            }
            status.backend = Some(debugger.backend.clone());
            Ok(())
        })
    }

    /// Ends the debugger, which kills a launched process and detaches from an attached one.
    pub(super) fn drop_debugger(&mut self) {
        let status = self.shared.status();
        if status.mode == Mode::Launch {
            self.shared.membership.end_relatives(&status.family);
        }
        let Some(mut debugger) = self.debugger.take() else { return };
        self.shared.update(|status| {
            status.backend = None;
            status.recorder = None;
        });
        debugger.inbox.close();
        let shut_down = || {
            debugger.backend.hang_up();
            if let Some(recorder) = &debugger.recorder {
                recorder.end();
                recorder.process().wait(SHUTDOWN_LIMIT);
            }
            debugger.backend.process().wait(SHUTDOWN_LIMIT);
        };
        match debugger.run.take() {
            Some(run) => {
                let target = run.controller.abandon(shut_down);
                self.forget_process(&target);
            }
            None => shut_down(),
        }
        self.breakpoints.move_to(None);
    }

    /// Starts the debugger again if it has died, with the program and the breakpoints.
    pub fn revive(&mut self) -> Result<Arc<dyn Backend>> {
        if self.debugger.is_none() {
            if self.shared.status().mode != Mode::Launch {
                return Err(RunError::DebuggerEndedWithProcess.into());
            }
            let kinds = self.shared.config().kinds(self.kind, false);
            // What went wrong on the way has been noted once, for the first debugger.
            let (debugger, _) = ActiveDebugger::start(&self.shared, &kinds, &self.env, self.confinement)?;
            self.serve(&debugger)?;
            self.breakpoints.move_to(Some(debugger.backend.clone()));
            self.debugger = Some(debugger);
            if let Some(program) = self.program.clone() {
                self.load_program(program)?;
            }
        }
        self.backend()
    }
}
