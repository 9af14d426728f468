//! The program that an instance has loaded, and what can be said of it before it runs.

use crate::model::{Error, FileProblem, Note, Pid, ProgramError, Result, text};
use crate::os;
use crate::symbols::Image;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// As in Linux.
const MAX_SCRIPT_DEPTH: usize = 5;
const MAX_SIBLINGS: usize = 5000;
/// How ELF, PE, Mach-O and universal files begin.
const BINARY_MAGICS: [&[u8]; 4] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
/// Programs that exist to start another.
const LAUNCHERS: [&str; 18] = [
    "cmd", "env", "sh", "bash", "dash", "zsh", "timeout", "nice", "nohup", "setsid", "stdbuf", "taskset", "time",
    "xargs", "ctest", "make", "ninja", "meson",
];
/// Of the sanitizers that reserve terabytes of memory.
const SHADOW_SYMBOLS: [&str; 4] = ["__asan_init", "__tsan_init", "__lsan_init", "__msan_init"];

#[derive(Clone)]
pub struct Program {
    /// What the user named.
    pub path: PathBuf,
    /// What the debugger loads: the program itself, or a script's interpreter.
    pub image: Arc<Image>,
    /// For a script, what its interpreter is given before the user's arguments.
    pub leading_args: Vec<String>,
}

fn is_of_shadow_memory(symbol: &[u8]) -> bool {
    SHADOW_SYMBOLS.iter().any(|start| symbol.starts_with(start.as_bytes()))
}

fn bad_file(path: &Path, problem: FileProblem) -> Error {
    ProgramError::BadFile(path.to_owned(), problem).into()
}

fn why_not_found(wanted: &Path) -> FileProblem {
    if wanted.is_dir() {
        return FileProblem::Folder;
    }
    if wanted.exists() {
        return FileProblem::NotRegular;
    }
    let mut programs = Vec::new();
    if let Some(Ok(siblings)) = wanted.parent().map(Path::read_dir) {
        for entry in siblings.flatten().take(MAX_SIBLINGS) {
            if os::is_executable(&entry.path()) {
                programs.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
    }
    FileProblem::Missing { similar: text::nearest(&wanted.file_name().unwrap_or_default().to_string_lossy(), programs) }
}

fn problem_of_binary(image: &Image) -> Option<FileProblem> {
    if !BINARY_MAGICS.iter().any(|magic| image.bytes().starts_with(magic)) || image.is_object_file() {
        Some(FileProblem::NotExecutable)
    } else if image.is_core() {
        Some(FileProblem::Core)
    } else if image.is_cut_short() {
        Some(FileProblem::CutShort)
    } else {
        None
    }
}

impl Program {
    /// Looks in `cwd`, in the server's working folder, and for a bare name on the search path.
    pub fn find(name: &str, cwd: Option<&Path>, search_path: &OsStr) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let mut candidates = Vec::new();
        for folder in cwd.map(|cwd| here.join(cwd)).iter().chain([&here]) {
            candidates.push(folder.join(name));
            candidates.push(folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX)));
        }
        candidates.extend(which::which_in(name, Some(search_path), &here));
        match candidates.iter().find(|path| path.is_file()) {
            Some(path) => Self::open(&path.components().collect::<PathBuf>()),
            None => Err(bad_file(&here.join(name), why_not_found(&here.join(name)))),
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::open_within(path, MAX_SCRIPT_DEPTH)
    }

    pub fn of_process(pid: Pid) -> Option<Self> {
        Self::open(&os::readable_executable_of(pid)?).ok()
    }

    /// A script's interpreter may be another script, `depth` more times.
    fn open_within(path: &Path, depth: usize) -> Result<Self> {
        let image = Image::open(path).ok_or_else(|| bad_file(path, FileProblem::Unreadable))?;
        let Some(script) = image.bytes().strip_prefix(b"#!") else {
            return match problem_of_binary(&image) {
                Some(problem) => Err(bad_file(path, problem)),
                None => Ok(Self { path: path.to_owned(), image, leading_args: Vec::new() }),
            };
        };
        let line = String::from_utf8_lossy(script.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let (interpreter, option) = line.trim().split_once([' ', '\t']).unwrap_or((line.trim(), ""));
        if depth == 0 {
            return Err(ProgramError::TooManyScripts(interpreter.to_owned()).into());
        }
        if !Path::new(interpreter).is_file() {
            return Err(ProgramError::MissingInterpreter(interpreter.to_owned()).into());
        }
        let mut program = Self::open_within(Path::new(interpreter), depth - 1)?;
        if !option.is_empty() {
            program.leading_args.push(option.trim().to_owned());
        }
        program.leading_args.push(path.to_string_lossy().into_owned());
        program.path = path.to_owned();
        Ok(program)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A script, or a program such as `env` that exists to start another.
    pub fn is_wrapper(&self) -> bool {
        !self.leading_args.is_empty()
            || (LAUNCHERS.contains(&self.name().trim_end_matches(".exe")) && !self.image.has_own_debug_info())
    }

    pub fn is_sanitized(&self) -> bool {
        self.image.mentions(|name| name.starts_with(b"__ubsan_handle") || is_of_shadow_memory(name))
    }

    pub fn has_shadow_memory(&self) -> bool {
        self.image.mentions(is_of_shadow_memory)
    }

    /// Whether the program has code that catches an exception only to call `std::terminate`, as `noexcept` does.
    pub fn may_unwind_before_aborting(&self) -> bool {
        self.image.mentions(|name| matches!(name, b"_ZSt9terminatev" | b"__cxa_call_terminate"))
    }

    /// Fails if the system would not start it in `cwd`.
    pub fn check_can_run(&self, cwd: &Path) -> Result<()> {
        if !os::is_executable(&self.image.path) {
            return Err(bad_file(&self.image.path, FileProblem::NoPermission));
        }
        match self.image.loader() {
            Some(loader) if !cwd.join(&loader).exists() => {
                Err(ProgramError::MissingLoader { program: self.name(), loader }.into())
            }
            _ => Ok(()),
        }
    }

    /// What will keep the user from seeing source and variables.
    pub fn warning(&self) -> Option<Note> {
        if self.is_wrapper() || !self.image.platform().is_known() {
            return None;
        }
        if let Some(pdb) = self.image.missing_pdb() {
            return Some(Note::MissingPdb(pdb));
        }
        if !self.image.has_debug_info() && !self.image.has_debug_map() {
            return Some(Note::NoDebugInfo { program: self.name() });
        }
        self.missing_dwo().map(Note::MissingSplitDebugInfo)
    }

    fn missing_dwo(&self) -> Option<PathBuf> {
        let main = self.image.address_of("main")?;
        self.image.debug_info()?.unit_at(main)?.missing_dwo.clone()
    }

    /// GDB reads GCC's output better, but gives up on code whose split debug info is missing, and crashes on a `.dwp`
    /// file of DWARF 5.
    pub fn suits_gdb(&self) -> bool {
        let has_new_package = || self.image.debug_info().is_some_and(|info| info.has_dwarf_5_package());
        self.image.is_built_by_gcc() && self.missing_dwo().is_none() && !has_new_package()
    }
}
