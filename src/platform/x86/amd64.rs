//! x86-64 on each system.

use super::processor::X86;
use super::registers::{GENERAL_64, VECTOR};
use super::system_v;
use crate::platform::architecture::{Architecture, DataModel, System, ThreadBlock, ThreadLocals, WatchRegisters};
use crate::platform::floats::FloatFormat;
use crate::platform::itanium::ExceptionLayout;
use crate::platform::register::{Register, RegisterSet, registers};
use crate::platform::results::{ResultLocation, ResultPiece, ResultShape};

pub const THREAD_BLOCK: ThreadBlock = ThreadBlock { thread_id: 0x2d0, robust_list: 0x2e0, size: 0x700 };

pub const LINUX: Architecture = Architecture {
    system: System::Linux,
    machine: object::Architecture::X86_64,
    processor: &X86 { bits: 64 },
    word_size: 8,
    data: DataModel { long_double: FloatFormat::Extended, long_double_size: 16, ..DataModel::LP64 },
    red_zone: 128,
    breakpoint_instruction: &[0xcc],
    watch_registers: WatchRegisters { count: 4, largest_size: 8 },
    thread_block: Some(THREAD_BLOCK),
    thread_locals: Some(ThreadLocals::BelowPointer),
    exceptions: ExceptionLayout::LP64,
    registers: RegisterSet {
        pc: Register::named("rip"),
        sp: Register::named("rsp"),
        thread_pointer: Some(Register::named("fs_base")),
        arguments: &registers![rdi rsi rdx rcx r8 r9],
        link: None,
        general: &GENERAL_64,
        vector: (17, &VECTOR),
        preserved: &[3, 6, 7, 12, 13, 14, 15, 16],
        frame: &registers![rbp rsp],
    },
    result_location: system_v::location,
};

pub const DARWIN: Architecture = Architecture {
    system: System::Darwin,
    thread_block: None,
    thread_locals: None,
    registers: RegisterSet { thread_pointer: None, ..LINUX.registers },
    ..LINUX
};

/// As MinGW has it. MSVC's `long double` is a `double`, and its debug info says so.
pub const WINDOWS: Architecture = Architecture {
    system: System::Windows,
    data: DataModel { long_size: 4, wide_char_size: 2, ..LINUX.data },
    red_zone: 0,
    thread_locals: Some(ThreadLocals::InSlots),
    exceptions: ExceptionLayout { unwind_header: 64, ..ExceptionLayout::LP64 },
    registers: RegisterSet {
        arguments: &registers![rcx rdx r8 r9],
        preserved: &[3, 4, 5, 6, 7, 12, 13, 14, 15, 16],
        ..DARWIN.registers
    },
    result_location: windows_result,
    ..DARWIN
};

fn windows_result(shape: &ResultShape) -> Option<ResultLocation> {
    let is_float = !shape.is_record && shape.scalars.iter().any(|scalar| scalar.float.is_some());
    if !shape.needs_address && matches!(shape.size, 1 | 2 | 4 | 8) {
        let register = if is_float { VECTOR[0] } else { GENERAL_64[0] };
        return Some(ResultLocation::Registers(vec![ResultPiece::whole(register, shape.size)]));
    }
    if shape.is_record || is_float {
        return Some(ResultLocation::Memory(GENERAL_64[0]));
    }
    Some(ResultLocation::Registers(vec![ResultPiece::whole(VECTOR[0], shape.size)]))
}
