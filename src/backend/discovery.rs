//! Finding a debugger that works.

use super::gdb::Gdb;
use super::lldb::Lldb;
use super::{Backend, EventSink, Setup};
use crate::model::{BackendError, DebuggerKind, Error, Result, StartFailure, StartObstacle};
use crate::os::SharedBytes;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Where to look, and what the user has pinned.
#[derive(Debug, Clone, Default)]
pub struct Finder {
    pub search_path: OsString,
    pub lldb: Option<PathBuf>,
    pub gdb: Option<PathBuf>,
}

impl Finder {
    /// The programs to try, best first.
    pub fn candidates(&self, kind: DebuggerKind) -> Vec<PathBuf> {
        let (pinned, name) = match kind {
            DebuggerKind::Gdb => (&self.gdb, "gdb"),
            DebuggerKind::Lldb => (&self.lldb, "lldb"),
        };
        let on_path = |name: &OsStr| which::which_in(name, Some(&self.search_path), std::env::current_dir().ok()?).ok();
        if let Some(pinned) = pinned {
            return vec![on_path(pinned.as_os_str()).unwrap_or_else(|| pinned.clone())];
        }
        let mut names = vec![OsString::from(name)];
        if kind == DebuggerKind::Lldb {
            names.extend((14..=40).rev().map(|version| OsString::from(format!("lldb-{version}"))));
        }
        names.extend(usual_folders(kind).into_iter().map(|folder| folder.join(name).into_os_string()));
        let mut found: Vec<PathBuf> = Vec::new();
        for path in names.iter().filter_map(|name| on_path(name)) {
            if !found.iter().any(|known| known.canonicalize().ok() == path.canonicalize().ok()) {
                found.push(path);
            }
        }
        found
    }

    /// Starts the first debugger of `kinds` that works. Also returns why those before it did not.
    pub fn start(
        &self,
        kinds: &[DebuggerKind],
        setup: &Setup,
        sink: impl Fn() -> EventSink,
    ) -> Result<(Arc<dyn Backend>, Vec<StartFailure>)> {
        let mut failures = Vec::new();
        let mut missing = Vec::new();
        for &kind in kinds {
            let candidates = self.candidates(kind);
            if candidates.is_empty() {
                missing.push(StartFailure::NotFound(kind));
            }
            for path in candidates {
                let cause = match start(kind, &path, setup, sink()) {
                    Ok(backend) => return Ok((backend, failures)),
                    Err(Error::Backend(error)) => StartObstacle::Failed(error),
                    Err(Error::Debugger(words)) => StartObstacle::Refused(words),
                    Err(Error::Died(death)) => StartObstacle::Died(death),
                    Err(other) => return Err(other),
                };
                let cause = missing_python(&path, &self.search_path).unwrap_or(cause);
                failures.push(StartFailure::DoesNotStart { path, cause });
            }
        }
        failures.extend(missing);
        Err(BackendError::NoWorkingDebugger { tried: kinds.to_vec(), failures }.into())
    }
}

fn start(kind: DebuggerKind, path: &Path, setup: &Setup, sink: EventSink) -> Result<Arc<dyn Backend>> {
    Ok(match kind {
        DebuggerKind::Gdb => Arc::new(Gdb::start(path, setup, sink)?),
        DebuggerKind::Lldb => Arc::new(Lldb::start(path, setup, sink)?),
    })
}

/// Where installers put a debugger without adding it to PATH.
fn usual_folders(kind: DebuggerKind) -> Vec<PathBuf> {
    let below = |variable: &str, folder: &str| Some(PathBuf::from(std::env::var_os(variable)?).join(folder));
    let (movable, fixed): (Vec<_>, &[&str]) = match (kind, std::env::consts::OS) {
        (DebuggerKind::Lldb, "macos") => (
            vec![below("DEVELOPER_DIR", "usr/bin")],
            &[
                "/usr/bin",
                "/Applications/Xcode.app/Contents/Developer/usr/bin",
                "/Library/Developer/CommandLineTools/usr/bin",
                "/opt/homebrew/opt/lldb/bin",
                "/opt/homebrew/opt/llvm/bin",
                "/usr/local/opt/llvm/bin",
            ],
        ),
        (DebuggerKind::Lldb, "windows") => (
            vec![below("ProgramFiles", r"LLVM\bin"), below("USERPROFILE", r"scoop\apps\llvm\current\bin")],
            &[r"C:\Program Files\LLVM\bin", r"C:\msys64\clang64\bin", r"C:\msys64\ucrt64\bin"],
        ),
        (DebuggerKind::Gdb, "windows") => (
            vec![below("ProgramData", r"mingw64\mingw64\bin"), below("USERPROFILE", r"scoop\apps\mingw\current\bin")],
            &[r"C:\msys64\ucrt64\bin", r"C:\msys64\mingw64\bin", r"C:\mingw64\bin", r"C:\MinGW\bin"],
        ),
        _ => return Vec::new(),
    };
    movable.into_iter().flatten().chain(fixed.iter().map(PathBuf::from)).collect()
}

/// LLVM's Windows installer leaves out the Python that LLDB links to, and Windows does not say which DLL is missing.
fn missing_python(debugger: &Path, search_path: &OsStr) -> Option<StartObstacle> {
    if debugger.file_stem()? != "lldb" {
        return None;
    }
    let folder = debugger.parent()?;
    let library = SharedBytes::map(&File::open(folder.join("liblldb.dll")).ok()?).ok()?;
    // A search for the name finds plain and delayed imports alike.
    let import = regex::bytes::Regex::new(r"(?-u)(?:lib)?python3\.?(\d*)\.dll").ok()?.captures(&library)?;
    let dll = String::from_utf8_lossy(&import[0]).into_owned();
    let minor = String::from_utf8_lossy(&import[1]);
    let system = std::env::var_os("SystemRoot").map(|root| PathBuf::from(root).join("System32"));
    let mut searched = std::env::split_paths(search_path).chain([folder.to_owned()]).chain(system);
    if searched.any(|folder| folder.join(&dll).is_file()) {
        return None;
    }
    let version = if minor.is_empty() { "3".to_owned() } else { format!("3.{minor}") };
    Some(StartObstacle::MissingPython { dll, version })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_python_dll_is_named() {
        let [llvm, python] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let cause = || missing_python(&llvm.path().join("lldb.exe"), python.path().as_os_str());
        assert_eq!(cause(), None);
        std::fs::write(llvm.path().join("liblldb.dll"), b"MZ\xff\0KERNEL32.dll\0python310.dll\0").unwrap();
        assert!(cause().unwrap().to_string().contains("python310.dll, which is not on PATH; install Python 3.10"));
        std::fs::write(python.path().join("python310.dll"), "").unwrap();
        assert_eq!(cause(), None);
    }
}
