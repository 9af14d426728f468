//! The one table of system calls. A call that it does not have ends a recording.

use crate::model::{Syscall, Unrecordable};
use syscalls::x86_64::Sysno;

/// Memory that a call reads or writes. Each begins with the number of the argument that points to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallBuffer {
    /// Of this size, and written if the call succeeds.
    Fixed(usize, u64),
    /// Of this size. Only the bytes that have changed count, whether or not the call succeeds.
    Updated(usize, u64),
    /// As many items of this size as the result says, and at most as many as this argument says.
    Counted(usize, usize, u64),
    /// Its size is in the number that this argument points to, which the call updates.
    Sized(usize, usize),
    /// An array of `iovec`, whose length is in this argument. The result says how much is filled.
    Pieces(usize, usize),
    /// A `msghdr`.
    Message(usize),
    /// An array of `mmsghdr`, whose length is in this argument.
    Messages(usize, usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    /// No other thread runs until it returns.
    Never,
    Sometimes,
    Usually,
}

pub struct CallShape {
    pub blocking: Blocking,
    pub outputs: Vec<CallBuffer>,
    /// What a replay compares with the recording.
    pub input: Option<CallBuffer>,
}

const STAT: u64 = 144;
const TIME: u64 = 16;
const USAGE: u64 = 144;
const SIGNAL_INFO: u64 = 128;

fn name_of(call: &Syscall) -> String {
    Sysno::new(call.number as usize).map_or_else(|| call.number.to_string(), |known| known.name().to_owned())
}

pub fn shape_of(call: &Syscall) -> Result<CallShape, Unrecordable> {
    use Blocking::{Never, Sometimes, Usually};
    use CallBuffer::{Counted, Fixed, Message, Messages, Pieces, Sized, Updated};
    use Sysno::*;
    let args = call.args;
    let unknown = |request| Unrecordable::Call { name: name_of(call), request };
    let by_request = |index: usize, found: Option<_>| found.ok_or_else(|| unknown(Some(u64::from(args[index] as u32))));
    let number = Sysno::new(call.number as usize).ok_or_else(|| unknown(None))?;
    let (blocking, outputs) = match number {
        read | pread64 => (Sometimes, vec![Counted(1, 2, 1)]),
        readv | preadv | preadv2 => (Sometimes, vec![Pieces(1, 2)]),
        recvfrom => (Sometimes, vec![Counted(1, 2, 1), Sized(4, 5)]),
        recvmsg => (Sometimes, vec![Message(1)]),
        recvmmsg => (Sometimes, vec![Messages(1, 2), Updated(4, TIME)]),
        sendmmsg => (Sometimes, vec![Updated(1, args[2].min(1024) * 64)]),
        accept | accept4 => (Usually, vec![Sized(1, 2)]),
        getsockname | getpeername => (Never, vec![Sized(1, 2)]),
        getsockopt => (Never, vec![Sized(3, 4)]),
        socketpair => (Never, vec![Fixed(3, 8)]),
        pipe | pipe2 => (Never, vec![Fixed(0, 8)]),
        sendfile => (Sometimes, vec![Updated(2, 8)]),
        splice | copy_file_range => (Sometimes, vec![Updated(1, 8), Updated(3, 8)]),
        write | pwrite64 | writev | pwritev | pwritev2 | sendto | sendmsg | connect | open | openat | openat2
        | creat | flock | tee | fsync | fdatasync | sync | syncfs | sync_file_range | msync | mq_timedsend | msgsnd
        | semop | semtimedop | sched_yield => (Sometimes, vec![]),

        poll => (Usually, vec![Updated(0, u64::from(args[1] as u32) * 8)]),
        ppoll => (Usually, vec![Updated(0, u64::from(args[1] as u32) * 8), Updated(2, TIME)]),
        select | pselect6 => {
            let set = u64::from(args[0] as u32).div_ceil(64) * 8;
            (Usually, vec![Updated(1, set), Updated(2, set), Updated(3, set), Updated(4, TIME)])
        }
        epoll_wait | epoll_pwait | epoll_pwait2 => (Usually, vec![Counted(1, 2, 12)]),
        nanosleep => (Usually, vec![Updated(1, TIME)]),
        clock_nanosleep => (Usually, vec![Updated(3, TIME)]),
        pause | rt_sigsuspend => (Usually, vec![]),
        rt_sigtimedwait => (Usually, vec![Fixed(1, SIGNAL_INFO)]),
        wait4 => (Usually, vec![Updated(1, 4), Updated(3, USAGE)]),
        waitid => (Usually, vec![Updated(2, SIGNAL_INFO), Updated(4, USAGE)]),
        mq_timedreceive => (Usually, vec![Counted(1, 2, 1), Fixed(3, 4)]),
        msgrcv => (Usually, vec![Updated(1, args[2].saturating_add(8))]),
        msgctl if [libc::IPC_RMID, libc::IPC_SET].contains(&(args[1] as i32)) => (Never, vec![]),
        futex => by_request(1, futex_shape(args[1] as i32))?,
        ioctl => by_request(1, ioctl_shape(args[1] as u32))?,
        fcntl => by_request(1, fcntl_shape(args[1] as i32))?,
        prctl => by_request(0, prctl_shape(args[0] as i32))?,
        arch_prctl => by_request(0, arch_prctl_shape(args[0]))?,

        stat | fstat | lstat => (Never, vec![Fixed(1, STAT)]),
        newfstatat => (Never, vec![Fixed(2, STAT)]),
        statx => (Never, vec![Fixed(4, 256)]),
        statfs | fstatfs => (Never, vec![Fixed(1, 120)]),
        getdents | getdents64 | readlink | listxattr | llistxattr | flistxattr => (Never, vec![Counted(1, 2, 1)]),
        readlinkat | getxattr | lgetxattr | fgetxattr => (Never, vec![Counted(2, 3, 1)]),
        getcwd | getrandom => (Never, vec![Counted(0, 1, 1)]),
        getgroups => (Never, vec![Counted(1, 0, 4)]),
        sched_getaffinity => (Never, vec![Counted(2, 1, 1)]),
        clock_gettime | clock_getres | sched_rr_get_interval | getrlimit => (Never, vec![Fixed(1, TIME)]),
        gettimeofday => (Never, vec![Fixed(0, TIME), Fixed(1, 8)]),
        time => (Never, vec![Fixed(0, 8)]),
        times => (Never, vec![Fixed(0, 32)]),
        getcpu => (Never, vec![Fixed(0, 4), Fixed(1, 4)]),
        getrusage => (Never, vec![Fixed(1, USAGE)]),
        prlimit64 => (Never, vec![Fixed(3, 16)]),
        sysinfo => (Never, vec![Fixed(0, 112)]),
        uname => (Never, vec![Fixed(0, 390)]),
        getresuid | getresgid => (Never, vec![Fixed(0, 4), Fixed(1, 4), Fixed(2, 4)]),
        capget => (Never, vec![Updated(0, 8), Updated(1, 24)]),
        sched_getparam => (Never, vec![Fixed(1, 4)]),
        sched_getattr => (Never, vec![Updated(1, args[2].min(4096))]),
        get_robust_list => (Never, vec![Fixed(1, 8), Fixed(2, 8)]),
        get_mempolicy => (Never, vec![Updated(0, 4), Updated(1, args[2].div_ceil(64).min(512) * 8)]),
        mincore => (Never, vec![Fixed(2, args[1].div_ceil(4096))]),
        rt_sigaction => (Never, vec![Fixed(2, 32)]),
        rt_sigprocmask => (Never, vec![Fixed(2, 8)]),
        rt_sigpending => (Never, vec![Fixed(0, 8)]),
        sigaltstack => (Never, vec![Fixed(1, 24)]),
        getitimer | timer_gettime | timerfd_gettime => (Never, vec![Fixed(1, 2 * TIME)]),
        setitimer => (Never, vec![Fixed(2, 2 * TIME)]),
        timer_settime | timerfd_settime => (Never, vec![Fixed(3, 2 * TIME)]),
        timer_create => (Never, vec![Fixed(2, 4)]),
        mq_getsetattr => (Never, vec![Fixed(2, 64)]),

        // What these do to memory, registers and threads is recorded by their own code.
        mmap | munmap | mprotect | mremap | madvise | brk | rt_sigreturn | clone | fork | vfork | execve | execveat
        | exit | exit_group | set_tid_address | set_robust_list => (Never, vec![]),
        restart_syscall => (Usually, vec![]),
        // These fail as on an older kernel, since what they do cannot be recorded and the C library does without them.
        rseq | clone3 => (Never, vec![]),

        _ if only_returns(number) => (Never, vec![]),
        _ => return Err(unknown(None)),
    };
    let input = match number {
        write | pwrite64 | sendto => Some(Counted(1, 2, 1)),
        writev | pwritev | pwritev2 => Some(Pieces(1, 2)),
        _ => None,
    };
    Ok(CallShape { blocking, outputs, input })
}

/// Whether it does not block, and writes nothing.
#[rustfmt::skip]
fn only_returns(number: Sysno) -> bool {
    use Sysno::*;
    [
        close, close_range, dup, dup2, dup3, lseek, access, faccessat, faccessat2, truncate, ftruncate, fallocate,
        fadvise64, readahead, chdir, fchdir, rename, renameat, renameat2, mkdir, mkdirat, rmdir, link, linkat,
        unlink, unlinkat, symlink, symlinkat, mknod, mknodat, chmod, fchmod, fchmodat, fchmodat2, chown, fchown,
        lchown, fchownat, umask, utime, utimes, utimensat, futimesat, setxattr, lsetxattr, fsetxattr, removexattr,
        lremovexattr, fremovexattr, memfd_create, socket, bind, listen, shutdown, setsockopt, epoll_create,
        epoll_create1, epoll_ctl, eventfd, eventfd2, signalfd, signalfd4, timerfd_create, timer_delete,
        timer_getoverrun, inotify_init, inotify_init1, inotify_add_watch, inotify_rm_watch, alarm, kill, tkill,
        tgkill, rt_sigqueueinfo, rt_tgsigqueueinfo, pidfd_open, pidfd_send_signal, getpid, getppid, gettid, getpgid,
        getpgrp, getsid, setpgid, setsid, getuid, geteuid, getgid, getegid, setuid, setgid, setreuid, setregid,
        setresuid, setresgid, setgroups, setfsuid, setfsgid, capset, getpriority, setpriority, ioprio_get,
        ioprio_set, setrlimit, personality, sched_setaffinity, sched_setparam, sched_setscheduler,
        sched_getscheduler, sched_setattr, sched_get_priority_max, sched_get_priority_min, membarrier, mlock,
        mlock2, munlock, mlockall, munlockall, mbind, set_mempolicy, mq_open, mq_unlink, msgget, semget,
    ].contains(&number)
}

fn futex_shape(operation: i32) -> Option<(Blocking, Vec<CallBuffer>)> {
    use libc::*;
    Some(match operation & FUTEX_CMD_MASK {
        FUTEX_WAIT | FUTEX_WAIT_BITSET => (Blocking::Usually, vec![]),
        FUTEX_WAKE | FUTEX_WAKE_BITSET | FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => (Blocking::Never, vec![]),
        FUTEX_WAKE_OP => (Blocking::Never, vec![CallBuffer::Updated(4, 4)]),
        FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => (Blocking::Usually, vec![CallBuffer::Updated(0, 4)]),
        FUTEX_TRYLOCK_PI | FUTEX_UNLOCK_PI => (Blocking::Never, vec![CallBuffer::Updated(0, 4)]),
        _ => return None,
    })
}

fn ioctl_shape(request: u32) -> Option<(Blocking, Vec<CallBuffer>)> {
    use libc::*;
    const KERNELS_TERMIOS: u64 = 36;
    const INTERFACE_REQUEST: u64 = 40;
    let output = match request as Ioctl {
        TCGETS => CallBuffer::Fixed(2, KERNELS_TERMIOS),
        TCGETS2 => CallBuffer::Fixed(2, KERNELS_TERMIOS + 8),
        TIOCGWINSZ => CallBuffer::Fixed(2, 8),
        FIONREAD | TIOCOUTQ | TIOCGPGRP | TIOCGSID | TIOCGPTN | TIOCGETD | TIOCMGET | FS_IOC_GETFLAGS => {
            CallBuffer::Fixed(2, 4)
        }
        TCSETSW | TCSETSF | TCSETSW2 | TCSETSF2 | TCSBRK => return Some((Blocking::Sometimes, vec![])),
        TCSETS | TCSETS2 | TCFLSH | TCXONC | TIOCSWINSZ | TIOCSPGRP | TIOCSCTTY | TIOCNOTTY | TIOCSPTLCK
        | TIOCGPTPEER | FIONBIO | FIOASYNC | FIOCLEX | FIONCLEX | FICLONE => return Some((Blocking::Never, vec![])),
        _ if [SIOCGIFNAME, SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFADDR, SIOCGIFHWADDR, SIOCGIFMTU]
            .contains(&request.into()) =>
        {
            CallBuffer::Updated(2, INTERFACE_REQUEST)
        }
        _ => return None,
    };
    Some((Blocking::Never, vec![output]))
}

fn fcntl_shape(command: i32) -> Option<(Blocking, Vec<CallBuffer>)> {
    use libc::*;
    const LOCK: u64 = 32;
    const SET_SIGNAL: i32 = 10;
    const GET_SIGNAL: i32 = 11;
    const SET_OWNER: i32 = 15;
    const GET_OWNER: i32 = 16;
    Some(match command {
        F_GETLK | F_OFD_GETLK => (Blocking::Never, vec![CallBuffer::Updated(2, LOCK)]),
        GET_OWNER => (Blocking::Never, vec![CallBuffer::Fixed(2, 8)]),
        F_SETLKW | F_OFD_SETLKW => (Blocking::Sometimes, vec![]),
        F_DUPFD | F_DUPFD_CLOEXEC | F_GETFD | F_SETFD | F_GETFL | F_SETFL | F_SETLK | F_OFD_SETLK | F_GETOWN
        | F_SETOWN | F_GETLEASE | F_SETLEASE | F_NOTIFY | F_GETPIPE_SZ | F_SETPIPE_SZ | F_ADD_SEALS | F_GET_SEALS
        | SET_SIGNAL | GET_SIGNAL | SET_OWNER => (Blocking::Never, vec![]),
        _ => return None,
    })
}

fn prctl_shape(option: i32) -> Option<(Blocking, Vec<CallBuffer>)> {
    use libc::*;
    let outputs = match option {
        PR_GET_NAME => vec![CallBuffer::Fixed(1, 16)],
        PR_GET_PDEATHSIG | PR_GET_CHILD_SUBREAPER => vec![CallBuffer::Fixed(1, 4)],
        PR_SET_NAME
        | PR_SET_PDEATHSIG
        | PR_GET_DUMPABLE
        | PR_SET_CHILD_SUBREAPER
        | PR_SET_VMA
        | PR_SET_PTRACER
        | PR_CAPBSET_READ
        | PR_GET_KEEPCAPS
        | PR_SET_KEEPCAPS
        | PR_GET_TIMERSLACK
        | PR_SET_TIMERSLACK
        | PR_GET_NO_NEW_PRIVS
        | PR_SET_NO_NEW_PRIVS
        | PR_GET_SECCOMP
        | PR_GET_THP_DISABLE
        | PR_SET_THP_DISABLE => vec![],
        _ => return None,
    };
    Some((Blocking::Never, outputs))
}

fn arch_prctl_shape(option: u64) -> Option<(Blocking, Vec<CallBuffer>)> {
    let outputs = match option {
        // Setting the two segments' bases, and reading them.
        0x1001 | 0x1002 => vec![],
        0x1003 | 0x1004 => vec![CallBuffer::Fixed(1, 8)],
        // The C library asks about shadow stacks.
        0x3001 | 0x5005 => vec![CallBuffer::Updated(1, 8)],
        _ => return None,
    };
    Some((Blocking::Never, outputs))
}
