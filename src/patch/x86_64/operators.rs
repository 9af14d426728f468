//! Unary and binary operators. The right operand of a binary one is in `rcx`.

use super::compiler::{Compiled, Compiler, Parked, is_comparison, value};
use crate::model::Unfit;
use crate::symbols::Type;
use crate::values::expression::Expr;
use crate::values::{common_type, may_move_pointer, promoted};
use iced_x86::code_asm::*;

impl Compiler<'_> {
    pub(super) fn unary(&mut self, operator: char, operand: &Expr) -> Compiled {
        if operator == '!' {
            self.truth(operand)?;
            self.code.xor(eax, 1)?;
            return value(Type::boolean());
        }
        let operand = self.operand(operand)?;
        match operator {
            '*' => return self.dereference(operand),
            '&' => return if operand.is_address { value(operand.ty.pointer(8)) } else { Err(Unfit::NotScalar) },
            _ => {}
        }
        let Some(ty) = promoted(&self.load(operand)?) else { return Err(Unfit::NotScalar) };
        match (operator, ty.is_float()) {
            ('+', true) => return value(ty),
            ('-', true) => {
                self.code.btc(rax, 63)?;
                return value(ty);
            }
            (_, true) => return Err(Unfit::NotScalar),
            ('-', _) => self.code.neg(rax)?,
            ('~', _) => self.code.not(rax)?,
            _ => {}
        }
        self.widen(&ty)?;
        value(ty)
    }

    pub(super) fn binary(&mut self, operator: &str, left: &Expr, right: &Expr) -> Compiled {
        let (left, right) = (self.parked(left)?, self.parked(right)?);
        self.operate(operator, &left, &right)
    }

    /// The operands' slots stay as they are.
    pub(super) fn operate(&mut self, operator: &str, left: &Parked, right: &Parked) -> Compiled {
        if let Some(result) = self.optional_equality(operator, left, right) {
            return result;
        }
        if self.is_text(&left.operand) || self.is_text(&right.operand) {
            return if is_comparison(operator) {
                self.compare_text(operator, left, right)
            } else {
                Err(Unfit::NotScalar)
            };
        }
        let left = self.fetch(left)?;
        let left_type = self.load(left)?;
        let slot = self.keep(rax)?;
        let right = self.fetch(right)?;
        let right_type = self.load(right)?;
        if matches!(operator, "+" | "-") && left_type.is_pointer() && !right_type.is_pointer() && !right_type.is_float()
        {
            self.code.mov(rcx, left_type.target().map_or(1, |target| target.size().max(1)))?;
            self.code.imul_2(rcx, rax)?;
            self.code.mov(rax, rsp + slot)?;
            return self.integer_operation(operator, left_type);
        }
        let is_shift = matches!(operator, "<<" | ">>");
        let is_pointer_arithmetic =
            matches!(operator, "+" | "-") && (left_type.is_pointer() || right_type.is_pointer());
        if is_pointer_arithmetic || may_move_pointer(&left_type, &right_type) || (is_shift && right_type.is_float()) {
            return Err(Unfit::PointerArithmetic);
        }
        let common = if is_shift { promoted(&left_type) } else { common_type(&left_type, &right_type) };
        let ty = common.ok_or(Unfit::PointerArithmetic)?;
        if !is_shift {
            self.convert(&right_type, &ty)?;
        }
        self.code.mov(rcx, rax)?;
        self.code.mov(rax, rsp + slot)?;
        self.convert(&left_type, &ty)?;
        if ty.is_float() { self.float_operation(operator, ty) } else { self.integer_operation(operator, ty) }
    }

    fn flag(&mut self) -> Compiled {
        self.code.movzx(eax, al)?;
        value(Type::boolean())
    }

    pub(super) fn integer_operation(&mut self, operator: &str, ty: Type) -> Compiled {
        let code = &mut *self.code;
        let signed = ty.is_signed();
        match operator {
            "+" => code.add(rax, rcx)?,
            "-" => code.sub(rax, rcx)?,
            "*" => code.imul_2(rax, rcx)?,
            "&" => code.and(rax, rcx)?,
            "|" => code.or(rax, rcx)?,
            "^" => code.xor(rax, rcx)?,
            "/" | "%" => {
                code.test(rcx, rcx)?;
                code.jz(self.bail)?;
                if signed {
                    code.cqo()?;
                    code.idiv(rcx)?;
                } else {
                    code.xor(edx, edx)?;
                    code.div(rcx)?;
                }
                code.mov(rax, if operator == "/" { rax } else { rdx })?;
            }
            "<<" | ">>" => {
                code.cmp(rcx, ty.size() as i32 * 8)?;
                code.jae(self.bail)?;
                if operator == "<<" {
                    code.shl(rax, cl)?
                } else if signed {
                    code.sar(rax, cl)?
                } else {
                    code.shr(rax, cl)?
                }
            }
            _ => {
                code.cmp(rax, rcx)?;
                match (operator, signed) {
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
                return self.flag();
            }
        }
        self.widen(&ty)?;
        value(ty)
    }

    fn float_operation(&mut self, operator: &str, ty: Type) -> Compiled {
        let code = &mut *self.code;
        // `a < b` is `b > a`, which like C's is false for a NaN.
        let (first, second) = if operator.starts_with('<') { (rcx, rax) } else { (rax, rcx) };
        code.movq(xmm0, first)?;
        code.movq(xmm1, second)?;
        match operator {
            "+" => code.addsd(xmm0, xmm1)?,
            "-" => code.subsd(xmm0, xmm1)?,
            "*" => code.mulsd(xmm0, xmm1)?,
            "/" => code.divsd(xmm0, xmm1)?,
            "<" | ">" | "<=" | ">=" | "==" | "!=" => {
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
                return self.flag();
            }
            _ => return Err(Unfit::NotScalar),
        }
        self.round_to(&ty)?;
        value(ty)
    }
}
