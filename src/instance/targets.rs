//! Processes that we did not launch: by pid, through a remote stub, and in core files.

use super::Session;
use super::program::Program;
use crate::backend::Kind;
use crate::model::*;
use crate::os;
use crate::symbols::{CoreFile, Image};
use std::path::Path;

impl Session {
    /// Replaces whatever the instance held with the process `pid`, paused.
    pub fn attach(&mut self, pid: Pid, program: Option<&str>, asked: Option<Kind>) -> Result<()> {
        let program = program.map(|name| self.find_program(name, None)).transpose()?.or_else(|| program_of(pid));
        let suits = program.as_ref().is_some_and(|program| program.image.is_built_by_gcc()).then_some(Kind::Gdb);
        self.start_afresh(&self.kinds(asked, suits), self.env.clone())?;
        let thread = self.take_process(pid, program, Mode::Attach)?;
        self.publish(Stop { thread, cause: Cause::Attached });
        Ok(())
    }

    /// Attaches the running debugger to `pid`. The caller reports the stop, or resumes.
    pub(super) fn take_process(&mut self, pid: Pid, program: Option<Program>, mode: Mode) -> Result<ThreadId> {
        let backend = self.backend()?;
        let process = os::process(pid)
            .filter(|_| os::is_alive(pid))
            .context(format!("there is no process {pid}; it may have ended"))?;
        if let Some(program) = program.or_else(|| program_of(pid)) {
            self.load_program(program)?;
        }
        backend.process().set_attached(Some(pid));
        let thread = backend.attach(pid).map_err(|error| match error {
            Error::Debugger(_) if !os::is_alive(pid) => {
                Error::Refused(format!("{process} ended before the debugger could attach"))
            }
            Error::Debugger(said) => Error::Refused(format!(
                "cannot attach to {process}: {}. The debugger said: {said}",
                os::why_tracing_fails(Some(pid))
            )),
            other => other,
        })?;
        self.hold(mode, Some(process));
        Ok(thread)
    }

    /// Takes on the process that the debugger has waited for and attached to.
    pub(super) fn adopt_awaited(&mut self, pid: Pid) {
        self.backend().iter().for_each(|backend| backend.process().set_attached(Some(pid)));
        self.program = program_of(pid);
        self.hold(Mode::Waitfor, os::process(pid));
    }

    /// Makes a stopped process the instance's. It counts as running until its stop is published.
    fn hold(&mut self, mode: Mode, process: Option<Process>) {
        self.shared.update(|status| {
            (status.state, status.mode, status.process) = (State::Running, mode, process);
            status.generation += 1;
        });
        self.program.as_ref().and_then(Program::warning).into_iter().for_each(|warning| self.note(warning));
        self.refresh_modules();
        for library in self.modules.all().iter().filter(|module| module.is_replaced()) {
            self.note(format!(
                "{} was replaced after the process loaded it, so names, lines and values in it may be wrong",
                library.name()
            ));
        }
    }

    /// Connects to gdbserver or lldb-server at `host:port`.
    pub fn connect(&mut self, address: &str, program: Option<&str>, asked: Option<Kind>) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        let Some((host, port)) =
            address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok() && address.chars().all(is_plain))
        else {
            refuse!("remote must be HOST:PORT, such as localhost:1234");
        };
        let address = format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host });
        let program = program.map(|name| self.find_program(name, None)).transpose()?;
        // Asking the stub what it is would use up its one connection, and GDB can speak to more kinds of stub.
        self.start_afresh(&self.kinds(asked, Some(Kind::Gdb)), self.env.clone())?;
        if let Some(program) = program {
            self.load_program(program)?;
        }
        let backend = self.backend()?;
        backend.process().set_attached(None);
        // Whatever happens now, this debugger is not fit to launch programs any more.
        self.used_raw_commands = true;
        let (pid, thread) = backend.connect(&address).map_err(|error| {
            Error::Refused(format!(
                "cannot debug through {address} with {}: {error}. Check that the stub listens there; gdbserver needs backend=\"gdb\", and lldb-server backend=\"lldb\"",
                backend.identity().label
            ))
        })?;
        let name = self
            .program
            .as_ref()
            .map(Program::name)
            .or_else(|| Some(backend.loaded_program()?.file_name()?.to_string_lossy().into_owned()));
        self.hold(Mode::Remote, Some(Process { pid, name: name.unwrap_or(address) }));
        self.publish(Stop { thread, cause: Cause::Attached });
        Ok(())
    }

    /// Replaces whatever the instance held with a core file. With no `program`, takes the one that it names.
    pub fn open_core(&mut self, path: &Path, program: Option<&str>, asked: Option<Kind>) -> Result<()> {
        let path = path.canonicalize().context(format!("cannot open the core file {}", path.display()))?;
        let core = CoreFile::open(&path);
        if core.is_none() && cfg!(target_os = "linux") {
            if Image::open(&path).is_some_and(|image| image.is_core()) {
                refuse!(
                    "the core file {} is cut short at its very start, or is of a 32-bit program, which is not supported",
                    path.display()
                );
            }
            refuse!(
                "{} is not a core file; one from systemd must be unpacked with `coredumpctl dump -o FILE`",
                path.display()
            );
        }
        let program = match program {
            Some(name) => self.find_program(name, None)?,
            None => Program::open(
                core.as_ref()
                    .and_then(CoreFile::program)
                    .context("the core file does not name its program; give it")?,
            )?,
        };
        self.start_afresh(&self.kinds(asked, program.image.is_built_by_gcc().then_some(Kind::Gdb)), self.env.clone())?;
        self.load_program(program.clone())?;
        self.used_raw_commands = true;
        let thread = self.backend()?.load_core(&path)?;
        if core.as_ref().is_some_and(|core| core.matches(&program.image) == Some(false)) {
            self.note(format!("the core file was not made by this build of {}, so frames and values may be wrong; use the very binary that crashed", program.name()));
        }
        if core.as_ref().is_some_and(|core| core.is_truncated) {
            self.note("the core file is cut short, so some memory is missing; raise `ulimit -c`".into());
        }
        let signal = core.as_ref().and_then(|core| {
            Some(Cause::Signal { name: core.signal.clone()?, info: core.signal_info, has_handler: false })
        });
        let process = core.as_ref().and_then(|core| core.process.clone());
        self.core = core;
        self.hold(Mode::Core, process.map(|process| Process { name: program.name(), ..process }));
        self.publish(Stop { thread, cause: signal.unwrap_or(Cause::Attached) });
        Ok(())
    }

    /// Lets the process run on, with nothing of ours left in it.
    pub fn detach(&mut self) -> Result<()> {
        let status = self.shared.status();
        if status.is_live() && status.mode != Mode::Core {
            let pending_stop = self.halted(|session| {
                session.uninstall_all()?;
                let pending_stop = session.shared.status().pending_stop();
                session.backend()?.detach().map(|()| pending_stop)
            })?;
            self.shared.inbox.forget_process();
            pending_stop.into_iter().for_each(os::unpause);
        }
        self.follower = None;
        let Some(instance) = self.shared.instance.upgrade() else { return Ok(()) };
        self.shared.registry.remove(&instance);
        if status.is_live() && status.mode == Mode::Launch {
            // Its keeper must stay, to end it with the rest of what we launched.
            self.shared.registry.keep(&instance);
            self.shared.update(|status| {
                (status.state, status.id) = (State::Exited, None);
                status.generation += 1;
            });
        } else {
            instance.end();
        }
        Ok(())
    }
}

pub(super) fn program_of(pid: Pid) -> Option<Program> {
    Program::open(&os::readable_executable_of(pid)?).ok()
}
