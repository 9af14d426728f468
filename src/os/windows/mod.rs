//! Windows: a job object in place of the keeper, and named pipes in place of the pty.

mod arrivals;
mod follower;
mod handle;
mod hold;
mod interrupt;
mod job;
mod memory;
mod process;
mod runtime_buffer;
mod snapshot;
mod streams;
mod supervised;

pub use follower::{CAN_FOLLOW, CHILD_STARTER, Follower};
pub use hold::Held;
pub use interrupt::{PAUSES_BY_SIGNAL, pause, unpause};
pub use memory::{ProcessMemory, environment_block, thread_of_handle};
pub use process::*;
pub use streams::Streams;
pub use supervised::Supervised;

use crate::model::{Invocation, text};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A backslash in `args` separates folders here, and escapes nothing.
pub const BACKSLASH_ESCAPES: bool = false;

/// Runs one of the helper roles of our own executable, if the command line names one.
pub fn run_helper(args: &[OsString]) -> Option<ExitCode> {
    (args.get(1)? == interrupt::ROLE).then(|| interrupt::main(&args[2..]))
}

/// Windows has no `exec`, so programs are not started through a wrapper.
pub fn exec_wrapper(_invocation: &Invocation, _scratch: &Path) -> io::Result<Option<Vec<String>>> {
    Ok(None)
}

/// Windows does not let a mapped file shrink.
pub fn survive_shrinking_files() {}

/// A process may always debug what it starts.
pub fn can_trace() -> bool {
    true
}

/// LLDB gives paths in UTF-8, and MinGW's tools in the system's code page.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    text::decode(bytes).to_string().into()
}

/// A symbolic link needs a privilege, and a hard one cannot be removed while we have the file mapped.
pub fn link_file(file: &Path, link: &Path) -> io::Result<()> {
    std::fs::copy(file, link).map(drop)
}

pub fn is_socket(_path: &Path) -> bool {
    false
}

pub fn is_executable(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    path.is_file() && ["exe", "com"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// Resolves when the server is told to end.
pub async fn termination() {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (Ok(mut interrupt), Ok(mut quit), Ok(mut close)) = (ctrl_c(), ctrl_break(), ctrl_close()) else {
        return std::future::pending().await;
    };
    tokio::select! { _ = interrupt.recv() => {}, _ = quit.recv() => {}, _ = close.recv() => {} }
}

/// Only Valgrind needs one, which does not run here.
pub struct Relay;

impl Relay {
    pub fn start(_command: &std::process::Command, _socket: &std::path::Path) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
