//! The few `ptrace` and `waitpid` calls that nix's wrappers cannot make, since they fail on real-time signals.

use crate::model::{Pid, linux_signal_number};
use crate::os::poll_until;
use std::time::Duration;

pub fn signal_thread(pid: Pid, thread: Pid, signal: &str) {
    if let Some(number) = linux_signal_number(signal) {
        // SAFETY: `tgkill` takes three integers and touches no memory.
        unsafe { libc::syscall(libc::SYS_tgkill, pid, thread, number) };
    }
}

pub fn raw(pid: Pid) -> nix::unistd::Pid {
    nix::unistd::Pid::from_raw(pid as i32)
}

/// Resumes or lets go of a tracee, and passes `signal` on unless it is 0.
pub fn request(request: impl Into<i64>, thread: Pid, signal: i32) {
    // SAFETY: every request made here resumes a tracee; it ignores the address and reads the data as a number.
    unsafe { libc::syscall(libc::SYS_ptrace, request.into(), thread as i64, 0i64, i64::from(signal)) };
}

/// The next change of `thread`, or of any tracee for -1, if there is one already.
pub fn wait(thread: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write to. `__WNOTHREAD` leaves the server's own children alone.
    let found = unsafe { libc::waitpid(thread, &mut status, libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD) };
    (found > 0).then_some((found as Pid, status))
}

pub fn wait_for(thread: Pid) -> Option<i32> {
    let mut found = None;
    poll_until(Duration::from_secs(2), || {
        found = wait(thread as i32);
        found.is_some()
    });
    found.map(|(_, status)| status)
}
