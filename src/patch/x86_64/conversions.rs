//! Loads values into `rax`, and converts them as C does.

use super::compiler::{Compiled, Compiler, Operand, fits_register};
use crate::model::Unfit;
use crate::symbols::{Type, TypeKind};
use crate::values::Recipe;
use iced_x86::code_asm::*;

impl Compiler<'_> {
    pub(super) fn load(&mut self, operand: Operand) -> Compiled<Type> {
        let operand = self.unwrapped(operand)?;
        if let Some(Recipe::Pointer(target, ty)) = self.recipe(&operand) {
            self.term_of_object(&target)?;
            return Ok(ty.pointer(8));
        }
        let Operand { ty, is_address, .. } = operand;
        match ty.kind() {
            TypeKind::Array(element, _) if is_address => return Ok(element.pointer(8)),
            _ if !fits_register(&ty) => return Err(Unfit::NotScalar),
            _ if !is_address => return Ok(ty),
            _ => {}
        }
        self.load_bytes(ty.size())?;
        self.widen(&ty)?;
        Ok(ty)
    }

    /// From the type's own bits in the low end of `rax`.
    pub(super) fn widen(&mut self, ty: &Type) -> Compiled<()> {
        self.uses_floats |= ty.is_float();
        match (ty.size(), ty.is_signed()) {
            (4, _) if ty.is_float() => {
                self.code.movd(xmm0, eax)?;
                self.code.cvtss2sd(xmm0, xmm0)?;
                self.code.movq(rax, xmm0)?;
            }
            (1, true) => self.code.movsx(rax, al)?,
            (1, false) => self.code.movzx(eax, al)?,
            (2, true) => self.code.movsx(rax, ax)?,
            (2, false) => self.code.movzx(eax, ax)?,
            (4, true) => self.code.movsxd(rax, eax)?,
            (4, false) => self.code.mov(eax, eax)?,
            _ => {}
        }
        Ok(())
    }

    /// Takes the `double` in `xmm0`, rounded to `ty`.
    pub(super) fn round_to(&mut self, ty: &Type) -> Compiled<()> {
        if ty.size() == 4 {
            self.code.cvtsd2ss(xmm0, xmm0)?;
            self.code.cvtss2sd(xmm0, xmm0)?;
        }
        Ok(self.code.movq(rax, xmm0)?)
    }

    pub(super) fn convert(&mut self, from: &Type, to: &Type) -> Compiled<()> {
        self.uses_floats |= to.is_float();
        match (from.is_float(), to.kind()) {
            (_, TypeKind::Bool) => {
                // Doubling drops the sign, so that -0.0 is false.
                if from.is_float() {
                    self.code.add(rax, rax)?
                } else {
                    self.code.test(rax, rax)?
                }
                self.code.setne(al)?;
                Ok(self.code.movzx(eax, al)?)
            }
            (true, TypeKind::Float(_)) => {
                self.code.movq(xmm0, rax)?;
                self.round_to(to)
            }
            (false, TypeKind::Float(_)) => {
                if !from.is_signed() {
                    self.code.test(rax, rax)?;
                    self.code.js(self.bail)?;
                }
                if to.size() == 4 {
                    self.code.cvtsi2ss(xmm0, rax)?;
                    self.code.cvtss2sd(xmm0, xmm0)?;
                } else {
                    self.code.cvtsi2sd(xmm0, rax)?;
                }
                Ok(self.code.movq(rax, xmm0)?)
            }
            (true, _) => {
                self.code.movq(xmm0, rax)?;
                self.code.cvttsd2si(rax, xmm0)?;
                // Only the result that means "out of range" overflows here.
                self.code.cmp(rax, 1)?;
                self.code.jo(self.bail)?;
                self.widen(to)
            }
            (false, _) => self.widen(to),
        }
    }
}
