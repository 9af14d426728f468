//! The program that an instance has loaded, and what can be said of it before it runs.

use crate::model::{Context, Result, refuse, text};
use crate::os;
use crate::symbols::Image;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// As in Linux.
const MAX_SCRIPT_DEPTH: usize = 5;

#[derive(Clone)]
pub struct Program {
    /// What the user named.
    pub path: PathBuf,
    /// What the debugger loads: the program itself, or a script's interpreter.
    pub image: Arc<Image>,
    /// For a script, what its interpreter is given before the user's arguments.
    pub leading_args: Vec<String>,
}

impl Program {
    /// Looks in `cwd`, in the server's working folder, and for a bare name on the search path.
    pub fn find(name: &str, cwd: Option<&Path>, search_path: &OsStr) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let in_folder = |folder: &Path| {
            [name.to_owned(), format!("{name}{}", std::env::consts::EXE_SUFFIX)].map(|name| folder.join(name))
        };
        let nearby =
            cwd.map(|cwd| here.join(cwd)).into_iter().chain([here.clone()]).flat_map(|folder| in_folder(&folder));
        let Some(path) = nearby.chain(which::which_in(name, Some(search_path), &here)).find(|path| path.is_file())
        else {
            let wanted = here.join(name);
            if wanted.is_dir() {
                refuse!("{} is a folder; name the executable in it", wanted.display());
            }
            if wanted.exists() {
                refuse!("{} is not a regular file; name the executable", wanted.display());
            }
            let siblings =
                wanted.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten().take(5000);
            let programs = siblings
                .filter(|entry| os::is_executable(&entry.path()))
                .map(|entry| entry.file_name().to_string_lossy().into_owned());
            let near = text::nearest(&wanted.file_name().unwrap_or_default().to_string_lossy(), programs);
            refuse!(
                "there is no file {}; build it, or give its full path{}",
                wanted.display(),
                text::suggestion(&near)
            );
        };
        Self::open(&path.components().collect::<PathBuf>())
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::open_within(path, MAX_SCRIPT_DEPTH)
    }

    /// A script's interpreter may be another script, `depth` more times.
    fn open_within(path: &Path, depth: usize) -> Result<Self> {
        let image = Image::open(path)
            .context(format!("cannot read {}; check that it exists and is readable", path.display()))?;
        let Some(line) = image.bytes().strip_prefix(b"#!").and_then(|rest| rest.split(|byte| *byte == b'\n').next())
        else {
            let is_binary = [&b"\x7fELF"[..], b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"]
                .iter()
                .any(|magic| image.bytes().starts_with(magic));
            if !is_binary || image.is_object_file() {
                refuse!("{} is not an executable; compile and link it with -g, and name the result", path.display());
            }
            if image.is_core() {
                refuse!("{} is a core file; give it as core_file, along with the program that made it", path.display());
            }
            if image.is_cut_short() {
                refuse!("{} is cut short; build or copy it again", path.display());
            }
            return Ok(Self { path: path.to_owned(), image, leading_args: Vec::new() });
        };
        let line = String::from_utf8_lossy(line).trim().to_owned();
        let (interpreter, option) = line
            .split_once([' ', '\t'])
            .map_or((line.as_str(), None), |(name, rest)| (name, Some(rest.trim().to_owned())));
        if depth == 0 || !Path::new(interpreter).is_file() {
            refuse!(
                "the script's interpreter {interpreter} {}",
                if depth == 0 { "is one script too many" } else { "does not exist" }
            );
        }
        let Self { image, mut leading_args, .. } = Self::open_within(Path::new(interpreter), depth - 1)?;
        leading_args.extend(option.into_iter().chain([path.to_string_lossy().into_owned()]));
        Ok(Self { path: path.to_owned(), image, leading_args })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A script, or a program such as `env` that exists to start another.
    pub fn is_wrapper(&self) -> bool {
        const LAUNCHERS: [&str; 13] = [
            "env", "sh", "bash", "dash", "zsh", "timeout", "nice", "nohup", "setsid", "stdbuf", "taskset", "time",
            "xargs",
        ];
        !self.leading_args.is_empty() || (LAUNCHERS.contains(&self.name().as_str()) && !self.image.has_own_debug_info())
    }

    pub fn is_sanitized(&self) -> bool {
        self.image.mentions(|name| {
            ["__asan_init", "__tsan_init", "__lsan_init", "__msan_init", "__ubsan_handle"]
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
        })
    }

    /// Whether the program has code that catches an exception only to call `std::terminate`, as `noexcept` does.
    pub fn may_unwind_before_aborting(&self) -> bool {
        self.image.mentions(|name| matches!(name, b"_ZSt9terminatev" | b"__cxa_call_terminate"))
    }

    /// What will keep the user from seeing source and variables.
    pub fn warning(&self) -> Option<String> {
        if self.is_wrapper() || !self.image.is_elf() {
            return None;
        }
        if !self.image.has_own_debug_info() && self.image.debug_file().is_none() {
            return Some(format!(
                "{} has no debug info, so there are no lines or variables; rebuild it with -g",
                self.name()
            ));
        }
        Some(format!(
            "the split debug info {} is missing or out of date, so there are no variables, and with GDB no lines or callers; rebuild",
            self.missing_dwo()?.display()
        ))
    }

    fn missing_dwo(&self) -> Option<PathBuf> {
        let main = self.image.address_of("main")?;
        self.image.debug_info()?.unit_at(main)?.missing_dwo.clone()
    }

    /// GDB reads GCC's output better, but gives up on code whose split debug info is missing.
    pub fn suits_gdb(&self) -> bool {
        self.image.is_built_by_gcc() && self.missing_dwo().is_none()
    }
}
