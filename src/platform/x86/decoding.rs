//! Recognises the few shapes of code that we need to understand.

use crate::platform::instructions::{Branch, ConstantStore, Flow, Getter, StackUse};
use crate::platform::processor::NumberEffect;
use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, UsedRegister,
};

fn decode(bits: u32, code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(bits, code, address, 0).into_iter()
}

/// The first two instructions of a function that do any work.
fn first_two(bits: u32, code: &[u8], address: u64) -> Option<(Instruction, Instruction)> {
    let mut body = decode(bits, code, address).filter(|instruction| instruction.mnemonic() != Mnemonic::Endbr64);
    Some((body.next()?, body.next()?))
}

pub(super) fn branches(bits: u32, code: &[u8], address: u64) -> Vec<Branch> {
    let mut branches = Vec::new();
    for instruction in decode(bits, code, address) {
        match instruction.flow_control() {
            FlowControl::Call | FlowControl::UnconditionalBranch => {
                branches.push(Branch::Direct { target: instruction.near_branch_target() });
            }
            FlowControl::IndirectCall | FlowControl::IndirectBranch => {
                branches.push(Branch::Indirect { at: instruction.ip() });
            }
            _ => {}
        }
    }
    branches
}

pub(super) fn flow(bits: u32, code: &[u8], address: u64) -> Option<(u64, Flow)> {
    let instruction = decode(bits, code, address).next()?;
    let flow = match instruction.flow_control() {
        FlowControl::IndirectBranch => Flow::Computed,
        FlowControl::ConditionalBranch => Flow::NextOr(instruction.near_branch_target()),
        FlowControl::UnconditionalBranch => Flow::To(instruction.near_branch_target()),
        FlowControl::Return | FlowControl::Exception => Flow::End,
        _ => Flow::Next,
    };
    Some((instruction.len() as u64, flow))
}

pub(super) fn effect_on_call_number(bits: u32, code: &[u8]) -> NumberEffect {
    let Some(instruction) = decode(bits, code, 0).next() else { return NumberEffect::Changes };
    let mut factory = InstructionInfoFactory::new();
    let writes = |own: &UsedRegister| own.register().full_register() == Register::RAX && own.access() != OpAccess::Read;
    let is_whole = matches!(instruction.op0_register(), Register::EAX | Register::RAX);
    match (instruction.mnemonic(), instruction.try_immediate(1)) {
        (Mnemonic::Mov, Ok(number)) if is_whole => NumberEffect::Sets(number),
        (Mnemonic::Xor, _) if is_whole && instruction.op1_register() == instruction.op0_register() => {
            NumberEffect::Sets(0)
        }
        (Mnemonic::Call, _) => NumberEffect::Changes,
        _ if factory.info(&instruction).used_registers().iter().any(writes) => NumberEffect::Changes,
        _ => NumberEffect::Keeps,
    }
}

pub(super) fn stack_uses(bits: u32, code: &[u8], address: u64) -> Vec<StackUse> {
    let mut uses = Vec::new();
    for instruction in decode(bits, code, address) {
        let register = match instruction.memory_base() {
            Register::RBP => 6,
            Register::RSP => 7,
            _ => continue,
        };
        uses.push(StackUse { at: instruction.ip(), register, offset: instruction.memory_displacement64() as i64 });
    }
    uses
}

pub(super) fn constant_stores(bits: u32, code: &[u8], address: u64) -> Vec<ConstantStore> {
    let mut stores = Vec::new();
    for store in decode(bits, code, address) {
        if store.mnemonic() == Mnemonic::Mov
            && store.op0_kind() == OpKind::Memory
            && !matches!(store.memory_base(), Register::RSP | Register::ESP)
            && let Ok(value) = store.try_immediate(1)
        {
            let size = store.memory_size().size() as u64;
            stores.push(ConstantStore { at: store.ip(), offset: store.memory_displacement64(), size, value });
        }
    }
    stores
}

pub(super) fn linkage_slot(bits: u32, code: &[u8], address: u64) -> Option<u64> {
    let jump = decode(bits, code, address).take(2).find(|first| first.flow_control() == FlowControl::IndirectBranch)?;
    Some(jump.memory_displacement64())
}

pub(super) fn getter(bits: u32, code: &[u8], address: u64) -> Option<Getter> {
    // With 32 bits, `this` is first fetched from the stack.
    if let [this, load, next] = decode(bits, code, address).take(3).collect::<Vec<_>>()[..]
        && [this, load].iter().all(|own| own.mnemonic() == Mnemonic::Mov && own.op0_register() == Register::EAX)
        && (this.memory_base(), load.memory_base(), next.mnemonic()) == (Register::ESP, Register::EAX, Mnemonic::Ret)
    {
        return Some(Getter::Member { offset: load.memory_displacement64() });
    }
    let (load, next) = first_two(bits, code, address)?;
    if next.mnemonic() != Mnemonic::Ret || load.op0_register() != Register::RAX || load.op1_kind() != OpKind::Memory {
        return None;
    }
    // It has one argument, so either register is `this`.
    match (load.mnemonic(), load.memory_base()) {
        (Mnemonic::Mov, Register::RDI | Register::RCX) => Some(Getter::Member { offset: load.memory_displacement64() }),
        (Mnemonic::Lea, Register::RIP) => Some(Getter::Constant(load.memory_displacement64())),
        _ => None,
    }
}

pub(super) fn thread_local_slot(bits: u32, code: &[u8], address: u64) -> Option<u64> {
    let (load, add) = first_two(bits, code, address)?;
    let loads_offset = load.mnemonic() == Mnemonic::Mov && load.memory_base() == Register::RIP;
    let adds_thread_pointer = add.mnemonic() == Mnemonic::Add && add.segment_prefix() == Register::FS;
    (loads_offset && adds_thread_pointer).then(|| load.memory_displacement64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_getter_is_one_load_and_a_return() {
        const ENDBR: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
        const LOAD_MEMBER: [u8; 4] = [0x48, 0x8b, 0x47, 0x08];
        assert_eq!(getter(64, &[&ENDBR[..], &LOAD_MEMBER, &[0xc3]].concat(), 0), Some(Getter::Member { offset: 8 }));
        assert_eq!(getter(64, &[&LOAD_MEMBER[..], &LOAD_MEMBER, &[0xc3]].concat(), 0), None);
    }
}
