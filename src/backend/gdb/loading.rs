//! Giving GDB a program, a process or a core file.

use super::client::{Gdb, console, quote_path};
use super::launch;
use crate::backend::{Backend, Loading, StubKind, Waiter};
use crate::model::{BackendError, Invocation, Pid, Result, ThreadId};
use crate::os;
use crate::symbols::Image;
use std::path::{Path, PathBuf};
use std::time::Duration;

impl Gdb {
    fn launch_by_attaching(&self, invocation: &Invocation) -> Result<Pid> {
        let started = self.process().start_held(invocation);
        let pid = started.map_err(|error| BackendError::CannotPrepareLaunch(error.to_string()))?;
        let attached = self.take_process(&format!("-target-attach {pid}"));
        if attached.is_err() {
            os::kill_process(pid);
        }
        os::unpause(pid);
        attached?;
        self.execute("-exec-continue")?;
        Ok(pid)
    }

    /// For a command that gives GDB a stopped process.
    fn take_process(&self, command: &str) -> Result<ThreadId> {
        self.state.lock().register_names.clear();
        let (taken, _) = self.without_stops(|| {
            self.execute(command)?;
            // The stop of an attach comes after its reply.
            let stopped = || self.request("-stack-info-frame").is_ok() && !self.observed.lock().running;
            os::poll_until(Duration::from_secs(10), stopped);
            self.request("-thread-list-ids")
        });
        Ok(taken?.fields.number("current-thread-id").ok_or(BackendError::TargetHasNoProcess)? as ThreadId)
    }
}

impl Loading for Gdb {
    fn load(&self, program: &Path) -> Result<()> {
        // The libraries of the last run would otherwise still answer for names and lines.
        self.send(&console("nosharedlibrary"));
        // Its architecture would stay too, and rule out a program that has another.
        self.send(&console("unset tdesc filename"));
        let mut file = program.to_owned();
        // The command below does not undo the escapes of control characters, and on Windows reads another code page.
        if program.to_string_lossy().contains(|c: char| c.is_control() || (cfg!(windows) && !c.is_ascii())) {
            self.execute("-file-exec-and-symbols")?;
            self.send("-gdb-set exec-file-mismatch off");
            file = self.process().scratch().join("program").with_extension(std::env::consts::EXE_EXTENSION);
            let _ = std::fs::remove_file(&file);
            os::link_file(program, &file).map_err(|error| BackendError::CannotLinkProgram(error.to_string()))?;
        }
        self.execute(&format!("-file-exec-and-symbols {}", quote_path(&file)))?;
        self.state.lock().linked_program = (file != program).then(|| program.to_owned());
        if let Some(image) = Image::open(program)
            && let Some(converted) = image.with_pdb_as_dwarf()
        {
            let symbols = self.process().scratch().join("symbols.exe");
            std::fs::write(&symbols, converted).map_err(|error| BackendError::CannotWriteScratch(error.to_string()))?;
            self.execute(&format!("-file-symbol-file {}", quote_path(&symbols)))?;
        }
        Ok(())
    }

    fn keep_index_in(&self, folder: Option<&Path>) -> Result<()> {
        // A line break would end the command.
        let folder = folder.and_then(Path::to_str).filter(|folder| !folder.contains(char::is_control));
        if let Some(folder) = folder {
            self.execute(&console(&format!("set index-cache directory {folder}")))?;
        }
        let setting = if self.major_version < 12 { "index-cache" } else { "index-cache enabled" };
        self.execute(&console(&format!("set {setting} {}", if folder.is_some() { "on" } else { "off" })))
    }

    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()> {
        let folders = self.state.lock().debug_folders.clone();
        self.execute(&format!("-gdb-set debug-file-directory {folders}"))?;
        if files.is_empty() {
            return Ok(());
        }
        self.execute(&console("nosharedlibrary"))?;
        self.execute(&console("sharedlibrary"))?;
        if self.major_version > 13 {
            // After that, 18 notices no further library, until this setting makes it start over.
            let folders = self.setting("solib-search-path")?;
            self.execute(&format!("-gdb-set solib-search-path {folders}"))?;
        }
        Ok(())
    }

    fn loaded_program(&self) -> Option<PathBuf> {
        let groups = self.request("-list-thread-groups").ok()?.fields;
        let loaded = os::path_from_bytes(groups.get("groups").items().next()?.get("executable").bytes()?);
        let is_our_link = loaded.parent().and_then(Path::file_name) == self.process().scratch().file_name();
        Some(self.state.lock().linked_program.clone().filter(|_| is_our_link).unwrap_or(loaded))
    }

    fn load_core(&self, core: &Path) -> Result<ThreadId> {
        // Versions differ on how a core file's name is quoted, and all take a plain one.
        let link = self.process().scratch().join("core");
        os::link_file(core, &link).map_err(|error| BackendError::CannotLinkCore(error.to_string()))?;
        self.take_process(&format!("-target-select core {}", link.display()))
    }

    fn launch(&self, invocation: &Invocation) -> Result<Pid> {
        self.state.lock().register_names.clear();
        if launch::is_beyond_gdb(invocation) {
            return self.launch_by_attaching(invocation);
        }
        let settings = launch::settings(invocation, self.process().scratch())
            .map_err(|error| BackendError::CannotPrepareLaunch(error.to_string()))?;
        for setting in settings {
            self.execute(&console(&setting))?;
        }
        self.observed.lock().last_pid = None;
        self.execute("-exec-run")?;
        Ok(self.observed.lock().last_pid.ok_or(BackendError::NoPidOfLaunch)?)
    }

    fn attach(&self, pid: Pid) -> Result<ThreadId> {
        // If GDB is killed, a paused process then has no breakpoints in it.
        self.send("-gdb-set breakpoint always-inserted off");
        if self.major_version < 12 {
            std::fs::write(self.process().scratch().join(os::LEAVES_BREAKPOINTS), "")
                .map_err(|error| BackendError::CannotWriteScratch(error.to_string()))?;
        }
        self.take_process(&format!("-target-attach {pid}"))
    }

    fn connect(&self, address: &str, kind: StubKind) -> Result<(Pid, ThreadId)> {
        self.observed.lock().is_remote = true;
        let (settings, signal) = match kind {
            // It interrupts with SIGINT, which must not reach the program.
            StubKind::Foreign => (&["tcp auto-retry off", "tcp connect-timeout 4", "remotetimeout 1"][..], "nopass"),
            // A write of the debugger's can take the recorder a while.
            StubKind::Recorder => (&["sysroot", "remotetimeout 60"][..], "pass"),
            StubKind::Valgrind(_) => (&["sysroot", "remotetimeout 60"][..], "nopass"),
        };
        for setting in settings {
            self.send(&format!("-gdb-set {setting}"));
        }
        self.send(&console(&format!("handle SIGINT {signal}")));
        let scheme = if address.starts_with('/') { "" } else { "tcp:" };
        let thread = self.take_process(&format!("-target-select remote {scheme}{address}"))?;
        if kind == StubKind::Foreign {
            self.send("-gdb-set remotetimeout 10");
        }
        Ok((self.observed.lock().pid.unwrap_or(0), thread))
    }

    fn host_triple(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn waiter(&self) -> Option<&dyn Waiter> {
        None
    }
}
