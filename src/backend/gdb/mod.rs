//! GDB, over MI3.

mod events;
mod launch;
pub mod mi;
pub mod raw;
mod requests;

use super::wire::{Pending, Wire};
use super::*;
use crate::os;
use events::{Known, Reply};
use parking_lot::Mutex;
use std::process::Command;

const SETTINGS: &[&str] = &[
    "mi-async on",
    "confirm off",
    "width 0",
    "height 0",
    "breakpoint pending on",
    // Otherwise GDB takes every breakpoint out at each stop and puts it back at each resume.
    "breakpoint always-inserted on",
    // With it, a signal that comes as a thread leaves a breakpoint makes a second hit of it.
    "displaced-stepping off",
    "debuginfod enabled off",
    "auto-load safe-path $debugdir:$datadir/auto-load:/usr/share/gdb/auto-load",
    "auto-load scripts-directory $debugdir:$datadir/auto-load:/usr/share/gdb/auto-load",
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

/// The file that holds a raw command of several lines.
const SCRIPT_NAME: &str = "script.gdb";

pub struct Gdb {
    identity: Identity,
    major_version: u32,
    wire: Arc<Wire<Reply>>,
    known: Arc<Mutex<Known>>,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    register_names: Vec<String>,
    fork_catchpoints: Vec<u32>,
    is_remote: bool,
    /// The only thread that runs, if the others are locked.
    sole_thread: Option<ThreadId>,
    /// The last command that could resume the program was a raw one.
    is_in_foreground: bool,
    /// Where GDB would look for detached debug info, if we let it.
    debug_folders: String,
}

fn console(command: &str) -> String {
    format!("-interpreter-exec console {}", mi::quote(command))
}

/// The options that make a command act on `frame`.
fn at(frame: impl Into<Option<FrameRef>>) -> String {
    frame.into().map(|frame| format!("--thread {} --frame {}", frame.thread, frame.index)).unwrap_or_default()
}

fn quote_path(path: &Path) -> String {
    mi::quote(&path.to_string_lossy())
}

fn checked(reply: Reply) -> Result<Reply> {
    if reply.class != "error" {
        return Ok(reply);
    }
    let message = reply.fields.text("msg").unwrap_or_default();
    Err(Error::Debugger(if message.contains("Command aborted") {
        // With this message, the cause is on the log stream.
        reply.log.trim().replace('\n', " ")
    } else if let Some((place, cause)) = message.split_once(": Error in sourced command file:\n") {
        let place = place
            .rsplit_once(':')
            .filter(|(file, _)| file.contains(SCRIPT_NAME))
            .map_or(place.to_owned(), |(_, line)| format!("line {line}"));
        let printed = Some(&reply.console)
            .filter(|text| !text.is_empty())
            .map(|text| format!("\nbefore that it printed:\n{text}"));
        format!("{place}: {cause}{}", printed.unwrap_or_default())
    } else {
        message
    }))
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
        let (wire, stdout) = Wire::spawn(&command)?;
        let (known, sink) = (Arc::new(Mutex::new(Known::default())), Arc::new(sink));
        let (reader_known, death_sink) = (known.clone(), sink.clone());
        let on_line = move |wire: &Wire<Reply>, line: &[u8]| events::on_line(wire, &reader_known, &sink, line);
        wire.listen(stdout, on_line, move |cause| death_sink(Event::Died(cause)))?;
        let identity = Identity { kind: Kind::Gdb, label: String::new(), warning: None };
        let mut gdb = Self { identity, major_version: 0, wire, known, session: Mutex::default() };

        // Replies are not awaited: older versions lack some of these settings.
        SETTINGS.iter().for_each(|setting| drop(gdb.send(&format!("-gdb-set {setting}"))));
        gdb.session.lock().debug_folders =
            gdb.request("-gdb-show debug-file-directory")?.fields.text("value").unwrap_or_default();
        gdb.send("-gdb-set debug-file-directory /nonexistent");
        gdb.send("-enable-pretty-printing");
        gdb.send(&console(&format!("handle {} nostop noprint pass", QUIET_SIGNALS.join(" "))));
        gdb.send(&console("handle SIGINT SIGCHLD stop print pass"));
        gdb.send(&console("handle SIGSTOP stop print nopass"));
        if let Ok(folder) = std::env::current_dir() {
            gdb.send(&format!("-environment-cd {}", quote_path(&folder)));
        }
        let banner = gdb.request("-gdb-version")?.console;
        let version = banner
            .lines()
            .next()
            .and_then(|line| line.rsplit([' ', ')']).find(|word| word.starts_with(|c: char| c.is_ascii_digit())));
        gdb.identity.label = format!("GDB {}", version.context("it does not answer as GDB does")?);
        gdb.major_version = version.and_then(|version| version.split('.').next()?.parse().ok()).unwrap_or(0);
        if let Some(file) = &setup.init_file {
            let sourced = gdb.request(&console(&format!("source {}", file.display())));
            gdb.identity.warning = sourced.err().map(|error| format!("--init-file failed: {error}"));
        }
        Ok(gdb)
    }

    fn send(&self, command: &str) -> Pending<Reply> {
        self.wire.send(|token| format!("{token}{command}\n"))
    }

    fn request(&self, command: &str) -> Result<Reply> {
        checked(self.wire.wait(self.send(command))?)
    }

    /// Runs `work` with stop records kept from the event stream, and returns the last of them.
    fn without_stops<T>(&self, work: impl FnOnce() -> T) -> (T, Option<Halt>) {
        let mut known = self.known.lock();
        (known.swallow_stops, known.swallowed) = (true, None);
        drop(known);
        let result = work();
        let mut known = self.known.lock();
        known.swallow_stops = false;
        (result, known.swallowed.take())
    }

    /// For a command that may call into the program or run a printer, either of which can hang.
    fn request_within(&self, command: &str, limit: Duration) -> Result<Reply> {
        // A hung call ignores `-exec-interrupt`, and only a signal to the program ends it.
        let local_pid = || self.known.lock().pid.filter(|_| !self.session.lock().is_remote);
        let stop_call = || local_pid().into_iter().for_each(|pid| _ = os::pause(pid));
        let stop_gdb = || self.wire.process.interrupt_debugger();
        let (waited, halt) =
            self.without_stops(|| self.wire.wait_or_abort(self.send(command), limit, &[&stop_call, &stop_gdb]));
        let (reply, aborted) = waited?;
        if aborted {
            local_pid().into_iter().for_each(os::withdraw_pause);
        }
        match (checked(reply), halt.map(|halt| halt.reason)) {
            (Err(_), _) if aborted => Err(call_timed_out(limit)),
            // GDB 13 does not name the signal.
            (Err(Error::Debugger(message)), Some(Reason::Signal(name))) => {
                Err(Error::Debugger(message.replace("was signaled", &format!("received {name}"))))
            }
            (reply, _) => reply,
        }
    }

    /// For a command that may call a function. GDB unwinds a call that crashed, but not one that hit a breakpoint.
    fn request_calling(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<Reply> {
        let message = match self.request_within(command, limit) {
            Err(Error::Debugger(message)) if message.contains("while in a function called from GDB") => message,
            reply => return reply,
        };
        if self.known.lock().pid.is_none() {
            refuse!("the call ended the program");
        }
        let thread = frame.map_or(1, |frame| frame.thread);
        if let Some(dummy) =
            self.frames(thread, 0, 200)?.iter().find(|frame| frame.name() == "<function called from gdb>")
        {
            let callee = FrameRef { thread, index: dummy.index.saturating_sub(1) };
            self.without_stops(|| self.request(&format!("-interpreter-exec {} console return", at(callee)))).0?;
        }
        let first_line = message.lines().next().unwrap_or_default();
        refuse!("the call did not return, and was unwound; the frame is as it was. {first_line}")
    }

    /// Keeps a called function from stopping at breakpoints, as LLDB does.
    fn without_breakpoints<T>(&self, work: impl FnOnce() -> T) -> T {
        let numbers: Vec<String> = self.known.lock().bound_breakpoints().map(|number| number.to_string()).collect();
        let switch = |command: &str| {
            numbers.chunks(500).for_each(|numbers| drop(self.send(&format!("{command} {}", numbers.join(" ")))))
        };
        switch("-break-disable");
        let result = work();
        switch("-break-enable");
        result
    }

    /// For a command that gives GDB a stopped process.
    fn take_process(&self, command: &str) -> Result<ThreadId> {
        self.session.lock().register_names.clear();
        let (taken, _) = self.without_stops(|| {
            self.request(command)?;
            // The stop of an attach comes after its reply.
            let stopped = || self.request("-stack-info-frame").is_ok() && !self.known.lock().running;
            os::poll_until(Duration::from_secs(10), stopped);
            self.request("-thread-list-ids")
        });
        Ok(taken?.fields.number("current-thread-id").context("the target has no process")? as ThreadId)
    }

    fn selected_frame(&self) -> Option<FrameRef> {
        let thread = self.request("-thread-list-ids").ok()?.fields.number("current-thread-id")? as ThreadId;
        Some(FrameRef {
            thread,
            index: self.request("-stack-info-frame").ok()?.fields.get("frame").number("level")? as usize,
        })
    }
}

impl Drop for Gdb {
    fn drop(&mut self) {
        self.wire.hang_up();
    }
}
