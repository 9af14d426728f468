//! Finding a debugger that works.

use super::{Backend, EventSink, Kind, Setup, gdb, lldb};
use crate::model::{Error, Result};
use std::ffi::OsString;
use std::path::PathBuf;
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
        let on_path =
            |name: &std::ffi::OsStr| which::which_in(name, Some(&self.search_path), std::env::current_dir().ok()?).ok();
        if let Some(pinned) = pinned {
            return vec![on_path(pinned.as_os_str()).unwrap_or_else(|| pinned.clone())];
        }
        let versioned = (14..=40).rev().filter(|_| kind == Kind::Lldb).map(|version| format!("lldb-{version}"));
        let usual_folders: &[&str] = match (kind, std::env::consts::OS) {
            (Kind::Lldb, "macos") => &["/usr/bin", "/opt/homebrew/opt/llvm/bin", "/usr/local/opt/llvm/bin"],
            (Kind::Lldb, "windows") => &[r"C:\Program Files\LLVM\bin", r"C:\msys64\clang64\bin"],
            (Kind::Gdb, "windows") => &[r"C:\msys64\ucrt64\bin", r"C:\msys64\mingw64\bin", r"C:\MinGW\bin"],
            _ => &[],
        };
        let elsewhere = usual_folders.iter().map(|folder| PathBuf::from(folder).join(name).into_os_string());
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
                    Err(error) => failures.push(format!("{} does not start: {error}", path.display())),
                }
            }
        }
        let remedies: Vec<_> =
            kinds.iter().map(|kind| format!("For {}, {}.", kind.name(), kind.how_to_install())).collect();
        failures.extend(missing);
        Err(Error::Refused(format!("no working debugger: {}. {}", failures.join("; "), remedies.join(" "))))
    }
}
