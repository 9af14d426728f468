//! Loading a program, running it, and ending the run.

use super::breakpoints::{Role, Spec};
use super::program::Program;
use super::reducer::Leg;
use super::{Family, Session};
use crate::backend::Kind;
use crate::model::*;
use crate::os::{self, Streams};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// GDB's recorder does not know AVX, so this steers the C library and the dynamic linker away from it.
const RECORDING_ENV: [(&str, &str); 2] = [
    ("LD_BIND_NOW", "1"),
    (
        "GLIBC_TUNABLES",
        "glibc.cpu.hwcaps=-AVX2,-AVX,-AVX512F,-AVX512VL,-AVX512BW,-AVX_Fast_Unaligned_Load,-XSAVEC,-XSAVE,-BMI2",
    ),
];

impl Session {
    pub(super) fn find_program(&self, name: &str, cwd: Option<&Path>) -> Result<Program> {
        Program::find(name, cwd, &self.shared.registry.config.finder.search_path)
    }

    /// Replaces whatever the instance held with a program, on the debugger that suits it.
    pub fn open(&mut self, name: &str, settings: &RunSettings, asked: Option<Kind>, env: Environment) -> Result<()> {
        let program = self.find_program(name, settings.cwd.as_deref())?;
        self.start_afresh(&self.kinds(asked, (program.suits_gdb() || settings.record).then_some(Kind::Gdb)), env)?;
        self.adopt_program(program)
    }

    /// Loads a program into the debugger that is running. Breakpoints are kept only if it is the same program.
    pub fn load(&mut self, name: &str) -> Result<()> {
        let program = self.find_program(name, None)?;
        if self.program_path().as_ref() != Some(&program.path) || self.shared.status().mode != Mode::Launch {
            self.start_afresh(&self.kinds(self.kind, None), self.env.clone())?;
        }
        self.revive()?;
        self.end_process()?;
        self.adopt_program(program)
    }

    pub(super) fn adopt_program(&mut self, program: Program) -> Result<()> {
        self.shared.family().output.lock().take_new(0);
        self.load_program(program)?;
        self.shared.update(|status| (status.state, status.process, status.exit) = (State::Loaded, None, None));
        self.program.as_ref().and_then(Program::warning).into_iter().for_each(|warning| self.note(warning));
        Ok(())
    }

    pub(super) fn load_program(&mut self, program: Program) -> Result<()> {
        self.uninstall_all()?;
        if !program.image.has_own_debug_info() {
            self.use_detached_debug_info()?;
        }
        self.backend()?.load(&program.image.path)?;
        (self.program, self.modules) = (Some(program), Default::default());
        self.unformatted.take();
        self.install_all()
    }

    /// With no process, look-ups are about the program's file as it is now.
    pub fn pick_up_rebuild(&mut self) -> Result<()> {
        let status = self.shared.status();
        let is_idle = status.mode == Mode::Launch && matches!(status.state, State::Loaded | State::Exited);
        if is_idle && !self.is_program_current() { self.reload_if_changed() } else { Ok(()) }
    }

    /// Picks up a rebuilt program, and undoes the debugger's following of an `exec`.
    pub(super) fn reload_if_changed(&mut self) -> Result<()> {
        let backend = self.revive()?;
        let Some(program) = self.program.clone() else { return Ok(()) };
        let real = |path: &Path| path.canonicalize().ok();
        if !program.image.is_current()
            || backend.loaded_program().as_deref().and_then(real) != real(&program.image.path)
        {
            self.load_program(Program::open(&program.path)?)?;
        }
        Ok(())
    }

    /// Kills a launched process with all its descendants, daemonised ones too.
    pub(super) fn end_process(&mut self) -> Result<()> {
        let status = self.shared.status();
        let Some(backend) = status.backend.clone() else { return Ok(()) };
        self.shared.registry.end_relatives(&status.family);
        // GDB never recovers if a process dies while it is stepping over a breakpoint, so it is stopped first.
        self.halted(|_| Ok(())).or_else(|error| if matches!(error, Error::Died(_)) { Err(error) } else { Ok(()) })?;
        if let Some(pid) = self.shared.status().local_pid() {
            os::descendants(pid).into_iter().chain([pid]).for_each(os::kill_process);
            backend.discard_process()?;
            self.shared.update(|status| {
                (status.state, status.exit) = (State::Exited, Some(Exit::Other(Ending::Replaced)));
                status.generation += 1;
            });
        }
        backend.process().kill_orphans();
        self.shared.inbox.forget_process();
        self.follower = None;
        self.forget_process();
        self.remove_run_breakpoints()
    }

    /// Checks what can be checked, so that a mistake does not cost the run that is going on.
    pub fn check_settings(settings: &RunSettings) -> Result<PathBuf> {
        let cwd = std::env::current_dir().unwrap_or_default().join(settings.cwd.clone().unwrap_or_default());
        if !cwd.is_dir() {
            refuse!("cwd {} is not a folder", cwd.display());
        }
        if let Some(file) = settings.command_line.stdin.as_ref().map(|file| cwd.join(file)) {
            if settings.stdin_text.is_some() {
                refuse!("give the input once: as stdin, as stdin_file, or with `<` in args");
            }
            if !file.is_file() && file != Path::new("/dev/null") {
                refuse!("the input {} is not a file", file.display());
            }
        }
        Ok(cwd.components().collect())
    }

    /// Starts the program, ending the run before it.
    pub fn run(&mut self, mut settings: RunSettings) -> Result<()> {
        let cwd = Self::check_settings(&settings)?;
        let program = Program::open(&self.program_path().context("no program is loaded; call debug_load")?)?;
        if !os::is_executable(&program.image.path) {
            refuse!("{} may not be executed; run `chmod +x` on it", program.image.path.display());
        }
        if let Some(loader) = program.image.loader().filter(|loader| !cwd.join(loader).exists()) {
            refuse!(
                "{} needs the loader {}, which is missing; it was built for another system",
                program.name(),
                loader.display()
            );
        }
        if settings.record {
            self.revive()?.check_can_record()?;
        }
        if settings.follow_children && !os::CAN_FOLLOW {
            refuse!("follow_children needs Linux on x86-64; here, use debug_create_instance or debug_attach_child");
        }
        settings.follow_children |= program.is_wrapper() && os::CAN_FOLLOW;
        self.end_process()?;
        if self.shared.status().has_spent_debugger() {
            self.drop_debugger();
        }
        self.reload_if_changed()?;

        let (family, stdio) = self.open_streams(&settings, &cwd)?;
        let args = program.leading_args.iter().chain(&settings.command_line.words).cloned().collect();
        let is_sanitized = program.is_sanitized();
        let invocation = Invocation {
            program: program.image.path.clone(),
            args,
            env: self.program_env(&settings, is_sanitized),
            cwd,
            stdio,
        };
        self.shared
            .family()
            .take_notes()
            .into_iter()
            .filter(|_| self.shared.state() == State::Loaded)
            .for_each(|note| family.note(note));
        *family.inherited.lock() = settings.follow_children.then(Vec::new);
        family.awaits_entry.store(settings.stop_at_entry && program.is_wrapper(), Ordering::Relaxed);
        self.shared.status.lock().family = family;
        self.said.take();
        self.probes = Default::default();
        self.settings = settings;
        self.table.begin_run();
        if self.settings.stop_at_entry || self.settings.record || is_sanitized || self.table.has_watchpoints() {
            self.add(Spec::at(Location::function("main")), Role::Main { is_sanitized })?;
        }
        if is_sanitized {
            self.add(Spec::at(Location::function("__sanitizer_report_error_summary")), Role::Sanitizer)?;
        }
        if program.may_unwind_before_aborting() {
            self.add(Spec::at(Location::Throw(None)), Role::Throws)?;
        }
        self.journal = Some(vec![Leg { breakpoints: Some(self.table.replayable()), request: None, outcome: None }]);
        self.table.is_edited = false;
        self.launch(&invocation, program.name())
    }

    fn launch(&mut self, invocation: &Invocation, name: String) -> Result<()> {
        self.prepare_to_run()?;
        let pid = self.backend()?.launch(invocation).map_err(|error| self.explain_launch_failure(error))?;
        self.shared.registry.withdraw_notice(self.shared.status().id);
        self.shared.update(|status| {
            (status.state, status.process, status.exit, status.passes) =
                (State::Running, Some(Process { pid, name }), None, 0);
            status.generation += 1;
        });
        self.reversing = false;
        self.refresh_modules();
        if os::has_fixed_addresses(pid) == Some(false) {
            self.note("address randomisation cannot be switched off here, so addresses differ from run to run".into());
        }
        Ok(())
    }

    fn explain_launch_failure(&self, error: Error) -> Error {
        let Error::Debugger(message) = error else { return error };
        self.shared.inbox.forget_process();
        let family = self.shared.family();
        family.drain();
        let said: Vec<String> = family.output.lock().take_new(3).into_iter().flat_map(|new| new.lines).collect();
        match said.is_empty() && !os::can_trace() {
            true => Error::Refused(format!("cannot start the program: {}", os::why_tracing_fails(None))),
            false => Error::Refused(format!("cannot start the program: {} {}", message.trim(), said.join(" "))),
        }
    }

    fn open_streams(&self, settings: &RunSettings, cwd: &Path) -> Result<(Arc<Family>, [PathBuf; 3])> {
        let backend = self.backend()?;
        let scratch = backend.process().scratch();
        let mut stdin = settings.command_line.stdin.as_ref().map(|file| cwd.join(file));
        if let Some(text) = &settings.stdin_text {
            std::fs::write(stdin.insert(scratch.join("stdin.txt")), text).context("cannot store the input")?;
        }
        let absolute = |sink: &Sink| match sink {
            Sink::File { path, append } => Sink::File { path: cwd.join(path), append: *append },
            other => other.clone(),
        };
        let family = Arc::new(Family::default());
        let output = family.output.clone();
        let sinks = [&absolute(&settings.command_line.stdout), &absolute(&settings.command_line.stderr)];
        let streams =
            Streams::open(scratch, stdin, sinks, Box::new(move |stream, bytes| output.lock().push(stream, bytes)));
        let streams = streams.context("cannot set up the streams of the program")?;
        let paths = family.streams.get_or_init(|| streams).paths.clone();
        Ok((family, paths))
    }

    fn program_env(&self, settings: &RunSettings, is_sanitized: bool) -> Environment {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut env: Environment = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        // Windows spells it `Path`, and a program would see only one of the two.
        env.retain(|name, _| !(cfg!(windows) && name.eq_ignore_ascii_case("PATH")));
        env.insert("PATH".into(), text(self.shared.registry.config.finder.search_path.clone()));
        env.extend(
            RECORDING_ENV.iter().filter(|_| settings.record).map(|(name, value)| (name.to_string(), value.to_string())),
        );
        env.extend(self.env.clone());
        env.extend(settings.env.clone());
        if is_sanitized {
            // We stop where the summary is printed, and GCC's UBSan prints none by default. Later options win.
            let own = env.remove("UBSAN_OPTIONS").map(|options| format!(":{options}"));
            env.insert("UBSAN_OPTIONS".into(), format!("print_summary=1{}", own.unwrap_or_default()));
        }
        env
    }
}
