//! The log of events, on disk, and the files that a replay maps.

use super::event::Recorded;
use super::waiter::Outcome;
use crate::model::{ReplayFailure, Unrecordable};
use std::cell::{Cell, RefCell};
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

const HEADER: usize = size_of::<u64>();
const FLUSH_SIZE: usize = 256 << 10;

/// Events are found by their offsets.
pub struct Tape {
    /// It has no name, so it goes with the recorder however that ends.
    file: File,
    limit: u64,
    flushed: Cell<u64>,
    unflushed: RefCell<Vec<u8>>,
    failure: RefCell<Option<String>>,
    /// What the routines had recorded after the last event, at the latest checkpoint.
    pub tail: RefCell<Vec<u8>>,
    files: RefCell<Vec<KeptFile>>,
    /// The code that a routine has ever run or passed over, but for the first byte of a function.
    pub hooks: RefCell<Vec<Range<u64>>>,
}

/// A program or a library. It is kept open, so it does not matter what has its name later.
struct KeptFile {
    file: File,
    path: PathBuf,
    when_mapped: Metadata,
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

impl Tape {
    pub fn new(limit: u64) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            limit,
            flushed: Cell::new(0),
            unflushed: RefCell::default(),
            failure: RefCell::default(),
            tail: RefCell::default(),
            files: RefCell::default(),
            hooks: RefCell::default(),
        })
    }

    pub fn end(&self) -> u64 {
        self.flushed.get() + self.unflushed.borrow().len() as u64
    }

    /// Why it cannot take `more` bytes, if it cannot. It still takes the event that says so.
    pub fn obstacle(&self, more: u64) -> Option<Unrecordable> {
        if let Some(words) = self.failure.borrow().clone() {
            return Some(Unrecordable::Failed(words));
        }
        (self.end().saturating_add(more) > self.limit).then_some(Unrecordable::Limit(self.limit))
    }

    pub fn append(&self, event: &Recorded) {
        let mut unflushed = self.unflushed.borrow_mut();
        let start = unflushed.len();
        unflushed.extend([0; HEADER]);
        if let Err(error) = postcard::to_io(event, &mut *unflushed) {
            self.failure.replace(Some(error.to_string()));
        }
        let length = (unflushed.len() - start - HEADER) as u64;
        unflushed[start..][..HEADER].copy_from_slice(&length.to_le_bytes());
        if unflushed.len() >= FLUSH_SIZE {
            match self.file.write_all_at(&unflushed, self.flushed.get()) {
                Ok(()) => {
                    self.flushed.set(self.flushed.get() + unflushed.len() as u64);
                    unflushed.clear();
                    unflushed.shrink_to(8 * FLUSH_SIZE);
                }
                Err(error) => drop(self.failure.replace(Some(error.to_string()))),
            }
        }
    }

    fn bytes(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if let Some(start) = offset.checked_sub(self.flushed.get()) {
            return Ok(self.unflushed.borrow()[start as usize..][..length].to_vec());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// The event at `offset`, and the offset of the next. `None` at the end.
    pub fn read(&self, offset: u64) -> Outcome<Option<(Recorded, u64)>> {
        if offset >= self.end() {
            return Ok(None);
        }
        let length = crate::symbols::little_endian(&self.bytes(offset, HEADER)?) as u64;
        let start = offset + HEADER as u64;
        let event = Recorded::decode(&self.bytes(start, length as usize)?)?;
        Ok(Some((event, start + length)))
    }

    /// A breakpoint in the middle of a jump of ours would send the program anywhere.
    pub fn can_break_at(&self, address: u64) -> bool {
        !self.hooks.borrow().iter().any(|code| code.contains(&address))
    }

    /// Returns its number.
    pub fn keep(&self, file: File, path: &Path) -> io::Result<usize> {
        let when_mapped = file.metadata()?;
        let mut files = self.files.borrow_mut();
        if let Some(known) = files.iter().position(|kept| is_same_file(&kept.when_mapped, &when_mapped)) {
            return Ok(known);
        }
        files.push(KeptFile { file, path: path.to_owned(), when_mapped });
        Ok(files.len() - 1)
    }

    pub fn keeps(&self, inode: u64) -> bool {
        self.files.borrow().iter().any(|kept| kept.when_mapped.ino() == inode)
    }

    /// A path by which another process can open it.
    pub fn path_of(&self, file: usize) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.files.borrow()[file].file.as_raw_fd())
    }

    pub fn check_files(&self) -> Outcome<()> {
        for KeptFile { file, path, when_mapped } in self.files.borrow().iter() {
            let now = file.metadata()?;
            if (now.len(), now.modified()?) != (when_mapped.len(), when_mapped.modified()?) {
                return Err(ReplayFailure::FileChanged(path.clone()));
            }
        }
        Ok(())
    }
}
