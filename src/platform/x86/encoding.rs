//! The pieces of machine code that all our generators use.

use iced_x86::{MemoryOperand, Register};

pub const JUMP: u8 = 0xe9;
pub const JUMP_LENGTH: u64 = 5;

/// `None` if it is too far.
pub fn jump(from: u64, to: u64) -> Option<Vec<u8>> {
    let distance = i32::try_from(to.wrapping_sub(from + JUMP_LENGTH) as i64).ok()?;
    Some([&[JUMP][..], &distance.to_le_bytes()].concat())
}

/// An address within 2 GiB of the instruction.
pub fn near(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}
