//! Runs a debugger under a keeper: a small process of ours that outlives the server, even after SIGKILL, and
//! clears up behind it. The keeper adopts orphans, so a program cannot escape by daemonising.

use crate::model::{Confinement, Exit, Pid};
use crate::os::last_lines::keep_last_lines;
use crate::os::posix::{exit_of, kill_process, pause, send, unpause};
use crate::os::{
    CAN_REMOVE_BREAKPOINTS, LEAVES_BREAKPOINTS, adopt_orphans, children, cpu_seconds, is_debug_server, own_executable,
    poll_until, remove_breakpoints, spawn_confined, tree,
};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitCode, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tempfile::TempDir;

pub const ROLE: &str = "__keeper";
/// While this file is in the scratch folder, the debugger gets time to detach before it is killed. It holds the pid,
/// if the process is on this machine.
const ATTACHED: &str = "attached";
/// If this file is there, whatever the debugger launches is confined.
const CONFINEMENT: &str = "confinement.json";
const DEBUGGER_PID: &str = "debugger.pid";
const REAPED: &str = "keeper reaped ";

/// The server's handle on a debugger and its keeper.
pub struct Supervised {
    keeper: Mutex<Child>,
    keeper_pid: Pid,
    scratch: TempDir,
    stderr: Arc<Mutex<VecDeque<String>>>,
}

impl Supervised {
    /// Closing the returned stdin ends the debugger, the keeper and everything below them.
    pub fn spawn(debugger: &Command, confinement: Option<Confinement>) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let private = Permissions::from_mode(0o700);
        let scratch = tempfile::Builder::new().prefix("cpp-debugger-mcp-").permissions(private).tempdir()?;
        if let Some(confinement) = confinement {
            fs::write(scratch.path().join(CONFINEMENT), serde_json::to_vec(&confinement)?)?;
        }
        let mut command = Command::new(own_executable()?);
        command.arg(ROLE).arg(scratch.path()).arg(debugger.get_program()).args(debugger.get_args());
        for (name, value) in debugger.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // In the project folder, LLDB would import any Python file that has the name of one of its modules.
        command.current_dir(debugger.get_current_dir().unwrap_or(scratch.path())).env("TMPDIR", scratch.path());
        let mut keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(stdin), Some(stdout), Some(errors)) =
            (keeper.stdin.take(), keeper.stdout.take(), keeper.stderr.take())
        else {
            return Err(io::Error::other("the debugger has no pipes"));
        };
        let stderr = Arc::new(Mutex::new(VecDeque::new()));
        let kept = stderr.clone();
        std::thread::Builder::new().name("debugger-stderr".into()).spawn(move || keep_last_lines(errors, &kept))?;
        Ok((Self { keeper_pid: keeper.id(), keeper: Mutex::new(keeper), scratch, stderr }, stdin, stdout))
    }

    /// A private folder that is removed with the debugger.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// `None` stands for a remote process.
    pub fn set_attached(&self, pid: Option<Pid>) {
        let _ = fs::write(self.scratch().join(ATTACHED), pid.map(|pid| pid.to_string()).unwrap_or_default());
    }

    /// The system has no such news for us. On Linux the follower sees new descendants instead.
    pub fn announce_descendants(&self, _is_wanted: impl Fn(Pid) -> bool + Send + Sync + 'static) {}

    /// Only Windows needs it.
    pub fn start_held(&self, _invocation: &crate::model::Invocation) -> io::Result<Pid> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn debugger_pid(&self) -> Option<Pid> {
        fs::read_to_string(self.scratch().join(DEBUGGER_PID)).ok()?.parse().ok()
    }

    /// The processor time used for the debugger. The keeper answers a confined one's system calls, and LLDB leaves
    /// work to its server.
    pub fn seconds_of_work(&self) -> Option<f64> {
        let debugger = self.debugger_pid()?;
        let mut helpers = children(debugger);
        helpers.retain(|child| is_debug_server(*child));
        helpers.push(self.keeper_pid);
        Some(cpu_seconds(debugger)? + helpers.into_iter().filter_map(cpu_seconds).sum::<f64>())
    }

    /// Asks the debugger to give up what it is doing, as Ctrl-C would.
    pub fn interrupt_debugger(&self) {
        if let Some(pid) = self.debugger_pid() {
            send(pid, Signal::SIGINT);
        }
    }

    pub fn kill_debugger(&self) {
        if let Some(pid) = attached_pid(self.scratch()) {
            remove_breakpoints(pid);
        }
        if let Some(pid) = self.debugger_pid() {
            kill_process(pid);
        }
    }

    /// The launched processes whose parents have ended.
    pub fn orphans(&self) -> Vec<Pid> {
        let Some(debugger) = self.debugger_pid() else { return Vec::new() };
        children(self.keeper_pid).into_iter().filter(|pid| *pid != debugger).collect()
    }

    /// How an orphan ended, once the keeper has reaped it.
    pub fn exit_of_orphan(&self, pid: Pid) -> Option<Exit> {
        let prefix = format!("{REAPED}{pid} ");
        self.stderr.lock().iter().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).map(exit_of)
    }

    /// Whether the keeper has cleared up and gone within `limit`.
    pub fn wait(&self, limit: Duration) -> bool {
        poll_until(limit, || !matches!(self.keeper.lock().try_wait(), Ok(None)))
    }

    /// The last things that the debugger wrote to stderr, and how it ended.
    pub fn last_words(&self) -> Vec<String> {
        poll_until(Duration::from_millis(300), || Arc::strong_count(&self.stderr) == 1);
        self.stderr.lock().iter().filter(|line| !line.starts_with(REAPED)).cloned().collect()
    }
}

/// The keeper itself. Arguments: the scratch folder, the debugger, and the debugger's arguments.
pub fn main(args: &[OsString]) -> ExitCode {
    let [scratch, program, args @ ..] = args else { return ExitCode::FAILURE };
    let scratch = Path::new(scratch);
    // A session of its own keeps a signal to the client's process group from reaching the keeper or the debugger.
    let _ = nix::unistd::setsid();
    adopt_orphans();
    let left_by_itself = match spawn_debugger(program, args, scratch) {
        Ok(debugger) => supervise(debugger.id(), scratch),
        Err(error) => {
            say(format_args!("{error}"));
            true
        }
    };
    // A debugger that did not get to detach has left its breakpoints in the process, which would die of the first.
    let abandoned = if CAN_REMOVE_BREAKPOINTS && !left_by_itself { attached_pid(scratch) } else { None };
    if let Some(pid) = abandoned {
        pause(pid);
        remove_breakpoints(pid);
    }
    poll_until(Duration::from_secs(5), || {
        tree::below(std::process::id(), children).into_iter().for_each(kill_process);
        while reap(libc::WNOHANG).is_some() {}
        children(std::process::id()).is_empty()
    });
    if let Some(pid) = abandoned {
        unpause(pid);
    }
    unlock_folders(scratch);
    let _ = fs::remove_dir_all(scratch);
    ExitCode::SUCCESS
}

fn spawn_debugger(program: &OsString, args: &[OsString], scratch: &Path) -> io::Result<Child> {
    let mut debugger = Command::new(program);
    debugger.args(args);
    match fs::read(scratch.join(CONFINEMENT)) {
        Ok(text) => spawn_confined(debugger, scratch, serde_json::from_slice(&text)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => debugger.spawn(),
        Err(error) => Err(error),
    }
}

/// A confined run may have made folders that their owner cannot empty.
fn unlock_folders(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
}

fn attached_pid(scratch: &Path) -> Option<Pid> {
    fs::read_to_string(scratch.join(ATTACHED)).ok()?.parse().ok()
}

enum KeeperEvent {
    ServerGone,
    DebuggerEnded(Exit),
}

/// Returns when the debugger has ended, or has had its time to. Says whether it exited by itself.
fn supervise(debugger: Pid, scratch: &Path) -> bool {
    let _ = fs::write(scratch.join(DEBUGGER_PID), debugger.to_string());
    // The server learns of the debugger's death from the end of its stdout, so the keeper must not hold it open.
    if let Ok(null) = File::open("/dev/null") {
        let _ = nix::unistd::dup2_stdout(null);
    }
    let (ended, news) = mpsc::channel();
    let server_gone = ended.clone();
    std::thread::spawn(move || {
        while let Some((pid, status)) = reap(0) {
            if pid == debugger {
                let exit = exit_of(status);
                let verb = if matches!(exit, Exit::Signal(_)) { "was " } else { "" };
                say(format_args!("the debugger process {verb}{exit}"));
                let _ = ended.send(KeeperEvent::DebuggerEnded(exit));
                return;
            }
            say(format_args!("{REAPED}{pid} {status}"));
        }
    });
    std::thread::spawn(move || {
        wait_for_hangup();
        let _ = server_gone.send(KeeperEvent::ServerGone);
    });
    let last = match news.recv() {
        Ok(KeeperEvent::ServerGone) if scratch.join(ATTACHED).exists() => {
            if scratch.join(LEAVES_BREAKPOINTS).exists()
                && let Some(pid) = attached_pid(scratch)
            {
                remove_breakpoints(pid);
            }
            news.recv_timeout(Duration::from_secs(1)).or_else(|_| {
                // GDB reads no input during a foreground command, so it may not have seen the end of it.
                send(debugger, Signal::SIGTERM);
                news.recv_timeout(Duration::from_secs(10))
            })
        }
        first => first.map_err(Into::into),
    };
    matches!(last, Ok(KeeperEvent::DebuggerEnded(Exit::Code(_))))
}

/// The keeper shares the debugger's stdin and never reads it. It only watches for the server's end to close.
fn wait_for_hangup() {
    let stdin = io::stdin();
    let server = nix::unistd::getppid();
    loop {
        let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLHUP)];
        if poll(&mut watched, 1000u16).is_ok_and(|ready| ready > 0) || nix::unistd::getppid() != server {
            return;
        }
    }
}

fn reap(flags: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` is a valid place to write to. nix's wrapper fails on real-time signals.
        match unsafe { libc::waitpid(-1, &mut status, flags) } {
            pid @ 1.. => return Some((pid as Pid, status)),
            -1 if Errno::last() == Errno::EINTR => {}
            _ => return None,
        }
    }
}

/// Unlike `eprintln`, this does not panic when the server is gone.
fn say(message: std::fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
