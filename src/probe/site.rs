//! Whether a jump can safely take the place of the instructions at an address.

use super::{Unfit, unfit};
use crate::symbols::{Module, Scope};
use iced_x86::{Decoder, FlowControl, Instruction};

pub const JUMP_BYTES: usize = 5;

pub struct Site {
    pub address: u64,
    /// The bytes of the instructions that the jump displaces.
    pub original: Vec<u8>,
    pub(super) instructions: Vec<Instruction>,
}

impl Site {
    pub fn examine(module: &Module, scope: &Scope, address: u64) -> Result<Self, Unfit> {
        let code = |range: &std::ops::Range<u64>| module.image()?.code(range.start, range.end - range.start);
        let mut function = Vec::new();
        for range in scope.ranges() {
            let Some(bytes) = code(&range) else { return unfit("its code cannot be read") };
            function.extend(Decoder::with_ip(64, bytes, range.start.wrapping_add(module.bias()), 0));
        }
        let (mut instructions, mut end) = (Vec::new(), address);
        for instruction in function.iter().skip_while(|instruction| instruction.ip() != address) {
            if end - address >= JUMP_BYTES as u64 || instruction.ip() != end {
                break;
            }
            end = instruction.next_ip();
            let is_last = end - address >= JUMP_BYTES as u64;
            match instruction.flow_control() {
                FlowControl::Next => {}
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch if is_last => {}
                _ => return unfit("a call, jump or return lies in the first five bytes of its line"),
            }
            instructions.push(*instruction);
        }
        let can_land_inside = |instruction: &Instruction| match instruction.flow_control() {
            FlowControl::IndirectBranch => instructions.len() > 1,
            _ => instruction.is_invalid() || (address + 1..end).contains(&instruction.near_branch_target()),
        };
        if function.iter().any(can_land_inside) {
            return unfit("another jump may land in the first five bytes of its line");
        }
        let start = address.wrapping_sub(module.bias());
        match code(&(start..start + (end - address))).filter(|bytes| bytes.len() >= JUMP_BYTES) {
            Some(bytes) => Ok(Self { address, original: bytes.to_vec(), instructions }),
            None => unfit("there is no room for a jump"),
        }
    }

    /// The addresses at which a thread would be in the middle of the jump.
    pub fn inside(&self) -> std::ops::Range<u64> {
        self.address + 1..self.address + self.original.len() as u64
    }

    pub fn is_one_instruction(&self) -> bool {
        self.instructions.len() == 1
    }
}
