//! Builds the programs that the tests debug, once each.

use super::target::Target;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Toolchain {
    Gcc,
    Clang,
    ClangLibcxx,
    /// For Windows alone, with its debug info in a PDB.
    ClangPdb,
}

#[derive(Clone)]
pub struct Fixture {
    pub source: PathBuf,
    pub path: String,
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The first of a tool's plain and numbered names that is on PATH.
pub fn tool(name: &str) -> PathBuf {
    let names = [format!("{name}-19"), name.to_owned()]
        .into_iter()
        .chain((14..40).rev().map(|version| format!("{name}-{version}")));
    names
        .filter_map(|name| which::which(name).ok())
        .next()
        .unwrap_or_else(|| panic!("{name} is not installed; scripts/test installs it"))
}

/// What a compiler needs for these libraries.
pub fn package_flags(packages: &[&str]) -> Vec<String> {
    let found = std::process::Command::new("pkg-config").args(["--cflags", "--libs"]).args(packages).output().unwrap();
    assert!(packages.is_empty() || found.status.success(), "{packages:?} is not installed; scripts/test installs it");
    String::from_utf8_lossy(&found.stdout).split_whitespace().map(String::from).collect()
}

pub fn compile(source: &Path, program: &Path, toolchain: Toolchain, flags: &[&str]) {
    let mut command = Target::chosen().compiler(toolchain);
    command.args(["-std=c++20", "-g", "-O0", "-pthread", "-w"]);
    if Target::chosen() == Target::Windows {
        command.args(std::env::var("TEST_WINE_OBJECT")).args(["-lntdll", "-Wl,--stack,8388608"]);
        command.arg("-I").arg(repository("tests/wine/include")).args(["-include", "posix.h"]);
    }
    if toolchain == Toolchain::ClangPdb {
        command.args(["-gcodeview", "-fuse-ld=lld", "-Wl,--pdb=,--strip-all"]);
    }
    let output = command.arg(source).args(flags).arg("-o").arg(Target::chosen().executable(program)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A program of `tests/fixtures`, built by GCC.
pub fn fixture(name: &str) -> Fixture {
    fixture_with(name, Toolchain::Gcc, &[])
}

pub fn fixture_with(name: &str, toolchain: Toolchain, flags: &[&str]) -> Fixture {
    build(repository(&format!("tests/fixtures/{name}.cpp")), toolchain, flags)
}

pub fn build(source: PathBuf, toolchain: Toolchain, flags: &[&str]) -> Fixture {
    let mut hasher = DefaultHasher::new();
    let target = if Target::chosen() == Target::Recorded { Target::Native } else { Target::chosen() };
    (&source, source.metadata().unwrap().modified().unwrap(), toolchain, flags, target).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{:016x}", hasher.finish()));
    std::fs::create_dir_all(&folder).unwrap();
    let program = Target::chosen().executable(&folder.join(source.file_stem().unwrap()));
    let lock = std::fs::File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !program.exists() {
        compile(&source, &folder.join("unfinished"), toolchain, flags);
        std::fs::rename(Target::chosen().executable(&folder.join("unfinished")), &program).unwrap();
    }
    Fixture { source, path: program.to_str().unwrap().to_owned() }
}

impl Toolchain {
    /// Those of `wanted` that the target has. On Windows a build with a PDB takes the place of one with libc++.
    pub fn among(wanted: &[Self]) -> Vec<Self> {
        let mut available = Vec::new();
        for toolchain in wanted {
            match (toolchain, Target::chosen()) {
                (Self::ClangLibcxx, Target::Windows) => available.push(Self::ClangPdb),
                (Self::ClangLibcxx, target) if target.stub().is_some() => {}
                _ => available.push(*toolchain),
            }
        }
        available
    }
}

impl Fixture {
    /// The lines of the source that the target's `#if`s leave in, with their comments.
    pub fn active_lines(&self, flags: &[&str]) -> Vec<String> {
        let mut compiler = Target::chosen().compiler(Toolchain::Gcc);
        let output = compiler.args(["-std=c++20", "-E", "-C"]).args(flags).arg(&self.source).output().unwrap();
        let mut is_own = false;
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            if line.starts_with("# ") && line.contains('"') {
                is_own = line.contains(self.source.to_str().unwrap());
            } else if is_own {
                lines.push(line.to_owned());
            }
        }
        lines
    }

    /// The number of the line that ends in `// MARKER`.
    pub fn line(&self, marker: &str) -> usize {
        let text = std::fs::read_to_string(&self.source).unwrap();
        1 + text
            .lines()
            .position(|line| line.ends_with(&format!("// {marker}")))
            .unwrap_or_else(|| panic!("no marker {marker}"))
    }

    /// `file:line` of a marker.
    pub fn at(&self, marker: &str) -> String {
        format!("{}:{}", self.source.file_name().unwrap().display(), self.line(marker))
    }
}
