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
#[derive(Clone)]
pub(super) struct Operand {
    pub ty: Type,
    pub is_address: bool,
    /// Against such text, a `char*` is compared by what it points to.
    pub is_literal: bool,
}

/// An operand that waits in a slot of the frame.
pub(super) struct Parked {
    pub operand: Operand,
    pub slot: i32,
}

pub(super) struct Compiler<'a> {
    pub code: &'a mut CodeAssembler,
    pub uses_floats: bool,
    pub frame: &'a FrameScope<'a>,
    pub bail: CodeLabel,
    /// Where the frame has the program's stack pointer, if it is on another stack.
    pub saved_sp: Option<i32>,
    /// In a condition, a comparison is false if it asks a map for a key that is not there.
    pub is_condition: bool,
    /// Where that leads, once it can happen.
    pub absent: Option<CodeLabel>,
    next_temporary: i32,
}

pub(super) fn fits_register(ty: &Type) -> bool {
    let is_scalar = promoted(ty).is_some() || matches!(ty.kind(), TypeKind::Reference(_));
    is_scalar && ty.size() <= 8 && ty.float_format() != Some(FloatFormat::Half)
}

pub(super) fn is_comparison(operator: &str) -> bool {
    matches!(operator, "==" | "!=" | "<" | "<=" | ">" | ">=")
}

pub(super) fn value(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: false, is_literal: false })
}

pub(super) fn address(ty: Type) -> Compiled {
    Ok(Operand { ty, is_address: true, is_literal: false })
}

impl<'a> Compiler<'a> {
    pub fn new(code: &'a mut CodeAssembler, frame: &'a FrameScope<'a>, bail: CodeLabel) -> Self {
        Self {
            code,
            uses_floats: false,
            frame,
            bail,
            saved_sp: None,
            is_condition: true,
            absent: None,
            next_temporary: TEMPORARIES.start,
        }
    }

    /// Leaves 0 or 1 in `rax`, and the zero flag to match.
    pub fn truth(&mut self, expression: &Expr) -> Compiled<()> {
        self.false_if_absent(|compiler| {
            let operand = compiler.operand(expression)?;
            let ty = compiler.load_for_truth(operand)?;
            compiler.convert(&ty, &Type::boolean())?;
            value(Type::boolean())
        })?;
        Ok(self.code.test(rax, rax)?)
    }

    pub(super) fn place(&mut self, label: &mut CodeLabel) -> Compiled<()> {
        self.code.set_label(label)?;
        Ok(self.code.zero_bytes()?)
    }

    fn false_if_absent(&mut self, work: impl FnOnce(&mut Self) -> Compiled) -> Compiled {
        let outer = self.absent.take();
        let result = work(self)?;
        if let Some(mut absent) = std::mem::replace(&mut self.absent, outer) {
            let mut done = self.code.create_label();
            self.code.jmp(done)?;
            self.place(&mut absent)?;
            self.code.xor(eax, eax)?;
            self.place(&mut done)?;
        }
        Ok(result)
    }

    /// Its slot is free again after the operand that it is part of.
    pub(super) fn park(&mut self, operand: Operand) -> Compiled<Parked> {
        Ok(Parked { operand, slot: self.keep(rax)? })
    }

    pub(super) fn parked(&mut self, expression: &Expr) -> Compiled<Parked> {
        let operand = self.operand(expression)?;
        let operand = self.unwrapped(operand)?;
        self.park(operand)
    }

    pub(super) fn fetch(&mut self, parked: &Parked) -> Compiled {
        self.code.mov(rax, rsp + parked.slot)?;
        Ok(parked.operand.clone())
    }

    /// Puts a register into a new slot.
    pub(super) fn keep(&mut self, register: AsmRegister64) -> Compiled<i32> {
        if self.next_temporary >= TEMPORARIES.end {
            return Err(Unfit::TooDeep);
        }
        self.next_temporary += 8;
        self.code.mov(rsp + (self.next_temporary - 8), register)?;
        Ok(self.next_temporary - 8)
    }

    /// The slots that `work` takes are free again afterwards.
    pub(super) fn with_slots<T>(&mut self, work: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        let first_free = self.next_temporary;
        let result = work(self);
        self.next_temporary = first_free;
        result
    }

    /// Leaves the value's bits as they would be in memory.
    pub fn column(&mut self, expression: &Expr) -> Compiled<Type> {
        self.is_condition = false;
        let operand = self.operand(expression)?;
        let operand = self.unwrapped(operand)?;
        if operand.ty.record().is_some() {
            return Err(Unfit::RecordsText);
        }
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

    /// One that the evaluator works out with no program.
    pub(super) fn known_constant(&mut self, expression: &Expr) -> Option<Compiled> {
        let known = Evaluator::new(self.frame).evaluate(expression).ok().filter(|known| known.address().is_none())?;
        Some(self.constant(&known))
    }

    pub(super) fn operand(&mut self, expression: &Expr) -> Compiled {
        self.with_slots(|compiler| compiler.operand_in_slots(expression))
    }

    fn operand_in_slots(&mut self, expression: &Expr) -> Compiled {
        let operand = match expression {
            Expr::Name(name) => self.name(name)?,
            Expr::Int(_) | Expr::Float(..) | Expr::Bool(_) | Expr::Char(_) | Expr::Null => {
                self.known_constant(expression).ok_or(Unfit::NotScalar)??
            }
            Expr::Text(bytes) => self.literal(bytes)?,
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
                self.place(&mut decided)?;
                value(Type::boolean())?
            }
            Expr::Binary(operator, left, right) if is_comparison(operator) => {
                self.false_if_absent(|compiler| compiler.binary(operator, left, right))?
            }
            Expr::Binary(operator, left, right) => self.binary(operator, left, right)?,
            Expr::Member(owner, name) => {
                let owner = self.operand(owner)?;
                self.member(owner, name)?
            }
            Expr::Index(container, index) => {
                let (container, index) = (self.parked(container)?, self.parked(index)?);
                self.index(&container, &index)?
            }
            Expr::Call(callee, arguments) => match &**callee {
                Expr::Member(owner, method) => self.method(owner, method, arguments)?,
                Expr::Name(name) if name == "sizeof" => self.known_constant(expression).ok_or(Unfit::NotScalar)??,
                Expr::Name(name) => self.text_function(name, arguments)?,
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
}
