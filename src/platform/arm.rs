//! 32-bit ARM, on Linux. Its code is of two kinds, which only the debugger tells apart, so none is decoded.

use super::architecture::{Architecture, DataModel, System, ThreadLocals, WatchRegisters};
use super::instructions::Getter;
use super::itanium::ExceptionLayout;
use super::locks::LockLayout;
use super::processor::Processor;
use super::register::{Register, RegisterSet, registers};
use super::results::{ResultLocation, ResultPiece, ResultShape};

const WORD: u64 = 4;
const DOUBLE: u64 = 8;
const GENERAL: [Register; 16] = registers![r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc];
const VECTOR: [Register; 16] = registers![d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 d10 d11 d12 d13 d14 d15];

pub const HARD_FLOAT: Architecture = Architecture {
    system: System::Linux,
    machine: object::Architecture::Arm,
    processor: &Arm,
    word_size: WORD,
    data: DataModel { long_size: WORD, is_char_signed: false, ..DataModel::LP64 },
    red_zone: 0,
    breakpoint_instruction: &[0x01, 0xde],
    watch_registers: WatchRegisters { count: 4, largest_size: WORD },
    thread_block: None,
    thread_locals: Some(ThreadLocals::AbovePointer),
    exceptions: ExceptionLayout { unwind_header: 88, before_unwind_header: 32 },
    registers: RegisterSet {
        pc: Register::GENERIC_PC,
        sp: Register::GENERIC_SP,
        thread_pointer: None,
        arguments: GENERAL.split_at(4).0,
        link: Some(GENERAL[14]),
        general: &GENERAL,
        vector: (256, &VECTOR),
        preserved: &[4, 5, 6, 7, 8, 9, 10, 11, 13],
        frame: &registers![r7 r11 sp],
    },
    result_location: hard_float_result,
};

pub const SOFT_FLOAT: Architecture = Architecture { result_location: soft_float_result, ..HARD_FLOAT };

struct Arm;

impl Processor for Arm {
    fn syscall_name(&self, number: u64) -> Option<&'static str> {
        Some(syscalls::arm::Sysno::new(usize::try_from(number).ok()?)?.name())
    }

    fn lock_layout(&self) -> LockLayout {
        LockLayout::ILP32
    }

    /// Thumb's `ldr r0, [r0, #offset]` and `bx lr`.
    fn getter(&self, code: &[u8], _address: u64) -> Option<Getter> {
        const OFFSET_BITS: u16 = 0x07c0;
        let &[low, high, 0x70, 0x47, ..] = code else { return None };
        let load = u16::from_le_bytes([low, high]);
        (load & !OFFSET_BITS == 0x6800).then(|| Getter::Member { offset: u64::from((load & OFFSET_BITS) >> 6) * WORD })
    }

    /// The lowest bit says that the code is Thumb.
    fn code_address(&self, pointer: u64) -> u64 {
        pointer & !1
    }
}

fn hard_float_result(shape: &ResultShape) -> Option<ResultLocation> {
    if shape.uniform_float().is_none() {
        return soft_float_result(shape);
    }
    // Two single registers are the halves of a double one.
    ResultPiece::spread(&VECTOR, DOUBLE, shape.size).map(ResultLocation::Registers)
}

/// The address of a result in memory need not be given back, so such a one cannot be found.
fn soft_float_result(shape: &ResultShape) -> Option<ResultLocation> {
    if shape.needs_address || (shape.is_record && shape.size > WORD) {
        return None;
    }
    ResultPiece::spread(&GENERAL[..2], WORD, shape.size).map(ResultLocation::Registers)
}
