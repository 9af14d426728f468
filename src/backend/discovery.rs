//! Finding a debugger that works.

use super::{Backend, EventSink, Kind, Setup, gdb, lldb};
use crate::model::{Error, Result};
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

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gdb => "GDB",
            Self::Lldb => "LLDB",
        }
    }

    pub fn how_to_install(self) -> &'static str {
        match (self, std::env::consts::OS) {
            (Self::Lldb, "macos") => "run `xcode-select --install`",
            (Self::Gdb, "macos") => "use LLDB, which comes with `xcode-select --install`",
            (Self::Lldb, "windows") => {
                "run `winget install LLVM.LLVM`, and install the Python version that it was built for"
            }
            (Self::Gdb, "windows") => "in MSYS2, run `pacman -S mingw-w64-ucrt-x86_64-gdb`",
            (Self::Lldb, _) => {
                "install the packages lldb and python3-lldb (`apt install lldb`, `dnf install lldb python3-lldb`)"
            }
            (Self::Gdb, _) => "install the package gdb (`apt install gdb`, `dnf install gdb`)",
        }
    }
}

impl Finder {
    /// The programs to try, best first.
    pub fn candidates(&self, kind: Kind) -> Vec<PathBuf> {
        let (pinned, name) = match kind {
            Kind::Gdb => (&self.gdb, "gdb"),
            Kind::Lldb => (&self.lldb, "lldb"),
        };
        let on_path = |name: &OsStr| which::which_in(name, Some(&self.search_path), std::env::current_dir().ok()?).ok();
        if let Some(pinned) = pinned {
            return vec![on_path(pinned.as_os_str()).unwrap_or_else(|| pinned.clone())];
        }
        let versioned = (14..=40).rev().filter(|_| kind == Kind::Lldb).map(|version| format!("lldb-{version}"));
        let elsewhere = usual_folders(kind).into_iter().map(|folder| folder.join(name).into_os_string());
        let names = [name.to_owned()].into_iter().chain(versioned).map(OsString::from).chain(elsewhere);
        let mut found: Vec<PathBuf> = Vec::new();
        for path in names.filter_map(|name| on_path(&name)) {
            if !found.iter().any(|known| known.canonicalize().ok() == path.canonicalize().ok()) {
                found.push(path);
            }
        }
        found
    }

    /// Starts the first debugger of `kinds` that works. Also returns why those before it did not.
    pub fn start(
        &self,
        kinds: &[Kind],
        setup: &Setup,
        sink: impl Fn() -> EventSink,
    ) -> Result<(Arc<dyn Backend>, Vec<String>)> {
        let (mut failures, mut missing) = (Vec::new(), Vec::new());
        for &kind in kinds {
            let candidates = self.candidates(kind);
            if candidates.is_empty() {
                missing.push(format!("{} was not found on PATH", kind.name()));
            }
            for path in candidates {
                let started = match kind {
                    Kind::Gdb => gdb::Gdb::start(&path, setup, sink()).map(|gdb| Arc::new(gdb) as Arc<dyn Backend>),
                    Kind::Lldb => {
                        lldb::Lldb::start(&path, setup, sink()).map(|lldb| Arc::new(lldb) as Arc<dyn Backend>)
                    }
                };
                match started {
                    Ok(backend) => return Ok((backend, failures)),
                    Err(error) => {
                        let cause = missing_python(&path, &self.search_path).unwrap_or_else(|| error.to_string());
                        failures.push(format!("{} does not start: {cause}", path.display()));
                    }
                }
            }
        }
        let remedies: Vec<_> =
            kinds.iter().map(|kind| format!("For {}, {}.", kind.name(), kind.how_to_install())).collect();
        failures.extend(missing);
        Err(Error::Refused(format!("no working debugger: {}. {}", failures.join("; "), remedies.join(" "))))
    }
}

/// Where installers put a debugger without adding it to PATH.
fn usual_folders(kind: Kind) -> Vec<PathBuf> {
    let below = |variable: &str, folder: &str| Some(PathBuf::from(std::env::var_os(variable)?).join(folder));
    let (movable, fixed): (Vec<_>, &[&str]) = match (kind, std::env::consts::OS) {
        (Kind::Lldb, "macos") => (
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
        (Kind::Lldb, "windows") => (
            vec![below("ProgramFiles", r"LLVM\bin"), below("USERPROFILE", r"scoop\apps\llvm\current\bin")],
            &[r"C:\Program Files\LLVM\bin", r"C:\msys64\clang64\bin", r"C:\msys64\ucrt64\bin"],
        ),
        (Kind::Gdb, "windows") => (
            vec![below("ProgramData", r"mingw64\mingw64\bin"), below("USERPROFILE", r"scoop\apps\mingw\current\bin")],
            &[r"C:\msys64\ucrt64\bin", r"C:\msys64\mingw64\bin", r"C:\mingw64\bin", r"C:\MinGW\bin"],
        ),
        _ => return Vec::new(),
    };
    movable.into_iter().flatten().chain(fixed.iter().map(PathBuf::from)).collect()
}

/// LLVM's Windows installer leaves out the Python that LLDB links to, and Windows does not say which DLL is missing.
fn missing_python(debugger: &Path, search_path: &OsStr) -> Option<String> {
    let folder = debugger.parent().filter(|_| debugger.file_stem().is_some_and(|name| name == "lldb"))?;
    let library = SharedBytes::map(&File::open(folder.join("liblldb.dll")).ok()?).ok()?;
    // A search for the name finds plain and delayed imports alike.
    let import = regex::bytes::Regex::new(r"(?-u)(?:lib)?python3\.?(\d*)\.dll").ok()?.captures(&library)?;
    let [dll, minor] = [0, 1].map(|group| String::from_utf8_lossy(&import[group]));
    let system = std::env::var_os("SystemRoot").map(|root| PathBuf::from(root).join("System32"));
    let mut searched = std::env::split_paths(search_path).chain([folder.to_owned()]).chain(system);
    let version = if minor.is_empty() { "3".to_owned() } else { format!("3.{minor}") };
    (!searched.any(|folder| folder.join(&*dll).is_file()))
        .then(|| format!("it needs {dll}, which is not on PATH; install Python {version} and add its folder to PATH"))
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
        assert!(cause().unwrap().contains("python310.dll, which is not on PATH; install Python 3.10"));
        std::fs::write(python.path().join("python310.dll"), "").unwrap();
        assert_eq!(cause(), None);
    }
}
