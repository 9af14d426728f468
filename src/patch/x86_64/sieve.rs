//! A probe's tests as code for our recorder, which finds a way to it from the breakpoint and back.
//!
//! It runs on a stack of its own. A replay has to find the program's memory as it was, also below the stack pointer.

use super::assembly::decide;
use super::stack_frame::StackFrame;
use crate::model::{Sieve, Unfit};
use crate::patch::job::ProbeJob;
use crate::patch::trampoline::Addresses;
use crate::platform::x86::encoding::near;
use crate::symbols::Modules;
use iced_x86::code_asm::*;
use iced_x86::{BlockEncoderOptions, Code, Instruction, Register};

/// `stack` is the top of the sieves' stack.
pub(super) fn build(modules: &Modules, site: u64, job: &ProbeJob, at: &Addresses, stack: u64) -> Result<Sieve, Unfit> {
    let frame = StackFrame::of(job, true)?;
    let mut code = CodeAssembler::new(64)?;
    let mut bail = code.create_label();
    code.dq(&[0])?;
    // The program's stack pointer is kept where the frame ends.
    let program_sp = stack - size_of::<u64>() as u64;
    code.add_instruction(Instruction::with2(Code::Mov_rm64_r64, near(program_sp), Register::RSP)?)?;
    code.mov(rsp, program_sp)?;
    frame.save(&mut code)?;
    decide(&mut code, modules, &frame, job, at, bail)?;
    frame.restore(&mut code)?;
    code.pop(rsp)?;
    code.add_instruction(Instruction::with1(Code::Jmp_rm64, near(at.code))?)?;
    code.set_label(&mut bail)?;
    frame.restore(&mut code)?;
    code.pop(rsp)?;
    code.int3()?;
    let built = code.assemble_options(at.code, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
    Ok(Sieve { site, start: at.code, bail: built.label_ip(&bail)?, code: built.inner.code_buffer })
}
