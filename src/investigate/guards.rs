//! Who waits for which mutex and who holds it, read from the stacks alone, for where the system tells nothing.
//!
//! A thread waits if it is inside a `lock`, and holds what the `lock_guard`s and the like of its frames hold. That needs
//! those objects' debug info, and misses a mutex that was locked by hand.

use super::blocking::{Blocker, Wait, Waits};
use super::{apple_waits, stack, windows_waits};
use crate::inspect::Inspector;
use crate::model::{Frame, FrameRef, Pid, ThreadId};
use crate::values::{Reader, Readiness, Value};
use std::collections::BTreeMap;

const MAX_THREADS: usize = 256;
const DEPTH: usize = 64;

struct AwaitedMutex {
    address: u64,
    is_recursive: bool,
}

/// The system's own threads, which run none of the program's code, are left out.
pub fn waits(inspector: &Inspector<'_>) -> Waits {
    let threads = inspector.threads().unwrap_or_default();
    let mut waits = Waits::new();
    let mut awaited = BTreeMap::new();
    let mut holders: BTreeMap<u64, Vec<Pid>> = BTreeMap::new();
    for (index, thread) in threads.iter().enumerate() {
        let Some(os_id) = thread.os_id else { continue };
        let frames =
            if index < MAX_THREADS { stack::frames_or_none(inspector, thread.id, 0, DEPTH) } else { Vec::new() };
        let is_systems = |frame: &Frame| inspector.modules().at(frame.pc).is_none_or(|module| module.is_system);
        if (1..DEPTH).contains(&frames.len()) && frames.iter().all(is_systems) {
            continue;
        }
        let wait = windows_waits::wait_of(inspector, thread, &frames, &threads)
            .or_else(|| apple_waits::wait_of(inspector, thread.id, &frames));
        let mutex = awaited_mutex(inspector, thread.id, &frames);
        // Only a thread that waits can be in a cycle. Another may have let go of its mutex to wait for a condition.
        if mutex.is_some() || matches!(wait, Some(Wait::Join(_) | Wait::Mutex { .. })) {
            for held in held_mutexes(inspector, thread.id, &frames) {
                holders.entry(held).or_default().push(os_id);
            }
        }
        awaited.extend(mutex.map(|mutex| (os_id, mutex)));
        waits.insert(
            os_id,
            wait.unwrap_or(if is_in_blocking_call(&frames) { Wait::Other(Blocker::Unknown) } else { Wait::Running }),
        );
    }
    for (os_id, AwaitedMutex { address, is_recursive }) in awaited {
        if let Some(&[owner]) = holders.get(&address).map(Vec::as_slice)
            && (owner != os_id || !is_recursive)
        {
            waits.insert(os_id, Wait::Mutex { address, owner, is_private: true });
        }
    }
    // One that was left out is not gone.
    let known: Vec<Pid> = waits.keys().copied().collect();
    for wait in waits.values_mut() {
        if matches!(wait, Wait::Mutex { owner, .. } if !known.contains(owner)) {
            *wait = Wait::Other(Blocker::Unknown);
        }
    }
    waits
}

/// Windows and macOS make their system calls from a few small functions.
fn is_in_blocking_call(frames: &[Frame]) -> bool {
    const BLOCKING: [&str; 6] = ["Wait", "Delay", "ReadFile", "RemoveIoCompletion", "GetMessage", "DeviceIoControl"];
    let Some(top) = frames.first().filter(|top| !top.is_user) else { return false };
    let name = top.name().rsplit('!').next().unwrap_or_default();
    let is_native = name.starts_with("Nt") || name.starts_with("Zw");
    (is_native && BLOCKING.iter().any(|part| name.contains(part)))
        || top.module.as_ref().is_some_and(|own| own.ends_with("libsystem_kernel.dylib"))
}

fn standard_name(value: &Value) -> Option<&str> {
    value.ty.record()?.standard.as_deref()
}

/// What a pointer or a reference leads to, if that is a mutex that one thread holds at a time.
fn as_mutex(reader: &Reader<'_>, value: Value) -> Option<Value> {
    let value = reader.without_reference(value).ok()?;
    let target = if value.ty.is_pointer() { reader.follow(&value).ok()? } else { value };
    if matches!(standard_name(&target)?, "mutex" | "recursive_mutex" | "timed_mutex" | "_Mutex_base") {
        Some(target)
    } else {
        None
    }
}

fn awaited_mutex(inspector: &Inspector<'_>, thread: ThreadId, frames: &[Frame]) -> Option<AwaitedMutex> {
    let library = &frames[..frames.iter().position(|frame| frame.is_user)?];
    // `std::lock` holds none of its mutexes while it waits, but `this` of its own `lock` is the one that it wants.
    let locking = library
        .iter()
        .position(|frame| frame.name().ends_with("mutex::lock") || frame.name() == "std::_Mutex_base::lock")?;
    let reader = inspector.reader();
    // libc++ has the mutex's own method in its library, and only the guard's constructor has debug info.
    for frame in library[locking..].iter().take(2) {
        let Some(scope) = inspector.frame_scope(&reader, FrameRef { thread, index: frame.index }) else { continue };
        let mut arguments = scope.locals.iter().filter(|local| local.is_argument);
        if let Some(mutex) = arguments.find_map(|argument| as_mutex(&reader, scope.value_of(argument).ok()?)) {
            // MSVC's have one base, whichever kind they are.
            let is_recursive = matches!(standard_name(&mutex), Some("recursive_mutex" | "_Mutex_base"));
            return Some(AwaitedMutex { address: mutex.address()?, is_recursive });
        }
    }
    None
}

fn held_mutexes(inspector: &Inspector<'_>, thread: ThreadId, frames: &[Frame]) -> Vec<u64> {
    let reader = inspector.reader();
    let mut held = Vec::new();
    for [callee, frame] in frames.windows(2).flat_map(<&[Frame; 2]>::try_from) {
        // One that is destroying its locals may have destroyed the guard already.
        if !frame.is_user || callee.name().contains('~') {
            continue;
        }
        let Some(scope) = inspector.frame_scope(&reader, FrameRef { thread, index: frame.index }) else { continue };
        let line = || inspector.text_at(frame.place.as_ref()?);
        for local in scope.locals.iter().filter(|local| !local.is_argument && local.die.has_fixed_slot()) {
            if scope.readiness(local, line) == Readiness::Ready
                && let Ok(guard) = scope.value_of(local)
            {
                held.extend(guarded_by(&reader, &guard));
            }
        }
    }
    held.sort_unstable();
    held.dedup();
    held
}

fn guarded_by(reader: &Reader<'_>, guard: &Value) -> Option<u64> {
    let member = |names: &[&str]| names.iter().find_map(|name| reader.nested_member(guard, name));
    match standard_name(guard)? {
        "lock_guard" | "scoped_lock" => {}
        "unique_lock" if reader.unsigned(&member(&["_M_owns", "__owns_", "_Owns"])?) == Ok(1) => {}
        _ => return None,
    }
    as_mutex(reader, member(&["_M_device", "__m_", "_MyMutex", "_Pmtx"])?)?.address()
}
