//! Finding and reading source files, which may have moved since the build.

use crate::frameworks;
use crate::model::text;
use parking_lot::Mutex;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

const MAX_FILE_BYTES: u64 = 64 << 20;
const CACHED_FILES: usize = 6;

pub struct SourceFile {
    pub path: PathBuf,
    pub modified: Option<SystemTime>,
    text: String,
}

#[derive(Default)]
pub struct Sources {
    map: Vec<(PathBuf, PathBuf)>,
    recent: Mutex<Vec<Arc<SourceFile>>>,
}

impl SourceFile {
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines()
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines().nth(number.checked_sub(1)? as usize)
    }
}

impl Sources {
    pub fn new(map: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { map, recent: Mutex::default() }
    }

    /// Where the file that the debug info calls `recorded` is now.
    pub fn find(&self, recorded: &Path, program: Option<&Path>) -> Option<PathBuf> {
        let mapped = self.map.iter().filter_map(|(old, new)| Some(new.join(recorded.strip_prefix(old).ok()?)));
        if let Some(found) = mapped.chain([recorded.to_owned()]).find(|path| path.is_file()) {
            return Some(found);
        }
        // A project that was moved whole keeps its sources in the same place relative to the program.
        let mut roots: Vec<PathBuf> = Vec::new();
        if let Some(program) = program {
            roots.extend(program.ancestors().skip(1).take(3).map(Path::to_owned));
        }
        if let Ok(working_folder) = std::env::current_dir() {
            roots.push(working_folder);
        }
        let parts: Vec<_> = recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        for skipped in 0..parts.len() {
            let ending: PathBuf = parts[skipped..].iter().collect();
            if let Some(found) = roots.iter().map(|root| root.join(&ending)).find(|path| path.is_file()) {
                return Some(found);
            }
        }
        None
    }

    pub fn read(&self, recorded: &Path, program: Option<&Path>) -> Option<Arc<SourceFile>> {
        let path = self.find(recorded, program)?;
        let modified = path.metadata().ok().filter(|data| data.len() <= MAX_FILE_BYTES)?.modified().ok();
        let mut recent = self.recent.lock();
        if let Some(known) = recent.iter().find(|file| file.path == path && file.modified == modified) {
            return Some(known.clone());
        }
        // Compilers take a lone carriage return for a line end too.
        let text = text::decode_file(&std::fs::read(&path).ok()?).replace("\r\n", "\n").replace('\r', "\n");
        let file = Arc::new(SourceFile { path, modified, text });
        recent.insert(0, file.clone());
        recent.truncate(CACHED_FILES);
        Some(file)
    }
}

/// Whether a source file belongs to the standard library, the compiler, a system package or a test framework.
pub fn is_library_source(file: &Path) -> bool {
    const INSIDE: [&str; 21] = [
        "/include/c++/",
        "/lib/gcc/",
        "/lib/clang/",
        "/libstdc++-v3/",
        "/libsanitizer/",
        "/compiler-rt/",
        "/libgcc/",
        "sysdeps/",
        "/libcxx/",
        "/libcxxabi/",
        ".sdk/usr/",
        "/sysroot/usr/",
        "/VC/Tools/",
        "/Windows Kits/",
        "/vctools/crt/",
        "/usr/share/mingw-w64/",
        "/mingw-w64-crt/",
        "/mingw-w64-libraries/",
        "-w64-mingw32/include/",
        "-linux-gnu/include/",
        "-linux-gnueabihf/include/",
    ];
    let file = file.to_string_lossy().replace('\\', "/");
    ["/usr/include/", "/usr/lib/", "/usr/local/include/"].iter().any(|folder| file.starts_with(folder))
        || INSIDE.iter().any(|folder| file.contains(folder))
        || frameworks::is_own_source(&file)
}

/// Whether `column`, from 1, is in a `return` statement of the line.
pub fn is_in_return(line: &str, column: u32) -> bool {
    let code = line.split("//").next().unwrap_or(line);
    let is_of_name = |sign: char| sign.is_alphanumeric() || sign == '_';
    let is_keyword = |(at, word): &(usize, &str)| {
        let (before, after) = (&code[..*at], &code[at + word.len()..]);
        // One in a string or in a lambda is not the function's own.
        let is_nested = before.matches('"').count() % 2 == 1 || before.contains("](") || before.contains("] {");
        !before.ends_with(is_of_name) && !after.starts_with(is_of_name) && !is_nested
    };
    for (start, _) in code.match_indices("return").filter(is_keyword) {
        // A semicolon after a brace or a quote may not be the statement's own.
        let length = code[start..].find([';', '{', '"', '\'']).filter(|at| code[start + at..].starts_with(';'));
        if (start + 1..=length.map_or(usize::MAX, |length| start + length + 1)).contains(&(column as usize)) {
            return true;
        }
    }
    false
}

/// Resolves `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            part => normal.push(part),
        }
    }
    normal
}

/// The files among `recorded` that `typed` can mean: the same file, or else those with the longest common ending.
pub fn matching<'a>(typed: &str, recorded: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a PathBuf> {
    let wanted = normalize(Path::new(typed));
    let mut named: Vec<&PathBuf> = recorded.filter(|file| file.file_name() == wanted.file_name()).collect();
    named.sort();
    named.dedup();
    // A bare name is not taken for the file of that name in the working folder: it may be meant for any of them.
    let real = if typed.contains('/') { Path::new(typed).canonicalize().ok() } else { None };
    let common = |file: &Path| {
        if real.is_some() && file.canonicalize().ok() == real {
            return usize::MAX;
        }
        file.components().rev().zip(wanted.components().rev()).take_while(|(a, b)| a == b).count()
    };
    let best = named.iter().map(|file| common(file)).max().unwrap_or(0);
    // Two files that both exist and are not the same are different files, however alike their names.
    named.retain(|file| {
        common(file) == best && (best == usize::MAX || real.is_none() || !file.exists() || file.ends_with(&wanted))
    });
    if named.iter().any(|file| !is_library_source(file)) {
        named.retain(|file| !is_library_source(file));
    }
    named.dedup_by_key(|file| file.canonicalize().unwrap_or_else(|_| file.to_path_buf()));
    named
}

#[cfg(test)]
mod tests {
    use super::is_in_return;

    #[test]
    fn a_return_ends_at_its_semicolon() {
        let line = "if (a) return 1; b += 2; return b;";
        let column = |word: &str| line.find(word).unwrap() as u32 + 1;
        assert!(is_in_return(line, column("1;")) && is_in_return(line, column("b;")));
        assert!(!is_in_return(line, column("a)")) && !is_in_return(line, column("+=")));
        assert!(is_in_return(r#"return f(";") + g();"#, 17));
    }
}
