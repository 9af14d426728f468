//! The state behind an instance's lock: what the user has asked for, and the debugger that serves it now.

use super::debugger::ActiveDebugger;
use super::journal::Journal;
use super::program::Program;
use super::run::{Run, Seen};
use super::shared::Shared;
use crate::backend::Backend;
use crate::control::{Controller, Monitors, Surroundings};
use crate::inspect::{Inspector, SourceFinder};
use crate::model::{
    ConfinedRun, Confinement, Death, DebuggerKind, Environment, Error, Frame, FrameRef, Note, Pid, Result, RunError,
    RunSettings, ThreadId, Variation,
};
use crate::monitors::breakpoints::BreakpointMonitor;
use crate::symbols::{Module, Modules};
use crate::values::Visualisers;
use std::path::PathBuf;
use std::sync::Arc;

/// All but `debugger` outlives a debugger, so that one that has died can be rebuilt.
pub struct Session {
    pub shared: Arc<Shared>,
    /// The environment from `debug_start`.
    pub env: Environment,
    pub settings: RunSettings,
    /// Set before the first debugger starts, for a second run.
    pub confinement: Option<Confinement>,
    pub(super) kind: Option<DebuggerKind>,
    pub(super) is_kind_pinned: bool,
    pub(super) program: Option<Program>,
    pub(super) debugger: Option<ActiveDebugger>,
    pub(super) breakpoints: BreakpointMonitor,
    /// What the program's last process had loaded when it was last seen.
    pub(super) past_modules: Modules,
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            env: Environment::new(),
            settings: RunSettings::default(),
            confinement: None,
            kind: None,
            is_kind_pinned: false,
            program: None,
            debugger: None,
            breakpoints: BreakpointMonitor::default(),
            past_modules: Modules::default(),
        }
    }

    pub fn backend(&self) -> Result<Arc<dyn Backend>> {
        Ok(self.debugger.as_ref().ok_or(Error::Died(Death::Gone))?.backend.clone())
    }

    pub(super) fn active_debugger(&mut self) -> Result<&mut ActiveDebugger> {
        self.debugger.as_mut().ok_or(Error::Died(Death::Gone))
    }

    pub(super) fn current_run(&self) -> Option<&Run> {
        self.debugger.as_ref()?.run.as_ref()
    }

    pub(super) fn current_run_mut(&mut self) -> Option<&mut Run> {
        self.debugger.as_mut()?.run.as_mut()
    }

    /// Lends out run control, along with the monitors that it is to ask. `None` if there is no process.
    pub(super) fn control<T>(&mut self, work: impl FnOnce(&mut Controller, Monitors<'_, '_>) -> T) -> Option<T> {
        let debugger = self.debugger.as_mut()?;
        let run = debugger.run.as_mut()?;
        let mut monitors = run.monitors.all(&mut debugger.monitors, &mut self.breakpoints);
        Some(work(&mut run.controller, &mut monitors))
    }

    /// What a new run is given.
    pub(super) fn surroundings(&self) -> Result<Surroundings> {
        let debugger = self.debugger.as_ref().ok_or(Error::Died(Death::Gone))?;
        // They are read for each run, so that a file that has been mended counts.
        let visualisers =
            Visualisers::read(&[&self.shared.family().natvis.lock()[..], &self.shared.config().natvis].concat());
        for problem in visualisers.problems(self.program.as_ref().map(|program| &*program.image)) {
            self.shared.family().bulletin.note_once(Note::BrokenNatvis(problem));
        }
        Ok(Surroundings {
            visualisers,
            debugger: debugger.backend.clone(),
            inbox: debugger.inbox.clone(),
            bulletin: self.shared.family().bulletin.clone(),
            sources: self.shared.commons.sources.clone(),
            formatters: debugger.formatters.clone(),
            program: self.program.as_ref().map(|program| program.image.clone()),
            program_path: self.program_path(),
        })
    }

    /// Fails unless the program is paused, or is being held by [`Self::hold`].
    pub fn paused(&self) -> Result<Inspector<'_>> {
        self.current_run().and_then(|run| run.controller.inspect()).ok_or_else(|| self.not_paused())
    }

    pub(super) fn not_paused(&self) -> Error {
        RunError::NotPaused(self.shared.state()).into()
    }

    /// The frame that inspection and stepping start from.
    pub fn focus(&self) -> FrameRef {
        self.current_run().map(|run| run.controller.focus()).unwrap_or_default()
    }

    pub fn select(&mut self, frame: FrameRef) {
        if let Some(run) = self.current_run_mut() {
            run.controller.select(frame);
        }
    }

    /// The variables last shown, against which a step reports changes.
    pub fn seen(&self) -> Option<&Seen> {
        self.current_run()?.seen.as_ref()
    }

    pub fn set_seen(&mut self, seen: Option<Seen>) {
        if let Some(run) = self.current_run_mut() {
            run.seen = seen;
        }
    }

    /// The deadlock that was last reported, which need not end another wait.
    pub fn reported_deadlock(&self) -> &[Pid] {
        self.current_run().map_or(&[], |run| &run.reported_deadlock)
    }

    pub fn set_reported_deadlock(&mut self, threads: Vec<Pid>) {
        if let Some(run) = self.current_run_mut() {
            run.reported_deadlock = threads;
        }
    }

    pub fn journal(&self) -> Option<&Journal> {
        Some(&self.current_run()?.journal)
    }

    /// What a confined run has used so far, or why it was ended.
    pub fn confined_run(&self) -> ConfinedRun {
        let Some(debugger) = &self.debugger else { return ConfinedRun::default() };
        let launcher = debugger.recorder.as_ref().map_or(debugger.backend.process(), |link| link.process());
        let mut report = crate::os::confined_run(launcher.scratch());
        // The recorder has taken the place of the functions that would be watched.
        if debugger.recorder.as_ref().is_some_and(|link| link.known().has_read_clock) {
            report.used.insert(Variation::Clock);
        }
        report.used.extend(debugger.monitors.usage.seen());
        report.ended_before = report.ended_before.or_else(|| debugger.monitors.trespasses.first.clone());
        report
    }

    /// The user's frame at the thread's latest throw, where those are noted.
    pub fn latest_throw(&self, thread: ThreadId) -> Option<&Frame> {
        self.current_run()?.monitors.throws.latest(thread)
    }

    /// The libraries that were at `address` until they were unloaded, and the user's frames that closed them.
    pub fn unloaded_at(&self, address: u64) -> Vec<(&Arc<Module>, Option<&Frame>)> {
        let Some(run) = self.current_run() else { return Vec::new() };
        run.monitors.unloads.unloaded_at(address, run.controller.target.modules())
    }

    pub fn may_have_alarm(&self) -> bool {
        self.current_run().is_none_or(|run| run.monitors.alarms.may_be_set(run.controller.target.modules()))
    }

    pub fn kind(&self) -> Option<DebuggerKind> {
        self.kind
    }

    /// The debugger that `debug_start` was asked for, if it was asked for one.
    pub fn pinned_kind(&self) -> Option<DebuggerKind> {
        if self.is_kind_pinned { self.kind } else { None }
    }

    pub fn program_path(&self) -> Option<PathBuf> {
        self.program.as_ref().map(|program| program.path.clone())
    }

    pub fn is_sanitized(&self) -> bool {
        self.program.as_ref().is_some_and(Program::is_sanitized)
    }

    pub fn source_finder(&self) -> SourceFinder<'_> {
        let running = self.current_run().and_then(|run| run.controller.target.space.executable.as_ref());
        let image = running.map(|executable| &executable.image).or(self.program.as_ref().map(|program| &program.image));
        SourceFinder {
            sources: &self.shared.commons.sources,
            program: self.program.as_ref().map(|program| program.path.as_path()),
            executable: image.map(|image| image.path.as_path()),
        }
    }

    /// Those of the live process, or else of the last one. They may be none.
    pub(super) fn process_modules(&self) -> &Modules {
        self.current_run().map_or(&self.past_modules, |run| run.controller.target.modules())
    }

    /// The modules of the live process, or else the program's file.
    pub fn modules(&self) -> Modules {
        match &self.program {
            Some(program) if self.current_run().is_none() || self.process_modules().all().is_empty() => {
                Modules::of_file(&program.image)
            }
            _ => self.process_modules().clone(),
        }
    }

    /// The modules that the process had when it was last seen, or else the program's file.
    pub fn last_modules(&self) -> Modules {
        if self.process_modules().all().is_empty() { self.modules() } else { self.process_modules().clone() }
    }

    /// Whether the files of the program and of its own libraries are still the ones that were loaded.
    pub fn is_program_current(&self) -> bool {
        let is_current = |module: &Arc<Module>| {
            !module.is_replaced() && module.image().is_none_or(|image| image.is_current() || !image.is_elf())
        };
        let mut libraries =
            self.process_modules().all().iter().filter(|module| !module.is_system && !module.is_program);
        self.program.as_ref().is_some_and(|program| program.image.is_current()) && libraries.all(is_current)
    }

    pub fn note(&self, note: Note) {
        self.shared.family().bulletin.note(note);
    }

    /// Notes something unless it has been noted in this run.
    pub fn note_once(&self, note: Note) {
        self.shared.family().bulletin.note_once(note);
    }
}
