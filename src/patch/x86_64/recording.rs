//! Counts a hit, and gathers a row in the frame before it goes into the ring whole.

use super::stack_frame::{StackFrame, place};
use crate::patch::layout::{
    CELL_BYTES, FIRST_SLOT, HIT_LIMIT, HITS, RowHeader, SLOT_BYTES, SLOT_CAPACITY, SLOT_PAYLOAD_BYTES,
};
use crate::patch::trampoline::Addresses;
use crate::platform::x86::amd64::THREAD_BLOCK;
use iced_x86::code_asm::*;

const CELL: i32 = CELL_BYTES as i32;

/// The slots of the frame hold where the bytes are, and how many.
pub(super) fn keep(
    code: &mut CodeAssembler,
    frame: &StackFrame,
    address: i32,
    length: i32,
    bail: CodeLabel,
) -> Result<(), IcedError> {
    let (mut next, mut done) = (code.create_label(), code.create_label());
    // Before the bytes come two cells, and after their padding the cell that ends the row.
    code.mov(rcx, rsp + length)?;
    code.test(rcx, rcx)?;
    code.jz(done)?;
    code.cmp(rcx, frame.row_bytes())?;
    code.ja(bail)?;
    code.mov(rdx, rsp + frame.filled())?;
    code.lea(rax, rdx + rcx + (3 * CELL - 1))?;
    code.and(rax, -CELL)?;
    code.cmp(rax, frame.row_bytes() - CELL)?;
    code.ja(bail)?;
    code.mov(rsp + frame.filled(), rax)?;
    code.lea(rdx, rsp + rdx + (frame.row() + 2 * CELL))?;
    code.mov(rax, rsp + address)?;
    code.mov(rdx - 2 * CELL, rax)?;
    code.mov(rdx - CELL, rcx)?;
    code.set_label(&mut next)?;
    code.sub(rcx, 1)?;
    code.jb(done)?;
    code.mov(rax, rsp + address)?;
    code.movzx(eax, byte_ptr(rax + rcx))?;
    code.mov(byte_ptr(rdx + rcx), al)?;
    code.jmp(next)?;
    place(code, &mut done)
}

pub(super) fn end_kept(code: &mut CodeAssembler, frame: &StackFrame) -> Result<(), IcedError> {
    code.mov(rax, rsp + frame.filled())?;
    code.mov(qword_ptr(rsp + rax + frame.row()), 0)?;
    code.add(qword_ptr(rsp + frame.filled()), CELL)
}

pub(super) fn count_hit(code: &mut CodeAssembler, at: &Addresses, bail: CodeLabel) -> Result<(), IcedError> {
    let mut retry = code.create_label();
    code.mov(rcx, at.hits_barred)?;
    code.cmp(byte_ptr(rcx), 0)?;
    code.jne(bail)?;
    code.mov(rcx, at.counters)?;
    code.mov(rax, rcx + HITS)?;
    code.set_label(&mut retry)?;
    code.cmp(rax, rcx + HIT_LIMIT)?;
    code.jae(bail)?;
    code.lea(rdx, rax + 1)?;
    code.lock().cmpxchg(rcx + HITS, rdx)?;
    code.jne(retry)
}

/// Leaves in `rdx` how many slots the row takes.
fn count_slots(code: &mut CodeAssembler, frame: &StackFrame) -> Result<(), IcedError> {
    code.mov(rdx, rsp + frame.filled())?;
    code.add(rdx, SLOT_PAYLOAD_BYTES as i32 - 1)?;
    code.shr(rdx, SLOT_PAYLOAD_BYTES.ilog2())
}

pub(super) fn write_row(
    code: &mut CodeAssembler,
    frame: &StackFrame,
    at: &Addresses,
    bail: CodeLabel,
) -> Result<(), IcedError> {
    let (mut retry, mut next, first_slot) = (code.create_label(), code.create_label(), frame.temporary(0));
    code.mov(rcx, at.rows)?;
    code.mov(rax, qword_ptr(rcx))?;
    code.set_label(&mut retry)?;
    count_slots(code, frame)?;
    code.add(rdx, rax)?;
    code.cmp(rdx, SLOT_CAPACITY as i32)?;
    code.ja(bail)?;
    code.lock().cmpxchg(qword_ptr(rcx), rdx)?;
    code.jne(retry)?;
    code.imul_3(rax, rax, SLOT_BYTES as i32)?;
    code.lea(rax, rcx + rax + FIRST_SLOT)?;
    code.mov(rsp + first_slot, rax)?;

    // From the last cell to the first, past the header of each slot.
    code.mov(rcx, rsp + frame.filled())?;
    code.set_label(&mut next)?;
    code.lea(rdx, rcx - CELL)?;
    code.shr(rdx, SLOT_PAYLOAD_BYTES.ilog2())?;
    code.lea(rdx, rcx + rdx * CELL)?;
    code.add(rdx, rsp + first_slot)?;
    code.mov(rax, rsp + rcx + (frame.row() - CELL))?;
    code.mov(qword_ptr(rdx), rax)?;
    code.sub(rcx, CELL)?;
    code.jnz(next)?;

    count_slots(code, frame)?;
    code.shl(rdx, RowHeader::SLOTS_SHIFT)?;
    code.mov(rax, RowHeader { probe: at.probe, thread: 0, slots: 0 }.encode())?;
    code.or(rdx, rax)?;
    code.mov(eax, dword_ptr(THREAD_BLOCK.thread_id).fs())?;
    code.or(rax, rdx)?;
    code.mov(rcx, rsp + first_slot)?;
    code.mov(qword_ptr(rcx), rax)
}
