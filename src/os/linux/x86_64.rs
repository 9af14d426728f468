//! What following and repairing a process need to know of x86-64.

use libc::user_regs_struct;

pub const BREAKPOINT: &[u8] = &[0xcc];
pub const JUMP_TO_SELF: &[u8] = &[0xeb, 0xfe];
pub const SYSCALL: &[u8] = &[0x0f, 0x05];

pub fn registers_for_call(saved: user_regs_struct, pc: u64, number: u64, [rdi, rsi]: [u64; 2]) -> user_regs_struct {
    // With `orig_rax` left as it is, the kernel might restart the call that the thread was in.
    user_regs_struct { rip: pc, rax: number, orig_rax: u64::MAX, rdi, rsi, ..saved }
}

/// Of the system call that the thread is returning from.
pub fn first_argument(registers: &user_regs_struct) -> Option<u64> {
    Some(registers.rdi)
}

/// What the `cpuid` instruction gives.
#[allow(unused_unsafe, reason = "it is safe only in later versions of Rust")]
pub fn processor_identity(leaf: u32, subleaf: u32) -> [u32; 4] {
    // SAFETY: every x86-64 processor has the instruction.
    let found = unsafe { std::arch::x86_64::__cpuid_count(leaf, subleaf) };
    [found.eax, found.ebx, found.ecx, found.edx]
}

pub fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
