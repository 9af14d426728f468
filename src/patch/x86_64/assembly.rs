//! Puts a trampoline together: save, test, count or record, restore, and go on.

use super::site::DecodedWindow;
use super::stack_frame::{StackFrame, place};
use super::terms::TermWriter;
use super::{callees, displacing, recording};
use crate::model::Unfit;
use crate::patch::job::ProbeJob;
use crate::patch::layout::{CELL_BYTES, PASSES};
use crate::patch::trampoline::{Addresses, Displaced, Trampoline, Window};
use crate::platform::x86::encoding::jump;
use crate::symbols::Modules;
use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;

/// The first of the windows is at the breakpoint.
pub(super) fn build(
    modules: &Modules,
    windows: &[DecodedWindow],
    job: &ProbeJob,
    at: &Addresses,
) -> Result<Trampoline, Unfit> {
    let frame = StackFrame::of(job, false)?;
    let mut code = CodeAssembler::new(64)?;
    let [mut body, mut leave, mut bail, mut trap] = [(); 4].map(|()| code.create_label());

    frame.save(&mut code)?;
    code.set_label(&mut body)?;
    code.mov(rax, at.enabled)?;
    code.cmp(byte_ptr(rax), 0)?;
    code.je(leave)?;
    let tested = decide(&mut code, modules, &frame, job, at, bail)?;
    code.set_label(&mut leave)?;
    frame.restore(&mut code)?;
    let copies = windows.iter().map(|window| displacing::copy(&mut code, window)).collect::<Result<Vec<_>, _>>()?;
    code.set_label(&mut bail)?;
    frame.restore(&mut code)?;
    code.set_label(&mut trap)?;
    code.nop()?;
    code.jmp(windows[0].span.start)?;

    let built = code.assemble_options(at.code, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
    let mut trampoline = Trampoline {
        start: at.code,
        code: Vec::new(),
        windows: Vec::new(),
        frame_bytes: frame.size() as u64,
        body: built.label_ip(&body)?,
        tested: built.label_ip(&tested)?,
        bail: built.label_ip(&bail)?,
        trap: built.label_ip(&trap)?,
        displaced: Vec::new(),
    };
    for (window, copies) in windows.iter().zip(copies) {
        let entry = if trampoline.windows.is_empty() { at.code } else { built.label_ip(&copies[0].label)? };
        trampoline.windows.push(Window {
            address: window.span.start,
            original: window.bytes.clone(),
            jump: jump(window.span.start, entry).ok_or(Unfit::TooFar)?,
            is_one_instruction: window.instructions.len() == 1,
        });
        for displacing::CopyMark { label, original, pushed } in copies {
            trampoline.displaced.push(Displaced { copy: built.label_ip(&label)?, original, pushed });
        }
    }
    Ok(Trampoline { code: built.inner.code_buffer, ..trampoline })
}

/// Tests, counts and records, and goes on unless it bails out. Nothing is counted or recorded before the label.
pub(super) fn decide(
    code: &mut CodeAssembler,
    modules: &Modules,
    frame: &StackFrame,
    job: &ProbeJob,
    at: &Addresses,
    bail: CodeLabel,
) -> Result<CodeLabel, Unfit> {
    let (mut tested, mut passed) = (code.create_label(), code.create_label());
    let callees = callees::copy(code, modules, job.functions(), frame, bail)?;
    let mut writer = TermWriter { code, frame, callees: &callees, bail, absent: bail, waiting: 0 };
    if let Some(condition) = &job.condition {
        writer.test(condition)?;
        writer.code.jz(passed)?;
    }
    if let Some(until) = &job.until {
        writer.test(until)?;
        writer.code.jnz(bail)?;
    }
    if !job.columns.is_empty() {
        writer.code.mov(qword_ptr(rsp + frame.filled()), job.columns.len() as i32 * CELL_BYTES as i32)?;
    }
    for (slot, column) in (frame.row()..).step_by(CELL_BYTES as usize).zip(&job.columns) {
        writer.term(&column.term)?;
        writer.code.mov(rsp + slot, rax)?;
    }
    if job.keeps_text() {
        recording::end_kept(code, frame)?;
    }

    place(code, &mut tested)?;
    recording::count_hit(code, at, bail)?;
    if !job.columns.is_empty() {
        recording::write_row(code, frame, at, bail)?;
    }
    code.set_label(&mut passed)?;
    code.mov(rcx, at.counters)?;
    code.lock().inc(qword_ptr(rcx + PASSES))?;
    Ok(tested)
}
