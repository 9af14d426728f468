//! `test ? a : b`. The branch that is not taken has a say in the result's type, also if it has no value.

use super::arithmetic::{common_type, compared, promoted};
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::Expr;
use crate::model::{Error, InspectionError, Unreadable};
use crate::symbols::{Type, TypeKind};
use std::mem::discriminant;

impl Evaluator<'_> {
    pub(super) fn conditional(&self, [test, then, otherwise]: &[Expr; 3]) -> EvalResult {
        let (taken, other) = if self.holds(test)? { (then, otherwise) } else { (otherwise, then) };
        let value = self.evaluate(taken)?;
        if value.ty.is_pointer() || promoted(&value.ty).is_none() {
            return Ok(value);
        }
        let own = self.reader.promoted_bit_field(value.clone())?.ty;
        let other = match self.type_of(other) {
            Ok(ty) => ty,
            Err(EvalError::Failed(Error::Inspection(error))) if is_guarded(&error) => return Ok(value),
            // GDB gives the branch that is taken its own type.
            Err(EvalError::Unsupported) if !other.calls() => return Err(InspectionError::BranchOfUnknownType.into()),
            Err(error) => return Err(error),
        };
        match common_type(&own, &other) {
            Some(ty) if !is_same_scalar(&own, &other) => Ok(self.reader.number(&value)?.into_value(ty)),
            _ => Ok(value),
        }
    }

    fn type_of(&self, expression: &Expr) -> EvalResult<Type> {
        let error = match self.evaluate(expression) {
            Ok(value) => return Ok(self.reader.promoted_bit_field(value)?.ty),
            Err(error) => error,
        };
        let ty = match expression {
            Expr::Binary("&&" | "||", ..) | Expr::Unary('!', _) => Some(Type::boolean()),
            Expr::Binary(operator, ..) if compared(operator, None).is_some() => Some(Type::boolean()),
            Expr::Binary("<<" | ">>", operand, _) | Expr::Unary('+' | '-' | '~', operand) => {
                promoted(&self.type_of(operand)?)
            }
            Expr::Binary(_, left, right) => common_type(&self.type_of(left)?, &self.type_of(right)?),
            Expr::Conditional(parts) => common_type(&self.type_of(&parts[1])?, &self.type_of(&parts[2])?),
            Expr::Cast(_, name, _) => self.named_type(name),
            _ => None,
        };
        ty.ok_or(error)
    }
}

/// Whether the test is there to avoid it, as in `i < v.size() ? v[i] : -1`.
fn is_guarded(error: &InspectionError) -> bool {
    use InspectionError::{EmptyOptional, EndIterator, IndexOutOfRange, NoKey, NoValue, OtherAlternative};
    matches!(
        error,
        EmptyOptional
            | EndIterator
            | NoValue(_)
            | OtherAlternative(_)
            | IndexOutOfRange { .. }
            | NoKey { .. }
            | InspectionError::Unreadable(Unreadable::Address(_))
    )
}

/// Whatever typedefs and qualifiers they were reached through.
pub fn is_same_scalar(left: &Type, right: &Type) -> bool {
    let traits = |ty: &Type| (discriminant(ty.kind()), ty.size(), ty.is_signed(), ty.float_format());
    match (left.kind(), right.kind()) {
        (TypeKind::Enum { values, .. }, TypeKind::Enum { values: others, .. }) => values == others,
        _ => traits(left) == traits(right),
    }
}

/// Whether an argument needs no conversion.
pub fn is_exactly(argument: &Type, parameter: &Type) -> bool {
    match (argument.record(), argument.target().zip(parameter.target())) {
        (Some(_), _) => argument.is_same_class(parameter),
        (_, Some((own, wanted))) => is_exactly(&own, &wanted),
        _ => is_same_scalar(argument, parameter),
    }
}
