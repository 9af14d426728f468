//! Finding and reading source files, which may have moved since the build.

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
        let roots: Vec<PathBuf> = program
            .iter()
            .flat_map(|program| program.ancestors().skip(1).take(3))
            .map(Path::to_owned)
            .chain(std::env::current_dir())
            .collect();
        let parts: Vec<_> = recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let suffixes = (0..parts.len()).map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
        suffixes.flat_map(|suffix| roots.iter().map(move |root| root.join(&suffix))).find(|path| path.is_file())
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

/// Resolves `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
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
    let real = Path::new(typed).canonicalize().ok().filter(|_| typed.contains('/'));
    let common = |file: &Path| match real.is_some() && file.canonicalize().ok() == real {
        true => usize::MAX,
        false => file.components().rev().zip(wanted.components().rev()).take_while(|(a, b)| a == b).count(),
    };
    let best = named.iter().map(|file| common(file)).max().unwrap_or(0);
    // Two files that both exist and are not the same are different files, however alike their names.
    named.retain(|file| {
        common(file) == best && (best == usize::MAX || real.is_none() || !file.exists() || file.ends_with(&wanted))
    });
    if named.iter().any(|file| !super::is_library_source(file)) {
        named.retain(|file| !super::is_library_source(file));
    }
    named.dedup_by_key(|file| file.canonicalize().unwrap_or_else(|_| file.to_path_buf()));
    named
}
