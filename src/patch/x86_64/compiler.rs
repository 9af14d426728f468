//! Expressions as x86-64 code, with the meaning that `values::Evaluator` gives them.
//!
//! A value is in `rax`: an integer extended to 64 bits as its type says, or the bits of a `double`. Wherever the
//! evaluator would fail, the code bails out, so that the evaluator gets to say why.

use super::stack_frame::TEMPORARIES;
use crate::model::Unfit;
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use crate::values::expression::{CastKind, Expr, TypeName};
use crate::values::{Evaluator, FrameScope, Value, builtin_type, promoted};
use iced_x86::code_asm::*;

pub(super) type Compiled<T = Operand> = Result<T, Unfit>;

impl From<IcedError> for Unfit {
    fn from(error: IcedError) -> Self {
        Self::Assembler(error.to_string())
    }
}

/// What `rax` holds: an object's address, or its value.
pub(super) struct Operand {
    pub ty: Type,
    pub is_address: bool,
}

pub(super) struct Compiler<'a> {
    pub code: &'a mut CodeAssembler,
    pub uses_floats: bool,
    pub frame: &'a FrameScope<'a>,
    pub bail: CodeLabel,
    /// Where the frame has the program's stack pointer, if it is on another stack.
    pub saved_sp: Option<i32>,
    next_temporary: i32,
}

pub(super) fn fits_register(ty: &Type) -> bool {
    let is_scalar = promoted(ty).is_some() || matches!(ty.kind(), TypeKind::Reference(_));
    is_scalar && ty.size() <= 8 && ty.float_format() != Some(FloatFormat::Half)
}

pub(super) fn value(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: false })
}

pub(super) fn address(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: true })
}

impl<'a> Compiler<'a> {
    pub fn new(code: &'a mut CodeAssembler, frame: &'a FrameScope<'a>, bail: CodeLabel) -> Self {
        Self { code, uses_floats: false, frame, bail, saved_sp: None, next_temporary: TEMPORARIES.start }
    }

    /// Leaves 0 or 1 in `rax`, and the zero flag to match.
    pub fn truth(&mut self, expression: &Expr) -> Compiled<()> {
        let ty = self.scalar(expression)?;
        self.convert(&ty, &Type::boolean())?;
        Ok(self.code.test(rax, rax)?)
    }

    /// Leaves the value's bits as they would be in memory.
    pub fn column(&mut self, expression: &Expr) -> Compiled<Type> {
        let operand = self.operand(expression)?;
        if operand.ty.is_array() || operand.ty.target().is_some_and(|target| target.is_character()) {
            return Err(Unfit::RecordsText);
        }
        let ty = self.load(operand)?;
        if ty.is_float() && ty.size() == 4 {
            self.code.movq(xmm0, rax)?;
            self.code.cvtsd2ss(xmm0, xmm0)?;
            self.code.movd(eax, xmm0)?;
        }
        Ok(ty)
    }

    pub(super) fn scalar(&mut self, expression: &Expr) -> Compiled<Type> {
        let operand = self.operand(expression)?;
        self.load(operand)
    }

    pub(super) fn constant(&mut self, constant: &Value) -> Compiled {
        let (true, Ok(number)) = (fits_register(&constant.ty), self.frame.reader.number(constant)) else {
            return Err(Unfit::NotScalar);
        };
        self.uses_floats |= constant.ty.is_float();
        let bits = if constant.ty.is_float() {
            number.bits_as(&Type::float(FloatFormat::Double))
        } else {
            number.integer_bits()
        };
        self.code.mov(rax, bits as u64)?;
        value(constant.ty.clone())
    }

    pub(super) fn operand(&mut self, expression: &Expr) -> Compiled {
        let operand = match expression {
            Expr::Name(name) => self.name(name)?,
            Expr::Int(_) | Expr::Float(..) | Expr::Bool(_) | Expr::Char(_) | Expr::Null => {
                let Ok(literal) = Evaluator::new(self.frame).evaluate(expression) else {
                    return Err(Unfit::NotScalar);
                };
                self.constant(&literal)?
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expr::Binary(operator @ ("&&" | "||"), left, right) => {
                let mut decided = self.code.create_label();
                self.truth(left)?;
                if *operator == "&&" {
                    self.code.jz(decided)?
                } else {
                    self.code.jnz(decided)?
                }
                self.truth(right)?;
                self.code.set_label(&mut decided)?;
                self.code.nop()?;
                value(Type::boolean())?
            }
            Expr::Binary(operator, left, right) => self.binary(operator, left, right)?,
            Expr::Member(owner, name) => {
                let owner = self.operand(owner)?;
                self.member(owner, name)?
            }
            Expr::Index(container, index) => self.index(container, index)?,
            Expr::Call(callee, arguments) => match (&**callee, &arguments[..]) {
                (Expr::Member(owner, method), []) if method == "size" || method == "empty" => {
                    self.size(owner, method == "empty")?
                }
                _ => return Err(Unfit::Calls),
            },
            Expr::Cast(CastKind::Static, TypeName { words, stars: 0, is_reference: false }, operand) => {
                let Some(to) = builtin_type(words, self.frame.reader.platform).filter(fits_register) else {
                    return Err(Unfit::NotScalar);
                };
                let from = self.scalar(operand)?;
                self.convert(&from, &to)?;
                value(to)?
            }
            _ => return Err(Unfit::NotScalar),
        };
        if matches!(operand.ty.kind(), TypeKind::Reference(_)) { self.dereference(operand) } else { Ok(operand) }
    }

    pub(super) fn with_temporary<T>(&mut self, work: impl FnOnce(&mut Self, i32) -> Compiled<T>) -> Compiled<T> {
        if self.next_temporary >= TEMPORARIES.end {
            return Err(Unfit::TooDeep);
        }
        let slot = self.next_temporary;
        self.next_temporary += 8;
        let result = work(self, slot);
        self.next_temporary = slot;
        result
    }
}
