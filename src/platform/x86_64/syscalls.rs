//! Linux's numbers for system calls on x86-64.

use crate::model::Syscall;
use crate::platform::syscalls::{Fragility, SyscallKind};

const READ: u64 = 0;
const WRITE: u64 = 1;
const OPEN: u64 = 2;
const POLL: u64 = 7;
const READV: u64 = 19;
const WRITEV: u64 = 20;
const SELECT: u64 = 23;
const PAUSE: u64 = 34;
const NANOSLEEP: u64 = 35;
const CONNECT: u64 = 42;
const ACCEPT: u64 = 43;
const SENDTO: u64 = 44;
const RECVFROM: u64 = 45;
const SENDMSG: u64 = 46;
const RECVMSG: u64 = 47;
const WAIT4: u64 = 61;
const SEMOP: u64 = 65;
const FCNTL: u64 = 72;
const FLOCK: u64 = 73;
const RT_SIGTIMEDWAIT: u64 = 128;
const RT_SIGSUSPEND: u64 = 130;
pub(super) const FUTEX: u64 = 202;
const IO_GETEVENTS: u64 = 208;
/// What a timed wait becomes once a debugger has interrupted it.
const RESTART_SYSCALL: u64 = 219;
const SEMTIMEDOP: u64 = 220;
const CLOCK_NANOSLEEP: u64 = 230;
const EPOLL_WAIT: u64 = 232;
const WAITID: u64 = 247;
const OPENAT: u64 = 257;
const PSELECT6: u64 = 270;
const PPOLL: u64 = 271;
const EPOLL_PWAIT: u64 = 281;
const ACCEPT4: u64 = 288;
const RECVMMSG: u64 = 299;
const EPOLL_PWAIT2: u64 = 441;

pub(super) fn kind_of(number: u64) -> SyscallKind {
    match number {
        FUTEX => SyscallKind::Futex,
        READ | READV | RECVFROM | RECVMSG => SyscallKind::Read,
        WRITE | WRITEV | SENDTO | SENDMSG => SyscallKind::Write,
        POLL => SyscallKind::Poll,
        PPOLL => SyscallKind::Ppoll,
        SELECT | PSELECT6 => SyscallKind::Select,
        EPOLL_WAIT | EPOLL_PWAIT | EPOLL_PWAIT2 => SyscallKind::Epoll,
        NANOSLEEP | CLOCK_NANOSLEEP | RESTART_SYSCALL => SyscallKind::Sleep,
        WAIT4 | WAITID => SyscallKind::WaitForChild,
        PAUSE | RT_SIGTIMEDWAIT | RT_SIGSUSPEND => SyscallKind::WaitForSignal,
        ACCEPT | ACCEPT4 => SyscallKind::Accept,
        CONNECT => SyscallKind::Connect,
        FCNTL | FLOCK => SyscallKind::FileLock,
        OPEN | OPENAT => SyscallKind::Open,
        _ => SyscallKind::Other,
    }
}

pub(super) fn fragility(call: &Syscall) -> Option<Fragility> {
    const MSG_WAITALL: u64 = 0x100;
    Some(match call.number {
        EPOLL_WAIT | EPOLL_PWAIT | EPOLL_PWAIT2 | RT_SIGTIMEDWAIT | SEMOP | SEMTIMEDOP | IO_GETEVENTS => {
            Fragility::Always
        }
        RECVFROM if call.args[3] & MSG_WAITALL != 0 => Fragility::Buffer,
        RECVMSG if call.args[2] & MSG_WAITALL != 0 => Fragility::Message,
        READ | READV | RECVFROM | RECVMSG | RECVMMSG | ACCEPT | ACCEPT4 | CONNECT => Fragility::OnSocket,
        WRITE | SENDTO => Fragility::Buffer,
        WRITEV => Fragility::Pieces,
        SENDMSG => Fragility::Message,
        _ => return None,
    })
}
