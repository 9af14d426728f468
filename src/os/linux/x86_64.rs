//! What following and repairing a process need to know of x86-64.

use super::process::{ProcessMemory, status};
use super::ptrace::{raw, request, signal_thread, wait_for};
use crate::model::{Pid, linux_signal_name};
use nix::sys::ptrace;

pub const BREAKPOINT_OPCODE: u8 = 0xcc;
pub const JUMP_TO_SELF: [u8; 2] = [0xeb, 0xfe];
const SYSCALL: [u8; 2] = [0x0f, 0x05];

/// Has a stopped tracee make a system call, and leaves its registers as they were.
pub fn inject_syscall(thread: Pid, number: i64, arguments: [u64; 2]) -> Option<()> {
    let saved = ptrace::getregs(raw(thread)).ok()?;
    // Borrow a system call instruction from the vDSO: the code at the pc may be unmapped, or in use by other threads.
    let vdso = *procfs::process::Process::new(thread as i32).ok()?.auxv().ok()?.get(&libc::AT_SYSINFO_EHDR)?;
    let offset = memchr::memmem::find(&ProcessMemory::open(thread)?.read(vdso, 8192), &SYSCALL)?;
    let mut call = saved;
    call.rip = vdso + offset as u64;
    call.rax = number as u64;
    // Otherwise the kernel might restart the call that the thread was in.
    call.orig_rax = u64::MAX;
    call.rdi = arguments[0];
    call.rsi = arguments[1];
    ptrace::setregs(raw(thread), call).ok()?;
    scopeguard::defer! {
        if let Err(error) = ptrace::setregs(raw(thread), saved) {
            tracing::debug!("cannot restore the registers of {thread}: {error}");
        }
    }
    let mut postponed = Vec::new();
    for _ in 0..8 {
        request(libc::PTRACE_SINGLESTEP, thread, 0);
        match wait_for(thread).map(|status| (status >> 16, libc::WSTOPSIG(status))) {
            Some((0, libc::SIGTRAP)) | None => break,
            Some((0, signal)) => postponed.push(signal),
            Some(_) => {}
        }
    }
    let pid = status(thread)?.tgid as Pid;
    for signal in postponed {
        signal_thread(pid, thread, &linux_signal_name(signal));
    }
    Some(())
}

/// The first argument of the system call that a stopped tracee is returning from.
pub fn first_syscall_argument(thread: Pid) -> Option<u64> {
    Some(ptrace::getregs(raw(thread)).ok()?.rdi)
}
