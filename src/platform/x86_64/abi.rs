//! Registers, sizes and layouts.

use crate::model::Syscall;
use crate::platform::architecture::{Architecture, SavedThread, ThreadBlock, WatchRegisters};
use crate::platform::floats::FloatFormat;
use crate::platform::register::{Register, RegisterSet};

macro_rules! registers {
    ($($name:ident)*) => { [$(Register::named(stringify!($name))),*] };
}

/// In DWARF's order.
pub const REGISTERS: [Register; 33] = registers![
    rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip
    xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15
];

pub const ARCHITECTURE: Architecture = Architecture {
    elf_machine: 62,
    word_size: 8,
    red_zone: 128,
    long_double: FloatFormat::Extended,
    breakpoint_instruction: &[0xcc],
    watch_registers: WatchRegisters { count: 4, largest_size: 8 },
    thread_block: ThreadBlock { thread_id: 0x2d0, robust_list: 0x2e0, size: 0x700 },
    registers: RegisterSet {
        pc: Register::named("rip"),
        sp: Register::named("rsp"),
        thread_pointer: Register::named("fs_base"),
        arguments: &registers![rdi rsi rdx rcx r8 r9],
        numbered: &REGISTERS,
        preserved: &[3, 6, 7, 12, 13, 14, 15, 16],
        // Unoptimised code needs only rbp and rsp.
        groups: &[6..8, 0..17],
    },
};

/// Reads a `user_regs_struct`.
pub(super) fn saved_thread(registers: &[u8]) -> SavedThread {
    const ORIG_RAX: usize = 15;
    const SYSCALL_ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];
    const FS_BASE: usize = 21;
    let (words, _) = registers.as_chunks();
    let register = |index: usize| words.get(index).copied().map(u64::from_le_bytes);
    let mut thread = SavedThread { syscall: None, thread_pointer: register(FS_BASE) };
    if let Some(number) = register(ORIG_RAX)
        && number != u64::MAX
    {
        let args = SYSCALL_ARGUMENTS.map(|index| register(index).unwrap_or(u64::MAX));
        thread.syscall = Some(Syscall { number, args });
    }
    thread
}
