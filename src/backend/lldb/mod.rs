//! LLDB, through a small Python bridge on its SB API. `docs/debuggers.md` says why not DAP or liblldb.

pub mod raw;
mod requests;

use super::wire::{Pending, Wire};
use super::*;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::process::Command;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("debug_bridge/", $name)))),*] };
}
const BRIDGE: [(&str, &str); 8] = sources![
    "__init__.py",
    "base.py",
    "breakpoints.py",
    "commands.py",
    "events.py",
    "inspection.py",
    "running.py",
    "targets.py"
];
/// Waits for one byte, which says that the bridge is in LLDB's working folder. Nothing else is sent until it answers.
const BOOTSTRAP: &str =
    "script import os,sys;os.read(0,1);sys.path.insert(0,os.getcwd());__import__('debug_bridge').main()";

pub struct Lldb {
    identity: Identity,
    wire: Arc<Wire<Value>>,
    fork_hook: Arc<Mutex<Option<ForkHook>>>,
}

fn request_line(token: u64, operation: &str, arguments: Value) -> String {
    format!("{}\n", json!({ "id": token, "op": operation, "args": arguments }))
}

fn checked(mut reply: Value) -> Result<Value> {
    match reply["error"].as_str() {
        Some(message) => Err(Error::Debugger(message.trim().trim_start_matches("error: ").to_owned())),
        None => Ok(reply["result"].take()),
    }
}

impl Lldb {
    pub fn start(path: &Path, setup: &Setup, sink: EventSink) -> Result<Self> {
        let mut command = Command::new(path);
        command.args(["-x", "-b", "-Q", "-o", BOOTSTRAP]).envs(&setup.env).env("PYTHONDONTWRITEBYTECODE", "1");
        for name in ["PYTHONHOME", "PYTHONPATH", "DEBUGINFOD_URLS", "LD_PRELOAD"] {
            command.env_remove(name);
        }
        command.envs(python_packages(path).map(|folder| ("PYTHONPATH", folder)));
        command.envs(search_path(path, setup).filter(|_| cfg!(target_os = "linux")).map(|folders| ("PATH", folders)));
        let (wire, stdout) = Wire::spawn(&command)?;
        let (fork_hook, sink) = (Arc::new(Mutex::new(None)), Arc::new(sink));
        let (reader_hook, death_sink) = (fork_hook.clone(), sink.clone());
        let written = write_bridge(wire.process.scratch());
        let hello = wire.send(|_| "\n".into());
        let on_line = move |wire: &Wire<Value>, line: &[u8]| on_line(wire, &reader_hook, &sink, line);
        wire.listen(stdout, on_line, move |cause| death_sink(Event::Died(cause)))?;
        let identity = Identity { kind: Kind::Lldb, label: String::new(), warning: None };
        let mut lldb = Self { identity, wire, fork_hook };
        written.context("cannot write to the temporary folder")?;

        let banner =
            lldb.wire.wait(hello).map_err(|error| Error::Refused(format!("its Python does not work ({error})")))?;
        let version = banner["result"]
            .as_str()
            .unwrap_or_default()
            .split([' ', '-', '\n'])
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        lldb.identity.label = format!("LLDB {}", version.unwrap_or("of unknown version"));
        let folder = std::env::current_dir().unwrap_or_default();
        let setup =
            json!({ "cwd": folder.to_string_lossy(), "init_file": setup.init_file, "quiet_signals": QUIET_SIGNALS });
        lldb.identity.warning =
            lldb.request("set_up", setup)?.as_str().map(|error| format!("--init-file failed: {error}"));
        Ok(lldb)
    }

    fn send(&self, operation: &str, arguments: Value) -> Pending<Value> {
        self.wire.send(|token| request_line(token, operation, arguments))
    }

    fn request(&self, operation: &str, arguments: Value) -> Result<Value> {
        checked(self.wire.wait(self.send(operation, arguments))?)
    }

    /// For a request that may call into the program or run a formatter, either of which can hang.
    fn request_within(&self, operation: &str, arguments: Value, limit: Duration) -> Result<Value> {
        let abort = || drop(self.send("abort", json!({})));
        match self.wire.wait_or_abort(self.send(operation, arguments), limit, &[&abort])? {
            (reply, true) => checked(reply).map_err(|_| call_timed_out(limit)),
            (reply, false) => checked(reply),
        }
    }
}

impl Drop for Lldb {
    fn drop(&mut self) {
        self.wire.hang_up();
    }
}

fn write_bridge(scratch: &Path) -> std::io::Result<()> {
    let package = scratch.join("debug_bridge");
    std::fs::create_dir(&package)?;
    BRIDGE.iter().try_for_each(|(name, source)| std::fs::write(package.join(name), source))
}

/// Debian's and Ubuntu's LLDB look for their Python module in a folder that does not exist. This finds the real one.
fn python_packages(lldb: &Path) -> Option<PathBuf> {
    let library = lldb.canonicalize().ok()?.parent()?.parent()?.join("lib");
    let pythons =
        library.read_dir().ok()?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    let mut folders =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name)));
    folders.find(|folder| folder.join("lldb/__init__.py").is_file())
}

/// LLDB's Python takes its library from beside the first `python3` on PATH, which must not be pyenv's or a project's.
fn search_path(lldb: &Path, setup: &Setup) -> Option<OsString> {
    let own = [lldb.canonicalize().ok()?.parent()?.to_owned(), "/usr/bin".into()];
    std::env::join_paths(own.into_iter().chain(std::env::split_paths(setup.env.get("PATH")?))).ok()
}

fn on_line(wire: &Wire<Value>, fork_hook: &Mutex<Option<ForkHook>>, sink: &EventSink, line: &[u8]) {
    let Ok(message) = serde_json::from_slice::<Value>(line) else { return };
    match message["event"].as_str() {
        Some("stopped") => sink(Event::Stopped(list(&message["halts"]).map(halt).collect())),
        Some("resumed") => sink(Event::Resumed),
        Some("exited") => sink(Event::Exited(exit(&message))),
        Some("stopping") => {
            fork_hook.lock().iter().for_each(|hook| hook(number(&message["pid"]) as Pid));
            wire.send(|token| request_line(token, "release", json!({})));
        }
        _ => drop(wire.reply(number(&message["id"]), message)),
    }
}

fn halt(fields: &Value) -> Halt {
    let ids = list(&fields["ids"]).map(|id| number(id) as u32);
    let detail = string(&fields["detail"]);
    let reason = match fields["reason"].as_str() {
        Some("breakpoint") => Reason::Hit(ids.map(NativeId::Breakpoint).collect()),
        Some("watchpoint") => Reason::Hit(ids.map(NativeId::Watchpoint).collect()),
        Some("done") => Reason::Done { returned: detail },
        Some("signal") => Reason::Signal(detail.unwrap_or_default()),
        Some("other") => Reason::Other(Anomaly::Reported(detail.unwrap_or_default())),
        _ => Reason::Incidental,
    };
    Halt { thread: number(&fields["thread"]) as ThreadId, pc: number(&fields["pc"]), reason }
}

fn exit(fields: &Value) -> Exit {
    match (string(&fields["signal"]), fields["code"].as_i64()) {
        (Some(name), _) => Exit::Signal(name),
        (_, Some(code)) => Exit::Code(code as i32),
        _ => Exit::Other(Ending::LostByDebugger(string(&fields["detail"]).unwrap_or_default())),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
