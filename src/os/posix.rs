//! Signals, wait statuses and files, which are the same on Linux and macOS.

use crate::model::{Exit, Pid};
use nix::sys::signal::{Signal, kill};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Whether a backslash in `args` escapes the next character. On Windows it separates folders.
pub const BACKSLASH_ESCAPES: bool = true;

/// Whether [`pause`] shows as SIGSTOP. Elsewhere the debugger's own interrupt is used.
pub const PAUSES_BY_SIGNAL: bool = true;

pub(super) fn send(pid: Pid, signal: Signal) -> bool {
    // Zero and negative numbers would address whole groups.
    i32::try_from(pid).is_ok_and(|pid| pid > 0 && kill(nix::unistd::Pid::from_raw(pid), signal).is_ok())
}

/// Stops a traced process. Unlike SIGINT, SIGSTOP cannot be blocked or waited for by the program.
pub fn pause(pid: Pid) -> bool {
    send(pid, Signal::SIGSTOP)
}

/// Undoes [`pause`], also when the signal is still pending.
pub fn unpause(pid: Pid) {
    send(pid, Signal::SIGCONT);
}

pub fn kill_process(pid: Pid) {
    send(pid, Signal::SIGKILL);
}

pub(super) fn exit_of(status: i32) -> Exit {
    if libc::WIFEXITED(status) {
        return Exit::Code(libc::WEXITSTATUS(status));
    }
    let number = libc::WTERMSIG(status);
    Exit::Signal(Signal::try_from(number).map_or_else(|_| format!("SIG{number}"), |signal| signal.to_string()))
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsString::from_vec(bytes.to_vec()).into()
}

pub fn link_file(file: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(file, link)
}

pub fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|data| data.file_type().is_socket())
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|data| data.is_file() && data.permissions().mode() & 0o111 != 0)
}

/// Resolves when the server is told to end.
pub async fn termination() {
    use tokio::signal::unix::{SignalKind, signal};
    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(|kind| async move {
            match signal(kind) {
                Ok(mut signals) => drop(signals.recv().await),
                Err(_) => std::future::pending().await,
            }
        });
    tokio::select! { () = interrupt => {}, () = terminate => {}, () = hangup => {} }
}

/// Only Windows has one.
pub fn environment_block(_thread: Pid) -> Option<u64> {
    None
}

/// Only Windows has handles.
pub fn thread_of_handle(_pid: Pid, _handle: u64) -> Option<Pid> {
    None
}

/// The debuggers tell of a fork themselves.
pub const CHILD_STARTER: Option<&str> = None;
