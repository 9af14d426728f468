//! The kernel's side: the filter, and the descriptor on which its calls arrive.

use super::calls::{AddressArgument, Rule, rule_of};
use crate::model::Pid;
use libc::{seccomp_data, sock_filter};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use syscalls::Sysno;

/// The kernel's name for the way in which programs for this processor call it.
pub const NATIVE_CALLS: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

pub struct Listener(OwnedFd);

/// A call whose thread waits for the answer.
pub struct HeldCall {
    id: u64,
    pub thread: Pid,
    pub is_native: bool,
    pub number: usize,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call as it was asked for.
    GoOn,
    Result(i64),
    Failure(i32),
    Descriptor {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

/// Skips `if_true` or `if_false` instructions.
fn test(comparison: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | comparison | libc::BPF_K) as u16, jt: if_true, jf: if_false, k: value }
}

fn filter() -> Vec<sock_filter> {
    let verdict = |action| sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action };
    let hold = verdict(libc::SECCOMP_RET_USER_NOTIF);
    let allow = verdict(libc::SECCOMP_RET_ALLOW);
    let mut code = vec![
        load(offset_of!(seccomp_data, arch)),
        test(libc::BPF_JEQ, NATIVE_CALLS.unwrap_or(0), 1, 0),
        hold,
        load(offset_of!(seccomp_data, nr)),
        test(libc::BPF_JGT, Sysno::last().id() as u32, 0, 1),
        hold,
    ];
    for call in Sysno::iter() {
        match rule_of(call) {
            None => {}
            // Without an address it goes where the socket was connected to, and most calls are of this kind.
            Some(Rule::Contact(AddressArgument::At(index))) => {
                let length = offset_of!(seccomp_data, args) + (index + 1) * size_of::<u64>();
                let is_call = test(libc::BPF_JEQ, call.id() as u32, 0, 4);
                code.extend([is_call, load(length), test(libc::BPF_JEQ, 0, 0, 1), allow, hold]);
            }
            Some(_) => code.extend([test(libc::BPF_JEQ, call.id() as u32, 0, 1), hold]),
        }
    }
    code.push(allow);
    code
}

impl Listener {
    /// Puts the filter on this thread alone, and on all that it starts.
    pub fn install() -> io::Result<Self> {
        nix::sys::prctl::set_no_new_privs()?;
        let mut code = filter();
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        let install = |flags: libc::c_ulong| {
            // SAFETY: `program` points to `len` instructions, which the kernel copies.
            Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
        };
        // Since Linux 5.19 a signal can be kept from undoing a call that has been taken up.
        let listens = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let descriptor = match install(listens | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::EINVAL) => install(listens)?,
            other => other?,
        };
        // SAFETY: the call has returned a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }))
    }

    /// `None` once no process has the filter.
    pub fn next(&self) -> Option<HeldCall> {
        loop {
            let mut ready = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
            if poll(&mut ready, PollTimeout::NONE).is_err() {
                continue;
            }
            if !ready[0].revents()?.contains(PollFlags::POLLIN) {
                return None;
            }
            // SAFETY: the structure is all numbers, and the kernel wants it zeroed.
            let mut held: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request fills in a structure of this type. It fails if the caller has given up meanwhile.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut held) } == 0 {
                return Some(HeldCall {
                    id: held.id,
                    thread: held.pid,
                    is_native: Some(held.data.arch) == NATIVE_CALLS,
                    number: held.data.nr as usize,
                    arguments: held.data.args,
                });
            }
        }
    }

    pub fn answer(&self, call: &HeldCall, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::GoOn => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Result(value) => response.val = value,
            Answer::Failure(number) => response.error = -number,
            Answer::Descriptor { file, closes_on_exec } => match self.hand_over(call, &file, closes_on_exec) {
                Ok(descriptor) => response.val = descriptor.into(),
                Err(error) => response.error = -(error as i32),
            },
        }
        // SAFETY: the request reads a structure of this type. It fails only if the caller no longer waits.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    fn hand_over(&self, call: &HeldCall, file: &OwnedFd, closes_on_exec: bool) -> nix::Result<i32> {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the request reads a structure of this type.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) })
    }
}
