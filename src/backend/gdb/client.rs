//! Starting GDB, and sending it commands.

use super::events::{MiReply, Observed};
use super::mi;
use crate::backend::common::QUIET_SIGNALS;
use crate::backend::wire::{Pending, Wire};
use crate::backend::{Backend, Event, EventSink, Halt, Identity, Setup};
use crate::model::{BackendError, DebuggerKind, Error, FrameRef, Result, ScriptPlace, ThreadId};
use crate::os::{self, Supervised};
use parking_lot::Mutex;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

const SETTINGS: &[&str] = &[
    "mi-async on",
    "confirm off",
    "width 0",
    "height 0",
    // 18 has colours in its error messages, and emoji in its log.
    "style enabled off",
    "breakpoint pending on",
    // Otherwise GDB takes every breakpoint out at each stop and puts it back at each resume.
    "breakpoint always-inserted on",
    // With it, a signal that comes as a thread leaves a breakpoint makes a second hit of it.
    "displaced-stepping off",
    "debuginfod enabled off",
    "backtrace past-main on",
    "unwindonsignal on",
    "print object on",
    "print static-members off",
    "print elements 100",
    "print max-depth 4",
    // Stop records would otherwise run printers on arguments, which can hang on garbage.
    "print frame-arguments none",
    "print entry-values no",
    "print thread-events off",
    "print inferior-events off",
    "record full stop-at-limit off",
];

const AUTO_LOAD_FOLDERS: [&str; 3] = ["$debugdir", "$datadir/auto-load", "/usr/share/gdb/auto-load"];
/// The file that holds a raw command of several lines.
pub const SCRIPT_NAME: &str = "script.gdb";

pub struct Gdb {
    identity: Identity,
    pub(super) major_version: u32,
    pub(super) wire: Arc<Wire<MiReply>>,
    pub(super) observed: Arc<Mutex<Observed>>,
    pub(super) state: Mutex<RequestState>,
    /// Questions that were sent ahead of time. Any other command may change their answers.
    foreseen: Mutex<Vec<(String, Pending<MiReply>)>>,
}

/// What one request leaves for the next to know.
#[derive(Default)]
pub struct RequestState {
    pub register_names: Vec<String>,
    pub fork_catchpoints: Vec<u32>,
    /// The only thread that runs, if the others are locked.
    pub sole_thread: Option<ThreadId>,
    /// The last command that could resume the program was a raw one.
    pub is_in_foreground: bool,
    /// Where GDB would look for detached debug info, if we let it.
    pub debug_folders: String,
    /// The program, if GDB was given a link to it.
    pub linked_program: Option<std::path::PathBuf>,
}

pub fn console(command: &str) -> String {
    format!("-interpreter-exec console {}", mi::quote(command))
}

pub fn console_at(frame: impl Into<Option<FrameRef>>, command: &str) -> String {
    format!("-interpreter-exec {} console {}", at(frame), mi::quote(command))
}

/// The options that make a command act on `frame`.
pub fn at(frame: impl Into<Option<FrameRef>>) -> String {
    frame.into().map(|frame| format!("--thread {} --frame {}", frame.thread, frame.index)).unwrap_or_default()
}

pub fn quote_path(path: &Path) -> String {
    mi::quote(&path.to_string_lossy())
}

pub fn checked(reply: MiReply) -> Result<MiReply> {
    if reply.class != "error" {
        return Ok(reply);
    }
    let message = reply.fields.text("msg").unwrap_or_default();
    if message.contains("Command aborted") {
        // With this message, the cause is on the log stream.
        return Err(Error::Debugger(reply.log.trim().replace('\n', " ")));
    }
    let Some((place, cause)) = message.split_once(": Error in sourced command file:\n") else {
        return Err(Error::Debugger(message));
    };
    Err(BackendError::ScriptFailed { place: script_place(place), cause: cause.into(), printed: reply.console }.into())
}

fn script_place(place: &str) -> ScriptPlace {
    if let Some((file, line)) = place.rsplit_once(':')
        && file.contains(SCRIPT_NAME)
        && let Ok(line) = line.parse()
    {
        return ScriptPlace::Line(line);
    }
    ScriptPlace::Elsewhere(place.into())
}

fn version_in(banner: &str) -> Option<&str> {
    banner.lines().next()?.rsplit([' ', ')']).find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

impl Gdb {
    pub fn start(path: &Path, setup: &Setup, sink: EventSink) -> Result<Self> {
        let mut command = Command::new(path);
        command
            .args(["-nx", "-q", "--interpreter=mi3"])
            .envs(&setup.env)
            .env("LC_ALL", "C.UTF-8")
            .env("SHELL", "/bin/sh");
        for name in ["PYTHONHOME", "PYTHONPATH", "LANGUAGE", "DEBUGINFOD_URLS", "LD_PRELOAD"] {
            command.env_remove(name);
        }
        let (wire, stdout) = Wire::spawn(&command, setup.confinement)?;
        let observed = Arc::new(Mutex::new(Observed::default()));
        let sink = Arc::new(sink);
        let on_line = {
            let observed = observed.clone();
            let sink = sink.clone();
            move |wire: &Wire<MiReply>, line: &[u8]| {
                observed.lock().on_line(line, &**sink, |token, reply| wire.reply(token, reply));
            }
        };
        wire.listen(stdout, on_line, move |cause| sink(Event::Died(cause)))?;
        let identity =
            Identity { kind: DebuggerKind::Gdb, path: path.into(), label: String::new(), init_file_failure: None };
        let mut gdb =
            Self { identity, major_version: 0, wire, observed, state: Mutex::default(), foreseen: Mutex::default() };
        gdb.configure()?;

        let banner = gdb.request("-gdb-version")?.console;
        let version = version_in(&banner).ok_or(BackendError::NotGdb)?;
        gdb.identity.label = format!("GDB {version}");
        gdb.major_version = version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
        if let Some(file) = &setup.init_file {
            match gdb.request(&console(&format!("source {}", file.display()))) {
                Ok(_) => {}
                Err(died @ Error::Died(_)) => return Err(died),
                Err(error) => gdb.identity.init_file_failure = Some(error.to_string()),
            }
        }
        Ok(gdb)
    }

    fn configure(&self) -> Result<()> {
        // Replies are not awaited: older versions lack some of these settings.
        for setting in SETTINGS {
            self.send(&format!("-gdb-set {setting}"));
        }
        let folders = AUTO_LOAD_FOLDERS.join(if cfg!(windows) { ";" } else { ":" });
        for setting in ["safe-path", "scripts-directory"] {
            self.send(&format!("-gdb-set auto-load {setting} {folders}"));
        }
        let folders = self.setting("debug-file-directory")?;
        self.state.lock().debug_folders = folders;
        self.send("-gdb-set debug-file-directory /nonexistent");
        self.send("-enable-pretty-printing");
        self.send(&console(&format!("handle {} nostop noprint pass", QUIET_SIGNALS.join(" "))));
        self.send(&console("handle SIGINT SIGCHLD stop print pass"));
        self.send(&console("handle SIGSTOP stop print nopass"));
        if let Ok(folder) = std::env::current_dir() {
            self.send(&format!("-environment-cd {}", quote_path(&folder)));
        }
        Ok(())
    }

    pub(super) fn send(&self, command: &str) -> Pending<MiReply> {
        let mut foreseen = self.foreseen.lock();
        if let Some(at) = foreseen.iter().position(|(question, _)| question == command) {
            return foreseen.swap_remove(at).1;
        }
        foreseen.clear();
        self.wire.send(|token| format!("{token}{command}\n"))
    }

    pub(super) fn ask_ahead(&self, questions: Vec<String>) {
        let answers: Vec<_> = questions.iter().map(|question| self.send(question)).collect();
        *self.foreseen.lock() = questions.into_iter().zip(answers).collect();
    }

    pub(super) fn request(&self, command: &str) -> Result<MiReply> {
        checked(self.wire.wait(self.send(command))?)
    }

    /// For a command whose reply says only that it worked.
    pub(super) fn execute(&self, command: &str) -> Result<()> {
        self.request(command)?;
        Ok(())
    }

    pub(super) fn setting(&self, name: &str) -> Result<String> {
        Ok(self.request(&format!("-gdb-show {name}"))?.fields.text("value").unwrap_or_default())
    }

    pub(super) fn value_of(&self, frame: impl Into<Option<FrameRef>>, expression: &str) -> Result<String> {
        let reply = self.request(&format!("-data-evaluate-expression {} {}", at(frame), mi::quote(expression)))?;
        Ok(reply.fields.text("value").unwrap_or_default())
    }

    /// Runs `work` with stop records kept from the event stream, and returns the last of them.
    pub(super) fn without_stops<T>(&self, work: impl FnOnce() -> T) -> (T, Option<Halt>) {
        let mut observed = self.observed.lock();
        observed.swallow_stops = true;
        observed.swallowed = None;
        drop(observed);
        let swallowing = scopeguard::guard((), |()| self.observed.lock().swallow_stops = false);
        let result = work();
        drop(swallowing);
        (result, self.observed.lock().swallowed.take())
    }
}

impl Backend for Gdb {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn process(&self) -> &Supervised {
        &self.wire.process
    }

    fn hang_up(&self) {
        // The keeper does the same, for when the server is killed, but then it has to be quicker than GDB.
        let pid = self.observed.lock().pid;
        if let Some(pid) = pid
            && self.process().scratch().join(os::LEAVES_BREAKPOINTS).exists()
        {
            os::remove_breakpoints(pid);
        }
        self.wire.hang_up();
    }
}

impl Drop for Gdb {
    fn drop(&mut self) {
        self.wire.hang_up();
    }
}
