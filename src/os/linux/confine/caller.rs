//! The thread whose call is held, and the ways in which a call can end other than as planned.

use crate::model::{Pid, Trespass};
use crate::os::linux::process::{ProcessMemory, status};
use std::io;

const PAGE: u64 = 4096;

pub struct Caller {
    pub thread: Pid,
    pub process: Pid,
    pub arguments: [u64; 6],
    memory: ProcessMemory,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    /// The call fails with this number, as it would have without us.
    Fails(i32),
    EndsRun(Trespass),
}

impl From<io::Error> for Denial {
    fn from(error: io::Error) -> Self {
        Self::Fails(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

impl From<nix::Error> for Denial {
    fn from(error: nix::Error) -> Self {
        Self::Fails(error as i32)
    }
}

impl From<Trespass> for Denial {
    fn from(trespass: Trespass) -> Self {
        Self::EndsRun(trespass)
    }
}

impl Caller {
    pub fn open(thread: Pid, arguments: [u64; 6]) -> Result<Self, Denial> {
        let memory = ProcessMemory::open(thread);
        // One that was killed meanwhile has no memory left.
        let status = status(thread).filter(|status| status.vmsize.is_some()).ok_or(Denial::Fails(libc::ESRCH))?;
        Ok(Self { thread, process: status.tgid as Pid, arguments, memory: memory.ok_or(Trespass::Unreadable)? })
    }

    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, Denial> {
        let bytes = self.memory.read(address, length);
        if bytes.len() == length { Ok(bytes) } else { Err(Denial::Fails(libc::EFAULT)) }
    }

    pub fn word(&self, address: u64) -> Result<u64, Denial> {
        Ok(u64::from_ne_bytes(self.read(address, size_of::<u64>())?.try_into().unwrap_or_default()))
    }

    /// Without its final zero.
    pub fn text(&self, address: u64) -> Result<Vec<u8>, Denial> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let next = address.wrapping_add(text.len() as u64);
            let piece = self.read(next, (PAGE - next % PAGE) as usize)?;
            if let Some(end) = memchr::memchr(0, &piece) {
                text.extend(&piece[..end]);
                return Ok(text);
            }
            text.extend(piece);
        }
        Err(Denial::Fails(libc::ENAMETOOLONG))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Denial> {
        self.memory.write(address, bytes).map_err(|_| Denial::Fails(libc::EFAULT))
    }
}
