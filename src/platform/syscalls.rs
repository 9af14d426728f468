//! The Linux system calls that a thread can sleep in. Their numbers differ between processors; their arguments do not.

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
