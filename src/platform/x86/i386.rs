//! 32-bit x86, on Linux.

use super::processor::X86;
use super::registers::{GENERAL_32, VECTOR};
use crate::platform::architecture::{Architecture, DataModel, System, ThreadLocals, WatchRegisters};
use crate::platform::floats::FloatFormat;
use crate::platform::itanium::ExceptionLayout;
use crate::platform::register::{Register, RegisterSet, registers};
use crate::platform::results::{ResultLocation, ResultPiece, ResultShape};

const WORD: u64 = 4;

pub const LINUX: Architecture = Architecture {
    system: System::Linux,
    machine: object::Architecture::I386,
    processor: &X86 { bits: 32 },
    word_size: WORD,
    data: DataModel {
        long_size: WORD,
        long_double: FloatFormat::Extended,
        long_double_size: 12,
        largest_alignment: WORD,
        ..DataModel::LP64
    },
    red_zone: 0,
    breakpoint_instruction: &[0xcc],
    watch_registers: WatchRegisters { count: 4, largest_size: WORD },
    thread_block: None,
    thread_locals: Some(ThreadLocals::BelowPointer),
    exceptions: ExceptionLayout { unwind_header: 32, before_unwind_header: 48 },
    registers: RegisterSet {
        pc: Register::named("eip"),
        sp: Register::named("esp"),
        thread_pointer: None,
        arguments: &[],
        link: None,
        general: &GENERAL_32,
        vector: (21, VECTOR.split_at(8).0),
        preserved: &[3, 4, 5, 6, 7, 8],
        frame: &registers![ebp esp],
    },
    result_location,
};

fn result_location(shape: &ResultShape) -> Option<ResultLocation> {
    let halves = registers![eax edx];
    Some(match shape.scalars.first().and_then(|scalar| scalar.float) {
        _ if shape.is_record => ResultLocation::Memory(halves[0]),
        Some(FloatFormat::Quad) => ResultLocation::Memory(halves[0]),
        Some(FloatFormat::Half) => return None,
        Some(_) => ResultLocation::Widened(Register::named("st0"), FloatFormat::Extended),
        None => ResultLocation::Registers(ResultPiece::spread(&halves, WORD, shape.size)?),
    })
}
