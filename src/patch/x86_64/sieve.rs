//! A probe's tests as code for our recorder, which finds a way to it from the breakpoint and back.
//!
//! It runs on a stack of its own. A replay has to find the program's memory as it was, also below the stack pointer.

use super::assembly::{Decided, decide};
use super::stack_frame::{FRAME, restore, save};
use crate::model::{Sieve, Unfit};
use crate::patch::trampoline::{Addresses, ProbeJob};
use crate::symbols::Type;
use crate::values::FrameScope;
use iced_x86::code_asm::*;
use iced_x86::{BlockEncoderOptions, Code, Instruction, MemoryOperand, Register};

fn near(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

/// `stack` is the top of the sieves' stack. Also returns the types of the columns.
pub(super) fn build(
    frame: &FrameScope<'_>,
    site: u64,
    job: &ProbeJob<'_>,
    at: &Addresses,
    stack: u64,
) -> Result<(Sieve, Vec<Type>), Unfit> {
    // Whether the vector registers need saving is known only once it has been compiled.
    let mut saves_floats = false;
    loop {
        let mut code = CodeAssembler::new(64)?;
        let mut bail = code.create_label();
        code.dq(&[0])?;
        // The program's stack pointer is kept where the frame ends.
        let program_sp = stack - size_of::<u64>() as u64;
        code.add_instruction(Instruction::with2(Code::Mov_rm64_r64, near(program_sp), Register::RSP)?)?;
        code.mov(rsp, program_sp)?;
        save(&mut code, saves_floats)?;
        let Decided { column_types, uses_floats, .. } = decide(&mut code, frame, job, at, bail, Some(FRAME))?;
        if uses_floats && !saves_floats {
            saves_floats = true;
            continue;
        }
        restore(&mut code, saves_floats)?;
        code.pop(rsp)?;
        code.add_instruction(Instruction::with1(Code::Jmp_rm64, near(at.code))?)?;
        code.set_label(&mut bail)?;
        restore(&mut code, saves_floats)?;
        code.pop(rsp)?;
        code.int3()?;
        let built = code.assemble_options(at.code, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
        let sieve = Sieve { site, start: at.code, bail: built.label_ip(&bail)?, code: built.inner.code_buffer };
        return Ok((sieve, column_types));
    }
}
