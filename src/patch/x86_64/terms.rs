//! Terms as code. The result is in `rax`, and `rcx`, `rdx` and the first two vector registers are scratch.

use super::recording;
use super::stack_frame::{ANCHOR, StackFrame, VECTOR, place};
use crate::model::{Arithmetic, Conversion, Term, TermCall, Unfit};
use iced_x86::code_asm::*;
use std::collections::BTreeMap;

const ARGUMENTS: [AsmRegister64; 6] = [rdi, rsi, rdx, rcx, r8, r9];
const FLOAT_ARGUMENTS: usize = 8;
const STACK_ALIGNMENT: i32 = 16;

type TermWritten = Result<(), Unfit>;

pub(super) struct TermWriter<'a> {
    pub code: &'a mut CodeAssembler,
    pub frame: &'a StackFrame,
    /// The copy of each function that is called.
    pub callees: &'a BTreeMap<u64, CodeLabel>,
    pub bail: CodeLabel,
    /// Where a key that is not there leads.
    pub absent: CodeLabel,
    /// How many temporaries are taken.
    pub waiting: usize,
}

impl TermWriter<'_> {
    /// Also sets the zero flag to match.
    pub fn test(&mut self, term: &Term) -> TermWritten {
        self.term(term)?;
        Ok(self.code.test(rax, rax)?)
    }

    pub fn term(&mut self, term: &Term) -> TermWritten {
        let (mut middle, mut done) = (self.code.create_label(), self.code.create_label());
        match term {
            Term::Number(number) => self.code.mov(rax, *number)?,
            Term::Register(number) => self.frame.read_register(self.code, *number)?,
            Term::ThreadPointer => self.code.mov(rax, qword_ptr(0).fs())?,
            Term::Text(bytes) => {
                self.code.jmp(done)?;
                self.code.set_label(&mut middle)?;
                self.code.db(&[bytes, &[0][..]].concat())?;
                self.code.set_label(&mut done)?;
                self.code.lea(rax, ptr(middle))?;
            }
            Term::Load(address, bytes) => self.load(address, *bytes)?,
            Term::Operation(arithmetic, operator, both) => self.operation(*arithmetic, operator, both)?,
            Term::Converted(conversion, bits) => {
                self.term(bits)?;
                self.convert(*conversion)?;
            }
            Term::Choice(all) => {
                self.test(&all[0])?;
                if all[2] == Term::GiveUp {
                    self.code.jz(self.bail)?;
                    return self.term(&all[1]);
                }
                self.code.jz(middle)?;
                self.term(&all[1])?;
                self.code.jmp(done)?;
                place(self.code, &mut middle)?;
                self.term(&all[2])?;
                place(self.code, &mut done)?;
            }
            Term::Local(local) => self.code.mov(rax, rsp + self.frame.local(*local))?,
            Term::Set(local, value) => {
                self.term(value)?;
                self.code.mov(rsp + self.frame.local(*local), rax)?;
            }
            Term::Steps(steps) => steps.iter().try_for_each(|step| self.term(step))?,
            Term::While(both) => {
                place(self.code, &mut middle)?;
                self.test(&both[0])?;
                self.code.jz(done)?;
                self.term(&both[1])?;
                self.code.jmp(middle)?;
                place(self.code, &mut done)?;
            }
            Term::GiveUp => self.code.jmp(self.bail)?,
            Term::Absent => self.code.jmp(self.absent)?,
            Term::ZeroIfAbsent(inner) => {
                let outer = std::mem::replace(&mut self.absent, middle);
                self.term(inner)?;
                self.absent = outer;
                self.code.jmp(done)?;
                self.code.set_label(&mut middle)?;
                self.code.xor(eax, eax)?;
                place(self.code, &mut done)?;
            }
            Term::Keep(both) => {
                let slots = self.side_by_side(both.iter())?;
                recording::keep(self.code, self.frame, slots[0], slots[1], self.bail)?;
            }
            Term::Call(call) => self.call(call)?,
            Term::Object | Term::Index | Term::Scattered(_) => return Err(Unfit::InPieces),
        }
        Ok(())
    }

    /// Returns their slots, which the next term may use again.
    fn side_by_side<'t>(&mut self, terms: impl Iterator<Item = &'t Term>) -> Result<Vec<i32>, Unfit> {
        let mut slots = Vec::new();
        for term in terms {
            self.term(term)?;
            slots.push(self.frame.temporary(self.waiting));
            self.code.mov(rsp + self.frame.temporary(self.waiting), rax)?;
            self.waiting += 1;
        }
        self.waiting -= slots.len();
        Ok(slots)
    }

    fn load(&mut self, address: &Term, bytes: u8) -> TermWritten {
        let (base, offset) = address.base_and_offset();
        let (base, offset) = i32::try_from(offset as i64).map_or((address, 0), |offset| (base, offset));
        self.term(base)?;
        match bytes {
            1 => self.code.movzx(eax, byte_ptr(rax + offset))?,
            2 => self.code.movzx(eax, word_ptr(rax + offset))?,
            4 => self.code.mov(eax, dword_ptr(rax + offset))?,
            _ => self.code.mov(rax, qword_ptr(rax + offset))?,
        }
        Ok(())
    }

    fn operation(&mut self, arithmetic: Arithmetic, operator: &str, [left, right]: &[Term; 2]) -> TermWritten {
        self.term(left)?;
        match (arithmetic, operator, right) {
            // A division takes as long as all the rest of a pass.
            (Arithmetic::Unsigned, "/", Term::Number(number)) if number.is_power_of_two() => {
                return Ok(self.code.shr(rax, number.ilog2())?);
            }
            (_, _, Term::Number(number)) => self.code.mov(rcx, *number)?,
            (_, _, Term::Local(local)) => self.code.mov(rcx, rsp + self.frame.local(*local))?,
            _ => {
                let slot = self.frame.temporary(self.waiting);
                self.code.mov(rsp + slot, rax)?;
                self.waiting += 1;
                self.term(right)?;
                self.waiting -= 1;
                self.code.mov(rcx, rax)?;
                self.code.mov(rax, rsp + slot)?;
            }
        }
        match arithmetic {
            Arithmetic::Real => Ok(real_operation(self.code, operator)?),
            _ => Ok(integer_operation(self.code, operator, arithmetic == Arithmetic::Signed)?),
        }
    }

    fn convert(&mut self, conversion: Conversion) -> Result<(), IcedError> {
        let code = &mut *self.code;
        match conversion {
            Conversion::Extend { bytes: 1, is_signed: true } => code.movsx(rax, al),
            Conversion::Extend { bytes: 1, is_signed: false } => code.movzx(eax, al),
            Conversion::Extend { bytes: 2, is_signed: true } => code.movsx(rax, ax),
            Conversion::Extend { bytes: 2, is_signed: false } => code.movzx(eax, ax),
            Conversion::Extend { is_signed: true, .. } => code.movsxd(rax, eax),
            Conversion::Extend { is_signed: false, .. } => code.mov(eax, eax),
            Conversion::FromSingle => {
                code.movd(xmm0, eax)?;
                code.cvtss2sd(xmm0, xmm0)?;
                code.movq(rax, xmm0)
            }
            Conversion::ToSingle => {
                code.movq(xmm0, rax)?;
                code.cvtsd2ss(xmm0, xmm0)?;
                code.movd(eax, xmm0)
            }
            Conversion::IntegerToDouble => {
                code.cvtsi2sd(xmm0, rax)?;
                code.movq(rax, xmm0)
            }
            Conversion::IntegerToSingle => {
                code.cvtsi2ss(xmm0, rax)?;
                code.movd(eax, xmm0)
            }
            Conversion::DoubleToInteger => {
                code.movq(xmm0, rax)?;
                code.cvttsd2si(rax, xmm0)?;
                // Only the result that means "out of range" overflows here.
                code.cmp(rax, 1)?;
                code.jo(self.bail)
            }
        }
    }

    fn call(&mut self, call: &TermCall) -> TermWritten {
        if call.integers.len() > ARGUMENTS.len() || call.floats.len() > FLOAT_ARGUMENTS {
            return Err(Unfit::PassesObject);
        }
        let slots = self.side_by_side(call.integers.iter().chain(&call.floats))?;
        let (integers, floats) = slots.split_at(call.integers.len());
        for (register, slot) in ARGUMENTS.into_iter().zip(integers) {
            self.code.mov(register, rsp + *slot)?;
        }
        for (register, slot) in VECTOR.into_iter().zip(floats) {
            self.code.movq(register, qword_ptr(rsp + *slot))?;
        }
        self.code.and(rsp, -STACK_ALIGNMENT)?;
        self.code.call(*self.callees.get(&call.function).ok_or(Unfit::Calls)?)?;
        self.code.movq(rsp, ANCHOR)?;
        if call.returns_float {
            self.code.movq(rax, xmm0)?;
        }
        Ok(())
    }
}

/// The right operand is in `rcx`.
fn integer_operation(code: &mut CodeAssembler, operator: &str, is_signed: bool) -> Result<(), IcedError> {
    match (operator, is_signed) {
        ("+", _) => code.add(rax, rcx),
        ("-", _) => code.sub(rax, rcx),
        ("*", _) => code.imul_2(rax, rcx),
        ("&", _) => code.and(rax, rcx),
        ("|", _) => code.or(rax, rcx),
        ("^", _) => code.xor(rax, rcx),
        ("<<", _) => code.shl(rax, cl),
        (">>", true) => code.sar(rax, cl),
        (">>", false) => code.shr(rax, cl),
        ("/" | "%", _) => {
            if is_signed {
                code.cqo()?;
                code.idiv(rcx)?;
            } else {
                code.xor(edx, edx)?;
                code.div(rcx)?;
            }
            code.mov(rax, if operator == "/" { rax } else { rdx })
        }
        _ => {
            code.cmp(rax, rcx)?;
            match (operator, is_signed) {
                ("==", _) => code.sete(al)?,
                ("!=", _) => code.setne(al)?,
                ("<", true) => code.setl(al)?,
                ("<=", true) => code.setle(al)?,
                (">", true) => code.setg(al)?,
                (">=", true) => code.setge(al)?,
                ("<", false) => code.setb(al)?,
                ("<=", false) => code.setbe(al)?,
                (">", false) => code.seta(al)?,
                _ => code.setae(al)?,
            }
            code.movzx(eax, al)
        }
    }
}

fn real_operation(code: &mut CodeAssembler, operator: &str) -> Result<(), IcedError> {
    // `a < b` is `b > a`, which like C's is false for a NaN.
    let (first, second) = if operator.starts_with('<') { (rcx, rax) } else { (rax, rcx) };
    code.movq(xmm0, first)?;
    code.movq(xmm1, second)?;
    match operator {
        "+" => code.addsd(xmm0, xmm1)?,
        "-" => code.subsd(xmm0, xmm1)?,
        "*" => code.mulsd(xmm0, xmm1)?,
        "/" => code.divsd(xmm0, xmm1)?,
        _ => {
            code.ucomisd(xmm0, xmm1)?;
            match operator {
                "<" | ">" => code.seta(al)?,
                "<=" | ">=" => code.setae(al)?,
                "==" => {
                    code.sete(al)?;
                    code.setnp(cl)?;
                    code.and(al, cl)?;
                }
                _ => {
                    code.setne(al)?;
                    code.setp(cl)?;
                    code.or(al, cl)?;
                }
            }
            return code.movzx(eax, al);
        }
    }
    code.movq(rax, xmm0)
}
