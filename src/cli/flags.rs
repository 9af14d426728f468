//! The flags that every subcommand shares, and the server and the log that they set up.

use crate::backend::discovery::Finder;
use crate::instance::{Config, Registry};
use crate::model::DebuggerKind;
use crate::render::Markers;
use crate::tools::{self, Context, Server, ToolResult, refuse};
use clap::ValueEnum;
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

#[derive(clap::Args, Clone)]
pub struct Flags {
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
    pub markers: Option<Markers>,
    /// Which tools to list: all, core, or names between commas
    #[arg(long, global = true, default_value = "all")]
    tools: String,
    /// Look for sources that were built under OLD in NEW; may be repeated
    #[arg(long, global = true, value_name = "OLD=NEW", value_parser = mapping)]
    source_map: Vec<(PathBuf, PathBuf)>,
    /// A Natvis file, or a folder of them, that says how to show your types; may be repeated
    #[arg(long, global = true, value_name = "PATH")]
    natvis: Vec<PathBuf>,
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
    /// Keep nothing between sessions: no index of large programs, and no bytecode of LLDB's
    #[arg(long, global = true)]
    no_index_cache: bool,
    /// The most that one recording's log may take on disk
    #[arg(long, global = true, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..))]
    recording_limit: u32,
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
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= 86_400.0 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("give a number of seconds above 0, and up to 86400".into()),
    }
}

fn mapping(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    Ok((old.into(), std::path::absolute(new).map_err(|error| error.to_string())?))
}

/// The value of `flag` as an absolute path, which must lead somewhere.
fn existing(flag: &str, path: Option<&Path>) -> ToolResult<Option<PathBuf>> {
    let Some(path) = path else { return Ok(None) };
    let given = format!("{flag} {}", path.display());
    let absolute = std::path::absolute(path).context(&given)?;
    absolute.metadata().context(&given)?;
    Ok(Some(absolute))
}

impl Flags {
    pub fn config(&self) -> ToolResult<Config> {
        let llvm = existing("--llvm-path", self.llvm_path.as_deref())?;
        if let Some(file) = llvm.as_ref().filter(|path| !path.is_dir()) {
            refuse!("--llvm-path {} is not a folder; give the folder that holds lldb", file.display());
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let search_path =
            std::env::join_paths(llvm.into_iter().chain(std::env::split_paths(&path))).context("--llvm-path")?;
        let backend = match (self.backend, &self.lldb, &self.gdb) {
            (BackendChoice::Lldb, ..) | (BackendChoice::Auto, Some(_), None) => Some(DebuggerKind::Lldb),
            (BackendChoice::Gdb, ..) | (BackendChoice::Auto, None, Some(_)) => Some(DebuggerKind::Gdb),
            _ => None,
        };
        let mut natvis = Vec::new();
        for path in &self.natvis {
            natvis.extend(existing("--natvis", Some(path))?);
        }
        let folders = etcetera::choose_base_strategy().ok().filter(|_| !self.no_index_cache);
        Ok(Config {
            natvis,
            finder: Finder { search_path, lldb: self.lldb.clone(), gdb: self.gdb.clone() },
            backend,
            prefers_lldb: self.llvm_path.is_some(),
            run_timeout: self.run_timeout,
            source_map: self.source_map.clone(),
            init_file: existing("--init-file", self.init_file.as_deref())?,
            max_instances: self.max_instances as usize,
            code_patching: !self.no_code_patching,
            cache: folders.map(|own| own.cache_dir().join("cpp-debugger-mcp")),
            recording_limit: u64::from(self.recording_limit) << 20,
            debugger_waits: cfg!(target_os = "macos"),
        })
    }

    pub fn server(&self, markers: Markers) -> ToolResult<Arc<Server>> {
        Ok(Arc::new(Server::new(
            Registry::new(self.config()?),
            tools::select(&self.tools)?,
            self.markers.unwrap_or(markers),
            self.max_reply_bytes as usize,
        )))
    }

    pub fn start_logging(&self) -> ToolResult<()> {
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
                BoxMakeWriter::new(Arc::new(file))
            }
            None => BoxMakeWriter::new(std::io::stderr),
        };
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false))
            .with(filter)
            .init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(())
    }
}
