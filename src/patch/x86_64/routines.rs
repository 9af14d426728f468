//! Stand-ins for the C library's functions on bytes, whose own code is chosen at run time and uses the wide registers.

use iced_x86::code_asm::*;

/// Returns false if there is none for that name.
pub(super) fn write(code: &mut CodeAssembler, name: &str) -> Result<bool, IcedError> {
    match name {
        "strlen" => length(code)?,
        "memcmp" | "bcmp" => compare(code, false)?,
        "strncmp" => compare(code, true)?,
        "strcmp" => {
            code.mov(rdx, u64::MAX)?;
            compare(code, true)?;
        }
        "memchr" => search(code)?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn length(code: &mut CodeAssembler) -> Result<(), IcedError> {
    let mut next = code.create_label();
    code.mov(rax, u64::MAX)?;
    code.set_label(&mut next)?;
    code.inc(rax)?;
    code.cmp(byte_ptr(rdi + rax), 0)?;
    code.jne(next)?;
    code.ret()
}

fn compare(code: &mut CodeAssembler, ends_at_nul: bool) -> Result<(), IcedError> {
    let (mut next, mut done) = (code.create_label(), code.create_label());
    code.xor(eax, eax)?;
    code.set_label(&mut next)?;
    code.sub(rdx, 1)?;
    code.jb(done)?;
    code.movzx(eax, byte_ptr(rdi))?;
    code.movzx(ecx, byte_ptr(rsi))?;
    code.sub(eax, ecx)?;
    code.jnz(done)?;
    if ends_at_nul {
        code.jrcxz(done)?;
    }
    code.inc(rdi)?;
    code.inc(rsi)?;
    code.jmp(next)?;
    code.set_label(&mut done)?;
    code.ret()
}

fn search(code: &mut CodeAssembler) -> Result<(), IcedError> {
    let (mut next, mut missing) = (code.create_label(), code.create_label());
    code.lea(rax, rdi - 1)?;
    code.set_label(&mut next)?;
    code.sub(rdx, 1)?;
    code.jb(missing)?;
    code.inc(rax)?;
    code.cmp(byte_ptr(rax), sil)?;
    code.jne(next)?;
    code.ret()?;
    code.set_label(&mut missing)?;
    code.xor(eax, eax)?;
    code.ret()
}
