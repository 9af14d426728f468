//! Starting a run of the loaded program, and ending it.

use super::checking::valgrind_for;
use super::family::Family;
use super::journal::Journal;
use super::program::Program;
use super::recording::suits_recorder;
use super::run::{Run, RunMonitors};
use super::session::Session;
use super::streams::{NO_INPUT, open_streams, open_terminal};
use crate::control::{Controller, HostProcess, RecordedProcess, SystemProcess, Target, Transition};
use crate::model::{
    Acquisition, CommandLine, DebuggerKind, Ending, Environment, Error, Exit, Invocation, Mode, Note, Process,
    ProgramError, Result, RunSettings, Sink, State, TERMINAL_TYPE,
};
use crate::monitors::breakpoints::PatchPolicy;
use crate::monitors::{
    Aborts, Alarms, EntryStop, FirstChances, MainTrap, Recording, Sanitizers, TestMonitor, Throws, Trespasses, Unloads,
    Usage,
};
use crate::os;
use crate::platform::System;
use crate::symbols::Modules;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// GDB's recorder does not know AVX, so this steers the C library and the dynamic linker away from it.
const WITHOUT_AVX: &str =
    "glibc.cpu.hwcaps=-AVX2,-AVX,-AVX512F,-AVX512VL,-AVX512BW,-AVX_Fast_Unaligned_Load,-XSAVEC,-XSAVE,-BMI2";

/// Checks what can be checked, so that a mistake does not cost the run that is going on. Returns the working folder.
pub fn check_settings(settings: &RunSettings) -> Result<PathBuf> {
    let cwd = std::env::current_dir().unwrap_or_default().join(settings.cwd.clone().unwrap_or_default());
    if !cwd.is_dir() {
        return Err(ProgramError::BadFolder(cwd).into());
    }
    if settings.terminal {
        let CommandLine { stdin, stdout, stderr, .. } = &settings.command_line;
        let is_file = |sink: &Sink| matches!(sink, Sink::File { .. });
        if cfg!(windows) {
            return Err(ProgramError::NoTerminals.into());
        }
        if settings.stdin_text.is_some() || stdin.is_some() || is_file(stdout) || is_file(stderr) {
            return Err(ProgramError::TerminalWithOtherStreams.into());
        }
    }
    if let Some(input) = &settings.command_line.stdin {
        if settings.stdin_text.is_some() {
            return Err(ProgramError::InputGivenTwice.into());
        }
        let file = cwd.join(input);
        if !file.is_file() && input != Path::new(NO_INPUT) {
            return Err(ProgramError::BadInputFile(file).into());
        }
    }
    Ok(cwd.components().collect())
}

impl Session {
    /// Starts the program, ending the run before it.
    pub fn run(&mut self, mut settings: RunSettings) -> Result<()> {
        let cwd = check_settings(&settings)?;
        let program = Program::open(&self.program_path().ok_or(ProgramError::NoneLoaded)?)?;
        program.check_can_run(&cwd)?;
        if settings.check_memory {
            valgrind_for(&program, &settings, &self.shared.config().finder.search_path)?;
        }
        if settings.thread_order.is_some() && !suits_recorder(&program) {
            return Err(ProgramError::CannotShuffle.into());
        }
        let records_for_output = !settings.record
            && !settings.check_memory
            && self.breakpoints.waits_for_output()
            && suits_recorder(&program);
        settings.record |= records_for_output;
        if settings.record && !suits_recorder(&program) {
            self.revive()?.recorder()?;
        }
        if settings.follow_children && !os::CAN_FOLLOW {
            return Err(ProgramError::CannotFollow.into());
        }
        settings.follow_children |= program.is_wrapper() && os::CAN_FOLLOW;

        self.end_process()?;
        if self.has_spent_debugger() {
            self.drop_debugger();
        }
        self.reload_if_changed()?;
        let stdio = self.begin_family(&settings, &program, &cwd)?;
        self.settings = settings;
        if records_for_output {
            self.note(Note::RecordedForOutput);
        }
        let is_sanitized = program.is_sanitized();
        let words = self.settings.test.as_ref().map_or(&self.settings.command_line.words, |test| &test.words);
        let invocation = Invocation {
            program: program.image.path.clone(),
            args: [&program.leading_args[..], words].concat(),
            env: self.program_env(&program),
            cwd,
            stdio,
            has_terminal: self.settings.terminal,
        };
        let launched = self.launch(&program, &invocation, is_sanitized);
        // The next run is not to inherit what was never asked for.
        self.settings.record &= !records_for_output;
        // A recorder or Valgrind would go on holding the program.
        if launched.is_err() && self.has_spent_debugger() {
            self.drop_debugger();
        }
        launched
    }

    fn launch(&mut self, program: &Program, invocation: &Invocation, is_sanitized: bool) -> Result<()> {
        let mut target = Target::new(self.surroundings()?, Mode::Launch);
        // The breakpoints' sites may still be at the addresses of the last run.
        target.space.modules = self.past_modules.clone();
        let mut session = scopeguard::guard(self, |session| session.breakpoints.abandon_run());
        let mut monitors = session.plant_monitors(program, is_sanitized, &mut target)?;
        let journal = Journal::of_launch(&mut session.breakpoints);
        let pid = if session.settings.record && suits_recorder(program) {
            session.launch_recorded(invocation, &mut monitors, &mut target)?
        } else if session.settings.check_memory {
            session.launch_checked(program, invocation, &mut monitors, &mut target)?
        } else {
            session.prepare_monitors(&mut monitors, &mut target)?;
            session.backend()?.launch(invocation).map_err(|error| session.explain_launch_failure(error))?
        };
        let session = scopeguard::ScopeGuard::into_inner(session);

        if let Some(streams) = session.shared.family().streams() {
            streams.set_writer(pid);
        }
        target.space.modules = Modules::default();
        target.reported_pid = Some(pid);
        let process: Option<Arc<dyn HostProcess>> = match &target.recorded {
            Some(recorded) => Some(Arc::new(RecordedProcess(recorded.link.clone()))),
            // Its signals, registers and code are Valgrind's, so it is driven as a remote one is.
            None if session.settings.check_memory => None,
            None => Some(Arc::new(SystemProcess(pid))),
        };
        let controller = Controller::new(target, process);
        session.begin_run(Run::new(controller, monitors, journal), Some(Process { pid, name: program.name() }))?;
        if os::has_fixed_addresses(pid) == Some(false) {
            session.note(Note::RandomAddresses);
        }
        Ok(())
    }

    /// Those that every live process on its system needs, however we came by it.
    pub(super) fn system_monitors(&self, target: &mut Target) -> Result<RunMonitors> {
        let mut monitors = RunMonitors::default();
        let system = self.program.as_ref().and_then(|program| program.image.platform().system());
        if system == Some(System::Windows) && target.mode != Mode::Core {
            monitors.aborts = Aborts::plant(target)?;
            if self.kind() == Some(DebuggerKind::Gdb) {
                monitors.first_chances = Some(FirstChances::default());
            }
        }
        Ok(monitors)
    }

    fn plant_monitors(&mut self, program: &Program, is_sanitized: bool, target: &mut Target) -> Result<RunMonitors> {
        let is_wrapper = program.is_wrapper();
        let is_for_windows = program.image.platform().system() == Some(System::Windows);
        let mut monitors = self.system_monitors(target)?;
        if !is_wrapper {
            monitors.alarms = Alarms::plant(&program.image, target)?;
            monitors.unloads = Unloads::plant(&program.image, target)?;
        }
        if self.confinement.is_some() {
            self.active_debugger()?.monitors.usage = Usage::plant(&program.image, target)?;
            if is_for_windows {
                self.active_debugger()?.monitors.trespasses = Trespasses::plant(target)?;
            }
        }
        let watches_from_main =
            if self.breakpoints.needs_main() { MainTrap::plant(target, is_wrapper)? } else { MainTrap::default() };
        self.begin_breakpoints(Mode::Launch, watches_from_main)?;
        if self.settings.stop_at_entry {
            let is_awaited = self.shared.family().awaits_entry.clone();
            monitors.entry = EntryStop::of_launch(MainTrap::plant(target, is_wrapper)?, is_awaited);
        }
        if self.settings.record && !suits_recorder(program) {
            // A framework reads the clock before each test, which GDB cannot record.
            let test = self.settings.test.as_ref();
            let body = test.and_then(|test| self.source_finder().test_location(&self.modules(), &test.asked));
            monitors.recording = Recording(match body {
                Some(body) => MainTrap::plant_at(target, body)?,
                None => MainTrap::plant(target, is_wrapper)?,
            });
        }
        if let Some(log) = self.shared.family().tests() {
            let main = MainTrap::plant(target, program.image.test_framework().is_none())?;
            monitors.tests = Some(TestMonitor::new(log.clone(), main));
        }
        if is_sanitized {
            let main = MainTrap::plant(target, is_wrapper)?;
            monitors.sanitizers = Some(Sanitizers::plant(self.backend()?, main, target)?);
        }
        if program.may_unwind_before_aborting() {
            monitors.throws = Throws::plant(target)?;
        }
        Ok(monitors)
    }

    pub(super) fn prepare_monitors(&mut self, monitors: &mut RunMonitors, target: &mut Target) -> Result<()> {
        self.share_breakpoints();
        let Some(debugger) = &mut self.debugger else { return Ok(()) };
        for monitor in monitors.all(&mut debugger.monitors, &mut self.breakpoints) {
            monitor.prepare(target)?;
        }
        Ok(())
    }

    pub(super) fn begin_breakpoints(&mut self, mode: Mode, main: MainTrap) -> Result<()> {
        let backend = self.backend()?;
        let policy =
            PatchPolicy { is_allowed: self.shared.config().code_patching, scratch: backend.process().scratch().into() };
        let loses_library_breakpoints =
            backend.identity().kind == DebuggerKind::Lldb && cfg!(target_os = "linux") && mode.is_local();
        self.breakpoints.begin_run(policy, loses_library_breakpoints, main);
        Ok(())
    }

    /// Makes a process the instance's. It counts as running until a stop is published.
    pub(super) fn begin_run(&mut self, run: Run, process: Option<Process>) -> Result<()> {
        let pauser = run.controller.target.pauser().clone();
        let mode = run.controller.target.mode;
        self.active_debugger()?.run = Some(run);
        self.shared.update(|status| {
            self.shared.board().withdraw_notice(status.id);
            if status.apply(Transition::Acquire) {
                status.mode = mode;
                status.process = process;
                status.pauser = Some(pauser);
            }
        });
        self.refresh_status();
        Ok(())
    }

    fn explain_launch_failure(&self, error: Error) -> Error {
        if !error.is_debuggers_refusal() {
            return error;
        }
        if let Some(debugger) = &self.debugger {
            debugger.inbox.forget_process();
        }
        let family = self.shared.family();
        family.drain();
        let printed: Vec<String> = family.output.lock().take_new(3).into_iter().flat_map(|new| new.lines).collect();
        if printed.is_empty() && !os::can_trace() {
            ProgramError::CannotTrace(os::tracing_obstacle(None)).into()
        } else {
            Error::NotAcquired(Acquisition::Launch { printed }, Box::new(error))
        }
    }

    /// Opens the streams of a new run, and returns the paths that the program gets for them.
    fn begin_family(&self, settings: &RunSettings, program: &Program, cwd: &Path) -> Result<[PathBuf; 3]> {
        let output = Arc::default();
        let backend = self.backend()?;
        let screen = settings.terminal.then(Arc::default);
        let streams = match &screen {
            Some(screen) => open_terminal(backend.process().scratch(), &output, screen)?,
            None => open_streams(settings, cwd, backend.process().scratch(), &output)?,
        };
        let paths = streams.paths.clone();
        let family = Family::launched(streams, output, screen, settings.test.clone());
        *family.natvis.lock() = settings.natvis.clone();
        if settings.follow_children {
            *family.inherited.lock() = Some(Vec::new());
        }
        family.awaits_entry.store(settings.stop_at_entry && program.is_wrapper(), Ordering::Relaxed);
        // What was noted while loading holds for this run, and what was noted of an earlier run does not.
        if self.shared.state() == State::Loaded {
            for note in self.shared.family().bulletin.take_notes() {
                family.bulletin.note(note);
            }
        }
        self.shared.edit(|status| status.family = Arc::new(family));
        Ok(paths)
    }

    fn program_env(&self, program: &Program) -> Environment {
        let text = |text: &OsStr| text.to_string_lossy().into_owned();
        let mut env: Environment = std::env::vars_os().map(|(name, value)| (text(&name), text(&value))).collect();
        // Windows spells it `Path`, and a program would see only one of the two.
        env.retain(|name, _| !(cfg!(windows) && name.eq_ignore_ascii_case("PATH")));
        env.insert("PATH".into(), text(&self.shared.config().finder.search_path));
        if self.settings.record && !suits_recorder(program) {
            env.insert("LD_BIND_NOW".into(), "1".into());
            env.insert("GLIBC_TUNABLES".into(), WITHOUT_AVX.into());
        }
        if self.settings.terminal {
            env.retain(|name, _| name != "LINES" && name != "COLUMNS");
            env.insert("TERM".into(), TERMINAL_TYPE.into());
        }
        env.extend(self.env.clone());
        env.extend(self.settings.env.clone());
        if program.is_sanitized() {
            // We stop where the summary is printed, and GCC's UBSan prints none by default. Later options win.
            let own = env.remove("UBSAN_OPTIONS").map(|options| format!(":{options}"));
            env.insert("UBSAN_OPTIONS".into(), format!("print_summary=1{}", own.unwrap_or_default()));
        }
        env
    }

    /// Kills a launched process with all its descendants, daemonised ones too.
    pub(super) fn end_process(&mut self) -> Result<()> {
        let Ok(backend) = self.backend() else { return Ok(()) };
        self.shared.membership.end_relatives(&self.shared.family());
        if self.debugger.as_ref().is_some_and(|debugger| debugger.recorder.is_some() || debugger.memcheck.is_some()) {
            if self.shared.status().is_live() {
                self.give_up_process();
            }
            self.drop_debugger();
            return Ok(());
        }
        // GDB never recovers if a process dies while it is stepping over a breakpoint, so it is stopped first.
        match self.hold() {
            Err(died @ Error::Died(_)) => return Err(died),
            Err(error) => tracing::debug!("the program is killed as it runs: {error:?}"),
            Ok(()) => {}
        }
        if let Some(pid) = self.shared.status().local_pid() {
            for each in os::descendants(pid).into_iter().chain([pid]) {
                os::kill_process(each);
            }
            backend.discard_process()?;
            self.give_up_process();
        }
        backend.process().kill_orphans();
        if let Some(debugger) = &mut self.debugger {
            debugger.inbox.forget_process();
            debugger.monitors.children.stop_following();
        }
        Ok(())
    }

    /// The debugger has let go of the process at our request, which ends any wait for it and is no news.
    pub(super) fn give_up_process(&mut self) {
        self.shared.update(|status| {
            status.apply(Transition::End(Exit::Other(Ending::Replaced)));
            status.generation += 1;
        });
        self.drop_run();
    }
}
