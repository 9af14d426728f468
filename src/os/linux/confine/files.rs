//! Makes a confined run's calls on files for it, wherever the kernel would take the real ones.

use super::caller::{Caller, Denial};
use super::calls::{Buffer, FileEffect, Length, PathArgument};
use super::listener::Answer;
use super::overlay::Overlay;
use super::paths::{self, Resolved};
use crate::model::{ConfinedRun, Trespass, Variation};
use crate::os::linux::waking::open_files;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const MAX_CHANGED_FILES: usize = 4;
/// The kernel takes no more for a link, or for a file's attributes.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const RANDOM_DEVICES: [&str; 2] = ["/dev/random", "/dev/urandom"];
const HARMLESS_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts/ptmx"];

/// One call, and what it is made on.
pub struct FileCall<'a> {
    pub caller: &'a Caller,
    pub overlay: &'a mut Overlay,
    /// The debugger's folder, which holds the run's own streams.
    pub scratch: &'a Path,
    pub first_began: SystemTime,
    pub report: &'a mut ConfinedRun,
}

/// The kernel makes these up, and a copy would not do what they do.
fn is_kernels(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

impl FileCall<'_> {
    /// `None` if it is nothing of the user's.
    fn resolve(&self, argument: PathArgument) -> Result<Option<Resolved>, Denial> {
        let resolved = paths::resolve(self.overlay, self.caller, argument)?;
        Ok(resolved.filter(|resolved| !resolved.path.starts_with(self.scratch)))
    }

    /// For a call that makes, moves or removes a name.
    fn resolve_entry(&self, argument: PathArgument) -> Result<PathBuf, Denial> {
        let path = self.resolve(argument)?.ok_or(Denial::Fails(libc::ENOENT))?.path;
        if is_kernels(&path) { Err(Trespass::Special(path).into()) } else { Ok(path) }
    }

    /// Notes that the run depends on what is at `path`, or on there being nothing.
    fn note_use(&mut self, path: &Path) {
        let changed = &mut self.report.changed_files;
        if self.overlay.is_replaced(path) || is_kernels(path) || changed.len() == MAX_CHANGED_FILES {
            return;
        }
        let Some(found) = path.ancestors().find_map(|ancestor| ancestor.symlink_metadata().ok()) else { return };
        let changed_at = SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
        if changed_at >= self.first_began && !changed.iter().any(|known| known == path) {
            changed.push(path.to_owned());
        }
    }

    pub fn make(
        &mut self,
        number: usize,
        effect: FileEffect,
        at: PathArgument,
        buffers: &[Buffer],
    ) -> Result<Answer, Denial> {
        let Some(resolved) = self.resolve(at)? else { return Ok(Answer::GoOn) };
        let path = &resolved.path;
        let found = self.overlay.metadata(path);
        let is_folder = found.as_ref().is_ok_and(|found| found.is_dir());
        let location = match effect {
            FileEffect::Looks => {
                if !is_folder && !resolved.is_descriptor {
                    self.note_use(path);
                }
                if resolved.is_real || resolved.is_descriptor {
                    return Ok(Answer::GoOn);
                }
                self.overlay.location(path)
            }
            FileEffect::Creates if found.is_ok() => return Err(Denial::Fails(libc::EEXIST)),
            _ if is_kernels(path) => return Err(Trespass::Special(resolved.path).into()),
            FileEffect::Creates => self.overlay.clear(path)?,
            // Not worth a copy of all that is in it.
            FileEffect::Changes if is_folder && !self.overlay.is_replaced(path) => return Ok(Answer::Result(0)),
            FileEffect::Changes => self.overlay.take_over(path, true)?,
        };
        self.make_on(&location, resolved.is_descriptor, number, at, buffers)
    }

    /// Makes the caller's call in our own process, with `location` for its file.
    fn make_on(
        &self,
        location: &Path,
        is_descriptor: bool,
        number: usize,
        at: PathArgument,
        buffers: &[Buffer],
    ) -> Result<Answer, Denial> {
        let theirs = self.caller.arguments;
        let mut ours = theirs;
        let mut blocks: Vec<(usize, Vec<u8>)> = Vec::new();
        let opened = if is_descriptor { Some(File::open(location)?) } else { None };
        if let Some(index) = at.start {
            ours[index] = opened.as_ref().map_or(libc::AT_FDCWD, File::as_raw_fd) as u64;
        }
        if let Some(index) = at.path {
            let text = if is_descriptor { b"" } else { location.as_os_str().as_encoded_bytes() };
            blocks.push((index, [text, b"\0"].concat()));
        }
        for buffer in buffers {
            let (Buffer::Text(index) | Buffer::In(index, _) | Buffer::Out(index, _)) = *buffer;
            let bytes = match *buffer {
                _ if theirs[index] == 0 => Vec::new(),
                Buffer::Text(_) => [self.caller.text(theirs[index])?, vec![0]].concat(),
                Buffer::In(_, length) | Buffer::Out(_, length) => {
                    self.caller.read(theirs[index], bounded(length, &mut ours))?
                }
            };
            blocks.push((index, bytes));
        }
        for (index, bytes) in &mut blocks {
            if theirs[*index] != 0 {
                ours[*index] = bytes.as_mut_ptr() as u64;
            }
        }
        let [a, b, c, d, e, f] = ours;
        // SAFETY: the table names every pointer among the arguments. Each is now null, or points to a block of ours
        // that is as long as the kernel will take it to be.
        let result = Errno::result(unsafe { libc::syscall(number as libc::c_long, a, b, c, d, e, f) })?;
        for (index, bytes) in &blocks {
            if buffers.iter().any(|buffer| matches!(buffer, Buffer::Out(own, _) if own == index)) {
                self.caller.write(theirs[*index], bytes)?;
            }
        }
        Ok(Answer::Result(result))
    }

    pub fn open(&mut self, mut at: PathArgument, flags: OFlag, mode: Mode) -> Result<Answer, Denial> {
        let must_be_new = flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
        if must_be_new {
            at.follows_link = super::calls::Flag::Is(false);
        }
        let Some(resolved) = self.resolve(at)? else { return Ok(Answer::GoOn) };
        if resolved.is_descriptor {
            return Err(Denial::Fails(libc::ENOENT));
        }
        let path = &resolved.path;
        let access = flags & OFlag::O_ACCMODE;
        let writes = access != OFlag::O_RDONLY || flags.contains(OFlag::O_TRUNC);
        if must_be_new || (access != OFlag::O_WRONLY && !flags.contains(OFlag::O_TRUNC)) {
            self.note_use(path);
        }
        let location = match self.overlay.metadata(path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound || !flags.contains(OFlag::O_CREAT) => {
                return Err(error.into());
            }
            Err(_) if is_kernels(path) => return Err(Trespass::Special(resolved.path).into()),
            Err(_) => self.overlay.clear(path)?,
            Ok(_) if must_be_new => return Err(Denial::Fails(libc::EEXIST)),
            Ok(_) if flags.contains(OFlag::O_TMPFILE) => self.scratch.to_owned(),
            Ok(found) if found.is_dir() => self.overlay.listing(path)?,
            Ok(found) if found.is_file() && writes && !is_kernels(path) => {
                self.overlay.check_may_write(path)?;
                self.overlay.take_over(path, !flags.contains(OFlag::O_TRUNC))?
            }
            Ok(found) => {
                let is_plain = found.is_symlink() || (found.is_file() && !writes);
                if !is_plain && !flags.contains(OFlag::O_PATH) {
                    self.check_is_own(path)?;
                }
                self.overlay.location(path)
            }
        };
        if resolved.is_real && location == *path {
            return Ok(Answer::GoOn);
        }
        // The kernel does not hand over a descriptor that only stands for a path.
        let file = nix::fcntl::open(&location, (flags - OFlag::O_PATH) | OFlag::O_CLOEXEC | OFlag::O_NOCTTY, mode)?;
        Ok(Answer::Descriptor { file, closes_on_exec: flags.contains(OFlag::O_CLOEXEC) })
    }

    /// Fails for a device, a pipe or a setting through which the caller would reach anyone else.
    fn check_is_own(&mut self, path: &Path) -> Result<(), Denial> {
        let is_among = |paths: &[&str], path: &Path| paths.iter().any(|known| path == Path::new(known));
        if is_among(&RANDOM_DEVICES, path) {
            self.report.used.insert(Variation::Randomness);
            return Ok(());
        }
        let leads_to_it = |open: PathBuf| open == path || open.ends_with("ptmx");
        let is_own_terminal = path.starts_with("/dev/pts") && open_files(self.caller.process).any(leads_to_it);
        if is_own_terminal
            || is_among(&HARMLESS_DEVICES, path)
            || path.starts_with(format!("/proc/{}", self.caller.process))
        {
            return Ok(());
        }
        Err(Trespass::Special(path.to_owned()).into())
    }

    pub fn remove(&mut self, at: PathArgument, is_folder: bool) -> Result<Answer, Denial> {
        let path = self.resolve_entry(at)?;
        self.note_use(&path);
        self.overlay.remove(&path, is_folder)?;
        Ok(Answer::Result(0))
    }

    pub fn rename(&mut self, from: PathArgument, to: PathArgument, flags: u32) -> Result<Answer, Denial> {
        let from = self.resolve_entry(from)?;
        let to = self.resolve_entry(to)?;
        self.note_use(&from);
        match flags {
            libc::RENAME_NOREPLACE if self.overlay.metadata(&to).is_ok() => return Err(Denial::Fails(libc::EEXIST)),
            0 | libc::RENAME_NOREPLACE => self.overlay.rename(&from, &to)?,
            // As on a file system that cannot exchange two files.
            _ => return Err(Denial::Fails(libc::EINVAL)),
        }
        Ok(Answer::Result(0))
    }

    pub fn link(&mut self, from: PathArgument, to: PathArgument) -> Result<Answer, Denial> {
        let from = self.resolve_entry(from)?;
        let to = self.resolve_entry(to)?;
        self.note_use(&to);
        if self.overlay.metadata(&to).is_ok() {
            return Err(Denial::Fails(libc::EEXIST));
        }
        if self.overlay.metadata(&from)?.is_dir() {
            return Err(Denial::Fails(libc::EPERM));
        }
        fs::hard_link(self.overlay.take_over(&from, true)?, self.overlay.clear(&to)?)?;
        Ok(Answer::Result(0))
    }

    pub fn enter(&mut self, at: PathArgument) -> Result<Answer, Denial> {
        match self.resolve(at)? {
            Some(Resolved { path, is_real: false, is_descriptor: false }) => {
                self.overlay.metadata(&path)?;
                Err(Trespass::UseCopy(path).into())
            }
            _ => Ok(Answer::GoOn),
        }
    }
}

/// Shortens a length that is among the `arguments`, if need be.
fn bounded(length: Length, arguments: &mut [u64; 6]) -> usize {
    match length {
        Length::Fixed(bytes) => bytes,
        Length::Argument(index) => {
            arguments[index] = arguments[index].min(MAX_BUFFER_BYTES as u64);
            arguments[index] as usize
        }
    }
}
