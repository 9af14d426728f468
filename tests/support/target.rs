//! The kind of program that the scenarios debug. `TEST_TARGET` names one other than this machine's own.

use super::fixture::{Toolchain, tool};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Native,
    /// This and the next two run under qemu, and are reached through its stub.
    Aarch64,
    I386,
    Arm,
    /// MinGW's programs, and the server's own Windows build, under Wine or on the real thing.
    Windows,
    Macos,
    /// Native, with every launch recorded.
    Recorded,
}

impl Target {
    pub fn chosen() -> Self {
        match std::env::var("TEST_TARGET").as_deref() {
            Err(_) if cfg!(windows) => Self::Windows,
            Err(_) if cfg!(target_os = "macos") => Self::Macos,
            Err(_) => Self::Native,
            Ok("recorded") => Self::Recorded,
            Ok("aarch64") => Self::Aarch64,
            Ok("i386") => Self::I386,
            Ok("arm") => Self::Arm,
            Ok("windows") => Self::Windows,
            Ok(other) => panic!("there is no target {other}"),
        }
    }

    /// Its name in docs/platforms.md.
    pub fn title(self) -> &'static str {
        match self {
            Self::Native if cfg!(target_arch = "aarch64") => "Linux, AArch64",
            Self::Native => "Linux, x86-64",
            Self::Recorded => "Linux, x86-64, recorded",
            Self::Aarch64 => "AArch64, through a stub",
            Self::I386 => "i386, through a stub",
            Self::Arm => "ARM, through a stub",
            Self::Windows if cfg!(windows) => "Windows",
            Self::Windows => "Windows, under Wine",
            Self::Macos => "macOS",
        }
    }

    fn triple(self) -> Option<&'static str> {
        match self {
            Self::Native | Self::Recorded | Self::Macos => None,
            Self::Aarch64 => Some("aarch64-linux-gnu"),
            Self::I386 => Some("i686-linux-gnu"),
            Self::Arm => Some("arm-linux-gnueabihf"),
            Self::Windows => Some("x86_64-w64-mingw32"),
        }
    }

    pub fn has_64_bits(self) -> bool {
        !matches!(self, Self::I386 | Self::Arm)
    }

    pub fn compiler(self, toolchain: Toolchain) -> Command {
        let mut command = match (toolchain, self.triple()) {
            (Toolchain::Gcc, None) => Command::new("g++"),
            (Toolchain::Gcc, _) if cfg!(windows) => Command::new("g++"),
            (Toolchain::Gcc, Some(triple)) if self == Self::Windows => Command::new(format!("{triple}-g++-posix")),
            (Toolchain::Gcc, Some(triple)) => Command::new(format!("{triple}-g++")),
            _ => Command::new(tool("clang++")),
        };
        if toolchain == Toolchain::ClangLibcxx {
            command.arg("-stdlib=libc++");
        }
        if let Some(triple) = self.triple() {
            // The programs round as the language says, and not in wider registers or fused instructions.
            command.args(["-static", "-ffp-contract=off"]);
            if self == Self::I386 {
                command.args(["-msse2", "-mfpmath=sse"]);
            }
            if toolchain != Toolchain::Gcc {
                command.arg(format!("--target={triple}"));
            }
        }
        command
    }

    /// `TEST_SERVER` names another build than Cargo's own, such as one for Windows.
    pub fn server(self) -> Command {
        let binary = std::env::var("TEST_SERVER").unwrap_or(env!("CARGO_BIN_EXE_cpp-debugger-mcp").into());
        self.runner(binary.as_ref())
    }

    /// Starts a program that needs no stub.
    pub fn runner(self, program: &Path) -> Command {
        if self != Self::Windows || cfg!(windows) {
            return Command::new(program);
        }
        let mut wine = Command::new("wine");
        wine.arg(program);
        wine
    }

    /// Wine would look for its own server in `TMPDIR`, and gives `WINETMP` to its programs as `TMP`.
    pub fn temporary_folder_variable(self) -> &'static str {
        match self {
            Self::Windows if cfg!(windows) => "TMP",
            Self::Windows => "WINETMP",
            _ => "TMPDIR",
        }
    }

    /// The file that a compiler makes when it is told to make `program`.
    pub fn executable(self, program: &Path) -> PathBuf {
        if self == Self::Windows { program.with_extension("exe") } else { program.to_owned() }
    }

    /// The name of a process that runs the program `name`.
    pub fn process_name(self, name: &str) -> String {
        self.executable(name.as_ref()).display().to_string()
    }

    /// The words that run a program under a stub, whose socket comes next.
    pub fn stub(self) -> Option<&'static str> {
        match self {
            Self::Native | Self::Recorded | Self::Windows | Self::Macos => None,
            // LLDB cannot use the scalable vectors of qemu's own processor.
            Self::Aarch64 => Some("qemu-aarch64 -cpu cortex-a72 -g"),
            Self::I386 => Some("qemu-i386 -g"),
            Self::Arm => Some("qemu-arm -g"),
        }
    }
}
