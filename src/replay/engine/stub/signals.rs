//! The remote protocol has its own numbers for signals.

use gdbstub::common::Signal;

/// Those of Linux's from 1 on. The protocol has none for `SIGSTKFLT`.
const STANDARD: [Signal; 31] = {
    use Signal as S;
    [
        S::SIGHUP,
        S::SIGINT,
        S::SIGQUIT,
        S::SIGILL,
        S::SIGTRAP,
        S::SIGABRT,
        S::SIGBUS,
        S::SIGFPE,
        S::SIGKILL,
        S::SIGUSR1,
        S::SIGSEGV,
        S::SIGUSR2,
        S::SIGPIPE,
        S::SIGALRM,
        S::SIGTERM,
        S::UNKNOWN,
        S::SIGCHLD,
        S::SIGCONT,
        S::SIGSTOP,
        S::SIGTSTP,
        S::SIGTTIN,
        S::SIGTTOU,
        S::SIGURG,
        S::SIGXCPU,
        S::SIGXFSZ,
        S::SIGVTALRM,
        S::SIGPROF,
        S::SIGWINCH,
        S::SIGIO,
        S::SIGPWR,
        S::SIGSYS,
    ]
};

pub fn to_protocol(number: i32) -> Signal {
    match number {
        1..=31 => STANDARD[number as usize - 1],
        32 => Signal::SIG32,
        33..=63 => Signal(Signal::SIG33.0 + number as u8 - 33),
        64 => Signal::SIG64,
        _ => Signal::UNKNOWN,
    }
}

/// 0 for none.
pub fn from_protocol(signal: Option<Signal>) -> i32 {
    (1..=64).find(|number| signal == Some(to_protocol(*number))).unwrap_or(0)
}
