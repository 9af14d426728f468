//! Runs a debugger in a job, so that the system clears up behind it even when the server is killed.

use super::arrivals::hold_until_debugged;
use super::job::JobObject;
use super::process::{cpu_seconds, is_alive, is_debugged};
use super::{interrupt, snapshot};
use crate::model::{Confinement, Exit, Invocation, Pid};
use crate::os::last_lines::keep_last_lines;
use crate::os::poll_until;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tempfile::TempDir;
use windows_sys::Win32::Foundation::STATUS_DLL_NOT_FOUND;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SetErrorMode};

/// The server's handle on a debugger and all that it has started.
pub struct Supervised {
    job: Arc<JobObject>,
    pid: Pid,
    /// While this is open, no other process can get the debugger's number.
    _process: OwnedHandle,
    exit: Arc<OnceLock<Option<ExitStatus>>>,
    is_attached: AtomicBool,
    scratch: TempDir,
    stderr: Arc<Mutex<VecDeque<String>>>,
}

impl Supervised {
    /// Closing the returned stdin ends the debugger, and with it everything that it started.
    pub fn spawn(debugger: &Command, _confinement: Option<Confinement>) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let scratch = tempfile::Builder::new().prefix("cpp-debugger-mcp-").tempdir()?;
        let mut command = Command::new(debugger.get_program());
        command.args(debugger.get_args());
        for (name, value) in debugger.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // In the project folder, LLDB would import any Python file that has the name of one of its modules.
        command.current_dir(debugger.get_current_dir().unwrap_or(scratch.path()));
        // SAFETY: the call takes an integer. Children inherit the mode, so a missing DLL opens no dialog box.
        unsafe { SetErrorMode(SEM_FAILCRITICALERRORS) };
        interrupt::let_children_hear_ctrl_c();
        let job = Arc::new(JobObject::new()?);
        let mut child =
            job.spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), false)?;
        let (Some(stdin), Some(stdout), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the debugger has no pipes"));
        };
        let supervised = Self {
            job,
            pid: child.id(),
            _process: child.as_handle().try_clone_to_owned()?,
            exit: Arc::default(),
            is_attached: AtomicBool::new(false),
            scratch,
            stderr: Arc::default(),
        };
        let kept = supervised.stderr.clone();
        let exit = supervised.exit.clone();
        let job = Arc::downgrade(&supervised.job);
        std::thread::Builder::new().name("debugger-stderr".into()).spawn(move || keep_last_lines(errors, &kept))?;
        std::thread::Builder::new().name("debugger-exit".into()).spawn(move || {
            let status = child.wait().ok();
            // Programs inherit the debugger's stdout, and the server learns of its death from the end of that.
            if let Some(job) = job.upgrade() {
                job.kill();
            }
            exit.get_or_init(|| status);
        })?;
        Ok((supervised, stdin, stdout))
    }

    /// A private folder that is removed with the debugger.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Windows ends a process with its debugger. So an attached debugger may outlive the server, to see the end of its
    /// input and detach.
    pub fn set_attached(&self, _pid: Option<Pid>) {
        self.is_attached.store(true, Ordering::Relaxed);
        let _ = self.job.set_kill_on_close(false);
    }

    /// Tells of each process that a launched program or its descendants start, and holds those that are wanted.
    pub fn announce_descendants(&self, is_wanted: impl Fn(Pid) -> bool + Send + Sync + 'static) {
        let Ok(arrivals) = self.job.arrivals() else { return };
        let job = Arc::downgrade(&self.job);
        let listen = move || {
            while job.strong_count() > 0 {
                // What the debugger itself launched has a debugger already.
                if let Some(pid) = arrivals.next(Duration::from_secs(1))
                    && !is_debugged(pid)
                    && is_wanted(pid)
                {
                    let _ = std::thread::Builder::new().spawn(move || hold_until_debugged(pid));
                }
            }
        };
        let _ = std::thread::Builder::new().name("arrivals".into()).spawn(listen);
    }

    /// Starts a program that stands still until [`super::unpause`], for the debugger to attach to.
    pub fn start_held(&self, invocation: &Invocation) -> io::Result<Pid> {
        let [stdin, stdout, stderr] = &invocation.stdio;
        let writable = |path| File::options().write(true).open(path);
        let mut command = Command::new(&invocation.program);
        command.args(&invocation.args).env_clear().envs(&invocation.env).current_dir(&invocation.cwd);
        command.stdin(File::open(stdin)?).stdout(writable(stdout)?).stderr(writable(stderr)?);
        Ok(self.job.spawn(&mut command, true)?.id())
    }

    pub fn debugger_pid(&self) -> Option<Pid> {
        Some(self.pid)
    }

    /// The processor time used for the debugger.
    pub fn seconds_of_work(&self) -> Option<f64> {
        cpu_seconds(self.pid)
    }

    /// Asks the debugger to give up what it is doing, with Ctrl-C.
    pub fn interrupt_debugger(&self) {
        interrupt::press_ctrl_c(self.pid);
    }

    pub fn kill_debugger(&self) {
        self.job.kill();
    }

    /// The launched processes whose parents have ended.
    pub fn orphans(&self) -> Vec<Pid> {
        let mut members = snapshot::processes();
        members.retain(|other| other.pid != self.pid && !other.is_console_host() && self.job.contains(other.pid));
        members.iter().filter(|member| !member.parent().is_some_and(is_alive)).map(|orphan| orphan.pid).collect()
    }

    /// Not available: nothing reaps an orphan here.
    pub fn exit_of_orphan(&self, _pid: Pid) -> Option<Exit> {
        None
    }

    /// For after its stdin is closed: whether the debugger has gone within `limit`. Only an attached one is given time.
    pub fn wait(&self, limit: Duration) -> bool {
        if !self.is_attached.load(Ordering::Relaxed) {
            self.job.kill();
        }
        let has_gone = poll_until(limit, || self.exit.get().is_some());
        if has_gone {
            // The server may exit before this handle is dropped.
            let _ = std::fs::remove_dir_all(self.scratch());
        }
        has_gone
    }

    /// The last things that the debugger wrote to stderr, and how it ended.
    pub fn last_words(&self) -> Vec<String> {
        poll_until(Duration::from_millis(300), || Arc::strong_count(&self.stderr) == 1 && self.exit.get().is_some());
        let ending = self.exit.get().and_then(|status| status.as_ref()?.code()).map(|code| match code {
            STATUS_DLL_NOT_FOUND => "a DLL that the debugger needs is not on PATH".to_owned(),
            ..0 => format!("the debugger process ended with exception {code:#x}"),
            code => format!("the debugger process {}", Exit::Code(code)),
        });
        self.stderr.lock().iter().cloned().chain(ending).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::{self, descendants, kill_process};

    const LIMIT: Duration = Duration::from_secs(20);

    /// A shell stands in for the debugger, and leaves an orphan behind.
    fn shell_with_orphan() -> (Supervised, ChildStdin, ChildStdout, Pid) {
        let nested = ["/k", "cmd.exe", "/c", "cmd.exe"];
        let (shell, stdin, stdout) = Supervised::spawn(Command::new("cmd.exe").args(nested), None).unwrap();
        assert!(poll_until(LIMIT, || descendants(shell.pid).len() == 2));
        let [parent, orphan] = descendants(shell.pid)[..] else { panic!("a shell has ended") };
        assert!(shell.orphans().is_empty());
        kill_process(parent);
        assert!(poll_until(LIMIT, || shell.orphans() == [orphan]));
        (shell, stdin, stdout, orphan)
    }

    #[test]
    fn a_process_is_described() {
        let (shell, _stdin, _stdout, orphan) = shell_with_orphan();
        assert!(os::names_of(orphan).contains(&"cmd.exe".to_owned()));
        assert!(os::all_processes().contains(&orphan));
        assert_eq!(os::parent_of(shell.pid), Some(std::process::id()));
        assert!(os::children(std::process::id()).contains(&shell.pid));
        assert!(os::cpu_seconds(shell.pid).is_some());
        assert!(os::mappings(shell.pid).unwrap().len() > 1);
        assert!(!os::pause(orphan), "a process with no debugger must be left alone");
    }

    #[test]
    fn orphans_are_killed_and_the_debugger_stays() {
        let (shell, _stdin, _stdout, orphan) = shell_with_orphan();
        shell.kill_orphans();
        assert!(poll_until(LIMIT, || !is_alive(orphan)) && is_alive(shell.pid));
    }

    #[test]
    fn a_new_descendant_is_announced() {
        let (shell, mut stdin, _stdout) = Supervised::spawn(&Command::new("cmd.exe"), None).unwrap();
        let (announce, announced) = std::sync::mpsc::channel();
        shell.announce_descendants(move |pid| announce.send(pid).is_err());
        io::Write::write_all(&mut stdin, b"cmd.exe\r\n").unwrap();
        let mut pids = std::iter::from_fn(|| announced.recv_timeout(LIMIT).ok());
        assert!(pids.any(|pid| os::children(shell.pid).contains(&pid)));
    }

    #[test]
    fn everything_ends_with_the_debugger() {
        let (shell, _stdin, _stdout, orphan) = shell_with_orphan();
        kill_process(shell.pid);
        assert!(poll_until(LIMIT, || !is_alive(orphan)));
        assert!(shell.last_words().concat().contains("code 1"));
    }

    #[test]
    fn only_an_attached_debugger_outlives_our_handle() {
        for is_attached in [false, true] {
            let (shell, _stdin, _stdout) = Supervised::spawn(&Command::new("cmd.exe"), None).unwrap();
            let (pid, _keeps_number) = (shell.pid, shell._process.try_clone().unwrap());
            if is_attached {
                shell.set_attached(None);
            }
            drop(shell);
            let limit = if is_attached { Duration::from_millis(500) } else { LIMIT };
            assert_eq!(poll_until(limit, || !is_alive(pid)), !is_attached);
            kill_process(pid);
        }
    }
}
