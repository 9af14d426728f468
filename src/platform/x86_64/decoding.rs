//! Recognises the few shapes of code that we need to understand.

use crate::platform::instructions::{Branch, Getter};
use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register};
use std::collections::BTreeSet;

fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, 0).into_iter()
}

/// The first two instructions of a function that do any work.
fn first_two(code: &[u8], address: u64) -> Option<(Instruction, Instruction)> {
    let mut body = decode(code, address).filter(|instruction| instruction.mnemonic() != Mnemonic::Endbr64);
    Some((body.next()?, body.next()?))
}

pub(super) fn branches(code: &[u8], address: u64) -> Vec<Branch> {
    let mut branches = Vec::new();
    for instruction in decode(code, address) {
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

pub(super) fn reached_without_exceptions(code: &[u8], address: u64) -> Option<BTreeSet<u64>> {
    let mut reached = BTreeSet::new();
    let mut open = vec![address];
    while let Some(start) = open.pop() {
        let Some(rest) = start.checked_sub(address).and_then(|offset| code.get(offset as usize..)) else { continue };
        for instruction in decode(rest, start) {
            if !reached.insert(instruction.ip()) {
                break;
            }
            match instruction.flow_control() {
                FlowControl::IndirectBranch => return None,
                FlowControl::ConditionalBranch => open.push(instruction.near_branch_target()),
                FlowControl::UnconditionalBranch => {
                    open.push(instruction.near_branch_target());
                    break;
                }
                FlowControl::Return | FlowControl::Exception => break,
                _ => {}
            }
        }
    }
    Some(reached)
}

pub(super) fn linkage_slot(code: &[u8], address: u64) -> Option<u64> {
    let jump = decode(code, address).take(2).find(|first| first.flow_control() == FlowControl::IndirectBranch)?;
    Some(jump.memory_displacement64())
}

pub(super) fn getter(code: &[u8], address: u64) -> Option<Getter> {
    let (load, next) = first_two(code, address)?;
    if next.mnemonic() != Mnemonic::Ret || load.op0_register() != Register::RAX || load.op1_kind() != OpKind::Memory {
        return None;
    }
    match (load.mnemonic(), load.memory_base()) {
        (Mnemonic::Mov, Register::RDI) => Some(Getter::Member { offset: load.memory_displacement64() }),
        (Mnemonic::Lea, Register::RIP) => Some(Getter::Constant(load.memory_displacement64())),
        _ => None,
    }
}

pub(super) fn thread_local_slot(code: &[u8], address: u64) -> Option<u64> {
    let (load, add) = first_two(code, address)?;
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
        assert_eq!(getter(&[&ENDBR[..], &LOAD_MEMBER, &[0xc3]].concat(), 0), Some(Getter::Member { offset: 8 }));
        assert_eq!(getter(&[&LOAD_MEMBER[..], &LOAD_MEMBER, &[0xc3]].concat(), 0), None);
    }
}
