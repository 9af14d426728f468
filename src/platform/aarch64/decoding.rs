//! Recognises the few shapes of code that we need to understand.

use super::registers::GENERAL;
use crate::platform::faults::{FaultingInstruction, MemoryAccess, OperandSource, Operation, ReadRegister};
use crate::platform::instructions::{Branch, ConstantStore, Flow, Getter};
use crate::platform::locks::LockLayout;
use crate::platform::processor::{KernelCalls, NumberEffect, Processor};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, ShiftStyle, SizeCode};

const INSTRUCTION_BYTES: u64 = 4;
const SUPERVISOR_CALL: [u8; 4] = 0xd400_0001_u32.to_le_bytes();
/// The register that has it.
const CALL_NUMBER: u16 = 8;
const PAGE_MASK: u64 = !0xfff;
/// No one instruction but a vector's reaches further from its address.
const WIDEST_ACCESS: u64 = 64;
/// As an index, this number is no register but zero.
const ZERO_REGISTER: u16 = 31;

pub struct Aarch64;

fn first(code: &[u8]) -> Option<Instruction> {
    InstDecoder::default().decode(&mut U8Reader::new(code)).ok()
}

/// With their addresses, and without the hints that guard a function's entry.
fn decode(code: &[u8], address: u64) -> impl Iterator<Item = (u64, Instruction)> {
    let addresses = (0..).map(move |index: u64| address.wrapping_add(index * INSTRUCTION_BYTES));
    let all = addresses.zip(code.chunks_exact(INSTRUCTION_BYTES as usize));
    all.filter_map(|(at, bytes)| Some((at, first(bytes)?))).filter(|(_, own)| own.opcode != Opcode::HINT)
}

fn offset_of(instruction: &Instruction) -> Option<i64> {
    instruction.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(offset) => Some(*offset),
        _ => None,
    })
}

/// The address that an `adrp` and the `ldr` or `add` after it work out.
fn paged_address(code: &[u8], address: u64) -> Option<(Opcode, u64)> {
    let mut body = decode(code, address);
    let (at, page) = body.next().filter(|(_, page)| page.opcode == Opcode::ADRP)?;
    let (_, low) = body.next()?;
    let within = match (low.opcode, low.operands) {
        (Opcode::LDR, [_, Operand::RegPreIndex(_, offset, false), ..]) => offset.into(),
        (Opcode::ADD, [_, _, Operand::Immediate(offset), _]) => offset.into(),
        (Opcode::ADD, [_, _, Operand::ImmShift(offset, 0), _]) => offset.into(),
        _ => return None,
    };
    Some((low.opcode, (at & PAGE_MASK).wrapping_add_signed(offset_of(&page)?).wrapping_add_signed(within)))
}

fn address_in(operand: Operand, read: ReadRegister<'_>) -> Option<u64> {
    let register = |number: u16| read(*GENERAL.get(usize::from(number))?);
    match operand {
        Operand::RegPreIndex(base, offset, _) => Some(register(base)?.wrapping_add_signed(offset.into())),
        Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => register(base),
        Operand::RegRegOffset(base, index, size, style, shift) => {
            let index = if index == ZERO_REGISTER { 0 } else { register(index)? };
            let index = match (size, style) {
                (SizeCode::W, ShiftStyle::SXTW) => index as i32 as u64,
                (SizeCode::W, _) => index as u32 as u64,
                (SizeCode::X, _) => index,
            };
            Some(register(base)?.wrapping_add(index << shift))
        }
        _ => None,
    }
}

impl Processor for Aarch64 {
    fn syscall_name(&self, number: u64) -> Option<&'static str> {
        Some(syscalls::aarch64::Sysno::new(usize::try_from(number).ok()?)?.name())
    }

    fn kernel_calls(&self) -> Option<KernelCalls> {
        let arguments = *GENERAL.first_chunk()?;
        Some(KernelCalls { instruction: &SUPERVISOR_CALL, number: GENERAL[CALL_NUMBER as usize], arguments })
    }

    fn rewound_calls(&self) -> Option<KernelCalls> {
        self.kernel_calls()
    }

    fn effect_on_call_number(&self, code: &[u8]) -> NumberEffect {
        let names_it = |operand: &Operand| {
            matches!(operand, Operand::Register(_, CALL_NUMBER) | Operand::RegisterOrSP(_, CALL_NUMBER))
        };
        match first(code).map(|own| (own.opcode, own.operands)) {
            Some((Opcode::MOVZ, [target, Operand::ImmShift(value, 0), ..])) if names_it(&target) => {
                NumberEffect::Sets(value.into())
            }
            Some((opcode, operands))
                if !matches!(opcode, Opcode::BL | Opcode::BLR) && !operands.iter().any(names_it) =>
            {
                NumberEffect::Keeps
            }
            _ => NumberEffect::Changes,
        }
    }

    fn lock_layout(&self) -> LockLayout {
        LockLayout { mutex_bytes: 48, ..LockLayout::LP64 }
    }

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch> {
        let mut branches = Vec::new();
        for (at, instruction) in decode(code, address) {
            match (instruction.opcode, offset_of(&instruction)) {
                (Opcode::B | Opcode::BL, Some(offset)) => {
                    branches.push(Branch::Direct { target: at.wrapping_add_signed(offset) });
                }
                (Opcode::BR | Opcode::BLR, _) => branches.push(Branch::Indirect { at }),
                _ => {}
            }
        }
        branches
    }

    fn constant_stores(&self, code: &[u8], address: u64) -> Vec<ConstantStore> {
        let mut stores = Vec::new();
        // The register that the instruction before has put a constant in.
        let mut loaded = None;
        for (at, instruction) in decode(code, address) {
            let size = match instruction.opcode {
                Opcode::STRB => 1,
                Opcode::STRH => 2,
                _ => 0,
            };
            if size > 0
                && let [Operand::Register(_, source), Operand::RegPreIndex(base, offset, false), ..] =
                    instruction.operands
                && base != ZERO_REGISTER
                && let Some((_, value)) =
                    [loaded, Some((ZERO_REGISTER, 0))].into_iter().flatten().find(|(own, _)| *own == source)
            {
                stores.push(ConstantStore { at, offset: offset as u64, size, value });
            }
            loaded = match (instruction.opcode, instruction.operands) {
                (Opcode::MOVZ, [Operand::Register(_, target), Operand::ImmShift(value, 0), ..]) => {
                    Some((target, value.into()))
                }
                (
                    Opcode::ORR,
                    [
                        Operand::Register(_, target),
                        Operand::Register(_, ZERO_REGISTER),
                        Operand::RegShift(_, 0, _, ZERO_REGISTER),
                        _,
                    ],
                ) => Some((target, 0)),
                // A number of a few bits is masked first.
                (Opcode::AND, [_, Operand::Register(_, source), ..]) => loaded.filter(|(own, _)| *own == source),
                _ => None,
            };
        }
        stores
    }

    fn flow(&self, code: &[u8], address: u64) -> Option<(u64, Flow)> {
        let instruction = first(code)?;
        let target = || Some(address.wrapping_add_signed(offset_of(&instruction)?));
        let flow = match instruction.opcode {
            Opcode::B => Flow::To(target()?),
            Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => Flow::NextOr(target()?),
            Opcode::BR => Flow::Computed,
            Opcode::RET | Opcode::RETAA | Opcode::RETAB | Opcode::BRK | Opcode::UDF => Flow::End,
            _ => Flow::Next,
        };
        Some((INSTRUCTION_BYTES, flow))
    }

    fn linkage_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        let (Opcode::LDR, slot) = paged_address(code, address)? else { return None };
        Some(slot)
    }

    fn getter(&self, code: &[u8], address: u64) -> Option<Getter> {
        const RESULT: Operand = Operand::Register(SizeCode::X, 0);
        let body: Vec<Instruction> = decode(code, address).map(|(_, instruction)| instruction).collect();
        match &body[..body.iter().position(|instruction| instruction.opcode == Opcode::RET)?] {
            [Instruction { opcode: Opcode::LDR, operands: [RESULT, Operand::RegPreIndex(0, offset, false), ..] }] => {
                Some(Getter::Member { offset: *offset as u64 })
            }
            [_, Instruction { opcode: Opcode::ADD, .. }] => Some(Getter::Constant(paged_address(code, address)?.1)),
            _ => None,
        }
    }

    fn thread_local_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        let reads_thread_pointer = decode(code, address).any(|(_, instruction)| instruction.opcode == Opcode::MRS);
        if reads_thread_pointer { self.linkage_slot(code, address) } else { None }
    }

    fn decode_fault(&self, code: &[u8], _address: u64, read: ReadRegister<'_>) -> Option<FaultingInstruction> {
        let instruction = first(code)?;
        let target = || match instruction.operands[0] {
            Operand::Register(_, number) => {
                OperandSource::Register(GENERAL.get(usize::from(number)).copied().and_then(read))
            }
            _ => OperandSource::Register(None),
        };
        let operation = match instruction.opcode {
            Opcode::RET => Operation::Return { target: target() },
            Opcode::BR | Opcode::BLR => Operation::CallOrJump { target: target() },
            Opcode::BRK | Opcode::UDF => Operation::Trap,
            _ => Operation::Other,
        };
        let name = format!("{:?}", instruction.opcode);
        let is_atomic =
            ["LDADD", "LDCLR", "LDEOR", "LDSET", "LDSM", "LDUM"].iter().any(|start| name.starts_with(start));
        let is_write = is_atomic || !name.starts_with("LD");
        let mut accesses = Vec::new();
        if let Some(address) = instruction.operands.iter().find_map(|operand| address_in(*operand, read)) {
            accesses.push(MemoryAccess { address, size: WIDEST_ACCESS, is_write, is_misaligned: false });
        }
        Some(FaultingInstruction { operation, accesses })
    }

    /// The top byte is a tag, and the one below it is all zeros or all ones.
    fn is_canonical(&self, address: u64) -> bool {
        matches!((address >> 48) as u8, 0 | u8::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn getters_are_known_behind_a_landing_pad() {
        const BTI: u32 = 0xd503_245f;
        const RET: u32 = 0xd65f_03c0;
        // ldr x0, [x0, #8]
        assert_eq!(Aarch64.getter(&code(&[BTI, 0xf940_0400, RET]), 0), Some(Getter::Member { offset: 8 }));
        // adrp x0, +0x1000; add x0, x0, #0x10
        assert_eq!(Aarch64.getter(&code(&[0xb000_0000, 0x9100_4000, RET]), 0x4008), Some(Getter::Constant(0x5010)));
    }

    #[test]
    fn a_store_is_told_from_a_load() {
        let access = |word: u32| {
            let found = Aarch64.decode_fault(&code(&[word]), 0, &|_| Some(0x100)).unwrap().accesses[0];
            (found.address, found.is_write)
        };
        // ldr w0, [x1, #4] and str w0, [x1, #4]
        assert_eq!([0xb940_0420, 0xb900_0420].map(access), [(0x104, false), (0x104, true)]);
    }
}
