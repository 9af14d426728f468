//! What a thread waits for on macOS, going by the system's functions that it is in.

use super::blocking::Wait;
use crate::inspect::Inspector;
use crate::model::{Frame, FrameRef, ThreadId};
use crate::platform::System;

/// `None` if it is no wait that we know.
pub fn wait_of(inspector: &Inspector<'_>, thread: ThreadId, frames: &[Frame]) -> Option<Wait> {
    let platform = inspector.platform();
    if platform.system() != Some(System::Darwin) {
        return None;
    }
    let library: Vec<_> = frames.iter().take_while(|frame| !frame.is_user).map(Frame::name).collect();
    let first_argument = || inspector.register(FrameRef::top(thread), *platform.argument_registers()?.first()?);
    wait_in(&library, first_argument)
}

/// The innermost function is the system call itself.
fn wait_in(library: &[impl AsRef<str>], first_argument: impl Fn() -> Option<u64>) -> Option<Wait> {
    let is_in = |part: &str| library.iter().any(|function| function.as_ref().contains(part));
    match library.first()?.as_ref() {
        "read" | "__read_nocancel" => Some(Wait::Read(first_argument()?)),
        "__semwait_signal" if is_in("nanosleep") => Some(Wait::Timed),
        "__ulock_wait" | "__ulock_wait2" if is_in("pthread_join") => Some(Wait::Untimed),
        "__psynch_cvwait" if is_in("timed_wait") || is_in("timedwait") => Some(Wait::Timed),
        // The C library's timed and untimed waits leave the same frame.
        "__psynch_cvwait" if is_in("condition_variable::wait") => Some(Wait::Untimed),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wait_that_is_sure_is_named() {
        let wait = |library: &[&str]| wait_in(library, || Some(0));
        let condition = |caller| wait(&["__psynch_cvwait", "_pthread_cond_wait", caller]);
        assert_eq!(wait(&["__read_nocancel", "__sread", "fgets"]), Some(Wait::Read(0)));
        assert_eq!(wait(&["__ulock_wait", "_pthread_join", "std::thread::join"]), Some(Wait::Untimed));
        assert_eq!(wait(&["free", "_pthread_join"]), None);
        assert_eq!(condition("std::condition_variable::wait"), Some(Wait::Untimed));
        assert_eq!(condition("std::condition_variable::__do_timed_wait"), Some(Wait::Timed));
        assert_eq!(condition("other"), None);
    }
}
