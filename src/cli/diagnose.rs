//! `diagnose`: the report that an agent gets, for a person or a CI job.

use super::console::print;
use crate::control::Request;
use crate::instance::Status;
use crate::investigate::{Evidence, FindingKind};
use crate::model::text::one_line;
use crate::model::{Exit, Frame, Mode, Pid, State};
use crate::render::advice::ToolName::{self, Attach, Diagnose, GetPendingOutput, Launch};
use crate::render::{LineKind, Text, TextLine, findings};
use crate::symbols::CoreFile;
use crate::tools::{Context, Failure, Reply, Server, ToolResult, refuse};
use serde_json::{Value, json};
use std::cell::LazyCell;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

pub const EXIT_CODES: &str = "Exit codes:
  0  the program exited with code 0, or nothing was found in the core file or process
  1  a finding: a crash, a deadlock, a sanitizer report, a failed test, or an exit that was not clean
  2  the program could not be debugged
  3  the program was still running after --run-timeout";

const CLEAN: u8 = 0;
const FOUND: u8 = 1;
const STILL_RUNNING: u8 = 3;
/// The most input that is passed on at one time.
const INPUT_BYTES: usize = 2 << 20;
const PIECE_BYTES: usize = 64 << 10;
/// After this long with no more, the program gets what has come.
const INPUT_GAP: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Options {
    /// Examine this core file; PROGRAM is needed only if it has moved
    #[arg(long, value_name = "FILE", conflicts_with = "pid")]
    core: Option<PathBuf>,
    /// Examine this running process, and leave it running
    #[arg(long, value_name = "N")]
    pid: Option<Pid>,
    /// Run this test, or * for all, up to its first failure; PROGRAM may then be a CMake build folder
    #[arg(long, value_name = "NAME", conflicts_with_all = ["core", "pid"])]
    test: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The program and its arguments. It reads our standard input, unless that is a terminal
    #[arg(trailing_var_arg = true, value_name = "PROGRAM", required_unless_present_any = ["core", "pid"])]
    command: Vec<String>,
}

fn call(server: &Server, tool: ToolName, arguments: Value) -> ToolResult<Reply> {
    let reply = server.call(tool.as_str(), arguments.as_object().cloned().unwrap_or_default())?;
    if reply.is_error { Err(Failure::Refused(reply.content.headline)) } else { Ok(reply) }
}

/// Our standard input as it comes. A terminal counts as empty.
fn read_input() -> Receiver<std::io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        let mut piece = vec![0; PIECE_BYTES];
        while !std::io::stdin().is_terminal() {
            let read = std::io::stdin().read(&mut piece).map(|length| piece[..length].to_vec());
            if read.as_ref().is_ok_and(Vec::is_empty) || sender.send(read).is_err() {
                break;
            }
        }
    });
    receiver
}

fn run_program(server: &Server, Options { command, test, .. }: &Options) -> ToolResult<Reply> {
    // The children of death tests are meant to crash.
    let follows = crate::os::CAN_FOLLOW && test.is_none();
    let arguments = json!({ "program": command[0], "args": command[1..], "test": test, "follow_children": follows });
    let mut reply = call(server, Launch, arguments)?;
    // Our stdin is read only when the program asks for its own, since it may never end.
    let (pieces, limit) = (LazyCell::new(read_input), server.registry.config().run_timeout);
    while reply.status.state() == State::Running && !reply.content.is_timeout {
        let mut input = Vec::new();
        let mut has_ended = false;
        while input.len() < INPUT_BYTES && !has_ended {
            match pieces.recv_timeout(if input.is_empty() { limit } else { INPUT_GAP }) {
                Ok(piece) => input.extend(piece.context("cannot read standard input")?),
                Err(RecvTimeoutError::Disconnected) => has_ended = true,
                Err(RecvTimeoutError::Timeout) if input.is_empty() => return call(server, Diagnose, json!({})),
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        reply.status.family.send_input(&input, has_ended)?;
        // The input may have ended the program already.
        reply = call(server, GetPendingOutput, json!({ "wait": limit.as_secs_f64() }))?;
    }
    if reply.content.is_timeout { call(server, Diagnose, json!({})) } else { Ok(reply) }
}

fn examine(server: &Server, options: &Options) -> ToolResult<Reply> {
    let program = options.command.first().map(PathBuf::from);
    match (&options.core, options.pid) {
        (Some(core), _) => {
            let named = || CoreFile::open(core)?.program().cloned();
            let program = program.or_else(named).context(format!(
                "{} is no core file that names its program; give the program after it",
                core.display()
            ))?;
            call(server, Launch, json!({ "program": program, "core_file": core }))
        }
        (_, Some(pid)) => {
            let attached = call(server, Attach, json!({ "pid": pid, "program": program }))?;
            if attached.content.finding.is_some() {
                return Ok(attached);
            }
            server.registry.main().session().resume(Request::proceed())?;
            call(server, Diagnose, json!({}))
        }
        _ => run_program(server, options),
    }
}

fn frame_json(frame: &Frame) -> Value {
    json!({ "function": frame.function, "file": frame.place.as_ref().map(|place| place.file.to_string_lossy()), "line": frame.place.as_ref().map(|place| place.line) })
}

fn evidence_json(evidence: &Evidence) -> Value {
    let frames: Vec<Value> = evidence.frames.iter().map(frame_json).collect();
    json!({ "text": findings::lead_in(evidence), "frames": frames })
}

/// The verdict for the JSON, and the exit code.
fn verdict(content: &Text, status: &Status) -> ToolResult<(Value, u8)> {
    Ok(match (&content.finding, &status.exit()) {
        (Some(finding), _) => (json!(finding.kind()), FOUND),
        (None, Some(Exit::Code(0))) if !content.are_tests_amiss => (json!("clean"), CLEAN),
        (None, Some(Exit::Code(_))) => (json!("failed_exit"), FOUND),
        (None, Some(Exit::Signal(_))) => (json!(FindingKind::Signal), FOUND),
        (None, Some(Exit::Other(why))) => refuse!("{why}"),
        _ if status.mode == Mode::Launch => (json!("still_running"), STILL_RUNNING),
        _ => (json!("nothing_found"), CLEAN),
    })
}

fn print_json(verdict: Value, content: &Text, status: &Status) {
    let headline = one_line(&content.headline);
    let mut report = vec![headline.to_string()];
    report.extend(content.lines().iter().filter_map(TextLine::without_advice));
    let finding = content.finding.as_ref();
    let seen: Vec<Value> = finding.iter().flat_map(|finding| &finding.seen).map(evidence_json).collect();
    print(json!({
        "verdict": verdict,
        "summary": headline,
        "frame": content.culprit.as_ref().map(frame_json),
        "seen": seen,
        "likely": finding.and_then(|finding| finding.likely()).map(|likely| likely.to_string()),
        "exit_code": if let Some(Exit::Code(code)) = status.exit() { Some(code) } else { None },
        "failed_tests": content.failed_tests,
        "report": report.join("\n"),
    }));
}

fn print_report(content: &Text, code: u8) {
    const BOLD: &str = "1";
    const GREEN: &str = "1;32";
    const RED: &str = "1;31";
    const YELLOW: &str = "1;33";
    let is_coloured =
        std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let paint =
        |style: &str, line: &str| if is_coloured { format!("\x1b[{style}m{line}\x1b[0m") } else { line.to_owned() };
    let colour = match code {
        CLEAN => GREEN,
        FOUND => RED,
        _ => YELLOW,
    };
    print(paint(colour, &one_line(&content.headline)));
    for line in content.lines() {
        // What an agent could call next is of no use here.
        let Some(text) = line.without_advice() else { continue };
        print(if line.kind == LineKind::CurrentSource { paint(BOLD, &text) } else { text });
    }
}

pub fn run(server: &Server, options: &Options) -> ToolResult<u8> {
    let Reply { content, status, .. } = examine(server, options)?;
    let (verdict, code) = verdict(&content, &status)?;
    if options.json {
        print_json(verdict, &content, &status);
    } else {
        print_report(&content, code);
    }
    Ok(code)
}
