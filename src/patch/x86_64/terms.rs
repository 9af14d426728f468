//! Terms as code. The result is in `rax`.

use super::compiler::{Compiled, Compiler};
use super::stack_frame::{FRAME, SAVED, SAVED_XMM};
use crate::model::{Term, Unfit};
use crate::symbols::Type;
use iced_x86::code_asm::*;

/// By DWARF number.
const GENERAL: [AsmRegister64; 16] = [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15];
const VECTOR: [AsmRegisterXmm; 16] =
    [xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15];

/// The slots that hold what a term is about.
#[derive(Clone, Copy, Default)]
pub(super) struct TermSlots {
    pub object: i32,
    pub index: i32,
}

impl Compiler<'_> {
    /// For the object whose address is in `rax`.
    pub(super) fn term_of_object(&mut self, term: &Term) -> Compiled<()> {
        self.with_slots(|compiler| {
            let object = compiler.keep(rax)?;
            compiler.term(term, TermSlots { object, index: 0 })
        })
    }

    pub(super) fn term(&mut self, term: &Term, slots: TermSlots) -> Compiled<()> {
        match term {
            Term::Number(number) => self.code.mov(rax, *number)?,
            Term::Object => self.code.mov(rax, rsp + slots.object)?,
            Term::Index => self.code.mov(rax, rsp + slots.index)?,
            Term::Register(number) => self.register(*number)?,
            Term::ThreadPointer => self.code.mov(rax, qword_ptr(0).fs())?,
            Term::Load(address, bytes) => {
                self.term(address, slots)?;
                self.load_bytes((*bytes).into())?;
            }
            Term::Operation(operator, operands) => self.operation(operator, operands, slots)?,
            Term::Choice(parts) => {
                let (mut otherwise, mut done) = (self.code.create_label(), self.code.create_label());
                self.term(&parts[0], slots)?;
                self.code.test(rax, rax)?;
                self.code.jz(otherwise)?;
                self.term(&parts[1], slots)?;
                self.code.jmp(done)?;
                self.place(&mut otherwise)?;
                self.term(&parts[2], slots)?;
                self.place(&mut done)?;
            }
            Term::Checked(parts) => {
                self.term(&parts[0], slots)?;
                self.code.test(rax, rax)?;
                self.code.jz(self.bail)?;
                self.term(&parts[1], slots)?;
            }
        }
        Ok(())
    }

    fn operation(&mut self, operator: &str, [left, right]: &[Term; 2], slots: TermSlots) -> Compiled<()> {
        self.term(left, slots)?;
        match (operator, right) {
            // A division takes as long as all the rest of a pass.
            ("/", Term::Number(number)) if number.is_power_of_two() => {
                return Ok(self.code.shr(rax, number.ilog2())?);
            }
            (_, Term::Number(number)) => self.code.mov(rcx, *number)?,
            _ => self.with_slots(|compiler| {
                let slot = compiler.keep(rax)?;
                compiler.term(right, slots)?;
                compiler.code.mov(rcx, rax)?;
                Ok(compiler.code.mov(rax, rsp + slot)?)
            })?,
        }
        self.integer_operation(operator, Type::int(8, false)).map(drop)
    }

    /// From the address in `rax`, extended with zeros.
    pub(super) fn load_bytes(&mut self, size: u64) -> Compiled<()> {
        match size {
            1 => self.code.movzx(eax, byte_ptr(rax))?,
            2 => self.code.movzx(eax, word_ptr(rax))?,
            4 => self.code.mov(eax, dword_ptr(rax))?,
            _ => self.code.mov(rax, qword_ptr(rax))?,
        }
        Ok(())
    }

    fn register(&mut self, number: u16) -> Compiled<()> {
        let number = usize::from(number);
        self.uses_floats |= number > 16;
        match number {
            0..=2 => self.code.mov(rax, rsp + SAVED[number].1)?,
            7 => match self.saved_sp {
                Some(slot) => self.code.mov(rax, rsp + slot)?,
                None => self.code.lea(rax, rsp + FRAME)?,
            },
            3..=15 => self.code.mov(rax, GENERAL[number])?,
            17 | 18 => self.code.mov(rax, rsp + SAVED_XMM + (number as i32 - 17) * 16)?,
            19..=32 => self.code.movq(rax, VECTOR[number - 17])?,
            _ => return Err(Unfit::UnusualRegister),
        }
        Ok(())
    }
}
