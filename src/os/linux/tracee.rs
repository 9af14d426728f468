//! One thread under the recorder's `ptrace`.

use super::ptrace::{raw, wait};
use crate::model::Pid;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

pub const SIGNAL_INFO_SIZE: usize = 128;
/// More than any processor's vector registers take.
const MAX_REGISTER_SET: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tracee(pub Pid);

/// How far a tracee is to go, unless a signal stops it sooner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leash {
    Free,
    /// Into the next system call, or out of this one.
    ToCall,
    Step,
    /// Into the next system call, which is then not made.
    ToSkippedCall,
    StepSkippingCall,
    /// It is a tracee no more.
    Off,
}

/// Why a tracee has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wakeup {
    /// On its way into a system call, or out of one.
    Call,
    Signal(i32),
    Interrupted,
    Spawned,
    Executed,
    /// With its wait status.
    Ended(i32),
}

impl Wakeup {
    fn of_status(status: i32) -> Self {
        if !libc::WIFSTOPPED(status) {
            return Self::Ended(status);
        }
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Call,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_EXEC, _) => Self::Executed,
            (libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK, _) => Self::Spawned,
            _ => Self::Interrupted,
        }
    }
}

impl Tracee {
    /// Whatever it starts is traced too, and all of it dies with us.
    pub fn seize(self) -> io::Result<()> {
        let births = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
        let others = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_EXITKILL;
        Ok(ptrace::seize(raw(self.0), births | others)?)
    }

    /// `data` is a number, or the address of as much memory as the request reads or writes.
    unsafe fn request(self, request: impl Into<i64>, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the caller has seen to `data`. No request made here reads `address` as a pointer of ours.
        let result = unsafe { libc::syscall(libc::SYS_ptrace, request.into(), i64::from(self.0), address, data) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// `signal` is 0 for none.
    pub fn resume(self, leash: Leash, signal: i32) -> io::Result<()> {
        let request = match leash {
            Leash::Free => libc::PTRACE_CONT,
            Leash::ToCall => libc::PTRACE_SYSCALL,
            Leash::Step => libc::PTRACE_SINGLESTEP,
            Leash::ToSkippedCall => libc::PTRACE_SYSEMU,
            Leash::StepSkippingCall => libc::PTRACE_SYSEMU_SINGLESTEP,
            Leash::Off => libc::PTRACE_DETACH,
        };
        // SAFETY: these requests read the data as a number.
        unsafe { self.request(request, 0, signal as usize) }
    }

    pub fn interrupt(self) -> io::Result<()> {
        Ok(ptrace::interrupt(raw(self.0))?)
    }

    /// Returns how many bytes the kernel has filled in.
    pub fn read_registers(self, set: usize, bytes: &mut [u8]) -> io::Result<usize> {
        let mut piece = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `iov_len` bytes to `bytes`, and then the length to `piece`.
        unsafe { self.request(libc::PTRACE_GETREGSET, set, &raw mut piece as usize) }?;
        Ok(piece.iov_len)
    }

    pub fn register_set(self, set: usize) -> io::Result<Vec<u8>> {
        let mut bytes = [0; MAX_REGISTER_SET];
        let length = self.read_registers(set, &mut bytes)?;
        Ok(bytes[..length].to_vec())
    }

    pub fn write_registers(self, set: usize, bytes: &[u8]) -> io::Result<()> {
        let mut piece = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel reads at most `iov_len` bytes of `bytes`, and writes only to `piece`.
        unsafe { self.request(libc::PTRACE_SETREGSET, set, &raw mut piece as usize) }
    }

    pub fn read_user_word(self, offset: usize) -> io::Result<u64> {
        Ok(ptrace::read_user(raw(self.0), offset as ptrace::AddressType)? as u64)
    }

    pub fn write_user_word(self, offset: usize, value: u64) -> io::Result<()> {
        Ok(ptrace::write_user(raw(self.0), offset as ptrace::AddressType, value as i64)?)
    }

    pub fn signal_info(self) -> io::Result<[u8; SIGNAL_INFO_SIZE]> {
        let mut info = [0; SIGNAL_INFO_SIZE];
        // SAFETY: the kernel writes one `siginfo_t`, which has this size.
        unsafe { self.request(libc::PTRACE_GETSIGINFO, 0, &raw mut info as usize) }?;
        Ok(info)
    }

    /// The first few that wait for this thread alone. The rest of the array is zeros.
    pub fn queued_signals(self) -> io::Result<[[u8; SIGNAL_INFO_SIZE]; 8]> {
        let mut queued = [[0; SIGNAL_INFO_SIZE]; 8];
        let wanted = libc::ptrace_peeksiginfo_args { off: 0, flags: 0, nr: queued.len() as i32 };
        // SAFETY: the kernel reads the request, and writes no more `siginfo_t` than that asks for.
        unsafe { self.request(libc::PTRACE_PEEKSIGINFO, &raw const wanted as usize, &raw mut queued as usize) }?;
        Ok(queued)
    }

    pub fn set_signal_info(self, info: &[u8; SIGNAL_INFO_SIZE]) -> io::Result<()> {
        // SAFETY: the kernel reads one `siginfo_t`, which has this size.
        unsafe { self.request(libc::PTRACE_SETSIGINFO, 0, info.as_ptr() as usize) }
    }

    pub fn blocked_signals(self) -> io::Result<u64> {
        let mut mask = 0u64;
        // SAFETY: the kernel writes as many bytes as the address says.
        unsafe { self.request(libc::PTRACE_GETSIGMASK, size_of::<u64>(), &raw mut mask as usize) }?;
        Ok(mask)
    }

    pub fn block_signals(self, mask: u64) -> io::Result<()> {
        // SAFETY: the kernel reads as many bytes as the address says.
        unsafe { self.request(libc::PTRACE_SETSIGMASK, size_of::<u64>(), &raw const mask as usize) }
    }

    /// The thread that it has just started, or the id that it had before an `exec`.
    pub fn other_thread(self) -> io::Result<Pid> {
        Ok(ptrace::getevent(raw(self.0))? as Pid)
    }
}

/// Becomes readable when a tracee may have stopped. The process must have no other thread.
pub struct Wakeups(SignalFd);

impl Wakeups {
    pub fn new() -> io::Result<Self> {
        let signals = SigSet::from(Signal::SIGCHLD);
        signals.thread_block()?;
        Ok(Self(SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?))
    }

    /// Makes it unreadable, until the next stop.
    pub fn reset(&self) {
        let _ = self.0.read_signal();
    }

    pub fn take(&self) -> Option<(Pid, Wakeup)> {
        wait(-1).map(|(thread, status)| (thread, Wakeup::of_status(status)))
    }
}

impl AsFd for Wakeups {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
