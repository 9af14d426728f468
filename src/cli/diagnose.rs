//! `diagnose`: the report that an agent gets, for a person or a CI job.

use super::print;
use crate::instance::Request;
use crate::investigate::{Evidence, FindingKind};
use crate::model::*;
use crate::symbols::CoreFile;
use crate::tools::{Reply, Server};
use serde_json::{Value, json};
use std::io::{IsTerminal, Read};
use std::path::PathBuf;

pub const EXIT_CODES: &str = "Exit codes:
  0  the program exited with code 0, or nothing was found in the core file or process
  1  a finding: a crash, a deadlock, a sanitizer report, or an exit that was not clean
  2  the program could not be debugged
  3  the program was still running after --run-timeout";

#[derive(clap::Args)]
pub struct Options {
    /// Examine this core file; PROGRAM is needed only if it has moved
    #[arg(long, value_name = "FILE", conflicts_with = "pid")]
    core: Option<PathBuf>,
    /// Examine this running process, and leave it running
    #[arg(long, value_name = "N")]
    pid: Option<Pid>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The program and its arguments. It reads our standard input, unless that is a terminal
    #[arg(trailing_var_arg = true, value_name = "PROGRAM", required_unless_present_any = ["core", "pid"])]
    command: Vec<String>,
}

fn call(server: &Server, tool: &str, arguments: Value) -> Result<Reply> {
    let reply = server.call(tool, arguments.as_object().cloned().unwrap_or_default())?;
    if reply.is_error { Err(Error::Refused(reply.content.headline)) } else { Ok(reply) }
}

fn run_program(server: &Server, command: &[String]) -> Result<Reply> {
    let arguments = json!({ "program": command[0], "args": command[1..], "follow_children": crate::os::CAN_FOLLOW });
    let mut reply = call(server, "debug_launch", arguments)?;
    // Our stdin is read only when the program asks for its own, since it may never end.
    while reply.status.state == State::Running && !reply.content.is_timeout {
        let mut input = Vec::new();
        if !std::io::stdin().is_terminal() {
            std::io::stdin().take(4 << 20).read_to_end(&mut input).context("cannot read standard input")?;
        }
        reply.status.family.send_input(&input, input.len() < 4 << 20)?;
        // The input may have ended the program already.
        let wait = server.registry.config.run_timeout.as_secs_f64();
        reply = call(server, "debug_get_pending_output", json!({ "wait": wait }))?;
    }
    if reply.content.is_timeout { call(server, "debug_diagnose", json!({})) } else { Ok(reply) }
}

fn examine(server: &Server, options: &Options) -> Result<Reply> {
    let program = options.command.first().map(PathBuf::from);
    match (&options.core, options.pid) {
        (Some(core), _) => {
            let named = || CoreFile::open(core)?.program().cloned();
            let program = program.or_else(named).context(format!(
                "{} is no core file that names its program; give the program after it",
                core.display()
            ))?;
            call(server, "debug_launch", json!({ "program": program, "core_file": core }))
        }
        (_, Some(pid)) => {
            let attached = call(server, "debug_attach", json!({ "pid": pid, "program": program }))?;
            if attached.content.finding.is_some() {
                return Ok(attached);
            }
            server.registry.main().session().resume(Request::proceed())?;
            call(server, "debug_diagnose", json!({}))
        }
        _ => run_program(server, &options.command),
    }
}

fn frame_json(frame: &Frame) -> Value {
    json!({ "function": frame.function, "file": frame.place.as_ref().map(|place| place.file.to_string_lossy()), "line": frame.place.as_ref().map(|place| place.line) })
}

pub fn run(server: &Server, options: &Options) -> Result<u8> {
    let Reply { content, status, .. } = examine(server, options)?;
    let (finding, frame) = content.finding.clone().unzip();
    let (verdict, code) = match (&finding, &status.exit) {
        (Some(finding), _) => (json!(finding.kind), 1),
        (None, Some(Exit::Code(0))) => (json!("clean"), 0),
        (None, Some(Exit::Code(_))) => (json!("failed_exit"), 1),
        (None, Some(Exit::Signal(_))) => (json!(FindingKind::Signal), 1),
        (None, Some(Exit::Other(why))) => refuse!("{why}"),
        _ if status.mode == Mode::Launch => (json!("still_running"), 3),
        _ => (json!("nothing_found"), 0),
    };
    // What an agent could call next is of no use here.
    let for_people = |line: &String| {
        line.replace(": debug_get_program_output", "")
            .replace(": debug_get_variables", "")
            .replace("...debug_backtrace", "...")
    };
    let mut lines: Vec<String> = content
        .lines()
        .iter()
        .map(for_people)
        .filter(|line| !line.contains("debugger_id=") && !line.starts_with("the full report"))
        .collect();
    let headline = text::one_line(&content.headline);
    if options.json {
        let evidence = |evidence: &Evidence| json!({ "text": evidence.text, "frames": evidence.frames.iter().map(frame_json).collect::<Vec<_>>() });
        lines.insert(0, headline.to_string());
        print(json!({
            "verdict": verdict,
            "summary": headline,
            "frame": frame.flatten().as_ref().map(frame_json),
            "seen": finding.iter().flat_map(|finding| &finding.seen).map(evidence).collect::<Vec<_>>(),
            "likely": finding.and_then(|finding| finding.likely),
            "exit_code": if let Some(Exit::Code(code)) = status.exit { Some(code) } else { None },
            "report": lines.join("\n"),
        }));
        return Ok(code);
    }
    let is_coloured =
        std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let paint =
        |style: &str, line: &str| if is_coloured { format!("\x1b[{style}m{line}\x1b[0m") } else { line.to_owned() };
    print(paint(["1;32", "1;31", "", "1;33"][usize::from(code)], &headline));
    lines.iter().for_each(|line| print(if line.starts_with("  > ") { paint("1", line) } else { line.clone() }));
    Ok(code)
}
