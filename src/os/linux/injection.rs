//! System calls that the follower makes in a tracee's name.

use super::process::{ProcessMemory, status};
use super::processor;
use super::ptrace::{raw, request, signal_thread, wait_for};
use crate::model::{Pid, linux_signal_name};
use nix::sys::ptrace;

/// Has a stopped tracee make a system call, and leaves its registers as they were.
pub fn inject_syscall(thread: Pid, number: i64, arguments: [u64; 2]) -> Option<()> {
    let saved = ptrace::getregs(raw(thread)).ok()?;
    // Borrow a system call instruction from the vDSO: the code at the pc may be unmapped, or in use by other threads.
    let vdso = *procfs::process::Process::new(thread as i32).ok()?.auxv().ok()?.get(&libc::AT_SYSINFO_EHDR)?;
    let offset = memchr::memmem::find(&ProcessMemory::open(thread)?.read(vdso, 8192), processor::SYSCALL)?;
    let call = processor::registers_for_call(saved, vdso + offset as u64, number as u64, arguments);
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
