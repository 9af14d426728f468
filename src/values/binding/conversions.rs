//! Loads values, and converts them as C does.

use super::binder::{Binder, Bound, Operand, WORD, fits_term, value};
use crate::model::{Arithmetic, Conversion, Term, Unfit};
use crate::symbols::{Type, TypeKind};
use crate::values::classes::may_move_pointer;
use crate::values::evaluate::Evaluator;
use crate::values::expression::CastKind;
use crate::values::printers::Recipe;
use crate::values::reader::Value;

pub(super) fn has_virtual_base(ty: &Type) -> bool {
    ty.fields().iter().any(|field| field.virtual_base.is_some() || (field.is_base && has_virtual_base(&field.ty.get())))
}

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

    /// How far a `static_cast` from one class to another moves an address.
    pub(super) fn distance_between(&self, from: &Type, to: &Type) -> Bound<u64> {
        const MADE_UP: u64 = 1 << 32;
        let (from_pointer, to_pointer) = (from.pointer(WORD), to.pointer(WORD));
        if !may_move_pointer(&from_pointer, &to_pointer) {
            return Ok(0);
        }
        if has_virtual_base(from) || has_virtual_base(to) {
            return Err(Unfit::NoFixedOffset);
        }
        let moved =
            Evaluator::new(self.frame).converted(CastKind::Static, Value::from_bits(from_pointer, MADE_UP), to_pointer);
        let moved = moved.ok().and_then(|pointer| self.frame.reader.unsigned(&pointer).ok());
        Ok(moved.ok_or(Unfit::RelatedClasses)?.wrapping_sub(MADE_UP))
    }

    /// Takes a value, and adds no step.
    pub(super) fn convert(&mut self, from: Operand, to: &Type) -> Bound {
        let to = to.clone();
        match (from.ty.kind(), to.kind()) {
            (TypeKind::Pointer(own), TypeKind::Pointer(other)) => self.block(|binder| {
                let distance = binder.distance_between(&own.get(), &other.get())?;
                if distance == 0 {
                    return value(from.term.clone(), to.clone());
                }
                let pointer = binder.shared(from.term.clone());
                value(pointer.clone().choosing(pointer + distance, 0), to.clone())
            }),
            (TypeKind::Bool, TypeKind::Bool) if !matches!(from.term, Term::Load(..)) => Ok(from),
            // One that was never set can hold any byte.
            (TypeKind::Bool, TypeKind::Int { .. }) => value(from.term.with("!=", 0), to),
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
