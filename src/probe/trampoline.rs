//! The code that runs in place of a breakpoint: save, test, count or record, restore, and go on.

use super::compile::Compiler;
use super::site::{JUMP_BYTES, Site};
use super::{Unfit, unfit};
use crate::symbols::Type;
use crate::values::FrameScope;
use crate::values::expression::Expr;
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;
use std::ops::Range;

/// A row is a header (thread id, and the probe's number above it) and up to 16 values.
pub const ROW_BYTES: u64 = 8 * 17;
pub const ROW_CAPACITY: u64 = 32_768;
/// Where glibc keeps a thread's id, from the thread pointer. The instance checks it before it relies on it.
pub const THREAD_ID_OFFSET: u64 = 0x2d0;

// The trampoline's stack frame, which lies below the red zone. The stack pointer is the same throughout, so that
// after a fault the thread only has to be sent to `bail`.
pub(super) const SAVED: [(AsmRegister64, i32); 3] = [(rax, 0), (rdx, 8), (rcx, 16)];
const FLAGS: i32 = 24;
const MXCSR: i32 = 32;
pub(super) const SAVED_XMM: i32 = 40;
const VALUES: i32 = 72;
pub(super) const TEMPORARIES: Range<i32> = VALUES + 16 * 8..VALUES + 48 * 8;
pub(super) const FRAME: i32 = TEMPORARIES.end + 128;

pub struct Job<'a> {
    pub number: u32,
    pub condition: Option<&'a Expr>,
    pub until: Option<&'a Expr>,
    pub columns: &'a [Expr],
}

pub struct Addresses {
    /// Where the trampoline goes.
    pub code: u64,
    /// A byte that is 1, and that the kernel clears in a forked child, which has no debugger.
    pub enabled: u64,
    /// Three words: passes, hits, and the number of hits from which they go to the debugger.
    pub counters: u64,
    /// The number of rows claimed, and after that word the rows.
    pub rows: u64,
}

pub struct Trampoline {
    pub start: u64,
    pub code: Vec<u8>,
    /// What goes over the site.
    pub jump: Vec<u8>,
    pub column_types: Vec<Type>,
    /// A fault in here is ours, and is mended by going to `bail`.
    pub body: Range<u64>,
    pub bail: u64,
    /// A `nop`, reached with the program's own registers, and followed by a jump to the site.
    pub trap: u64,
    /// Each displaced instruction, and where it came from.
    pub displaced: Vec<(u64, u64)>,
    pub frame_bytes: u64,
}

fn restore(code: &mut CodeAssembler, uses_floats: bool) -> Result<(), IcedError> {
    if uses_floats {
        code.ldmxcsr(dword_ptr(rsp + MXCSR))?;
        code.movdqu(xmm0, rsp + SAVED_XMM)?;
        code.movdqu(xmm1, rsp + SAVED_XMM + 16)?;
    }
    // Twice as fast as `popf`: the addition brings the overflow flag back.
    code.mov(rax, rsp + FLAGS)?;
    code.add(al, 127)?;
    code.sahf()?;
    SAVED.iter().try_for_each(|(register, slot)| code.mov(*register, rsp + *slot))?;
    code.lea(rsp, rsp + FRAME)
}

impl Trampoline {
    pub fn build(frame: &FrameScope<'_>, site: &Site, job: &Job<'_>, at: &Addresses) -> Result<Self, Unfit> {
        // Whether the vector registers need saving is known only once it has been compiled.
        match Self::attempt(frame, site, job, at, false)? {
            Some(trampoline) => Ok(trampoline),
            None => Self::attempt(frame, site, job, at, true)?.map_or(unfit("it cannot be compiled"), Ok),
        }
    }

    fn attempt(
        frame: &FrameScope<'_>,
        site: &Site,
        job: &Job<'_>,
        at: &Addresses,
        saves_floats: bool,
    ) -> Result<Option<Self>, Unfit> {
        let mut code = CodeAssembler::new(64)?;
        let [mut body, mut bail, mut trap, mut passed, mut leave, mut retry] = [(); 6].map(|()| code.create_label());
        code.lea(rsp, rsp - FRAME)?;
        SAVED.iter().try_for_each(|(register, slot)| code.mov(rsp + *slot, *register))?;
        code.lahf()?;
        code.seto(al)?;
        code.mov(rsp + FLAGS, rax)?;
        if saves_floats {
            code.stmxcsr(dword_ptr(rsp + MXCSR))?;
            code.movdqu(rsp + SAVED_XMM, xmm0)?;
            code.movdqu(rsp + SAVED_XMM + 16, xmm1)?;
        }
        code.set_label(&mut body)?;
        code.mov(rax, at.enabled)?;
        code.cmp(byte_ptr(rax), 0)?;
        code.je(leave)?;

        let mut compiler = Compiler::new(&mut code, frame, bail);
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
        if compiler.uses_floats && !saves_floats {
            return Ok(None);
        }

        code.mov(rcx, at.counters)?;
        code.mov(rax, rcx + 8)?;
        code.set_label(&mut retry)?;
        code.cmp(rax, rcx + 16)?;
        code.jae(bail)?;
        code.lea(rdx, rax + 1)?;
        code.lock().cmpxchg(rcx + 8, rdx)?;
        code.jne(retry)?;
        if !job.columns.is_empty() {
            write_row(&mut code, job, at.rows, bail)?;
        }
        code.set_label(&mut passed)?;
        code.mov(rcx, at.counters)?;
        code.lock().inc(qword_ptr(rcx))?;
        code.set_label(&mut leave)?;
        restore(&mut code, saves_floats)?;
        let first_displaced = code.instructions().len();
        for instruction in &site.instructions {
            // A branch back to the site must go through the jump again, not to the copy.
            let mut copy = *instruction;
            copy.set_ip(0);
            code.add_instruction(copy)?;
        }
        code.jmp(site.inside().end)?;
        code.set_label(&mut bail)?;
        restore(&mut code, saves_floats)?;
        code.set_label(&mut trap)?;
        code.nop()?;
        code.jmp(site.address)?;

        let built = code.assemble_options(at.code, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
        let moved = |(index, instruction): (usize, &iced_x86::Instruction)| {
            (at.code + u64::from(built.inner.new_instruction_offsets[first_displaced + index]), instruction.ip())
        };
        let Ok(distance) = i32::try_from(at.code.wrapping_sub(site.address + JUMP_BYTES as u64) as i64) else {
            return unfit("its module is too far from the others that have compiled conditions");
        };
        Ok(Some(Self {
            start: at.code,
            jump: [&[0xe9][..], &distance.to_le_bytes()].concat(),
            column_types,
            body: built.label_ip(&body)?..built.label_ip(&leave)?,
            bail: built.label_ip(&bail)?,
            trap: built.label_ip(&trap)?,
            displaced: site.instructions.iter().enumerate().map(moved).collect(),
            frame_bytes: FRAME as u64,
            code: built.inner.code_buffer,
        }))
    }
}

/// The header goes in last, so a row that has one is whole.
fn write_row(code: &mut CodeAssembler, job: &Job<'_>, rows: u64, bail: CodeLabel) -> Result<(), IcedError> {
    code.mov(rcx, rows)?;
    code.mov(eax, 1)?;
    code.lock().xadd(qword_ptr(rcx), rax)?;
    code.cmp(rax, ROW_CAPACITY as i32)?;
    code.jae(bail)?;
    code.imul_3(rax, rax, ROW_BYTES as i32)?;
    code.lea(rcx, rcx + rax + 8)?;
    for offset in (0..job.columns.len() as i32).map(|column| column * 8) {
        code.mov(rax, rsp + VALUES + offset)?;
        code.mov(rcx + 8 + offset, rax)?;
    }
    code.mov(eax, dword_ptr(THREAD_ID_OFFSET).fs())?;
    code.mov(rdx, u64::from(job.number + 1) << 32)?;
    code.or(rax, rdx)?;
    code.mov(qword_ptr(rcx), rax)
}
