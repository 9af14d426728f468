//! Keeps a process in place between two tracers. A process can have only one, so it is untraced for a moment; a
//! jump-to-self at its pc keeps it from getting anywhere. SIGSTOP would not do: the parent would see it, and some
//! versions of LLDB cancel it when they detach.

use super::process::{ProcessMemory, children, syscall_line, tracer_of};
use super::processor::JUMP_TO_SELF;
use crate::model::{Pid, parse_address};
use crate::os::poll_until;
use std::time::Duration;

/// Dropping this lets the process go on.
pub struct Held {
    pub pid: Pid,
    spin: Option<Spin>,
}

impl Held {
    /// The new children of `parent` that its debugger has stopped and is about to let go.
    pub fn newborns(parent: Pid) -> Vec<Self> {
        let debugger = tracer_of(parent);
        let is_newborn = |child: &Pid| debugger.is_some() && tracer_of(*child) == debugger;
        children(parent).into_iter().filter(is_newborn).map(|pid| Self { pid, spin: Spin::insert(pid) }).collect()
    }

    /// A process that runs already, and need not be kept from anything.
    pub fn running(pid: Pid) -> Self {
        Self { pid, spin: None }
    }

    pub(super) fn is_newborn(&self) -> bool {
        self.spin.is_some()
    }
}

/// A new child may not have reached its first stop yet, and until then the system does not show its pc.
fn pc_of(pid: Pid) -> Option<u64> {
    let mut line = None;
    poll_until(Duration::from_secs(2), || {
        line = syscall_line(pid, pid);
        line.as_ref().is_none_or(|line| !line.starts_with("running"))
    });
    parse_address(line?.split_whitespace().last()?)
}

/// A jump-to-self in a process, until this is dropped.
struct Spin {
    memory: ProcessMemory,
    pc: u64,
    original: Vec<u8>,
}

impl Spin {
    fn insert(pid: Pid) -> Option<Self> {
        let pc = pc_of(pid)?;
        let memory = ProcessMemory::open(pid)?;
        let original = memory.read(pc, JUMP_TO_SELF.len());
        // After vfork the memory is shared, and may be patched for a sibling already.
        if original == JUMP_TO_SELF {
            return None;
        }
        memory.write(pc, JUMP_TO_SELF).ok()?;
        Some(Self { memory, pc, original })
    }
}

impl Drop for Spin {
    fn drop(&mut self) {
        if let Err(error) = self.memory.write(self.pc, &self.original) {
            tracing::debug!("cannot take the hold out of a child: {error}");
        }
    }
}
