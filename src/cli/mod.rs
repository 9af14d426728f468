//! The command line: flags, and the subcommands for people and CI.

mod config;
mod console;
mod diagnose;
mod doctor;
mod flags;
pub mod script;

use crate::render::Markers;
use crate::tools::{Context, Server, ToolResult};
use crate::{mcp, os, replay};
use clap::{CommandFactory, Parser, Subcommand};
use console::print;
use flags::Flags;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// For a mistake on the command line, and for whatever else keeps a subcommand from doing its job.
const FAILED: u8 = 2;

const EXAMPLES: &str = "Examples:
  cpp-debugger-mcp config claude-code       print a configuration for a client
  cpp-debugger-mcp doctor                   check that debugging works here
  cpp-debugger-mcp diagnose -- ./app input  say why a program crashes or hangs
  cpp-debugger-mcp script calls.jsonl       play tool calls from a file";

/// Lets AI agents debug C and C++ programs with LLDB or GDB. With no subcommand, serves MCP on stdio.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Say why a program, a core file or a process crashes or hangs
    #[command(after_help = diagnose::EXIT_CODES)]
    Diagnose(diagnose::Options),
    /// Play tool calls from FILE, one {"tool": ..., "arguments": ...} a line, and print the replies
    #[command(after_help = "Exits with 0 if every call succeeded, 1 if any failed, and 2 if the file cannot be read.")]
    Script {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Debug a tiny program with each debugger, and print the fix for each problem
    Doctor,
    /// Print a configuration for an MCP client, with the other flags given here
    Config { client: config::Client },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn with_server(flags: &Flags, work: impl FnOnce(&Server) -> ToolResult<u8>) -> ToolResult<u8> {
    let server = flags.server(Markers::En)?;
    scopeguard::defer! {
        server.registry.end_all(Duration::from_secs(3));
    }
    work(&server)
}

fn run(Arguments { flags, command }: Arguments) -> ToolResult<u8> {
    flags.start_logging()?;
    match command {
        None => {
            mcp::serve(&flags.server(Markers::Zh)?).context("cannot serve")?;
            Ok(0)
        }
        Some(Command::Diagnose(options)) => with_server(&flags, |server| diagnose::run(server, &options)),
        Some(Command::Script { file }) => with_server(&flags, |server| script::run(server, &file)),
        Some(Command::Doctor) => doctor::run(&flags.config()?),
        Some(Command::Config { client }) => config::run(client, &flags),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
            print(String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}

pub fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    if let Some(code) = os::run_helper(&args).or_else(|| replay::run_helper(&args)) {
        return code;
    }
    match run(Arguments::parse_from(args)) {
        Ok(code) => ExitCode::from(code),
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::from(FAILED)
        }
    }
}
