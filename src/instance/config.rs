//! What the command line has settled for every instance.

use crate::backend::discovery::Finder;
use crate::model::DebuggerKind;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Config {
    pub finder: Finder,
    /// The debugger that the user pinned.
    pub backend: Option<DebuggerKind>,
    /// Take LLDB for GCC's programs too.
    pub prefers_lldb: bool,
    pub run_timeout: Duration,
    pub source_map: Vec<(PathBuf, PathBuf)>,
    pub natvis: Vec<PathBuf>,
    pub init_file: Option<PathBuf>,
    pub max_instances: usize,
    pub code_patching: bool,
    /// The folder for what is kept between sessions.
    pub cache: Option<PathBuf>,
    /// Of one recording's log, in bytes.
    pub recording_limit: u64,
    /// Leave a waitfor to the debugger, where it has one. LLDB's is good on macOS, and misses short programs on Linux.
    pub debugger_waits: bool,
}

impl Config {
    /// The debuggers to try, best first. `suits_gdb` says that GDB fits the program or the target better.
    pub(super) fn kinds(&self, asked: Option<DebuggerKind>, suits_gdb: bool) -> Vec<DebuggerKind> {
        if let Some(pinned) = asked.or(self.backend) {
            vec![pinned]
        } else if suits_gdb && !self.prefers_lldb {
            vec![DebuggerKind::Gdb, DebuggerKind::Lldb]
        } else {
            vec![DebuggerKind::Lldb, DebuggerKind::Gdb]
        }
    }
}
