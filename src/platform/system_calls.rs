//! Linux's system calls, above all those that a thread can sleep in. Their numbers differ between processors; their arguments do not.

use super::target::Platform;
use crate::model::Syscall;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyscallKind {
    Futex,
    /// Any that takes input from the descriptor in its first argument.
    Read,
    Write,
    /// Its time limit is a number, negative for none.
    Poll,
    /// Its time limit is a pointer, null for none.
    Ppoll,
    Select,
    Epoll,
    Sleep,
    Yield,
    WaitForChild,
    WaitForSignal,
    Accept,
    Connect,
    FileLock,
    Open,
    Other,
}

/// How a stop by a debugger ends a call that the kernel does not then make again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fragility {
    /// It fails with `EINTR`.
    Always,
    /// The same, on a socket that has a time limit.
    OnSocket,
    /// As `OnSocket`, or it returns having moved part of the buffer in its second and third arguments.
    Buffer,
    /// The same with an array of `iovec`.
    Pieces,
    /// The same with a `msghdr`.
    Message,
}

/// On 32-bit processors, some calls have a second form with a wider time or offset.
fn name_of(call: &Syscall, platform: Platform) -> Option<&'static str> {
    let name = platform.processor()?.syscall_name(call.number)?;
    Some(name.trim_end_matches("_time64").trim_end_matches("64"))
}

/// A letter for each argument: `p` a path, `d` a folder's descriptor, `b` bytes with their length after them, `i` an
/// `int`, `n` a wider number, `o` a mode, and `x` anything else. A dot stands for the rest of a call that is not listed.
pub fn argument_kinds(name: &str) -> &'static str {
    match name {
        "getpid" | "getppid" | "gettid" | "getuid" | "geteuid" | "fork" | "vfork" | "sched_yield" | "pause" => "",
        "chdir" | "chroot" | "rmdir" | "unlink" => "p",
        "access" | "lstat" | "stat" | "statfs" | "utimes" => "px",
        "chmod" | "creat" | "mkdir" => "po",
        "open" => "pxo",
        "truncate" => "pn",
        "readlink" => "pxn",
        "chown" | "lchown" => "pii",
        "execve" => "pxx",
        "link" | "rename" | "symlink" => "pp",
        "openat" => "dpxo",
        "faccessat" | "unlinkat" => "dpx",
        "fchmodat" | "mkdirat" => "dpo",
        "faccessat2" | "fstatat" | "newfstatat" | "openat2" | "readlinkat" | "utimensat" => "dpxx",
        "execveat" | "fchownat" | "statx" => "dpxxx",
        "renameat" => "dpdp",
        "linkat" | "renameat2" => "dpdpx",
        "symlinkat" => "pdp",
        "write" => "ibn",
        "pwrite64" => "ibnn",
        "sendto" => "ibnxxi",
        "accept" | "bind" | "connect" | "getdents64" | "read" | "readv" | "writev" => "ixn",
        "pread64" => "ixnn",
        "close" | "dup" | "exit" | "exit_group" | "fchdir" | "fdatasync" | "fsync" => "i",
        "dup2" | "flock" | "kill" | "listen" | "shutdown" => "ii",
        "dup3" | "socket" | "tgkill" => "iii",
        "fstat" => "ix",
        "ftruncate" => "in",
        "lseek" => "ini",
        "fcntl" | "ioctl" | "recvmsg" | "sendmsg" => "ixx",
        "brk" | "pipe" => "x",
        "munmap" => "xn",
        "getrandom" | "madvise" | "mprotect" => "xnx",
        "mmap" => "xnxxin",
        _ => "xxx.",
    }
}

impl SyscallKind {
    pub fn of(call: &Syscall, platform: Platform) -> Self {
        match name_of(call, platform).unwrap_or_default() {
            "futex" => Self::Futex,
            "read" | "readv" | "recv" | "recvfrom" | "recvmsg" => Self::Read,
            "write" | "writev" | "send" | "sendto" | "sendmsg" => Self::Write,
            "poll" => Self::Poll,
            "ppoll" => Self::Ppoll,
            "_newselect" | "pselect6" => Self::Select,
            // With 32 bits, the call of this name takes its arguments in a structure.
            "select" if platform.word_size() == size_of::<u64>() as u64 => Self::Select,
            "epoll_wait" | "epoll_pwait" | "epoll_pwait2" => Self::Epoll,
            // The last is what a timed wait becomes once a debugger has interrupted it.
            "nanosleep" | "clock_nanosleep" | "restart_syscall" => Self::Sleep,
            "sched_yield" => Self::Yield,
            "wait4" | "waitid" | "waitpid" => Self::WaitForChild,
            "pause" | "rt_sigtimedwait" | "rt_sigsuspend" => Self::WaitForSignal,
            "accept" | "accept4" => Self::Accept,
            "connect" => Self::Connect,
            "fcntl" | "flock" => Self::FileLock,
            "open" | "openat" => Self::Open,
            _ => Self::Other,
        }
    }
}

impl Fragility {
    /// `None` for a call that a stop does not disturb.
    pub fn of(call: &Syscall, platform: Platform) -> Option<Self> {
        const MSG_WAITALL: u64 = 0x100;
        Some(match name_of(call, platform)? {
            "epoll_wait" | "epoll_pwait" | "epoll_pwait2" | "rt_sigtimedwait" | "semop" | "semtimedop"
            | "io_getevents" => Self::Always,
            "recvfrom" if call.args[3] & MSG_WAITALL != 0 => Self::Buffer,
            "recvmsg" if call.args[2] & MSG_WAITALL != 0 => Self::Message,
            "read" | "readv" | "recvfrom" | "recvmsg" | "recvmmsg" | "accept" | "accept4" | "connect" => Self::OnSocket,
            "write" | "sendto" => Self::Buffer,
            "writev" => Self::Pieces,
            "sendmsg" => Self::Message,
            _ => return None,
        })
    }
}
