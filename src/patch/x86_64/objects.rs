//! Finds variables, members and elements.

use super::compiler::{Compiled, Compiler, Operand, address, value};
use super::stack_frame::{FRAME, SAVED, SAVED_XMM};
use crate::model::Unfit;
use crate::symbols::{Die, Module, NameKind, SimpleLocation, Type};
use crate::values::expression::Expr;
use crate::values::{MemberMeaning, Value, bounds_of};
use iced_x86::code_asm::*;

/// By DWARF number.
const GENERAL: [AsmRegister64; 16] = [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15];
const VECTOR: [AsmRegisterXmm; 16] =
    [xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15];

impl Compiler<'_> {
    pub(super) fn name(&mut self, name: &str) -> Compiled {
        let frame = self.frame;
        let this = frame.local("this").or(frame.local("__closure"));
        let class = this.and_then(|this| this.die.value_type().target()).unwrap_or_else(Type::void);
        let is_in_lambda = class.name().ends_with("<lambda>");
        if name == "this" && is_in_lambda {
            return Err(Unfit::MayBeCaptured);
        }
        if let Some(local) = frame.local(name).or_else(|| frame.early_local(name)) {
            return self.variable(&local.die, &frame.module);
        }
        if let Some(enumerator) = frame.local_enumerator(name) {
            return self.constant(&enumerator);
        }
        if let Some(this) = this {
            let has = |name: &str| frame.reader.look_up_member(&Value::at(class.clone(), 0), name).is_some();
            if has(name) {
                let pointer = self.variable(&this.die, &frame.module)?;
                return self.member(pointer, name);
            }
            if is_in_lambda && [&format!("__{name}"), "this", "__this"].into_iter().any(has) {
                return Err(Unfit::MayBeCaptured);
            }
        }
        if let Some((die, module)) = frame.find(NameKind::Variable, name) {
            return self.variable(&die, &module);
        }
        let enumerator = frame.enumerator(name).ok_or_else(|| Unfit::UnknownName(name.into()))?;
        self.constant(&enumerator)
    }

    fn variable(&mut self, die: &Die, module: &Module) -> Compiled {
        if die.has_variable_length() {
            return Err(Unfit::NoFixedOffset);
        }
        let ty = die.value_type();
        match die.simple_location(module, &self.frame.scope) {
            Some(SimpleLocation::Static(at)) => self.code.mov(rax, at)?,
            Some(SimpleLocation::Relative(register, offset)) => {
                self.register(register)?;
                self.code.lea(rax, rax + offset)?;
            }
            Some(SimpleLocation::Register(register)) => {
                self.register(register)?;
                self.widen(&ty)?;
                return value(ty);
            }
            Some(SimpleLocation::Constant(bits)) => return self.constant(&Value::from_bits(ty, bits)),
            None => {
                return Err(Unfit::NoSimpleLocation { variable: die.name().unwrap_or_default() });
            }
        }
        address(ty)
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

    pub(super) fn dereference(&mut self, pointer: Operand) -> Compiled {
        address(self.load(pointer)?.target().ok_or(Unfit::NotScalar)?)
    }

    pub(super) fn member(&mut self, owner: Operand, name: &str) -> Compiled {
        let owner = if owner.ty.is_pointer() { self.dereference(owner)? } else { owner };
        let member = match self.frame.reader.look_up_member(&Value::at(owner.ty.clone(), 0), name) {
            Some(MemberMeaning::Static(qualified)) => return self.name(&qualified),
            Some(MemberMeaning::Field(Ok(member))) if !has_virtual_base(&owner.ty) => member,
            _ => return Err(Unfit::NoFixedOffset),
        };
        let offset = member.address().and_then(|offset| i32::try_from(offset).ok()).ok_or(Unfit::NoFixedOffset)?;
        if !owner.is_address {
            return Err(Unfit::StructInRegisters);
        }
        self.code.lea(rax, rax + offset)?;
        address(member.ty)
    }

    /// The offset and type of the member at a path such as `a.b`.
    fn layout(&self, owner: &Type, path: &str) -> Option<(i32, Type)> {
        if has_virtual_base(owner) {
            return None;
        }
        let member = self.frame.reader.nested_member(&Value::at(owner.clone(), 0), path)?;
        Some((i32::try_from(member.address()?).ok()?, member.ty))
    }

    pub(super) fn index(&mut self, container: &Expr, index: &Expr) -> Compiled {
        if self.scalar(index)?.is_float() {
            return Err(Unfit::NotScalar);
        }
        self.with_temporary(|compiler, slot| {
            compiler.code.mov(rsp + slot, rax)?;
            let container = compiler.operand(container)?;
            let element = if container.ty.record().is_some() {
                let element = compiler.vector(&container)?;
                compiler.code.cmp(rax, rsp + slot)?;
                compiler.code.jbe(compiler.bail)?;
                compiler.code.mov(rax, rcx)?;
                element
            } else {
                compiler.dereference(container)?.ty
            };
            compiler.code.mov(rcx, element.size().max(1))?;
            compiler.code.imul_2(rcx, rsp + slot)?;
            compiler.code.add(rax, rcx)?;
            address(element)
        })
    }

    pub(super) fn size(&mut self, owner: &Expr, only_whether_empty: bool) -> Compiled {
        let vector = self.operand(owner)?;
        self.vector(&vector)?;
        if !only_whether_empty {
            return value(Type::int(8, false));
        }
        self.convert(&Type::int(8, false), &Type::boolean())?;
        self.code.xor(eax, 1)?;
        value(Type::boolean())
    }

    /// From a vector's address: its first element in `rcx`, and its length in `rax`.
    fn vector(&mut self, vector: &Operand) -> Compiled<Type> {
        let candidates = bounds_of(&vector.ty);
        if !vector.is_address || candidates.is_empty() {
            return Err(Unfit::NotScalar);
        }
        let bounds = candidates
            .iter()
            .find(|bounds| self.layout(&vector.ty, bounds.begin).is_some())
            .ok_or(Unfit::NoFixedOffset)?;
        let (begin, pointer) = self.layout(&vector.ty, bounds.begin).ok_or(Unfit::NoFixedOffset)?;
        let (end, _) = self.layout(&vector.ty, bounds.end).ok_or(Unfit::NoFixedOffset)?;
        let Some(element) = pointer.target().filter(|element| element.size() > 0) else { return Err(Unfit::NotScalar) };
        self.code.mov(rcx, rax + begin)?;
        self.code.mov(rax, rax + end)?;
        self.code.sub(rax, rcx)?;
        self.code.jb(self.bail)?;
        self.with_temporary(|compiler, slot| {
            compiler.code.mov(rdx, element.size())?;
            compiler.code.mov(rsp + slot, rdx)?;
            compiler.code.xor(edx, edx)?;
            compiler.code.div(qword_ptr(rsp + slot))?;
            compiler.code.test(rdx, rdx)?;
            Ok(compiler.code.jnz(compiler.bail)?)
        })?;
        Ok(element)
    }
}

fn has_virtual_base(ty: &Type) -> bool {
    ty.fields().iter().any(|field| field.virtual_base.is_some() || (field.is_base && has_virtual_base(&field.ty.get())))
}
