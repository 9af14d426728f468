//! Keeps a process in place between two tracers. A process can have only one, so it is untraced for a moment; a
//! jump-to-self at its pc keeps it from getting anywhere. SIGSTOP would not do: the parent would see it, and some
//! versions of LLDB cancel it when they detach.

use super::process::{ProcessMemory, children, syscall_line, tracer_of};
use crate::model::{Pid, parse_address};

const JUMP_TO_SELF: [u8; 2] = [0xeb, 0xfe];

/// Dropping this lets the process go on.
pub struct Held {
    pub pid: Pid,
    patch: Option<(ProcessMemory, u64, Vec<u8>)>,
}

impl Held {
    /// The new children of `parent` that its debugger has stopped and is about to let go.
    pub fn newborns(parent: Pid) -> Vec<Self> {
        let debugger = tracer_of(parent);
        let is_newborn = |child: &Pid| debugger.is_some() && tracer_of(*child) == debugger;
        children(parent).into_iter().filter(is_newborn).map(|pid| Self { pid, patch: spin(pid) }).collect()
    }

    /// A process that runs already, and need not be kept from anything.
    pub fn running(pid: Pid) -> Self {
        Self { pid, patch: None }
    }

    pub(super) fn is_newborn(&self) -> bool {
        self.patch.is_some()
    }
}

fn spin(pid: Pid) -> Option<(ProcessMemory, u64, Vec<u8>)> {
    let pc = parse_address(syscall_line(pid, pid)?.split_whitespace().last()?)?;
    let memory = ProcessMemory::open(pid)?;
    let original = memory.read(pc, JUMP_TO_SELF.len());
    // After vfork the memory is shared, and may be patched for a sibling already.
    (original != JUMP_TO_SELF && memory.write(pc, &JUMP_TO_SELF).is_ok()).then_some((memory, pc, original))
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some((memory, pc, original)) = &self.patch {
            let _ = memory.write(*pc, original);
        }
    }
}
