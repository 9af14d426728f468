//! The facts about a processor and its ABI that are plain data.

use super::floats::FloatFormat;
use super::register::RegisterSet;
use crate::model::Syscall;

pub struct Architecture {
    /// `e_machine` in the ELF header.
    pub elf_machine: u16,
    /// The size of a pointer and of `long`.
    pub word_size: u64,
    /// A function that calls nothing keeps its locals up to this far below the stack pointer.
    pub red_zone: u64,
    pub long_double: FloatFormat,
    pub breakpoint_instruction: &'static [u8],
    pub watch_registers: WatchRegisters,
    pub thread_block: ThreadBlock,
    pub registers: RegisterSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WatchRegisters {
    pub count: usize,
    /// Each watches an aligned piece whose size is a power of two, up to this.
    pub largest_size: u64,
}

/// Offsets from the thread pointer in glibc's `struct pthread`. It is private, so check one before relying on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ThreadBlock {
    pub thread_id: u64,
    pub robust_list: u64,
    /// It has been at least this large in every version.
    pub size: u64,
}

/// What a core file's registers say of a thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct SavedThread {
    pub syscall: Option<Syscall>,
    pub thread_pointer: Option<u64>,
}
