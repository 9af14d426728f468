//! Giving a session a program, and keeping that up with rebuilds.

use super::cache;
use super::membership::NoMembership;
use super::program::Program;
use super::recording::suits_recorder;
use super::session::Session;
use super::shared::Shared;
use crate::control::Transition;
use crate::model::{BreakpointId, DebuggerKind, Environment, Location, Mode, Result, RunSettings, State};
use crate::monitors::breakpoints::Spec;
use crate::symbols::Modules;
use std::path::Path;

/// What is to take the place of whatever an instance holds.
pub struct Opening<'a> {
    pub program: &'a str,
    pub settings: &'a RunSettings,
    pub kind: Option<DebuggerKind>,
    pub env: Environment,
}

/// Whether only a debugger that has the program can tell that the breakpoint will be accepted.
fn may_be_refused(spec: &Spec) -> bool {
    spec.condition.is_some()
        || !matches!(spec.location(), Some(Location::Function { name, file: None }) if !name.contains('.'))
}

impl Session {
    pub(super) fn find_program(&self, name: &str, cwd: Option<&Path>) -> Result<Program> {
        Program::find(name, cwd, &self.shared.config().finder.search_path)
    }

    /// Replaces whatever the instance held with a program, on the debugger that suits it.
    pub fn open(&mut self, opening: &Opening<'_>) -> Result<()> {
        let program = self.find_program(opening.program, opening.settings.cwd.as_deref())?;
        let kinds = self
            .shared
            .config()
            .kinds(opening.kind, program.suits_gdb() || (opening.settings.record && !suits_recorder(&program)));
        self.start_afresh(&kinds, opening.env.clone())?;
        self.show_loaded(program)
    }

    /// As [`Self::open`], with breakpoints, and with a `core` file if one is given. If a breakpoint is refused, the
    /// instance keeps the program that it had.
    pub fn open_with_breakpoints(
        &mut self,
        opening: &Opening<'_>,
        core: Option<&Path>,
        specs: Vec<Spec>,
    ) -> Result<Vec<BreakpointId>> {
        let has_something_to_lose = !matches!(self.shared.state(), State::NotStarted | State::Started);
        if has_something_to_lose && specs.iter().any(may_be_refused) {
            let mut trial = Self::new(Shared::new(self.shared.commons.clone(), None, Box::new(NoMembership)));
            let ids = trial.open_with_breakpoints(opening, None, specs.clone())?;
            if core.is_none() {
                self.take_over_from(trial)?;
                return Ok(ids);
            }
        }
        match core {
            Some(core) => self.open_core(core, Some(opening.program), opening.kind, &opening.settings.natvis)?,
            None => self.open(opening)?,
        }
        specs.into_iter().map(|spec| self.place(spec)).collect()
    }

    /// Gives up whatever the instance held for the debugger, the program and the breakpoints of `trial`.
    fn take_over_from(&mut self, mut trial: Self) -> Result<()> {
        self.drop_debugger();
        let family = trial.shared.family();
        trial.shared = self.shared.clone();
        if let Some(debugger) = &mut trial.debugger {
            debugger.move_to(&self.shared);
            self.serve(debugger)?;
        }
        *self = trial;
        self.shared.update(|status| {
            status.family = family;
            status.apply(Transition::Start);
            status.apply(Transition::Load);
        });
        Ok(())
    }

    /// Loads a program into the debugger that is running. Breakpoints are kept only if it is the same program.
    pub fn load(&mut self, name: &str) -> Result<()> {
        let program = self.find_program(name, None)?;
        if self.program_path().as_ref() != Some(&program.path) || self.shared.status().mode != Mode::Launch {
            self.start_afresh(&self.shared.config().kinds(self.kind, false), self.env.clone())?;
        }
        self.revive()?;
        self.end_process()?;
        self.show_loaded(program)
    }

    fn show_loaded(&mut self, program: Program) -> Result<()> {
        self.shared.family().output.lock().take_new(0);
        self.load_program(program)?;
        self.shared.update(|status| status.apply(Transition::Load));
        self.warn_of_program();
        Ok(())
    }

    pub(super) fn warn_of_program(&self) {
        if let Some(warning) = self.program.as_ref().and_then(Program::warning) {
            self.note(warning);
        }
    }

    /// There must be no process.
    pub(super) fn load_program(&mut self, program: Program) -> Result<()> {
        self.breakpoints.uninstall_all()?;
        if !program.image.has_own_debug_info() {
            self.read_detached_debug_info()?;
        }
        let index = self.shared.config().cache.as_deref().and_then(|root| cache::index_folder(root, &program.image));
        let debugger = self.active_debugger()?;
        if index.is_some() || debugger.keeps_index {
            debugger.backend.keep_index_in(index.as_deref())?;
            debugger.keeps_index = index.is_some();
        }
        debugger.backend.load(&program.image.path)?;
        debugger.formatters.forget_types();
        self.program = Some(program);
        self.past_modules = Modules::default();
        self.breakpoints.install_all(&self.modules())
    }

    /// With no process, look-ups are about the program's file as it is now.
    pub fn pick_up_rebuild(&mut self) -> Result<()> {
        let status = self.shared.status();
        let is_idle = status.mode == Mode::Launch && matches!(status.state(), State::Loaded | State::Exited);
        if is_idle && !self.is_program_current() {
            self.reload_if_changed()?;
        }
        Ok(())
    }

    /// Picks up a rebuilt program, and undoes the debugger's following of an `exec`.
    pub(super) fn reload_if_changed(&mut self) -> Result<()> {
        let backend = self.revive()?;
        let Some(program) = self.program.clone() else { return Ok(()) };
        let real = |path: &Path| path.canonicalize().ok();
        let is_loaded = || backend.loaded_program().as_deref().and_then(real) == real(&program.image.path);
        if !program.image.is_current() || !is_loaded() {
            self.load_program(Program::open(&program.path)?)?;
        }
        Ok(())
    }
}
