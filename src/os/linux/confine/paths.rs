//! Follows a caller's path as the kernel would, but through the overlay.

use super::caller::{Caller, Denial};
use super::calls::PathArgument;
use super::overlay::Overlay;
use crate::os::path_from_bytes;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 40;

pub struct Resolved {
    /// It leads through no link, and its folder exists.
    pub path: PathBuf,
    /// The kernel would come to the same file by itself.
    pub is_real: bool,
    /// The call names a descriptor, with no path.
    pub is_descriptor: bool,
}

/// `None` for what has no name among the files, such as a pipe.
pub fn resolve(overlay: &Overlay, caller: &Caller, argument: PathArgument) -> Result<Option<Resolved>, Denial> {
    let typed = match argument.path.map(|index| caller.arguments[index]) {
        None | Some(0) => Vec::new(),
        Some(address) => caller.text(address)?,
    };
    let start = match argument.start.map(|index| caller.arguments[index] as i32) {
        None | Some(libc::AT_FDCWD) => format!("/proc/{}/cwd", caller.thread),
        Some(descriptor) => format!("/proc/{}/fd/{descriptor}", caller.thread),
    };
    let is_descriptor = typed.is_empty();
    if is_descriptor && argument.start.is_none() {
        return Err(Denial::Fails(libc::ENOENT));
    }
    let follows_last = is_descriptor || typed.ends_with(b"/") || argument.follows_link.holds(&caller.arguments);
    let mut walk = Walk { overlay, caller, path: PathBuf::new(), ahead: Vec::new(), is_real: true };
    let typed = path_from_bytes(&typed);
    if typed.is_absolute() {
        walk.turn_to(&typed);
    } else {
        let Some(start) = open_file(Path::new(&start)).map_err(|_| Denial::Fails(libc::EBADF))? else {
            return Ok(None);
        };
        walk.ahead.extend(typed.iter().rev().map(OsString::from));
        walk.turn_to(&start);
    }
    if !walk.finish(follows_last)? {
        return Ok(None);
    }
    Ok(Some(Resolved { path: walk.path, is_real: walk.is_real, is_descriptor }))
}

/// What a link in `/proc` leads to, if that has a name.
fn open_file(link: &Path) -> std::io::Result<Option<PathBuf>> {
    let target = fs::read_link(link)?;
    let is_nameless = target.as_os_str().as_encoded_bytes().contains(&b':') && target.is_relative();
    let is_deleted = target.is_absolute() && target.symlink_metadata().is_err();
    Ok(if is_nameless || is_deleted { None } else { Some(target) })
}

struct Walk<'a> {
    overlay: &'a Overlay,
    caller: &'a Caller,
    path: PathBuf,
    /// The parts that are left, last first.
    ahead: Vec<OsString>,
    is_real: bool,
}

impl Walk<'_> {
    fn turn_to(&mut self, target: &Path) {
        let origin = self.overlay.origin(target);
        self.is_real &= origin.is_none();
        self.ahead.extend(origin.as_deref().unwrap_or(target).iter().rev().map(OsString::from));
    }

    /// Returns false if the path ends at something that has no name.
    fn finish(&mut self, follows_last: bool) -> Result<bool, Denial> {
        let mut links = 0;
        while let Some(part) = self.ahead.pop() {
            if part == ".." {
                self.path.pop();
            } else if part != "." {
                self.path.push(part);
            }
            self.is_real &= !self.overlay.is_replaced(&self.path);
            let is_last = self.ahead.is_empty();
            match self.overlay.metadata(&self.path) {
                Ok(found) if found.is_symlink() && (follows_last || !is_last) => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(Denial::Fails(libc::ELOOP));
                    }
                    let Some(target) = self.link_target()? else { return Ok(false) };
                    self.path.pop();
                    self.turn_to(&target);
                }
                Ok(found) if !is_last && !found.is_dir() => return Err(Denial::Fails(libc::ENOTDIR)),
                Err(error) if !is_last => return Err(error.into()),
                _ => {}
            }
        }
        Ok(true)
    }

    fn link_target(&self) -> Result<Option<PathBuf>, Denial> {
        let Caller { process, thread, .. } = self.caller;
        Ok(if self.path == Path::new("/proc/self") {
            Some(process.to_string().into())
        } else if self.path == Path::new("/proc/thread-self") {
            Some(format!("{process}/task/{thread}").into())
        } else if self.path.starts_with("/proc") {
            open_file(&self.path)?
        } else {
            Some(fs::read_link(self.overlay.location(&self.path))?)
        })
    }
}
