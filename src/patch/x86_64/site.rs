//! Whether a jump can safely take the place of the instructions at an address.

use crate::model::Unfit;
use crate::patch::trampoline::PatchSite;
use crate::symbols::{Module, Scope};
use iced_x86::{Decoder, FlowControl, Instruction};

pub(super) const JUMP_BYTES: u64 = 5;

pub(super) struct DecodedSite {
    pub patched: PatchSite,
    pub instructions: Vec<Instruction>,
}

pub(super) fn examine(module: &Module, scope: &Scope, address: u64) -> Result<DecodedSite, Unfit> {
    let mut function = Vec::new();
    for range in module.ranges_of(scope) {
        let code = module.code(range.start, range.end.wrapping_sub(range.start)).ok_or(Unfit::UnreadableCode)?;
        function.extend(Decoder::with_ip(64, code, range.start, 0));
    }

    let mut instructions = Vec::new();
    let mut end = address;
    for instruction in function.iter().skip_while(|instruction| instruction.ip() != address) {
        if end - address >= JUMP_BYTES || instruction.ip() != end {
            break;
        }
        end = instruction.next_ip();
        let is_last = end - address >= JUMP_BYTES;
        match instruction.flow_control() {
            FlowControl::Next => {}
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch if is_last => {}
            _ => return Err(Unfit::BranchInSite),
        }
        instructions.push(*instruction);
    }

    let can_land_inside = |instruction: &Instruction| match instruction.flow_control() {
        FlowControl::IndirectBranch => instructions.len() > 1,
        _ => instruction.is_invalid() || (address + 1..end).contains(&instruction.near_branch_target()),
    };
    if function.iter().any(can_land_inside) {
        return Err(Unfit::BranchIntoSite);
    }
    if end - address < JUMP_BYTES {
        return Err(Unfit::NoRoomForJump);
    }
    let original = module.code(address, end - address).ok_or(Unfit::NoRoomForJump)?.to_vec();
    Ok(DecodedSite { patched: PatchSite { address, original, instruction_count: instructions.len() }, instructions })
}
