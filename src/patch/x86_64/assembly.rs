//! Puts a trampoline together: save, test, count or record, restore, and go on.

use super::compiler::Compiler;
use super::site::{DecodedSite, JUMP_BYTES};
use super::stack_frame::{VALUES, restore, save};
use crate::model::Unfit;
use crate::patch::layout::{FIRST_ROW, HIT_LIMIT, HITS, PASSES, ROW_BYTES, ROW_CAPACITY, RowHeader};
use crate::patch::trampoline::{Addresses, Displaced, ProbeJob, Trampoline};
use crate::platform::x86::amd64::THREAD_BLOCK;
use crate::symbols::Type;
use crate::values::FrameScope;
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;

const JUMP_OPCODE: u8 = 0xe9;

pub(super) fn build(
    frame: &FrameScope<'_>,
    site: &DecodedSite,
    job: &ProbeJob<'_>,
    at: &Addresses,
) -> Result<Trampoline, Unfit> {
    // Whether the vector registers need saving is known only once it has been compiled.
    let (trampoline, uses_floats) = assemble(frame, site, job, at, false)?;
    if !uses_floats {
        return Ok(trampoline);
    }
    let (trampoline, _) = assemble(frame, site, job, at, true)?;
    Ok(trampoline)
}

/// Also says whether the code uses the vector registers.
fn assemble(
    frame: &FrameScope<'_>,
    site: &DecodedSite,
    job: &ProbeJob<'_>,
    at: &Addresses,
    saves_floats: bool,
) -> Result<(Trampoline, bool), Unfit> {
    let mut code = CodeAssembler::new(64)?;
    let mut body = code.create_label();
    let mut leave = code.create_label();
    let mut rejoin = code.create_label();
    let mut bail = code.create_label();
    let mut trap = code.create_label();

    save(&mut code, saves_floats)?;
    code.set_label(&mut body)?;
    code.mov(rax, at.enabled)?;
    code.cmp(byte_ptr(rax), 0)?;
    code.je(leave)?;

    let Decided { column_types, uses_floats, tested } = decide(&mut code, frame, job, at, bail, None)?;

    code.set_label(&mut leave)?;
    restore(&mut code, saves_floats)?;
    let first_displaced = code.instructions().len();
    for instruction in &site.instructions {
        // A branch back to the site must go through the jump again, not to the copy.
        let mut copy = *instruction;
        copy.set_ip(0);
        code.add_instruction(copy)?;
    }
    code.set_label(&mut rejoin)?;
    code.jmp(site.patched.inside().end)?;

    code.set_label(&mut bail)?;
    restore(&mut code, saves_floats)?;
    code.set_label(&mut trap)?;
    code.nop()?;
    code.jmp(site.patched.address)?;

    let built = code.assemble_options(at.code, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
    let mut displaced = Vec::new();
    for (instruction, offset) in site.instructions.iter().zip(&built.inner.new_instruction_offsets[first_displaced..]) {
        displaced.push(Displaced { copy: at.code + u64::from(*offset), original: instruction.ip() });
    }
    let trampoline = Trampoline {
        start: at.code,
        jump: jump(site.patched.address, at.code)?,
        column_types,
        body: built.label_ip(&body)?,
        tested: built.label_ip(&tested)?,
        bail: built.label_ip(&bail)?,
        trap: built.label_ip(&trap)?,
        displaced,
        rejoin: Displaced { copy: built.label_ip(&rejoin)?, original: site.patched.inside().end },
        code: built.inner.code_buffer,
    };
    Ok((trampoline, uses_floats))
}

pub(super) struct Decided {
    pub column_types: Vec<Type>,
    pub uses_floats: bool,
    /// Nothing is counted or recorded before this.
    pub tested: CodeLabel,
}

/// Tests, counts and records, and goes on unless it bails out.
pub(super) fn decide(
    code: &mut CodeAssembler,
    frame: &FrameScope<'_>,
    job: &ProbeJob<'_>,
    at: &Addresses,
    bail: CodeLabel,
    saved_sp: Option<i32>,
) -> Result<Decided, Unfit> {
    let mut passed = code.create_label();
    let mut compiler = Compiler::new(code, frame, bail);
    compiler.saved_sp = saved_sp;
    if let Some(condition) = job.condition {
        compiler.truth(condition)?;
        compiler.code.jz(passed)?;
    }
    if let Some(until) = job.until {
        compiler.truth(until)?;
        compiler.code.jnz(bail)?;
    }
    let mut column_types = Vec::new();
    for (slot, column) in (VALUES..).step_by(8).zip(job.columns) {
        column_types.push(compiler.column(column)?);
        compiler.code.mov(rsp + slot, rax)?;
    }
    let uses_floats = compiler.uses_floats;

    let mut tested = code.create_label();
    code.set_label(&mut tested)?;
    count_hit(code, at.counters, bail)?;
    if !job.columns.is_empty() {
        write_row(code, job, at.rows, bail)?;
    }
    code.set_label(&mut passed)?;
    code.mov(rcx, at.counters)?;
    code.lock().inc(qword_ptr(rcx + PASSES))?;
    Ok(Decided { column_types, uses_floats, tested })
}

fn jump(from: u64, to: u64) -> Result<Vec<u8>, Unfit> {
    let distance = i32::try_from(to.wrapping_sub(from + JUMP_BYTES) as i64).map_err(|_| Unfit::TooFar)?;
    Ok([&[JUMP_OPCODE][..], &distance.to_le_bytes()].concat())
}

fn count_hit(code: &mut CodeAssembler, counters: u64, bail: CodeLabel) -> Result<(), IcedError> {
    let mut retry = code.create_label();
    code.mov(rcx, counters)?;
    code.mov(rax, rcx + HITS)?;
    code.set_label(&mut retry)?;
    code.cmp(rax, rcx + HIT_LIMIT)?;
    code.jae(bail)?;
    code.lea(rdx, rax + 1)?;
    code.lock().cmpxchg(rcx + HITS, rdx)?;
    code.jne(retry)
}

fn write_row(code: &mut CodeAssembler, job: &ProbeJob<'_>, rows: u64, bail: CodeLabel) -> Result<(), IcedError> {
    code.mov(rcx, rows)?;
    code.mov(eax, 1)?;
    code.lock().xadd(qword_ptr(rcx), rax)?;
    code.cmp(rax, ROW_CAPACITY as i32)?;
    code.jae(bail)?;
    code.imul_3(rax, rax, ROW_BYTES as i32)?;
    code.lea(rcx, rcx + rax + FIRST_ROW)?;
    for column in 0..job.columns.len() as i32 {
        code.mov(rax, rsp + VALUES + column * 8)?;
        code.mov(rcx + (1 + column) * 8, rax)?;
    }
    code.mov(eax, dword_ptr(THREAD_BLOCK.thread_id).fs())?;
    code.mov(rdx, RowHeader { probe: job.number, thread: 0 }.encode())?;
    code.or(rax, rdx)?;
    code.mov(qword_ptr(rcx), rax)
}
