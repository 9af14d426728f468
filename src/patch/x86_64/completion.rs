//! The code of a [`Completion`]. A system call clobbers `rcx` and the flags, so it may too.

use crate::patch::completion::Completion;
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;

const NUMBER: i32 = 0;
const BUFFER: i32 = 8;
const LENGTH: i32 = 16;
const DONE: i32 = 24;
const RETURN_PC: i32 = 32;
/// Clear of the red zone.
const DEPTH: i32 = 128 + 48;

pub(super) fn build() -> Result<Completion, IcedError> {
    let mut code = CodeAssembler::new(64)?;
    let mut again = code.create_label();
    let mut after_call = code.create_label();
    let mut finish = code.create_label();

    code.set_label(&mut again)?;
    code.mov(rax, rsp + NUMBER)?;
    code.mov(rsi, rsp + BUFFER)?;
    code.mov(rdx, rsp + LENGTH)?;
    code.add(rsi, rsp + DONE)?;
    code.sub(rdx, rsp + DONE)?;
    code.jz(finish)?;
    code.syscall()?;
    code.set_label(&mut after_call)?;
    code.test(rax, rax)?;
    code.jle(finish)?;
    code.add(rsp + DONE, rax)?;
    code.jmp(again)?;

    code.set_label(&mut finish)?;
    code.mov(rax, rsp + DONE)?;
    code.mov(rsi, rsp + BUFFER)?;
    code.mov(rdx, rsp + LENGTH)?;
    code.mov(rcx, rsp + RETURN_PC)?;
    code.lea(rsp, rsp + DEPTH)?;
    code.jmp(rcx)?;

    let built = code.assemble_options(0, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
    Ok(Completion { after_call: built.label_ip(&after_call)?, depth: DEPTH as u64, code: built.inner.code_buffer })
}
