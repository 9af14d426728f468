//! Starting LLDB with the bridge in it, and sending the bridge requests.

use super::messages::{BridgeMessage, BridgeReply};
use crate::backend::common::QUIET_SIGNALS;
use crate::backend::wire::{Pending, Wire};
use crate::backend::{Backend, Event, EventSink, ForkHook, Halt, Identity, Setup};
use crate::model::{BackendError, DebuggerKind, Error, Result};
use crate::os::Supervised;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("debug_bridge/", $name)))),*] };
}
const BRIDGE: [(&str, &str); 10] = sources![
    "__init__.py",
    "base.py",
    "breakpoints.py",
    "bytecode.py",
    "commands.py",
    "events.py",
    "inspection.py",
    "running.py",
    "targets.py",
    "x86_64.py"
];
/// Waits for one byte, which says that the bridge is in LLDB's working folder. Nothing else is sent until it answers.
/// What the bridge imports has its bytecode in the usual place.
const BOOTSTRAP: &str = "script import os,sys;sys.pycache_prefix=None;os.read(0,1);\
     sys.path.insert(0,os.getcwd());__import__('debug_bridge').main()";

pub struct Lldb {
    identity: Identity,
    wire: Arc<Wire<BridgeReply>>,
    pub(super) fork_hook: Arc<Mutex<Option<ForkHook>>>,
}

fn request_line(token: u64, operation: &str, arguments: Value) -> String {
    format!("{}\n", json!({ "id": token, "op": operation, "args": arguments }))
}

impl Lldb {
    pub fn start(path: &Path, setup: &Setup, sink: EventSink) -> Result<Self> {
        let mut command = Command::new(path);
        command.args(["-x", "-b", "-Q", "-o", BOOTSTRAP]).envs(&setup.env).env("PYTHONDONTWRITEBYTECODE", "1");
        // Debian ships LLDB's module without bytecode, and compiling it is most of LLDB's start.
        match &setup.bytecode_cache {
            Some(folder) => command.env("PYTHONPYCACHEPREFIX", folder),
            None => command.env_remove("PYTHONPYCACHEPREFIX"),
        };
        for name in ["DEBUGINFOD_URLS", "LD_PRELOAD"] {
            command.env_remove(name);
        }
        // Elsewhere they are for another Python. On Windows they are how LLDB is shown the one that it was built for.
        if !cfg!(windows) {
            command.env_remove("PYTHONHOME").env_remove("PYTHONPATH");
        }
        if let Some(folder) = python_packages(path) {
            command.env("PYTHONPATH", folder);
        }
        if cfg!(target_os = "linux")
            && let Some(folders) = search_path(path, setup)
        {
            command.env("PATH", folders);
        }
        let (wire, stdout) = Wire::spawn(&command, setup.confinement)?;
        let written = write_bridge(wire.process.scratch());
        let hello = wire.send(|_| "\n".into());
        let fork_hook = Arc::new(Mutex::new(None));
        let sink = Arc::new(sink);
        let on_line = {
            let fork_hook = fork_hook.clone();
            let sink = sink.clone();
            move |wire: &Wire<BridgeReply>, line: &[u8]| on_line(wire, &fork_hook, &sink, line)
        };
        wire.listen(stdout, on_line, move |cause| sink(Event::Died(cause)))?;
        let identity =
            Identity { kind: DebuggerKind::Lldb, path: path.into(), label: String::new(), init_file_failure: None };
        let mut lldb = Self { identity, wire, fork_hook };
        // A debugger that exits at once takes its folder with it, and then its exit is the cause.
        if let Err(error) = written
            && error.kind() != std::io::ErrorKind::NotFound
        {
            return Err(BackendError::CannotWriteScratch(error.to_string()).into());
        }

        let banner: String = match lldb.wire.wait(hello) {
            Err(Error::Died(death)) => return Err(BackendError::BrokenPython(death).into()),
            reply => reply?.into_result("hello")?,
        };
        let version = banner.split([' ', '-', '\n']).find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        lldb.identity.label = format!("LLDB {}", version.unwrap_or("of unknown version"));
        let folder = std::env::current_dir().unwrap_or_default();
        let setup =
            json!({ "cwd": folder.to_string_lossy(), "init_file": setup.init_file, "quiet_signals": QUIET_SIGNALS });
        lldb.identity.init_file_failure = lldb.request("set_up", setup)?;
        Ok(lldb)
    }

    pub(super) fn send(&self, operation: &str, arguments: Value) -> Pending<BridgeReply> {
        self.wire.send(|token| request_line(token, operation, arguments))
    }

    pub(super) fn request<T: DeserializeOwned>(&self, operation: &str, arguments: Value) -> Result<T> {
        self.wire.wait(self.send(operation, arguments))?.into_result(operation)
    }

    /// For a request that may call into the program or run a formatter, either of which can hang.
    pub(super) fn request_within<T: DeserializeOwned>(
        &self,
        operation: &str,
        arguments: Value,
        limit: Duration,
    ) -> Result<T> {
        let abort = || drop(self.send("abort", json!({})));
        let (reply, aborted) = self.wire.wait_or_abort(self.send(operation, arguments), limit, &[&abort])?;
        match reply.into_result(operation) {
            Err(_) if aborted => Err(BackendError::EvaluationTimedOut(limit).into()),
            result => result,
        }
    }
}

impl Backend for Lldb {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn process(&self) -> &Supervised {
        &self.wire.process
    }

    fn hang_up(&self) {
        self.wire.hang_up();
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
    for (name, source) in BRIDGE {
        std::fs::write(package.join(name), source)?;
    }
    Ok(())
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

fn on_line(wire: &Wire<BridgeReply>, fork_hook: &Mutex<Option<ForkHook>>, sink: &EventSink, line: &[u8]) {
    match serde_json::from_slice(line) {
        Ok(BridgeMessage::Reply(reply)) => {
            wire.reply(reply.id, reply);
        }
        Ok(BridgeMessage::Stopping { pid }) => {
            if let Some(hook) = fork_hook.lock().as_ref() {
                hook(pid);
            }
            wire.send(|token| request_line(token, "release", json!({})));
        }
        Ok(BridgeMessage::Stopped { halts }) => sink(Event::Stopped(halts.into_iter().map(Halt::from).collect())),
        Ok(BridgeMessage::Resumed {}) => sink(Event::Resumed),
        Ok(BridgeMessage::Exited(exit)) => sink(Event::Exited(exit.into())),
        // LLDB itself prints a little before the bridge has started.
        Err(error) => tracing::debug!("not a message of the bridge: {error}"),
    }
}
