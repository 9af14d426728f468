//! Each kind of expression.

use super::binder::{Binder, Bound, fits_term, object, value};
use crate::model::{Term, Unfit};
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use crate::values::arithmetic::{common_type, compared};
use crate::values::conditional::is_same_scalar;
use crate::values::evaluate::Evaluator;
use crate::values::expression::{CastKind, Expr, TypeName};
use crate::values::frame::FrameScope;
use crate::values::reader::Value;

/// The term is 0 or 1.
pub fn bind_condition(frame: &FrameScope<'_>, condition: &Expr) -> Result<Term, Unfit> {
    Ok(Binder::whole(frame, true, |binder| value(binder.truth(condition)?, Type::boolean()))?.term)
}

impl Binder<'_> {
    pub(super) fn truth(&mut self, expression: &Expr) -> Bound<Term> {
        let truth = self.false_if_absent(|binder| {
            let operand = binder.operand(expression)?;
            let operand = binder.load_for_truth(operand)?;
            binder.convert(operand, &Type::boolean())
        });
        Ok(truth?.term)
    }

    fn false_if_absent(&mut self, bind: impl FnOnce(&mut Self) -> Bound) -> Bound {
        let result = self.block(bind)?;
        if !result.term.all().contains(&&Term::Absent) {
            return Ok(result);
        }
        value(Term::ZeroIfAbsent(result.term.into()), result.ty)
    }

    /// An operand that can be used many times, and is what it stands for if it is an atomic or the like.
    pub(super) fn settled(&mut self, expression: &Expr) -> Bound {
        let operand = self.operand(expression)?;
        let operand = self.unwrapped(operand)?;
        Ok(self.shared_operand(operand))
    }

    pub(super) fn constant(&self, constant: &Value) -> Bound {
        let (true, Ok(number)) = (fits_term(&constant.ty), self.frame.reader.number(constant)) else {
            return Err(Unfit::NotScalar);
        };
        let bits = if constant.ty.is_float() {
            number.bits_as(&Type::float(FloatFormat::Double))
        } else {
            number.integer_bits()
        };
        value(Term::Number(bits as u64), constant.ty.clone())
    }

    /// One that the evaluator works out with no program.
    pub(super) fn known_constant(&self, expression: &Expr) -> Option<Bound> {
        let known = Evaluator::new(self.frame).evaluate(expression).ok().filter(|known| known.address().is_none())?;
        Some(self.constant(&known))
    }

    pub(super) fn operand(&mut self, expression: &Expr) -> Bound {
        let operand = match expression {
            Expr::Name(name) => self.name(name)?,
            Expr::Int(_) | Expr::Float(..) | Expr::Bool(_) | Expr::Char(_) | Expr::Null => {
                self.known_constant(expression).ok_or(Unfit::NotScalar)??
            }
            Expr::Text(bytes) => {
                let ty = Type::character(1, self.frame.reader.platform.data()).array(bytes.len() as u64);
                object(Term::Text(bytes[..].into()), ty)?
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expr::Binary(operator @ ("&&" | "||"), left, right) => {
                let [left, right] = self.in_turn([&**left, &**right], Self::truth)?;
                value(
                    if *operator == "&&" { left.choosing(right, 0) } else { left.choosing(1, right) },
                    Type::boolean(),
                )?
            }
            Expr::Binary(operator, left, right) if compared(operator, None).is_some() => {
                self.false_if_absent(|binder| binder.binary(operator, left, right))?
            }
            Expr::Binary(operator, left, right) => self.binary(operator, left, right)?,
            Expr::Conditional(parts) => self.conditional(parts)?,
            Expr::Member(owner, name) => {
                let owner = self.operand(owner)?;
                self.member(owner, name)?
            }
            Expr::Index(container, index) => {
                let (container, index) = (self.settled(container)?, self.settled(index)?);
                self.index(container, index)?
            }
            Expr::Call(callee, arguments) => match &**callee {
                Expr::Member(owner, method) => self.method(owner, method, arguments)?,
                Expr::Name(name) if name == "sizeof" || name.contains("numeric_limits<") => {
                    let varies = |name| self.frame.local(name).is_some_and(|local| local.die.has_variable_length());
                    if arguments.iter().flat_map(Expr::names).any(varies) {
                        return Err(Unfit::NoFixedOffset);
                    }
                    self.known_constant(expression).ok_or(Unfit::NotScalar)??
                }
                Expr::Name(name) => self.function(name, arguments)?,
                _ => return Err(Unfit::Calls),
            },
            Expr::Cast(kind @ (CastKind::Static | CastKind::Reinterpret), name, operand) => {
                self.cast(*kind, name, operand)?
            }
            _ => return Err(Unfit::NotScalar),
        };
        if matches!(operand.ty.kind(), TypeKind::Reference(_)) { self.dereference(operand) } else { Ok(operand) }
    }

    fn conditional(&mut self, [test, then, otherwise]: &[Expr; 3]) -> Bound {
        let test = self.truth(test)?;
        let mut branch = |branch| {
            self.block(|binder| {
                let operand = binder.settled(branch)?;
                // As a pointer, a literal would no longer be compared by its text.
                if operand.ty.is_array() { Err(Unfit::NotScalar) } else { binder.load(operand) }
            })
        };
        let (then, otherwise) = (branch(then)?, branch(otherwise)?);
        let ty = match (then.ty.is_pointer(), otherwise.ty.is_pointer()) {
            (false, false) if is_same_scalar(&then.ty, &otherwise.ty) => then.ty.clone(),
            (false, false) => common_type(&then.ty, &otherwise.ty).ok_or(Unfit::NotScalar)?,
            (true, _) if otherwise.term == Term::Number(0) || then.ty.name() == otherwise.ty.name() => then.ty.clone(),
            (_, true) if then.term == Term::Number(0) => otherwise.ty.clone(),
            _ => return Err(Unfit::RelatedClasses),
        };
        let (then, otherwise) = (self.convert(then, &ty)?, self.convert(otherwise, &ty)?);
        value(test.choosing(then.term, otherwise.term), ty)
    }

    fn cast(&mut self, kind: CastKind, name: &TypeName, operand: &Expr) -> Bound {
        let to = Evaluator::new(self.frame).named_type(name).ok_or(Unfit::NotScalar)?;
        let from = self.operand(operand)?;
        if name.is_reference && from.is_address {
            let distance = if kind == CastKind::Static { self.distance_between(&from.ty, &to)? } else { 0 };
            return object(from.term + distance, to);
        }
        if name.is_reference || !fits_term(&to) {
            return Err(Unfit::NotScalar);
        }
        let from = self.load(from)?;
        if kind == CastKind::Reinterpret && from.ty.is_pointer() && to.is_pointer() {
            return value(from.term, to);
        }
        self.convert(from, &to)
    }
}
