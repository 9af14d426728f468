//! The files as a confined run sees them: the real ones, but for those that it has changed.
//!
//! Every path here is absolute and leads through no link.

use super::caller::Denial;
use crate::model::Trespass;
use nix::unistd::{AccessFlags, access};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

const MAX_COPIED_BYTES: u64 = 1 << 30;
/// What a file counts for besides its contents, so that the number of copies has a bound too.
const ENTRY_BYTES: u64 = 16 << 10;

pub struct Overlay {
    /// Holds each copy at the real file's path.
    copies: PathBuf,
    /// Holds a folder for each of `listed`, by its index.
    listings: PathBuf,
    listed: Vec<PathBuf>,
    /// At these paths and below them only the copies count. Where there is none, the file was removed.
    replaced: BTreeSet<PathBuf>,
    copied_bytes: u64,
}

impl Overlay {
    /// Whatever it makes goes into `folder`.
    pub fn new(folder: &Path) -> Self {
        Self {
            copies: folder.join("copies"),
            listings: folder.join("listings"),
            listed: Vec::new(),
            replaced: BTreeSet::new(),
            copied_bytes: 0,
        }
    }

    pub fn is_replaced(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.replaced.contains(ancestor))
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        self.copies.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Where the file that the run sees at `path` really is.
    pub fn location(&self, path: &Path) -> PathBuf {
        if self.is_replaced(path) { self.copy_of(path) } else { path.to_owned() }
    }

    /// What a location of ours stands for. The run learns of them through its descriptors.
    pub fn origin(&self, location: &Path) -> Option<PathBuf> {
        if let Ok(path) = location.strip_prefix(&self.copies) {
            return Some(Path::new("/").join(path));
        }
        let mut parts = location.strip_prefix(&self.listings).ok()?.iter();
        let index: usize = parts.next()?.to_str()?.parse().ok()?;
        Some(self.listed.get(index)?.iter().chain(parts).collect())
    }

    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.location(path).symlink_metadata()
    }

    pub fn check_may_write(&self, path: &Path) -> Result<(), Denial> {
        Ok(access(&self.location(path), AccessFlags::W_OK)?)
    }

    /// Makes room for a new file, whose location it returns. Any that is there is gone.
    pub fn clear(&mut self, path: &Path) -> Result<PathBuf, Denial> {
        self.check_may_write(path.parent().ok_or(Denial::Fails(libc::EBUSY))?)?;
        self.charge(path, 0)?;
        let copy = self.place_for(path)?;
        match copy.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&copy)?,
            Ok(_) => fs::remove_file(&copy)?,
            Err(_) => {}
        }
        self.replaced.insert(path.to_owned());
        Ok(copy)
    }

    /// Where the copy goes, in a folder that exists.
    pub fn place_for(&self, path: &Path) -> io::Result<PathBuf> {
        let copy = self.copy_of(path);
        fs::create_dir_all(copy.parent().unwrap_or(&self.copies))?;
        Ok(copy)
    }

    /// Has a copy take the place of a file, or of a folder and all that is in it. Returns its location.
    pub fn take_over(&mut self, path: &Path, needs_contents: bool) -> Result<PathBuf, Denial> {
        if self.is_replaced(path) {
            return Ok(self.copy_of(path));
        }
        let real = path.symlink_metadata()?;
        self.charge(path, if needs_contents { real.len() } else { 0 })?;
        let copy = self.place_for(path)?;
        if real.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(path)?, &copy)?;
        } else if real.is_dir() {
            fs::create_dir_all(&copy)?;
            for entry in path.read_dir()? {
                self.take_over(&entry?.path(), true)?;
            }
        } else if real.is_file() {
            let mut file = File::create(&copy)?;
            if needs_contents {
                io::copy(&mut File::open(path)?, &mut file)?;
            }
            file.set_modified(real.modified()?)?;
            file.set_permissions(real.permissions())?;
        } else {
            return Err(Trespass::Special(path.to_owned()).into());
        }
        self.replaced.insert(path.to_owned());
        Ok(copy)
    }

    fn charge(&mut self, path: &Path, bytes: u64) -> Result<(), Denial> {
        self.copied_bytes += bytes + ENTRY_BYTES;
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(Trespass::TooLargeToCopy(path.to_owned()).into());
        }
        Ok(())
    }

    fn replaced_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let later = self.replaced.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.take_while(move |path| path.starts_with(folder)).filter(move |path| path.parent() == Some(folder))
    }

    fn names_in(&self, folder: &Path) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for entry in self.location(folder).read_dir()? {
            names.insert(entry?.file_name());
        }
        names.extend(self.replaced_in(folder).filter_map(|path| path.file_name()).map(OsString::from));
        names.retain(|name| self.metadata(&folder.join(name)).is_ok());
        Ok(names)
    }

    /// A folder that lists what the run sees in `folder`. Its entries only have the right names and kinds.
    pub fn listing(&mut self, folder: &Path) -> Result<PathBuf, Denial> {
        if self.is_replaced(folder) || self.replaced_in(folder).next().is_none() {
            return Ok(self.location(folder));
        }
        let names = self.names_in(folder)?;
        self.charge(folder, names.len() as u64 * 1024)?;
        let listing = self.listings.join(self.listed.len().to_string());
        self.listed.push(folder.to_owned());
        fs::create_dir_all(&listing)?;
        for name in names {
            let Ok(found) = self.metadata(&folder.join(&name)) else { continue };
            if found.is_dir() {
                fs::create_dir(listing.join(name))?;
            } else if found.is_symlink() {
                std::os::unix::fs::symlink(&name, listing.join(&name))?;
            } else {
                File::create(listing.join(name))?;
            }
        }
        Ok(listing)
    }

    pub fn remove(&mut self, path: &Path, is_folder: bool) -> Result<(), Denial> {
        match (self.metadata(path)?.is_dir(), is_folder) {
            (true, false) => Err(Denial::Fails(libc::EISDIR)),
            (false, true) => Err(Denial::Fails(libc::ENOTDIR)),
            (true, true) if !self.names_in(path)?.is_empty() => Err(Denial::Fails(libc::ENOTEMPTY)),
            _ => self.clear(path).map(drop),
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Denial> {
        let is_folder = self.metadata(from)?.is_dir();
        if to.starts_with(from) {
            return if to == from { Ok(()) } else { Err(Denial::Fails(libc::EINVAL)) };
        }
        self.check_may_write(from.parent().unwrap_or(from))?;
        let old = self.take_over(from, true)?;
        if self.metadata(to).is_ok() {
            self.remove(to, is_folder)?;
        }
        Ok(fs::rename(old, self.clear(to)?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `real/a`, `real/b` and `real/inner/c`, each holding its name.
    fn some_files() -> (tempfile::TempDir, PathBuf, Overlay) {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().canonicalize().unwrap().join("real");
        fs::create_dir_all(real.join("inner")).unwrap();
        for name in ["a", "b", "inner/c"] {
            fs::write(real.join(name), name).unwrap();
        }
        let overlay = Overlay::new(&folder.path().join("scratch"));
        (folder, real, overlay)
    }

    fn listed(folder: &Path) -> Vec<OsString> {
        Vec::from_iter(BTreeSet::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name())))
    }

    #[test]
    fn a_folder_lists_what_the_run_has_made_of_it() {
        let (_folder, real, mut overlay) = some_files();
        overlay.remove(&real.join("a"), false).unwrap();
        fs::write(overlay.clear(&real.join("new")).unwrap(), "").unwrap();
        let listing = overlay.listing(&real).unwrap();
        assert_eq!(listed(&listing), ["b", "inner", "new"]);
        assert_eq!(overlay.origin(&listing.join("b")), Some(real.join("b")));
        assert_eq!(listed(&real), ["a", "b", "inner"]);
    }

    #[test]
    fn a_folder_is_renamed_with_the_changes_in_it() {
        let (_folder, real, mut overlay) = some_files();
        fs::write(overlay.take_over(&real.join("a"), true).unwrap(), "changed").unwrap();
        overlay.remove(&real.join("b"), false).unwrap();
        let moved = real.with_file_name("moved");
        overlay.rename(&real, &moved).unwrap();
        let read = |name| fs::read_to_string(overlay.location(&moved.join(name))).ok();
        assert_eq!([read("a"), read("b"), read("inner/c")], [Some("changed".into()), None, Some("inner/c".into())]);
        assert!(overlay.metadata(&real.join("a")).is_err());
        assert_eq!(fs::read_to_string(real.join("a")).unwrap(), "a");
        assert!(!moved.exists());
    }

    #[test]
    fn a_folder_that_is_made_again_is_empty() {
        let (_folder, real, mut overlay) = some_files();
        let inner = real.join("inner");
        assert_eq!(overlay.remove(&inner, true), Err(Denial::Fails(libc::ENOTEMPTY)));
        overlay.remove(&inner.join("c"), false).unwrap();
        overlay.remove(&inner, true).unwrap();
        fs::create_dir(overlay.clear(&inner).unwrap()).unwrap();
        assert!(listed(&overlay.listing(&inner).unwrap()).is_empty());
        assert_eq!(listed(&inner), ["c"]);
    }

    #[test]
    fn a_huge_file_is_not_copied() {
        let (_folder, real, mut overlay) = some_files();
        File::create(real.join("huge")).unwrap().set_len(MAX_COPIED_BYTES).unwrap();
        assert_eq!(
            overlay.take_over(&real.join("huge"), true),
            Err(Trespass::TooLargeToCopy(real.join("huge")).into())
        );
    }
}
