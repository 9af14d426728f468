//! `doctor`: really debugs a tiny program with each debugger, and gives the fix for what fails.

mod sample;
mod trials;

use super::console::print;
use crate::backend::memcheck::Valgrind;
use crate::instance::{Config, Registry};
use crate::model::DebuggerKind;
use crate::os;
use crate::render::Markers;
use crate::render::advice::ToolName::{Launch, SetWatchpoint, Start, ValueHistory};
use crate::tools::{Context, Server, TOOLS, ToolResult};
use sample::Sample;
use serde_json::json;
use std::env::consts::{ARCH, OS};
use std::time::Duration;
use trials::{PATIENCE, Tried, expect};

#[derive(Default)]
struct Checklist {
    /// Failures for which we know no fix.
    unexplained: usize,
}

impl Checklist {
    /// Prints one check. Returns whether it passed.
    fn check(&mut self, what: &str, outcome: Tried, fix: Option<String>) -> bool {
        let Err(problem) = outcome else {
            print(format_args!("  ok    {what}"));
            return true;
        };
        print(format_args!("  FAIL  {what}: {}", problem.replace('\n', "\n        ")));
        match fix {
            Some(fix) => print(format_args!("        fix: {fix}")),
            None => self.unexplained += 1,
        }
        false
    }

    /// Whether the debugger can launch a program and stop it.
    fn examine(&mut self, kind: DebuggerKind, config: &Config, sample: Option<&Sample>) -> bool {
        let Some(path) = config.finder.candidates(kind).into_iter().next() else {
            print(format_args!("{}: not found\n        to get it: {}", kind.name(), kind.how_to_install()));
            return false;
        };
        let config = Config { backend: Some(kind), run_timeout: PATIENCE, ..config.clone() };
        let server = Server::new(Registry::new(config), TOOLS.iter().collect(), Markers::En, 8000);
        scopeguard::defer! {
            server.registry.end_all(Duration::from_secs(3));
        }
        let started = expect(&server, Start, json!({}), &["started"]);
        let backend = server.registry.main().status().backend;
        // If the first candidate fails, a later one may have started.
        let identity = backend.as_ref().map(|backend| backend.identity());
        let (label, path) = identity.map_or((kind.name(), &path), |identity| (&identity.label, &identity.path));
        print(format_args!("{label}: {}", path.display()));
        if !self.check("starts", started, None) {
            return false;
        }
        let not_allowed = cfg!(target_os = "macos")
            .then(|| "run `sudo DevToolsSecurity -enable` to switch developer mode on".to_owned());
        let Some(sample) = sample else {
            let arguments = json!({ "program": std::env::current_exe().unwrap_or_default(), "args": ["--version"] });
            return self.check("runs a program", expect(&server, Launch, arguments, &["code 0"]), not_allowed);
        };
        if !self.check("stops at a breakpoint and reads a value", trials::breakpoint(&server, sample), not_allowed) {
            return false;
        }
        let no_registers = format!(
            "this machine has no debug registers, as under some emulators and sandboxes; only {SetWatchpoint} and {ValueHistory} need them"
        );
        self.check("hardware watchpoints", trials::watchpoint(&server), Some(no_registers));
        self.check("stdin, stdout and stderr", trials::streams(&server, sample), None);
        self.check("interrupts a loop", trials::interrupt(&server, sample), None);
        self.check("a crash, with its address and the last output", trials::crash(&server, sample), None);
        if sample.is_cpp {
            self.check("an uncaught exception, after a caught one", trials::exception(&server, sample), None);
        }
        if Valgrind::find(&server.registry.config().finder.search_path).is_ok() {
            self.check("stops at a bad access under Valgrind", trials::memory_error(&server, sample), None);
        }
        let restriction = os::attach_obstacle().map(|obstacle| obstacle.to_string());
        self.check("attaches and detaches", trials::attach(&server, sample), restriction);
        true
    }
}

pub fn run(config: &Config) -> ToolResult<u8> {
    let folder =
        tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
    print(format_args!("{} {} on {OS}, {ARCH}", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")));
    let sample = Sample::build(folder.path(), config);
    match &sample {
        Ok(sample) => print(format_args!("Compiler: {}", sample.compiler.display())),
        Err(why) => print(format_args!("{why}, so only starting a program is checked.")),
    }
    let mut checklist = Checklist::default();
    let mut any_works = false;
    for kind in [DebuggerKind::Lldb, DebuggerKind::Gdb] {
        if config.backend.is_none_or(|pinned| pinned == kind) {
            any_works |= checklist.examine(kind, config, sample.as_ref().ok());
        }
    }
    if let Err(why) = Valgrind::find(&config.finder.search_path) {
        print(format_args!("Optional: {why}"));
    }
    if let Some(restriction) = os::attach_obstacle() {
        print(format_args!("Attaching to other processes is restricted: {restriction}"));
    }
    if checklist.unexplained > 0 {
        print("If a failure names no remedy, please paste all of this into a bug report.");
    }
    print(if any_works { "Ready to debug." } else { "No debugger works; see above." });
    Ok(u8::from(!any_works))
}
