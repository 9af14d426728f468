//! The command line: flags, and the subcommands for people and CI.

mod config;
mod diagnose;
mod doctor;
pub mod script;

use crate::backend::Kind;
use crate::backend::discovery::Finder;
use crate::instance::{Config, Registry};
use crate::model::{Context, Result, refuse};
use crate::render::Markers;
use crate::tools::{self, Server};
use crate::{mcp, os};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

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

#[derive(clap::Args, Clone)]
struct Flags {
    /// Put DIR first on PATH, and prefer LLDB for every program
    #[arg(long, global = true, value_name = "DIR")]
    llvm_path: Option<PathBuf>,
    /// How long a resuming call waits
    #[arg(long, global = true, value_name = "SECS", default_value = "30", value_parser = seconds)]
    run_timeout: Duration,
    /// DEBUG also logs the traffic with the debugger
    #[arg(
        long,
        global = true,
        value_name = "LEVEL",
        default_value = "warning",
        env = "CPP_DEBUGGER_LOG_LEVEL",
        ignore_case = true
    )]
    log_level: LogLevel,
    /// Log to FILE instead of stderr
    #[arg(long, global = true, value_name = "FILE")]
    log_file: Option<PathBuf>,
    /// Which debugger to use
    #[arg(long, global = true, default_value = "auto", ignore_case = true)]
    backend: BackendChoice,
    /// The LLDB to use
    #[arg(long, global = true, value_name = "PATH")]
    lldb: Option<PathBuf>,
    /// The GDB to use
    #[arg(long, global = true, value_name = "PATH")]
    gdb: Option<PathBuf>,
    /// The language of the bracketed markers [default: zh for the server, en for subcommands]
    #[arg(long, global = true, ignore_case = true)]
    markers: Option<Markers>,
    /// Which tools to list: all, core, or names between commas
    #[arg(long, global = true, default_value = "all")]
    tools: String,
    /// Look for sources that were built under OLD in NEW; may be repeated
    #[arg(long, global = true, value_name = "OLD=NEW", value_parser = mapping)]
    source_map: Vec<(PathBuf, PathBuf)>,
    /// Debugger commands to run at start, such as your own printers; no other init file is read
    #[arg(long, global = true, value_name = "FILE")]
    init_file: Option<PathBuf>,
    /// The most bytes in one reply
    #[arg(long, global = true, value_name = "N", default_value_t = 8000, value_parser = clap::value_parser!(u32).range(1000..=10_000_000))]
    max_reply_bytes: u32,
    /// The most debuggers at one time
    #[arg(long, global = true, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=256))]
    max_instances: u32,
    /// Never compile conditions into the program
    #[arg(long, global = true)]
    no_code_patching: bool,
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

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Debug,
    Info,
    #[value(alias = "warn")]
    Warning,
    #[value(alias = "critical")]
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendChoice {
    Auto,
    Lldb,
    Gdb,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0, and up to 86400".into())
}

fn mapping(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    Ok((old.into(), std::path::absolute(new).map_err(|error| error.to_string())?))
}

impl Flags {
    fn config(&self) -> Result<Config> {
        let existing = |flag: &str, path: &PathBuf| {
            std::path::absolute(path)
                .and_then(|path| path.metadata().map(|_| path))
                .context(format!("{flag} {}", path.display()))
        };
        let llvm = self.llvm_path.as_ref().map(|folder| existing("--llvm-path", folder)).transpose()?;
        if let Some(file) = llvm.as_ref().filter(|path| !path.is_dir()) {
            refuse!("--llvm-path {} is not a folder; give the folder that holds lldb", file.display());
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let search_path =
            std::env::join_paths(llvm.into_iter().chain(std::env::split_paths(&path))).context("--llvm-path")?;
        let backend = match (self.backend, &self.lldb, &self.gdb) {
            (BackendChoice::Lldb, ..) | (BackendChoice::Auto, Some(_), None) => Some(Kind::Lldb),
            (BackendChoice::Gdb, ..) | (BackendChoice::Auto, None, Some(_)) => Some(Kind::Gdb),
            _ => None,
        };
        Ok(Config {
            finder: Finder { search_path, lldb: self.lldb.clone(), gdb: self.gdb.clone() },
            backend,
            prefers_lldb: self.llvm_path.is_some(),
            run_timeout: self.run_timeout,
            source_map: self.source_map.clone(),
            init_file: self.init_file.as_ref().map(|file| existing("--init-file", file)).transpose()?,
            max_instances: self.max_instances as usize,
            code_patching: !self.no_code_patching,
            debugger_waits: cfg!(target_os = "macos"),
        })
    }

    fn server(&self, markers: Markers) -> Result<Arc<Server>> {
        Ok(Arc::new(Server::new(
            Registry::new(self.config()?),
            tools::select(&self.tools)?,
            self.markers.unwrap_or(markers),
            self.max_reply_bytes as usize,
        )))
    }

    fn start_logging(&self) -> Result<()> {
        let level = match self.log_level {
            LogLevel::Debug => LevelFilter::DEBUG,
            LogLevel::Info => LevelFilter::INFO,
            LogLevel::Warning => LevelFilter::WARN,
            LogLevel::Error => LevelFilter::ERROR,
        };
        // Below DEBUG, rmcp is kept quiet: its messages quote requests, which can hold environment values.
        let filter = Targets::new()
            .with_default(if level == LevelFilter::DEBUG { LevelFilter::INFO } else { LevelFilter::ERROR })
            .with_target(env!("CARGO_CRATE_NAME"), level);
        let writer = match &self.log_file {
            Some(path) => {
                let file = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(path)
                    .context(format!("--log-file {}", path.display()))?;
                tracing_subscriber::fmt::writer::BoxMakeWriter::new(Arc::new(file))
            }
            None => tracing_subscriber::fmt::writer::BoxMakeWriter::new(std::io::stderr),
        };
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false))
            .with(filter)
            .init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(())
    }
}

/// Unlike `println`, this does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

fn run(Arguments { flags, command }: Arguments) -> Result<u8> {
    flags.start_logging()?;
    let with_server = |work: &dyn Fn(&Server) -> Result<u8>| {
        let server = flags.server(Markers::En)?;
        let code = work(&server);
        server.registry.end_all(Duration::from_secs(3));
        code
    };
    match command {
        None => mcp::serve(&flags.server(Markers::Zh)?).map(|()| 0).context("cannot serve"),
        Some(Command::Diagnose(options)) => with_server(&|server| diagnose::run(server, &options)),
        Some(Command::Script { file }) => with_server(&|server| script::run(server, &file)),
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
    os::run_helper(&args).unwrap_or_else(|| {
        ExitCode::from(run(Arguments::parse_from(args)).unwrap_or_else(|error| {
            eprintln!("error: {error}");
            FAILED
        }))
    })
}
