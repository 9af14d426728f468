//! Loads values, and converts them as C does.

use super::binder::{Binder, Bound, Operand, WORD, fits_term, value};
use crate::model::{Arithmetic, Conversion, Term, Unfit};
use crate::symbols::{Type, TypeKind};
use crate::values::printers::Recipe;

fn is_single(ty: &Type) -> bool {
    ty.is_float() && ty.size() < WORD
}

/// From the type's own bits, in the low end of the term.
pub(super) fn widened(bits: Term, ty: &Type) -> Term {
    if is_single(ty) { bits.converted(Conversion::FromSingle) } else { bits.extended(ty.size(), ty.is_signed()) }
}

/// The bits that a value has in memory or in a register.
pub(super) fn own_bits(value: Term, ty: &Type) -> Term {
    if is_single(ty) { value.converted(Conversion::ToSingle) } else { value }
}

/// The result of an operation, as `ty` can hold it.
pub(super) fn fitted(result: Term, ty: Type) -> Bound {
    value(widened(own_bits(result, &ty), &ty), ty)
}

impl Binder<'_> {
    pub(super) fn load(&mut self, operand: Operand) -> Bound {
        let operand = self.unwrapped(operand)?;
        if let Some(Recipe::Pointer(target, ty)) = self.recipe(&operand) {
            return value(self.applied(&target, operand), ty.pointer(WORD));
        }
        match operand.ty.kind() {
            TypeKind::Array(element, _) if operand.is_address => value(operand.term, element.pointer(WORD)),
            _ if !fits_term(&operand.ty) => Err(Unfit::NotScalar),
            _ if !operand.is_address => Ok(operand),
            _ => value(widened(operand.term.load(operand.ty.size() as u8), &operand.ty), operand.ty),
        }
    }

    pub(super) fn integer(&mut self, operand: Operand) -> Bound<Term> {
        let loaded = self.load(operand)?;
        if loaded.ty.is_float() { Err(Unfit::NotScalar) } else { Ok(self.shared(loaded.term)) }
    }

    /// Takes a value, and adds no step.
    pub(super) fn convert(&mut self, from: Operand, to: &Type) -> Bound {
        let to = to.clone();
        match (from.ty.kind(), to.kind()) {
            (TypeKind::Bool, TypeKind::Bool) if !matches!(from.term, Term::Load(..)) => Ok(from),
            (TypeKind::Float(_), TypeKind::Bool) => value(from.term.by(Arithmetic::Real, "!=", 0), to),
            (_, TypeKind::Bool) => value(from.term.with("!=", 0), to),
            (TypeKind::Float(_), TypeKind::Float(_)) if from.ty.size() <= to.size() => value(from.term, to),
            (TypeKind::Float(_), TypeKind::Float(_)) => fitted(from.term, to),
            (TypeKind::Float(_), _) => fitted(from.term.converted(Conversion::DoubleToInteger), to),
            (_, TypeKind::Float(_)) => self.block(|binder| {
                let mut integer = from.term;
                if !from.ty.is_signed() && from.ty.size() == WORD {
                    integer = binder.shared(integer);
                    integer = integer.clone().provided(integer.by(Arithmetic::Signed, ">=", 0));
                }
                let conversion = if is_single(&to) { Conversion::IntegerToSingle } else { Conversion::IntegerToDouble };
                value(widened(integer.converted(conversion), &to), to)
            }),
            _ if from.ty.size() <= to.size() && from.ty.is_signed() == to.is_signed() => value(from.term, to),
            _ => fitted(from.term, to),
        }
    }
}
