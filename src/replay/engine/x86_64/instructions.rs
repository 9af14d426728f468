//! Single instructions: what they are, and what those give whose result is not the same twice.

use super::registers::{General, INTEGER_SLOTS, STATUS_FLAGS, Slot};
use crate::os::{self, ProcessMemory};
use crate::replay::engine::ranges::span;
use crate::symbols::{FileAddress, Image};
use iced_x86::{Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use std::hash::BuildHasher;
use std::ops::Range;

pub const TRAP: u8 = 0xcc;
pub const CALL: [u8; 2] = [0x0f, 0x05];
/// Through this, the recorder has a process make a call.
pub const GATE: [u8; 3] = [CALL[0], CALL[1], TRAP];
pub const MAX_LENGTH: usize = 15;

pub fn decoder(code: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE)
}

pub(super) fn is_repeated(instruction: &Instruction) -> bool {
    instruction.is_string_instruction() && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

/// An instruction with `rep` can stop halfway, which is no place that a replay could find. This is where it ends.
pub fn end_of_repeat(memory: &ProcessMemory, pc: u64) -> Option<u64> {
    let instruction = decoder(&memory.read(pc, MAX_LENGTH), pc).decode();
    is_repeated(&instruction).then(|| instruction.next_ip())
}

pub fn slot_of(register: Register) -> Option<Slot> {
    let full = register.full_register();
    full.is_gpr64().then(|| INTEGER_SLOTS[full.number()])
}

pub(super) fn value_in_address(register: Register, registers: &General) -> Option<u64> {
    match register {
        Register::FS => Some(registers[Slot::FsBase]),
        Register::GS => Some(registers[Slot::GsBase]),
        _ if register.is_segment_register() => Some(0),
        _ => Some(registers[slot_of(register)?]),
    }
}

/// The memory that the instruction at the pc is about to write. `None` where that depends on a mask.
pub fn about_to_write(memory: &ProcessMemory, registers: &General) -> Option<Vec<Range<u64>>> {
    let instruction = decoder(&memory.read(registers.pc(), MAX_LENGTH), registers.pc()).decode();
    if is_repeated(&instruction) {
        let length = registers[Slot::Rcx].checked_mul(instruction.memory_size().size() as u64)?;
        return Some(Vec::from([span(registers[Slot::Rdi], length)]));
    }
    if instruction.op_mask() != Register::None {
        return None;
    }
    let value = |register: Register, _, _| value_in_address(register, registers);
    let mut written = Vec::new();
    for used in InstructionInfoFactory::new().info(&instruction).used_memory() {
        match used.access() {
            OpAccess::Write | OpAccess::ReadWrite if used.memory_size().size() > 0 => {
                let address = used.virtual_address(0, value)?;
                written.push(address..address.checked_add(used.memory_size().size() as u64)?);
            }
            OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess => {}
            _ => return None,
        }
    }
    Some(written)
}

fn is_unrepeatable(instruction: &Instruction) -> bool {
    use Mnemonic::{Cpuid, Rdpid, Rdrand, Rdseed, Rdtsc, Rdtscp};
    matches!(instruction.mnemonic(), Cpuid | Rdpid | Rdrand | Rdseed | Rdtsc | Rdtscp) || saves_vectors(instruction)
}

/// Whether the processor takes a register for unused differs from run to run, and these write that down. The dynamic
/// linker uses one whenever it binds a function.
fn saves_vectors(instruction: &Instruction) -> bool {
    use Mnemonic::{Xsave, Xsave64, Xsavec, Xsavec64, Xsaveopt, Xsaveopt64};
    matches!(instruction.mnemonic(), Xsave | Xsave64 | Xsavec | Xsavec64 | Xsaveopt | Xsaveopt64)
}

/// Where the instruction at the pc, whose bytes are `code`, saves the vector registers, if it does.
pub fn vectors_saved_by(code: &[u8], registers: &General) -> Option<Range<u64>> {
    const LARGEST: u64 = 12 << 10;
    let instruction = Some(decoder(code, registers.pc()).decode()).filter(saves_vectors)?;
    let start = instruction.virtual_address(0, 0, |register, _, _| value_in_address(register, registers))?;
    Some(span(start, LARGEST))
}

/// For the bytes after a `0x0f`.
fn may_be_unrepeatable(rest: &[u8]) -> bool {
    match *rest {
        [0xa2 | 0x31, ..] | [0x01, 0xf9, ..] | [0xc7, 0xf0..=0xff, ..] => true,
        [0xae | 0xc7, operand @ ..0xc0, ..] => matches!(operand >> 3 & 7, 4 | 6),
        _ => false,
    }
}

/// Those in `code`, which is the part of `image` at `start`.
pub fn unrepeatable_in(image: &Image, start: FileAddress, code: &[u8]) -> Vec<FileAddress> {
    let suspects = memchr::memchr_iter(0x0f, code).filter(|offset| may_be_unrepeatable(&code[offset + 1..]));
    instructions_near(image, start, code, suspects, &is_unrepeatable)
}

/// Decodes the whole functions that the rising `offsets` are in, since the bytes of one instruction also occur inside
/// others.
pub(super) fn instructions_near(
    image: &Image,
    start: FileAddress,
    code: &[u8],
    offsets: impl Iterator<Item = usize>,
    is_wanted: &dyn Fn(&Instruction) -> bool,
) -> Vec<FileAddress> {
    let mut found = Vec::new();
    let mut decoded_to = 0;
    for address in offsets.map(|offset| start.0 + offset as u64) {
        if address >= decoded_to
            && let Some(function) = image.unwound_function_at(FileAddress(address))
            && let Some(body) =
                code.get(function.start.0.wrapping_sub(start.0) as usize..(function.end.0 - start.0) as usize)
        {
            found
                .extend(decoder(body, function.start.0).into_iter().filter(is_wanted).map(|own| FileAddress(own.ip())));
            decoded_to = function.end.0;
        }
    }
    found
}

/// The registers after the unrepeatable instruction at the pc, whose bytes are `code`.
pub fn after_unrepeatable(code: &[u8], mut registers: General) -> General {
    const EXTENDED_FEATURES: (u32, u32) = (7, 0);
    const TRANSACTIONS: u32 = 1 << 4 | 1 << 11;
    const CARRY: u64 = 1;
    let instruction = decoder(code, registers.pc()).decode();
    let operand = instruction.op0_register();
    match (instruction.mnemonic(), slot_of(operand)) {
        (Mnemonic::Cpuid, _) => {
            let asked = (registers[Slot::Rax] as u32, registers[Slot::Rcx] as u32);
            let mut found = os::processor_identity(asked.0, asked.1);
            if asked == EXTENDED_FEATURES {
                // Whether a transaction succeeds is chance.
                found[1] &= !TRANSACTIONS;
            }
            for (slot, value) in [Slot::Rax, Slot::Rbx, Slot::Rcx, Slot::Rdx].into_iter().zip(found) {
                registers[slot] = value.into();
            }
        }
        (Mnemonic::Rdpid, Some(slot)) => registers[slot] = 0,
        (Mnemonic::Rdrand | Mnemonic::Rdseed, Some(slot)) => {
            let mask = u64::MAX >> (64 - 8 * operand.size());
            let kept = if operand.is_gpr16() { registers[slot] & !mask } else { 0 };
            registers[slot] = kept | std::hash::RandomState::new().hash_one(0) & mask;
            registers[Slot::Flags] = registers[Slot::Flags] & !STATUS_FLAGS | CARRY;
        }
        (mnemonic, _) => {
            let stamp = os::time_stamp();
            registers[Slot::Rax] = stamp & u64::from(u32::MAX);
            registers[Slot::Rdx] = stamp >> 32;
            if mnemonic == Mnemonic::Rdtscp {
                registers[Slot::Rcx] = 0;
            }
        }
    }
    registers.at(instruction.next_ip())
}
