//! `doctor`: really debugs a tiny program with each debugger, and gives the fix for what fails.

use super::print;
use crate::backend::Kind;
use crate::instance::{Config, Registry};
use crate::model::{Context, Result};
use crate::os;
use crate::render::Markers;
use crate::tools::{Server, TOOLS};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const PROGRAM: &str =
    "int total;\nint add(int n) {\n  total += n;\n  return total;\n}\nint main(void) {\n  return add(42) - 42;\n}\n";

fn compile(folder: &Path, config: &Config) -> Option<PathBuf> {
    let program = folder.join(format!("tiny{}", std::env::consts::EXE_SUFFIX));
    std::fs::write(folder.join("tiny.c"), PROGRAM).ok()?;
    let works = |compiler: PathBuf| {
        Command::new(compiler)
            .args(["-g", "-O0", "tiny.c", "-o"])
            .arg(&program)
            .current_dir(folder)
            .output()
            .is_ok_and(|output| output.status.success())
    };
    ["cc", "gcc", "clang"]
        .into_iter()
        .filter_map(|name| which::which_in(name, Some(&config.finder.search_path), folder).ok())
        .any(works)
        .then_some(program)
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
fn examine(kind: Kind, config: &Config, program: Option<&Path>) -> bool {
    let Some(path) = config.finder.candidates(kind).into_iter().next() else {
        print(format_args!("{}: not found\n        to get it: {}", kind.name(), kind.how_to_install()));
        return false;
    };
    let config = Config { backend: Some(kind), run_timeout: Duration::from_secs(20), ..config.clone() };
    let server = Server::new(Registry::new(config), TOOLS.iter().collect(), Markers::En, 8000);
    let expect = |tool: &str, arguments: Value, wanted: &str| {
        let reply =
            server.call(tool, arguments.as_object().cloned().unwrap_or_default()).map_err(|error| error.to_string())?;
        if !reply.is_error && reply.text.contains(wanted) { Ok(()) } else { Err(reply.content.headline) }
    };
    let started = expect("debug_start", json!({}), "started");
    let label = server
        .registry
        .main()
        .status()
        .backend
        .map_or(kind.name().to_owned(), |backend| backend.identity().label.clone());
    print(format_args!("{label}: {}", path.display()));
    let not_allowed =
        if cfg!(target_os = "macos") { "run `sudo DevToolsSecurity -enable` to switch developer mode on" } else { "" };
    let works = check("starts", started, "")
        && match program {
            Some(program) => check(
                "stops at a breakpoint and reads a value",
                expect("debug_launch", json!({ "program": program, "breakpoints": ["tiny.c:3"] }), "n = 42"),
                not_allowed,
            ),
            None => check(
                "runs a program",
                expect(
                    "debug_launch",
                    json!({ "program": std::env::current_exe().unwrap_or_default(), "args": ["--version"] }),
                    "code 0",
                ),
                not_allowed,
            ),
        };
    if works && program.is_some() {
        let watched = expect("debug_set_watchpoint", json!({ "variable": "total" }), "watchpoint")
            .and_then(|()| expect("debug_continue", json!({}), "total = 42 (was 0)"));
        check(
            "hardware watchpoints",
            watched,
            "this machine has no debug registers, as under some emulators and sandboxes; only debug_set_watchpoint and debug_value_history need them",
        );
    }
    server.registry.end_all(Duration::from_secs(3));
    works
}

pub fn run(config: &Config) -> Result<u8> {
    let folder =
        tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
    let program = compile(folder.path(), config);
    if program.is_none() {
        print("No C compiler (cc, gcc or clang) was found, so only starting a program is checked.");
    }
    let kinds = [Kind::Lldb, Kind::Gdb].into_iter().filter(|kind| config.backend.is_none_or(|pinned| pinned == *kind));
    let working = kinds.filter(|kind| examine(*kind, config, program.as_deref())).count();
    os::attach_restriction()
        .into_iter()
        .for_each(|restriction| print(format_args!("Attaching to other processes is restricted: {restriction}")));
    print(if working > 0 { "Ready to debug." } else { "No debugger works; see above." });
    Ok(u8::from(working == 0))
}
