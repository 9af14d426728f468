//! AArch64 on each system.

use super::decoding::Aarch64;
use super::registers::{GENERAL, VECTOR};
use crate::platform::architecture::{Architecture, DataModel, System, ThreadLocals, WatchRegisters};
use crate::platform::floats::FloatFormat;
use crate::platform::itanium::ExceptionLayout;
use crate::platform::register::{Register, RegisterSet, registers};
use crate::platform::results::{ResultLocation, ResultPiece, ResultShape};

const WORD: u64 = 8;

pub const LINUX: Architecture = Architecture {
    system: System::Linux,
    machine: object::Architecture::Aarch64,
    processor: &Aarch64,
    word_size: WORD,
    data: DataModel { is_char_signed: false, long_double: FloatFormat::Quad, long_double_size: 16, ..DataModel::LP64 },
    red_zone: 0,
    breakpoint_instruction: &[0x00, 0x00, 0x20, 0xd4],
    // The processor may have only two, and the debugger then refuses the third.
    watch_registers: WatchRegisters { count: 4, largest_size: WORD },
    thread_block: None,
    thread_locals: Some(ThreadLocals::AbovePointer),
    exceptions: ExceptionLayout::LP64,
    registers: RegisterSet {
        pc: Register::GENERIC_PC,
        sp: Register::GENERIC_SP,
        thread_pointer: Some(Register::named("tpidr")),
        arguments: GENERAL.split_at(8).0,
        link: Some(GENERAL[30]),
        general: &GENERAL,
        vector: (64, &VECTOR),
        preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31],
        frame: &registers![x29 sp],
    },
    result_location,
};

pub const DARWIN: Architecture = Architecture {
    system: System::Darwin,
    data: DataModel::LP64,
    red_zone: 128,
    thread_locals: None,
    registers: RegisterSet { thread_pointer: None, ..LINUX.registers },
    ..LINUX
};

/// The address of a result in memory is not given back, so such a one cannot be found.
fn result_location(shape: &ResultShape) -> Option<ResultLocation> {
    if shape.needs_address {
        return None;
    }
    let pieces = match shape.uniform_float() {
        Some(format) => ResultPiece::spread(&VECTOR, format.size(), shape.size),
        None => ResultPiece::spread(&GENERAL[..2], WORD, shape.size),
    };
    pieces.map(ResultLocation::Registers)
}
