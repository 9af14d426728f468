//! What the instruction at a fault was doing, and which addresses can exist.

use super::registers::{GENERAL_32, GENERAL_64};
use crate::platform::faults::{FaultingInstruction, MemoryAccess, OperandSource, Operation, ReadRegister};
use iced_x86::{Decoder, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

pub(super) const LONGEST_INSTRUCTION: usize = 15;
/// Vector instructions may insist that an access of this size or more is aligned.
const SMALLEST_ALIGNED_ACCESS: u64 = 16;

/// The top 17 bits of an address are all the same.
pub(super) fn is_canonical(address: u64) -> bool {
    matches!(address as i64 >> 47, 0 | -1)
}

pub(super) fn decode(bits: u32, code: &[u8], address: u64, read: ReadRegister<'_>) -> Option<FaultingInstruction> {
    let instruction = Decoder::with_ip(bits, code, address, 0).decode();
    if instruction.is_invalid() {
        return None;
    }
    let first_operand = || match instruction.op0_kind() {
        OpKind::Register => OperandSource::Register(value_of(bits, instruction.op0_register(), read)),
        _ => OperandSource::Memory,
    };
    let operation = match instruction.mnemonic() {
        Mnemonic::Ret => Operation::Return { target: OperandSource::Memory },
        Mnemonic::Call | Mnemonic::Jmp => Operation::CallOrJump { target: first_operand() },
        Mnemonic::Div | Mnemonic::Idiv => Operation::Divide { divisor: first_operand() },
        Mnemonic::Ud1 | Mnemonic::Ud2 => Operation::Trap,
        _ => Operation::Other,
    };
    let mut accesses = Vec::new();
    for memory in InstructionInfoFactory::new().info(&instruction).used_memory() {
        let Some(address) = memory.virtual_address(0, |register, _, _| value_of(bits, register, read)) else {
            continue;
        };
        let size = memory.memory_size().size().max(1) as u64;
        accesses.push(MemoryAccess {
            address,
            size,
            is_write: !matches!(memory.access(), OpAccess::Read | OpAccess::CondRead),
            is_misaligned: size >= SMALLEST_ALIGNED_ACCESS && address % size != 0,
        });
    }
    Some(FaultingInstruction { operation, accesses })
}

/// For a segment register, the base of its segment.
fn value_of(bits: u32, register: Register, read: ReadRegister<'_>) -> Option<u64> {
    if matches!(register, Register::CS | Register::DS | Register::ES | Register::SS) {
        return Some(0);
    }
    let full = if bits == 64 { register.full_register() } else { register.full_register32() };
    let name = format!("{full:?}").to_lowercase();
    let whole = read(GENERAL_64.into_iter().chain(GENERAL_32).find(|known| known.name() == name)?)?;
    Some(whole & (u64::MAX >> (64 - register.size().min(8) * 8)))
}

/// Instructions and values for the tests of verdicts.
#[cfg(test)]
pub mod samples {
    use crate::platform::Register;

    /// The register that the instructions here take their operand from.
    pub const OPERAND: Register = Register::named("rcx");
    /// `mov eax, [rcx + 4]`
    pub const LOAD_AT_OFFSET_4: &[u8] = &[0x8b, 0x41, 0x04];
    /// `mov [rcx], eax`
    pub const STORE: &[u8] = &[0x89, 0x01];
    /// `movaps xmm0, [rcx]`
    pub const LOAD_VECTOR: &[u8] = &[0x0f, 0x28, 0x01];
    /// `idiv ecx`
    pub const DIVIDE_INT: &[u8] = &[0xf7, 0xf9];
    /// `idiv dword [rcx]`
    pub const DIVIDE_BY_POINTED_INT: &[u8] = &[0xf7, 0x39];
    /// `push rbp`
    pub const PUSH: &[u8] = &[0x55];
    pub const RETURN: &[u8] = &[0xc3];
    pub const FUTEX: u64 = syscalls::x86_64::Sysno::futex as u64;
}
