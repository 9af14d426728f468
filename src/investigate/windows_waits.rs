//! What a thread waits for on Windows, which tells no outsider. The function that it is in says what kind of thing, and
//! its registers, which that function needs again when the wait is over, say which.

use super::blocking::Wait;
use crate::inspect::Inspector;
use crate::model::{Frame, Pid, Thread, ThreadId};
use crate::os;
use crate::platform::{System, windows};
use std::collections::BTreeSet;

const JOINS: [&str; 3] = ["pthread_join", "_Thrd_join", "std::thread::join"];
const UNTIMED: [&str; 4] = ["pthread_mutex_lock", "pthread_cond_wait", "_Cnd_wait", "std::condition_variable::wait"];

/// GDB may name an export with its DLL.
fn is_in(frame: &Frame, function: &str) -> bool {
    frame.name().rsplit('!').next() == Some(function)
}

fn only<T: Ord>(mut candidates: BTreeSet<T>) -> Option<T> {
    candidates.pop_first().filter(|_| candidates.is_empty())
}

fn stdin_handle(inspector: &Inspector<'_>, thread: ThreadId) -> Option<u64> {
    let mut pointer = inspector.thread_pointer(thread)?;
    for offset in [windows::PROCESS_BLOCK, windows::PROCESS_PARAMETERS, windows::STANDARD_INPUT] {
        pointer = inspector.reader().word(pointer.wrapping_add(offset)).ok()?;
    }
    Some(pointer)
}

/// A critical section knows its owner, who does not wait for it.
fn awaited_section(inspector: &Inspector<'_>, thread: &Thread, frames: &[Frame], all: &[Thread]) -> Option<Wait> {
    let reader = inspector.reader();
    let owner_of = |address: u64| {
        let owner = Pid::try_from(reader.word(address.checked_add(windows::SECTION_OWNER)?).ok()?).ok()?;
        let depth = reader.half_word(address + windows::SECTION_RECURSION).ok()?;
        let is_other = thread.os_id != Some(owner) && all.iter().any(|other| other.os_id == Some(owner));
        (is_other && depth > 0).then_some((address, owner))
    };
    let (address, owner) = only(inspector.kept_numbers(thread.id, frames).into_iter().filter_map(owner_of).collect())?;
    Some(Wait::Mutex { address, owner, is_private: true })
}

fn joined_thread(inspector: &Inspector<'_>, thread: &Thread, frames: &[Frame]) -> Option<Pid> {
    let (pid, reader) = (inspector.snapshot().local_pid()?, inspector.reader());
    let mut handles = inspector.kept_numbers(thread.id, frames);
    let records: Vec<u64> =
        handles.iter().copied().filter(|record| reader.half_word(*record) == Ok(windows::PTHREAD_MARK)).collect();
    handles.extend(records.into_iter().flat_map(|record| reader.word(record + windows::PTHREAD_HANDLE)));
    handles.retain(|handle| os::thread_of_handle(pid, *handle) != thread.os_id);
    only(handles.into_iter().filter_map(|handle| os::thread_of_handle(pid, handle)).collect())
}

/// `None` if it is no wait that we know.
pub fn wait_of(inspector: &Inspector<'_>, thread: &Thread, frames: &[Frame], all: &[Thread]) -> Option<Wait> {
    if inspector.platform().system() != Some(System::Windows) {
        return None;
    }
    let library = &frames[..frames.iter().position(|frame| frame.is_user).unwrap_or(frames.len())];
    let up_to = |functions: &[&str]| {
        let outermost = library.iter().position(|frame| functions.iter().any(|function| is_in(frame, function)))?;
        Some(&library[..=outermost])
    };
    let top = library.first()?.name();
    if top.ends_with("ReadFile") {
        let is_of_stdin =
            inspector.kept_numbers(thread.id, &library[..1]).contains(&stdin_handle(inspector, thread.id)?);
        return is_of_stdin.then_some(Wait::Read(0));
    }
    if top.ends_with("DelayExecution") {
        return Some(Wait::Timed);
    }
    if !top.contains("WaitFor") {
        return None;
    }
    if let Some(frames) = up_to(&["RtlEnterCriticalSection"]) {
        return awaited_section(inspector, thread, frames, all);
    }
    if let Some(frames) = up_to(&JOINS) {
        return Some(joined_thread(inspector, thread, frames).map_or(Wait::Untimed, Wait::Join));
    }
    up_to(&UNTIMED).map(|_| Wait::Untimed)
}
