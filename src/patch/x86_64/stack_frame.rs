//! The trampoline's stack frame, which lies below the red zone. The stack pointer is the same throughout, so that
//! after a fault the thread only has to be sent to `bail`.

use crate::patch::layout::MAX_COLUMNS;
use crate::platform::x86::amd64;
use iced_x86::code_asm::*;
use std::ops::Range;

/// In DWARF's order.
pub(super) const SAVED: [(AsmRegister64, i32); 3] = [(rax, 0), (rdx, 8), (rcx, 16)];
const FLAGS: i32 = 24;
const MXCSR: i32 = 32;
pub(super) const SAVED_XMM: i32 = 40;
pub(super) const VALUES: i32 = 72;
const VALUES_END: i32 = VALUES + MAX_COLUMNS as i32 * 8;
pub(super) const TEMPORARIES: Range<i32> = VALUES_END..VALUES_END + 48 * 8;
pub(super) const FRAME: i32 = TEMPORARIES.end + amd64::LINUX.red_zone as i32;

pub(super) fn save(code: &mut CodeAssembler, with_floats: bool) -> Result<(), IcedError> {
    code.lea(rsp, rsp - FRAME)?;
    for (register, slot) in SAVED {
        code.mov(rsp + slot, register)?;
    }
    code.lahf()?;
    code.seto(al)?;
    code.mov(rsp + FLAGS, rax)?;
    if with_floats {
        code.stmxcsr(dword_ptr(rsp + MXCSR))?;
        code.movdqu(rsp + SAVED_XMM, xmm0)?;
        code.movdqu(rsp + SAVED_XMM + 16, xmm1)?;
    }
    Ok(())
}

pub(super) fn restore(code: &mut CodeAssembler, with_floats: bool) -> Result<(), IcedError> {
    if with_floats {
        code.ldmxcsr(dword_ptr(rsp + MXCSR))?;
        code.movdqu(xmm0, rsp + SAVED_XMM)?;
        code.movdqu(xmm1, rsp + SAVED_XMM + 16)?;
    }
    // Twice as fast as `popf`: the addition brings the overflow flag back.
    code.mov(rax, rsp + FLAGS)?;
    code.add(al, 127)?;
    code.sahf()?;
    for (register, slot) in SAVED {
        code.mov(register, rsp + slot)?;
    }
    code.lea(rsp, rsp + FRAME)
}
