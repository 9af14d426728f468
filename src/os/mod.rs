//! Everything that differs between operating systems, and all `unsafe` code.
#![allow(unsafe_code)]

mod data;
mod helper;
mod last_lines;
#[cfg(any(windows, test))]
mod lookahead;
mod mapped;
mod orphans;
mod pipes;
mod polling;
mod tree;
pub use data::{Disposition, LEAVES_BREAKPOINTS, Sighting, ThreadActivity, Watcher};
pub use helper::output_of;
pub use mapped::SharedBytes;
pub use pipes::OutputSink;
pub use polling::poll_until;

#[cfg(unix)]
mod posix;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use {posix::*, unix::*};

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod unavailable;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub use unavailable::*;

use crate::model::Pid;
use std::path::{Path, PathBuf};

/// The folder in which the newest Visual Studio keeps its Natvis files.
pub fn visual_studio_visualisers() -> Option<PathBuf> {
    let mut editions = Vec::from_iter(std::env::var_os("VSINSTALLDIR").map(PathBuf::from));
    for programs in ["ProgramFiles", "ProgramFiles(x86)"].into_iter().filter_map(std::env::var_os) {
        let years_and_editions =
            walkdir::WalkDir::new(Path::new(&programs).join("Microsoft Visual Studio")).min_depth(2).max_depth(2);
        let newest_first = years_and_editions.sort_by(|a, b| b.file_name().cmp(a.file_name()));
        editions.extend(newest_first.into_iter().flatten().map(walkdir::DirEntry::into_path));
    }
    let mut folders = editions.into_iter().map(|edition| edition.join("Common7/Packages/Debugger/Visualizers"));
    folders.find(|folder| folder.is_dir())
}

#[cfg(not(target_os = "linux"))]
pub fn writable_memory(_pid: Pid) -> Option<Vec<std::ops::Range<u64>>> {
    None
}

/// Every process below `root`, parents first.
pub fn descendants(root: Pid) -> Vec<Pid> {
    tree::below(root, children)
}

/// Takes back a [`pause`] that has not arrived, from a process that its debugger has stopped.
pub fn withdraw_pause(pid: Pid) {
    // SIGCONT also discards the debugger's own SIGSTOPs, and GDB would wait for those for ever.
    let threads = threads_about_to_stop(pid);
    unpause(pid);
    for thread in threads {
        signal_thread(pid, thread, "SIGSTOP");
    }
}

/// Whether `pid` is a debugger's own helper, and no part of the program.
pub fn is_debug_server(pid: Pid) -> bool {
    process(pid).is_some_and(|process| process.name.starts_with("lldb-server") || process.name == "debugserver")
}
