//! What the debuggers keep between sessions, so that the next start need not make it again.
//!
//! Each build of a large program has a folder for the index of its debug info. That of an earlier build goes at once,
//! and others when they take too much room.

use crate::symbols::Image;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Below this, reading the debug info takes less time than to start the debugger.
const MIN_DEBUG_BYTES: u64 = 16 << 20;
const MAX_OTHERS_BYTES: u64 = 512 << 20;
/// A program's libraries are indexed there too, again after each rebuild.
const MAX_FILES: usize = 1000;

fn digest(of: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn bytes_in(folder: &Path) -> u64 {
    WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok()).map(|data| data.len()).sum()
}

fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

pub fn bytecode_folder(root: &Path) -> Option<PathBuf> {
    let folder = root.join("python");
    create_private(&folder).inspect_err(|error| tracing::debug!("bytecode is not kept: {error}")).ok().map(|()| folder)
}

/// `None` if the program is better off without one.
pub fn index_folder(root: &Path, program: &Image) -> Option<PathBuf> {
    if !program.is_elf() || program.debug_bytes() < MIN_DEBUG_BYTES {
        return None;
    }
    let cache = root.join("index");
    let name = digest(&program.path);
    let folder = cache.join(format!("{name}-{}", digest((program.modified, program.bytes().len()))));
    let prepared = prepare(&cache, &name, &folder);
    prepared.inspect_err(|error| tracing::debug!("the index is not kept: {error}")).ok().map(|()| folder)
}

fn prepare(cache: &Path, name: &str, own: &Path) -> io::Result<()> {
    if fs::read_dir(own).is_ok_and(|files| files.count() > MAX_FILES) {
        fs::remove_dir_all(own)?;
    }
    create_private(own)?;

    let mut others: Vec<_> = fs::read_dir(cache)?.flatten().filter(|entry| entry.path() != own).collect();
    others.sort_by_key(|entry| std::cmp::Reverse(entry.metadata().and_then(|data| data.modified()).ok()));
    let mut kept_bytes = 0;
    for other in others {
        let bytes = bytes_in(&other.path());
        if other.file_name().to_string_lossy().starts_with(name) || kept_bytes + bytes > MAX_OTHERS_BYTES {
            fs::remove_dir_all(other.path())?;
        } else {
            kept_bytes += bytes;
        }
    }
    Ok(())
}
