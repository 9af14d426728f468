//! The facts about a processor and one system's ABI for it that are plain data.

use super::floats::FloatFormat;
use super::itanium::ExceptionLayout;
use super::processor::Processor;
use super::register::RegisterSet;
use super::results::{ResultLocation, ResultShape};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    Linux,
    Windows,
    Darwin,
}

#[derive(Clone, Copy)]
pub struct Architecture {
    pub system: System,
    pub machine: object::Architecture,
    pub processor: &'static dyn Processor,
    /// The size of a pointer.
    pub word_size: u64,
    pub data: DataModel,
    /// A function that calls nothing keeps its locals up to this far below the stack pointer.
    pub red_zone: u64,
    pub breakpoint_instruction: &'static [u8],
    pub watch_registers: WatchRegisters,
    pub thread_block: Option<ThreadBlock>,
    /// `None` where only the debugger finds them.
    pub thread_locals: Option<ThreadLocals>,
    pub exceptions: ExceptionLayout,
    pub registers: RegisterSet,
    /// It gives `None` where compilers differ, or the place is lost by the time the function has returned.
    pub result_location: fn(&ResultShape) -> Option<ResultLocation>,
}

/// What C leaves to the platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DataModel {
    pub long_size: u64,
    pub wide_char_size: u64,
    pub is_char_signed: bool,
    pub long_double: FloatFormat,
    /// With its padding.
    pub long_double_size: u64,
    /// In a struct, `long long`, `double` and `long double` are aligned to no more than this.
    pub largest_alignment: u64,
}

impl DataModel {
    /// Where a pointer and `long` have 64 bits, and `long double` is no wider than `double`.
    pub const LP64: Self = Self {
        long_size: 8,
        wide_char_size: 4,
        is_char_signed: true,
        long_double: FloatFormat::Double,
        long_double_size: 8,
        largest_alignment: 16,
    };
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

/// The ways in which a thread is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThreadLocals {
    /// The program's own end at the thread pointer, and the C library's block begins there.
    BelowPointer,
    /// The C library's block ends at the thread pointer, and the program's own follow two words after it.
    AbovePointer,
    /// Windows: the thread pointer is the thread's environment block, which leads to a block for each module.
    InSlots,
}
