//! What following and repairing a process need to know of AArch64.

use libc::user_regs_struct;

pub const BREAKPOINT: &[u8] = &0xd420_0000_u32.to_le_bytes();
pub const JUMP_TO_SELF: &[u8] = &0x1400_0000_u32.to_le_bytes();
pub const SYSCALL: &[u8] = &0xd400_0001_u32.to_le_bytes();

/// The kernel restarts the call that the thread was in only if it finds the pc where it left it.
pub fn registers_for_call(mut saved: user_regs_struct, pc: u64, number: u64, arguments: [u64; 2]) -> user_regs_struct {
    saved.pc = pc;
    saved.regs[8] = number;
    saved.regs[..arguments.len()].copy_from_slice(&arguments);
    saved
}

/// The call's result has taken its place.
pub fn first_argument(_registers: &user_regs_struct) -> Option<u64> {
    None
}
