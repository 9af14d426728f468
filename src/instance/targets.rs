//! Processes that we did not launch: by pid, through a remote stub, and in core files.

use super::journal::Journal;
use super::program::Program;
use super::run::Run;
use super::session::Session;
use crate::backend::StubKind;
use crate::control::{Controller, HostProcess, SystemProcess, Target};
use crate::model::{
    Acquisition, Cause, DebuggerKind, Error, Mode, Note, Pid, Process, ProgramError, Result, Stop, ThreadId,
};
use crate::monitors::MainTrap;
use crate::os;
use crate::symbols::{CoreFile, Image};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) fn live_process(pid: Pid) -> Result<Process> {
    match os::process(pid) {
        Some(process) if os::is_alive(pid) => Ok(process),
        _ => Err(ProgramError::NoSuchProcess(pid).into()),
    }
}

fn remote_address(typed: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
    if typed.starts_with('/') && typed.chars().all(|c| c == '/' || is_plain(c)) && os::is_socket(Path::new(typed)) {
        return Ok(typed.to_owned());
    }
    match typed.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() && typed.chars().all(is_plain) => {
            Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
        }
        _ => Err(ProgramError::BadRemoteAddress.into()),
    }
}

/// `None` where we do not read core files, and leave them to the debugger.
fn read_core(path: &Path) -> Result<Option<CoreFile>> {
    // Without its notes, the threads and the signal are unknown. `gcore` writes them last.
    let core = CoreFile::open(path).filter(|core| core.has_whole_notes);
    if core.is_some() || !cfg!(target_os = "linux") {
        Ok(core)
    } else if Image::open(path).is_some_and(|image| image.is_core()) {
        Err(ProgramError::CoreUnreadable(path.to_owned()).into())
    } else {
        Err(ProgramError::NotACore(path.to_owned()).into())
    }
}

impl Session {
    /// Replaces whatever the instance held with the process `pid`, paused.
    pub fn attach(&mut self, pid: Pid, program: Option<&str>, asked: Option<DebuggerKind>) -> Result<()> {
        let program = match program {
            Some(name) => Some(self.find_program(name, None)?),
            None => Program::of_process(pid),
        };
        let suits_gdb = program.as_ref().is_some_and(|program| program.image.is_built_by_gcc());
        self.start_afresh(&self.shared.config().kinds(asked, suits_gdb), self.env.clone())?;
        let thread = self.take_process(pid, program, Mode::Attach)?;
        self.report_first_stop(Stop { thread, cause: Cause::Attached });
        Ok(())
    }

    /// Attaches the running debugger to `pid`. The caller reports the stop, or lets the process go on.
    pub(super) fn take_process(&mut self, pid: Pid, program: Option<Program>, mode: Mode) -> Result<ThreadId> {
        let backend = self.backend()?;
        let process = live_process(pid)?;
        if let Some(program) = program.or_else(|| Program::of_process(pid)) {
            self.load_program(program)?;
        }
        backend.process().set_attached(Some(pid));
        let thread = match backend.attach(pid) {
            Ok(thread) => thread,
            Err(error) if !error.is_debuggers_refusal() => return Err(error),
            Err(_) if !os::is_alive(pid) => return Err(ProgramError::EndedBeforeAttach(process).into()),
            Err(error) => {
                let obstacle = os::tracing_obstacle(Some(pid));
                return Err(Error::NotAcquired(Acquisition::Attach { process, obstacle }, Box::new(error)));
            }
        };
        self.acquire(mode, Some(process), None)?;
        Ok(thread)
    }

    /// Makes a process that the debugger has stopped the instance's. It counts as running until its stop is reported.
    pub(super) fn acquire(&mut self, mode: Mode, process: Option<Process>, core: Option<CoreFile>) -> Result<()> {
        let mut target = Target::new(self.surroundings()?, mode);
        target.space.core = core.map(Arc::new);
        target.reported_pid = process.as_ref().map(|process| process.pid);
        let local: Option<Arc<dyn HostProcess>> = match target.reported_pid {
            Some(pid) if mode.is_local() => Some(Arc::new(SystemProcess(pid))),
            _ => None,
        };
        self.begin_breakpoints(mode, MainTrap::default())?;
        let monitors = self.system_monitors(&mut target)?;
        self.begin_run(Run::new(Controller::new(target, local), monitors, Journal::default()), process)?;
        self.warn_of_program();
        for library in self.process_modules().all().iter().filter(|module| module.is_replaced()) {
            self.note(Note::LibraryReplaced(library.name()));
        }
        Ok(())
    }

    pub(super) fn report_first_stop(&mut self, stop: Stop) {
        if let Some(change) = self.control(|controller, monitors| controller.pause(stop, monitors)) {
            self.apply(change);
        }
    }

    /// Connects to gdbserver or lldb-server at `host:port`, or at the path of a socket.
    pub fn connect(&mut self, address: &str, program: Option<&str>, asked: Option<DebuggerKind>) -> Result<()> {
        let address = remote_address(address)?;
        let program = program.map(|name| self.find_program(name, None)).transpose()?;
        // Asking the stub what it is would use up its one connection, and GDB can speak to more kinds of stub.
        self.start_afresh(&self.shared.config().kinds(asked, true), self.env.clone())?;
        if let Some(program) = program {
            self.load_program(program)?;
        }
        let backend = self.backend()?;
        backend.process().set_attached(None);
        // Whatever happens now, this debugger is not fit to launch programs any more.
        self.active_debugger()?.is_spent = true;
        let (pid, thread) = match backend.connect(&address, StubKind::Foreign) {
            Ok(connected) => connected,
            Err(died @ Error::Died(_)) => return Err(died),
            Err(error) => {
                let debugger = backend.identity().label.clone();
                return Err(Error::NotAcquired(Acquisition::Connect { address, debugger }, Box::new(error)));
            }
        };
        let name = match &self.program {
            Some(program) => Some(program.name()),
            None => backend.loaded_program().and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned())),
        };
        self.acquire(Mode::Remote, Some(Process { pid, name: name.unwrap_or(address) }), None)?;
        self.report_first_stop(Stop { thread, cause: Cause::Attached });
        Ok(())
    }

    /// Replaces whatever the instance held with a core file. With no `program`, takes the one that it names.
    pub fn open_core(
        &mut self,
        path: &Path,
        program: Option<&str>,
        asked: Option<DebuggerKind>,
        natvis: &[PathBuf],
    ) -> Result<()> {
        let not_opened =
            |error: std::io::Error| ProgramError::CoreNotOpened { path: path.to_owned(), words: error.to_string() };
        let path = path.canonicalize().map_err(not_opened)?;
        let core = read_core(&path)?;
        let program = match program {
            Some(name) => self.find_program(name, None)?,
            None => Program::open(core.as_ref().and_then(CoreFile::program).ok_or(ProgramError::CoreNamesNoProgram)?)?,
        };
        let mut kinds = self.shared.config().kinds(asked, program.image.is_built_by_gcc());
        if core.as_ref().is_some_and(CoreFile::is_minidump) {
            kinds.retain(|kind| *kind == DebuggerKind::Lldb);
            if kinds.is_empty() {
                return Err(ProgramError::MinidumpNeedsLldb.into());
            }
        }
        self.start_afresh(&kinds, self.env.clone())?;
        *self.shared.family().natvis.lock() = natvis.to_vec();
        self.load_program(program.clone())?;
        self.active_debugger()?.is_spent = true;
        let mut thread = self.backend()?.load_core(&path)?;

        let mut cause = Cause::Attached;
        let mut process = None;
        if let Some(core) = &core {
            if core.matches(&program.image) == Some(false) {
                self.note(Note::CoreOfOtherBuild { program: program.name() });
            }
            if let Some(os_id) = core.signalled_thread {
                thread =
                    self.backend()?.threads()?.iter().find(|own| own.os_id == Some(os_id)).map_or(thread, |own| own.id);
            }
            if core.is_truncated {
                self.note(Note::CoreCutShort);
            }
            if let Some(name) = &core.signal {
                cause = Cause::Signal { name: name.clone(), info: core.signal_info, has_handler: false };
            }
            process = core.process.as_ref().map(|process| Process { pid: process.pid, name: program.name() });
        }
        self.acquire(Mode::Core, process, core)?;
        self.report_first_stop(Stop { thread, cause });
        Ok(())
    }

    /// Lets the process run on, with nothing of ours left in it, and ends the instance.
    pub fn detach(&mut self) -> Result<()> {
        let mode = self.shared.status().mode;
        if mode != Mode::Core && self.current_run().is_some() {
            self.hold()?;
            self.breakpoints.uninstall_all()?;
            self.control(|controller, monitors| controller.detach(monitors)).transpose()?;
        }
        if let Some(debugger) = &mut self.debugger {
            debugger.inbox.forget_process();
            debugger.monitors.children.stop_following();
        }
        // The keeper of a launched process must stay, to end it with the rest of what we launched.
        let is_kept = mode == Mode::Launch && self.current_run().is_some();
        self.shared.membership.unlist(is_kept);
        if is_kept {
            self.shared.edit(|status| status.id = None);
            self.give_up_process();
        } else {
            self.shared.end();
        }
        Ok(())
    }
}
