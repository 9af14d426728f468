//! `doctor`: really debugs a tiny program with each debugger, and gives the fix for what fails.

use super::console::print;
use crate::instance::{Config, Registry};
use crate::model::DebuggerKind;
use crate::os;
use crate::render::Markers;
use crate::render::advice::ToolName::{self, Continue, Launch, SetWatchpoint, Start, ValueHistory};
use crate::tools::{Context, Server, TOOLS, ToolResult};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const PROGRAM: &str =
    "int total;\nint add(int n) {\n  total += n;\n  return total;\n}\nint main(void) {\n  return add(42) - 42;\n}\n";

fn compile(folder: &Path, config: &Config) -> Option<PathBuf> {
    let program = folder.join(format!("tiny{}", std::env::consts::EXE_SUFFIX));
    std::fs::write(folder.join("tiny.c"), PROGRAM).ok()?;
    for name in ["cc", "gcc", "clang"] {
        let Ok(compiler) = which::which_in(name, Some(&config.finder.search_path), folder) else { continue };
        let output =
            Command::new(compiler).args(["-g", "-O0", "tiny.c", "-o"]).arg(&program).current_dir(folder).output();
        if output.is_ok_and(|output| output.status.success()) {
            return Some(program);
        }
    }
    None
}

/// Makes a call whose reply must have `wanted` in it, as a user would read it. An error is what it said instead.
fn expect(server: &Server, tool: ToolName, arguments: Value, wanted: &str) -> Result<(), String> {
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    let reply = server.call(tool.as_str(), arguments).map_err(|failure| failure.to_string())?;
    if !reply.is_error && reply.text.contains(wanted) { Ok(()) } else { Err(reply.content.headline) }
}

fn watch_a_write(server: &Server) -> Result<(), String> {
    expect(server, SetWatchpoint, json!({ "variable": "total" }), "watchpoint")?;
    expect(server, Continue, json!({}), "total = 42 (was 0)")
}

/// Prints one check. Returns whether it passed.
fn check(what: &str, outcome: Result<(), String>, fix: &str) -> bool {
    match &outcome {
        Ok(()) => print(format_args!("  ok    {what}")),
        Err(problem) if fix.is_empty() => print(format_args!("  FAIL  {what}: {problem}")),
        Err(problem) => print(format_args!("  FAIL  {what}: {problem}\n        fix: {fix}")),
    }
    outcome.is_ok()
}

/// Whether the debugger can do a whole job.
fn examine(kind: DebuggerKind, config: &Config, program: Option<&Path>) -> bool {
    let Some(path) = config.finder.candidates(kind).into_iter().next() else {
        print(format_args!("{}: not found\n        to get it: {}", kind.name(), kind.how_to_install()));
        return false;
    };
    let config = Config { backend: Some(kind), run_timeout: Duration::from_secs(20), ..config.clone() };
    let server = Server::new(Registry::new(config), TOOLS.iter().collect(), Markers::En, 8000);
    scopeguard::defer! {
        server.registry.end_all(Duration::from_secs(3));
    }
    let started = expect(&server, Start, json!({}), "started");
    let label = server
        .registry
        .main()
        .status()
        .backend
        .map_or(kind.name().to_owned(), |backend| backend.identity().label.clone());
    print(format_args!("{label}: {}", path.display()));
    let not_allowed =
        if cfg!(target_os = "macos") { "run `sudo DevToolsSecurity -enable` to switch developer mode on" } else { "" };
    if !check("starts", started, "") {
        return false;
    }
    let Some(program) = program else {
        let arguments = json!({ "program": std::env::current_exe().unwrap_or_default(), "args": ["--version"] });
        return check("runs a program", expect(&server, Launch, arguments, "code 0"), not_allowed);
    };
    let stopped = expect(&server, Launch, json!({ "program": program, "breakpoints": ["tiny.c:3"] }), "n = 42");
    if !check("stops at a breakpoint and reads a value", stopped, not_allowed) {
        return false;
    }
    let no_registers = format!(
        "this machine has no debug registers, as under some emulators and sandboxes; only {SetWatchpoint} and {ValueHistory} need them"
    );
    check("hardware watchpoints", watch_a_write(&server), &no_registers);
    true
}

pub fn run(config: &Config) -> ToolResult<u8> {
    let folder =
        tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
    let program = compile(folder.path(), config);
    if program.is_none() {
        print("No C compiler (cc, gcc or clang) was found, so only starting a program is checked.");
    }
    let mut any_works = false;
    for kind in [DebuggerKind::Lldb, DebuggerKind::Gdb] {
        if config.backend.is_none_or(|pinned| pinned == kind) {
            any_works |= examine(kind, config, program.as_deref());
        }
    }
    if let Some(restriction) = os::attach_obstacle() {
        print(format_args!("Attaching to other processes is restricted: {restriction}"));
    }
    print(if any_works { "Ready to debug." } else { "No debugger works; see above." });
    Ok(u8::from(!any_works))
}
