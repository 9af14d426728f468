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
