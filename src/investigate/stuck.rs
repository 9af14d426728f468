//! The verdict on a program in which no thread can ever go on, with each wait named as the source names it.

use super::blocking::{self, Wait, Waits};
use super::finding::{Awaited, Fact, Finding, ObjectName, Primitive, Problem};
use super::hang::{self, Deadlock};
use super::standstill::standstill;
use super::{glance, naming, stack};
use crate::inspect::Inspector;
use crate::model::{Frame, FrameRef, Pid, Thread, ThreadId};
use crate::monitors::can_set_alarm;
use std::collections::HashMap;

const MAX_FACTS: usize = 6;
const LIBRARY_FRAMES: usize = 24;

/// Parts of the names of library functions. The first that a thread is in decides, so a primitive comes before those
/// that it is built from.
const PRIMITIVES: [(&[&str], Primitive); 10] = [
    (&["__cxa_guard_acquire"], Primitive::StaticGuard),
    (&["call_once", "pthread_once"], Primitive::Once),
    (&["future", "__assoc_s"], Primitive::Future),
    (&["latch"], Primitive::Latch),
    (&["barrier"], Primitive::Barrier),
    (&["semaphore", "sem_wait"], Primitive::Semaphore),
    (&["shared_mutex", "shared_timed_mutex", "rwlock"], Primitive::SharedMutex),
    (&["condition_variable", "cond_wait", "cnd_wait"], Primitive::ConditionVariable),
    (&["mutex", "mtx_lock"], Primitive::Mutex),
    (&["atomic"], Primitive::Atomic),
];

/// With `has_stood_still`, it was seen not to move before it was stopped. Without that, a wait for a pipe or a child
/// may have ended at this very moment.
pub fn verdict(inspector: &Inspector<'_>, may_have_alarm: bool, has_stood_still: bool) -> Option<Deadlock> {
    let pid = inspector.snapshot().local_pid()?;
    let waits = hang::waits(inspector);
    if waits.is_empty() || !(has_stood_still || blocking::is_stuck(&waits)) {
        return None;
    }
    let children = standstill(pid, &waits, may_have_alarm).ok()?.children;
    let child_may_have_alarm =
        children.iter().any(|(child, _)| glance::executable(*child).is_none_or(|image| can_set_alarm(&image)));
    let all = inspector.threads().ok()?;
    let mut finding = Finding::new(Problem::Stuck { threads: all.len(), child_may_have_alarm });

    let futexes = first_arguments(inspector);
    let futex_of = |thread: &Thread| futexes.get(&thread.os_id?).copied();
    let key = |thread: &Thread, frames: &[Frame]| {
        // glibc parts the waiters of one condition variable between the two halves of a word.
        let is_condition = frames.iter().any(|frame| frame.name().contains("cond_wait"));
        (futex_of(thread).map(|futex| if is_condition { futex & !7 } else { futex }), stack::pcs(frames))
    };
    let mut groups = stack::group_threads(inspector, all.clone(), key);
    // One that only joins another is the least telling.
    groups.sort_by_key(|group| matches!(blocking::wait_of(&group.threads[0], &waits), Wait::Join(_)));
    let others = groups.split_off(groups.len().min(MAX_FACTS));
    let mut threads = Vec::new();
    for group in &groups {
        let first = &group.threads[0];
        let awaited = awaited(inspector, first, futex_of(first), &all, &waits);
        let fact = Fact::Awaits { thread: first.id, alike: group.threads.len() - 1, awaited };
        finding.add(fact, stack::innermost_user_frame(inspector, first.id));
        threads.push(first.id);
    }
    for (pid, waits) in children.into_iter().take(MAX_FACTS) {
        let is_deadlocked = !blocking::deadlocked(&waits).is_empty();
        finding.add(Fact::StuckChild { pid, is_deadlocked, waits }, None);
    }
    Some(Deadlock { finding, os_ids: waits.into_keys().collect(), threads, others })
}

/// Of each thread's system call.
fn first_arguments(inspector: &Inspector<'_>) -> HashMap<Pid, u64> {
    let threads = inspector.snapshot().activity();
    threads.into_iter().filter_map(|thread| Some((thread.os_id, thread.syscall?.args[0]))).collect()
}

fn awaited(inspector: &Inspector<'_>, thread: &Thread, futex: Option<u64>, all: &[Thread], waits: &Waits) -> Awaited {
    let id_of = |os_id: Pid| hang::thread_id(all, os_id);
    let (address, holder) = match blocking::wait_of(thread, waits) {
        Wait::Join(other) => return Awaited::Thread(id_of(*other)),
        Wait::Read(descriptor) => return Awaited::PipeData(*descriptor),
        Wait::Write(descriptor) => return Awaited::PipeRoom(*descriptor),
        Wait::Child => return Awaited::Child,
        Wait::Mutex { address, owner, .. } => (*address, id_of(*owner)),
        _ => (futex.unwrap_or(0), None),
    };
    let mut library = stack::frames_or_none(inspector, thread.id, 0, LIBRARY_FRAMES);
    library.truncate(library.iter().position(|frame| frame.is_user).unwrap_or(library.len()));
    for (parts, primitive) in PRIMITIVES {
        let is_its_own = |frame: &&Frame| parts.iter().any(|part| frame.name().contains(part));
        let frames: Vec<_> = library.iter().filter(is_its_own).collect();
        if !frames.is_empty() {
            return Awaited::Object {
                primitive,
                address,
                name: object_name(inspector, thread.id, address, &frames),
                holder,
            };
        }
    }
    if library.iter().any(|frame| frame.name().contains("join")) {
        return Awaited::Thread(None);
    }
    Awaited::Object {
        primitive: Primitive::Futex,
        address,
        name: naming::holder_of(inspector, thread.id, address),
        holder,
    }
}

/// The futex is in the object itself, or else in state that it points to. Then its method's `this` tells which it is.
fn object_name(inspector: &Inspector<'_>, thread: ThreadId, futex: u64, methods: &[&Frame]) -> ObjectName {
    let reader = inspector.reader();
    let this_of = |frame: &&Frame| {
        let scope = inspector.frame_scope(&reader, FrameRef { thread, index: frame.index })?;
        reader.unsigned(&scope.value_of(scope.local("this")?).ok()?).ok()
    };
    let addresses = [futex].into_iter().chain(methods.iter().rev().filter_map(this_of));
    let mut names = addresses.map(|address| naming::holder_of(inspector, thread, address));
    names.find(|name| *name != ObjectName::Unknown).unwrap_or(ObjectName::Unknown)
}
