//! Where an instruction has taken the bytes from that it leaves in a register or in memory.

use super::instructions::{decoder, is_repeated, value_in_address};
use super::registers::{General, Slot};
use crate::replay::engine::ranges::span;
use iced_x86::{
    ConditionCode, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use std::ops::Range;

pub type Decoded = Instruction;

/// Some bytes of a register or of an instruction's operand in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OperandBytes {
    pub holder: ByteHolder,
    pub offset: usize,
    pub length: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ByteHolder {
    Register(Register),
    Flags,
    Memory,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Derivation {
    Untouched,
    /// Of the first bytes, where the rest only extends them.
    Copy(OperandBytes),
    Conversion(OperandBytes),
    /// A copy if [`is_condition_met`], and else untouched.
    Choice(OperandBytes),
    Constant,
    Computation(Vec<OperandBytes>),
    /// By the kernel, or by an instruction that the recorder runs.
    Outside,
    /// As they were at the trap before, where the dynamic linker saved them.
    Restored,
    Unknown,
}

impl OperandBytes {
    /// Whether a function leaves its result here.
    pub fn is_of_result(&self) -> bool {
        use Register::{RAX, RDX, ZMM0, ZMM1};
        matches!(self.holder, ByteHolder::Register(RAX | RDX | ZMM0 | ZMM1))
    }
}

pub fn decode_all(code: &[u8], address: u64) -> Vec<Decoded> {
    decoder(code, address).into_iter().collect()
}

pub fn is_return(instruction: &Decoded) -> bool {
    instruction.mnemonic() == Mnemonic::Ret
}

pub fn is_trap(instruction: &Decoded) -> bool {
    instruction.mnemonic() == Mnemonic::Int3
}

fn writes(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn reads(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// What the instruction is about to write, or else to read.
pub fn accessed(instruction: &Decoded, registers: &General, is_write: bool) -> Option<Range<u64>> {
    let mut factory = InstructionInfoFactory::new();
    let all = factory.info(instruction).used_memory();
    let used = all.iter().find(|own| if is_write { writes(own.access()) } else { reads(own.access()) })?;
    let address = used.virtual_address(0, |register, _, _| value_in_address(register, registers))?;
    let size = if is_repeated(instruction) {
        registers[Slot::Rcx].checked_mul(instruction.memory_size().size() as u64)?
    } else {
        used.memory_size().size() as u64
    };
    Some(span(address, size))
}

pub fn is_condition_met(instruction: &Decoded, registers: &General) -> bool {
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| registers[Slot::Flags] >> bit & 1 == 1);
    match instruction.condition_code() {
        ConditionCode::o => overflow,
        ConditionCode::no => !overflow,
        ConditionCode::b => carry,
        ConditionCode::ae => !carry,
        ConditionCode::e => zero,
        ConditionCode::ne => !zero,
        ConditionCode::be => carry || zero,
        ConditionCode::a => !carry && !zero,
        ConditionCode::s => sign,
        ConditionCode::ns => !sign,
        ConditionCode::p => parity,
        ConditionCode::np => !parity,
        ConditionCode::l => sign != overflow,
        ConditionCode::ge => sign == overflow,
        ConditionCode::le => zero || sign != overflow,
        ConditionCode::g => !zero && sign == overflow,
        ConditionCode::None => true,
    }
}

fn bytes_of(register: Register) -> OperandBytes {
    let offset = usize::from(matches!(register, Register::AH | Register::BH | Register::CH | Register::DH));
    OperandBytes { holder: ByteHolder::Register(register.full_register()), offset, length: register.size() }
}

/// `None` for a constant.
fn operand(instruction: &Instruction, index: u32) -> Option<OperandBytes> {
    match instruction.op_kind(index) {
        OpKind::Register => Some(bytes_of(instruction.op_register(index))),
        OpKind::Memory | OpKind::MemorySegRSI => {
            Some(OperandBytes { holder: ByteHolder::Memory, offset: 0, length: instruction.memory_size().size() })
        }
        _ => None,
    }
}

/// `length` bytes from `offset` on. What lies beyond the source only extends it.
fn copy_from(source: Option<OperandBytes>, offset: usize, length: usize) -> Derivation {
    match source.filter(|source| offset < source.length && source.holder != ByteHolder::Register(Register::RSP)) {
        Some(source) => Derivation::Copy(OperandBytes {
            offset: source.offset + offset,
            length: length.min(source.length - offset),
            ..source
        }),
        None => Derivation::Constant,
    }
}

fn inputs(instruction: &Instruction, info: &InstructionInfo) -> Vec<OperandBytes> {
    let is_address = instruction.mnemonic() == Mnemonic::Lea;
    let is_operand = |register| {
        (0..instruction.op_count())
            .any(|own| instruction.op_kind(own) == OpKind::Register && instruction.op_register(own) == register)
    };
    let mut inputs = Vec::new();
    for register in info.used_registers().iter().filter(|own| reads(own.access())).map(|own| own.register()) {
        let is_of_address = [instruction.memory_base(), instruction.memory_index()].contains(&register);
        let is_frame = register == Register::RSP
            || (is_address && instruction.memory_base() == Register::RBP && register == Register::RBP);
        let is_data = register.is_gpr() || register.is_vector_register();
        if is_data && !is_frame && (is_address || !is_of_address || is_operand(register)) {
            inputs.push(bytes_of(register));
        }
    }
    if let Some(used) = info.used_memory().iter().find(|own| reads(own.access())) {
        inputs.push(OperandBytes { holder: ByteHolder::Memory, offset: 0, length: used.memory_size().size() });
    }
    if instruction.rflags_read() != 0 {
        inputs.push(OperandBytes { holder: ByteHolder::Flags, offset: 0, length: 1 });
    }
    inputs
}

/// For an instruction that only moves bytes. `offset` is from the start of its first operand.
fn moved(instruction: &Instruction, name: &str, offset: usize, length: usize) -> Option<Derivation> {
    let count = instruction.op_count();
    let has_selector = count > 2 && instruction.op_kind(count - 1) == OpKind::Immediate8;
    let selector = usize::from(instruction.immediate8());
    let last = count.checked_sub(1 + u32::from(has_selector))?;
    // Where there are only two operands, the first is a source too.
    let (kept, source) = (operand(instruction, last.saturating_sub(1)), operand(instruction, last));
    let lane = |size: usize, from: Option<OperandBytes>, index: usize| {
        copy_from(from, index * size + offset % size, length.min(size - offset % size))
    };
    let insert = |size: usize, at: usize, index: usize| {
        if offset / size == at { lane(size, source, index) } else { lane(size, kept, offset / size) }
    };
    let interleave = |size: usize, first: usize| {
        lane(size, if (offset / size).is_multiple_of(2) { kept } else { source }, first + offset / size / 2)
    };
    let is_store = instruction.op0_kind() == OpKind::Memory;
    let has_memory = is_store || instruction.op_kind(last) == OpKind::Memory;
    Some(match name {
        "movss" if !has_memory => insert(4, 0, 0),
        "movsd" if !has_memory && !instruction.is_string_instruction() => insert(8, 0, 0),
        "movd" | "movq" if !instruction.is_string_instruction() => {
            let most = if name == "movd" { 4 } else { 8 };
            copy_from(source.map(|own| OperandBytes { length: most, ..own }), offset, length)
        }
        "movhps" | "movhpd" if is_store => lane(8, source, 1),
        "movhps" | "movhpd" | "movlhps" => insert(8, 1, 0),
        "movlps" | "movlpd" => insert(8, 0, 0),
        "movhlps" => insert(8, 0, 1),
        "movddup" => lane(8, source, 0),
        "pinsrq" => insert(8, selector & 1, 0),
        "pinsrd" => insert(4, selector & 3, 0),
        "pextrq" => lane(8, source, selector & 1),
        "pextrd" | "extractps" => lane(4, source, selector & 3),
        "punpcklqdq" | "unpcklpd" if offset < 16 => interleave(8, 0),
        "punpckhqdq" | "unpckhpd" if offset < 16 => interleave(8, 1),
        "punpckldq" | "unpcklps" if offset < 16 => interleave(4, 0),
        "punpcklwd" if offset < 16 => interleave(2, 0),
        "punpcklbw" if offset < 16 => interleave(1, 0),
        "pshufd" if offset < 16 => lane(4, source, selector >> (offset / 4 * 2) & 3),
        "pbroadcastb" => lane(1, source, 0),
        "pbroadcastd" | "broadcastss" => lane(4, source, 0),
        "pbroadcastq" | "broadcastsd" => lane(8, source, 0),
        _ if instruction.is_string_instruction() && name.starts_with("movs") => {
            Derivation::Copy(OperandBytes { holder: ByteHolder::Memory, offset, length })
        }
        _ if name.starts_with("stos") => lane(source?.length, source, 0),
        "mov" | "movzx" | "movsx" | "movsxd" | "movss" | "movsd" | "lddqu" => copy_from(source, offset, length),
        _ if ["movap", "movup", "movdq", "movnt"].iter().any(|start| name.starts_with(start)) => {
            copy_from(source, offset, length)
        }
        _ => return None,
    })
}

/// For bytes that the instruction may have written.
pub fn derive(instruction: &Decoded, wanted: OperandBytes) -> Derivation {
    use Mnemonic::{Call, Cbw, Cdqe, Cwde, Int3, Leave, Pop, Push, Syscall, Vzeroupper, Xchg, Xrstor, Xrstor64};
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let OperandBytes { holder, mut offset, length } = wanted;
    match (holder, instruction.mnemonic()) {
        (ByteHolder::Register(Register::RAX), Syscall)
        | (ByteHolder::Register(Register::RAX | Register::RDX), Int3) => {
            return Derivation::Outside;
        }
        (ByteHolder::Register(own), Xrstor | Xrstor64) if own.is_vector_register() => return Derivation::Restored,
        (_, Vzeroupper) if offset < 16 => return Derivation::Untouched,
        (ByteHolder::Flags, _) if instruction.rflags_modified() == 0 => return Derivation::Untouched,
        (ByteHolder::Flags, _) => return Derivation::Computation(inputs(instruction, info)),
        (ByteHolder::Register(_), _) => {
            let written =
                info.used_registers().iter().filter(|own| writes(own.access())).map(|own| bytes_of(own.register()));
            let mut touched = written
                .filter(|own| own.holder == holder && own.offset < offset + length && offset < own.offset + own.length);
            let Some(part) = touched.next() else { return Derivation::Untouched };
            offset = offset.saturating_sub(part.offset);
        }
        (ByteHolder::Memory, _) => {}
    }
    let stack = Some(OperandBytes { holder: ByteHolder::Memory, offset: 0, length: 8 });
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let name = name.trim_start_matches('v');
    match instruction.mnemonic() {
        Push => copy_from(operand(instruction, 0), offset, length),
        Pop | Leave => copy_from(stack, offset, length),
        Call => Derivation::Constant,
        Cbw => copy_from(Some(bytes_of(Register::AL)), offset, length),
        Cwde => copy_from(Some(bytes_of(Register::AX)), offset, length),
        Cdqe => copy_from(Some(bytes_of(Register::EAX)), offset, length),
        Xchg => {
            let is_first = operand(instruction, 0).is_some_and(|first| first.holder == holder);
            copy_from(operand(instruction, u32::from(is_first)), offset, length)
        }
        _ if name.starts_with('f') => Derivation::Unknown,
        _ if name.starts_with("cmov") => match copy_from(operand(instruction, 1), offset, length) {
            Derivation::Copy(source) => Derivation::Choice(source),
            other => other,
        },
        _ if name.starts_with("cvt") && !name.contains('p') => {
            let size = instruction.memory_size().size();
            let whole = |own: OperandBytes| if own.length > 8 { OperandBytes { length: size, ..own } } else { own };
            operand(instruction, instruction.op_count() - 1)
                .map(whole)
                .map_or(Derivation::Unknown, Derivation::Conversion)
        }
        _ => moved(instruction, name, offset, length).unwrap_or_else(|| match inputs(instruction, info) {
            none if none.is_empty() && !matches!(instruction.memory_base(), Register::RBP | Register::RSP) => {
                Derivation::Constant
            }
            inputs => Derivation::Computation(inputs),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(register: Register, offset: usize, length: usize) -> OperandBytes {
        OperandBytes { offset, length, ..bytes_of(register) }
    }

    fn memory(offset: usize, length: usize) -> OperandBytes {
        OperandBytes { holder: ByteHolder::Memory, offset, length }
    }

    #[test]
    fn bytes_are_followed_through_moves_and_no_further() {
        use Derivation::{Choice, Computation, Constant, Conversion, Copy, Untouched};
        use Register::{EAX, EDX, RAX, RDX, XMM0, XMM1};
        for (what, code, wanted, found) in [
            ("mov eax, [rbp-4]", &[0x8b, 0x45, 0xfc][..], part(RAX, 0, 8), Copy(memory(0, 4))),
            ("the same, above what it loads", &[0x8b, 0x45, 0xfc], part(RAX, 4, 4), Constant),
            ("the same, for another register", &[0x8b, 0x45, 0xfc], part(RDX, 0, 4), Untouched),
            ("mov al, 1", &[0xb0, 1], part(RAX, 1, 1), Untouched),
            ("xor eax, eax", &[0x31, 0xc0], part(RAX, 0, 4), Constant),
            ("add eax, edx", &[0x01, 0xd0], part(RAX, 0, 4), Computation(vec![bytes_of(EAX), bytes_of(EDX)])),
            ("add eax, [rdx]", &[0x03, 0x02], part(RAX, 0, 4), Computation(vec![bytes_of(EAX), memory(0, 4)])),
            ("cmovl eax, edx", &[0x0f, 0x4c, 0xc2], part(RAX, 0, 4), Choice(part(RDX, 0, 4))),
            ("cvttsd2si eax, xmm0", &[0xf2, 0x0f, 0x2c, 0xc0], part(RAX, 0, 4), Conversion(part(XMM0, 0, 8))),
            ("vmovdqu [rdi], ymm0", &[0xc5, 0xfe, 0x7f, 0x07], memory(20, 4), Copy(part(XMM0, 20, 4))),
            ("punpckldq xmm0, xmm1", &[0x66, 0x0f, 0x62, 0xc1], part(XMM0, 4, 4), Copy(part(XMM1, 0, 4))),
            ("rep movsb", &[0xf3, 0xa4], memory(900, 4), Copy(memory(900, 4))),
            ("rep stosq", &[0xf3, 0x48, 0xab], memory(900, 4), Copy(part(RAX, 4, 4))),
            ("vzeroupper", &[0xc5, 0xf8, 0x77], part(XMM0, 0, 8), Untouched),
        ] {
            assert_eq!(derive(&decode_all(code, 0)[0], wanted), found, "{what}");
        }
    }
}
