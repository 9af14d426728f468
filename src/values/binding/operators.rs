//! Unary and binary operators, and the mathematical functions that are as plain.

use super::binder::{Binder, Bound, Operand, WORD, value};
use super::conversions::fitted;
use crate::model::{Arithmetic, Term, Unfit};
use crate::platform::FloatFormat;
use crate::symbols::Type;
use crate::values::arithmetic::{common_type, compared, promoted};
use crate::values::classes::may_move_pointer;
use crate::values::expression::Expr;

fn arithmetic_of(ty: &Type) -> Arithmetic {
    if ty.is_float() {
        Arithmetic::Real
    } else if ty.is_signed() {
        Arithmetic::Signed
    } else {
        Arithmetic::Unsigned
    }
}

fn stride(pointer: &Type) -> u64 {
    pointer.target().map_or(1, |target| target.size().max(1))
}

fn negated(number: Term, ty: Type) -> Bound {
    if ty.is_float() {
        value(number.by(Arithmetic::Real, "*", (-1f64).to_bits()), ty)
    } else {
        fitted(Term::Number(0) - number, ty)
    }
}

impl Binder<'_> {
    pub(super) fn unary(&mut self, operator: char, operand: &Expr) -> Bound {
        if operator == '!' {
            return value(self.truth(operand)?.with("==", 0), Type::boolean());
        }
        let operand = self.operand(operand)?;
        match operator {
            '*' => return self.dereference(operand),
            '&' if operand.is_address => return value(operand.term, operand.ty.pointer(WORD)),
            '&' => return Err(Unfit::NotScalar),
            _ => {}
        }
        let Operand { term, ty, .. } = self.load(operand)?;
        let ty = promoted(&ty).ok_or(Unfit::NotScalar)?;
        match operator {
            '+' => value(term, ty),
            '-' => negated(term, ty),
            _ if ty.is_float() => Err(Unfit::NotScalar),
            _ => fitted(term.with("^", u64::MAX), ty),
        }
    }

    pub(super) fn binary(&mut self, operator: &'static str, left: &Expr, right: &Expr) -> Bound {
        let mut operand = |expression| {
            let operand = self.operand(expression)?;
            self.unwrapped(operand)
        };
        let (left, right) = (operand(left)?, operand(right)?);
        self.operate(operator, left, right)
    }

    pub(super) fn operate(&mut self, operator: &'static str, left: Operand, right: Operand) -> Bound {
        let is_comparison = compared(operator, None).is_some();
        if matches!(operator, "==" | "!=") && self.is_optional(&left) != self.is_optional(&right) {
            return self.optional_equality(operator, left, right);
        }
        if self.is_text(&left) || self.is_text(&right) {
            return if is_comparison { self.compare_text(operator, left, right) } else { Err(Unfit::NotScalar) };
        }
        let (left, right) = (self.load(left)?, self.load(right)?);
        if may_move_pointer(&left.ty, &right.ty) {
            return Err(Unfit::RelatedClasses);
        }
        if matches!(operator, "+" | "-") && (left.ty.is_pointer() || right.ty.is_pointer()) {
            return self.pointer_arithmetic(operator, left, right);
        }
        if matches!(operator, "<<" | ">>") {
            let ty = promoted(&left.ty).filter(|ty| !ty.is_float()).ok_or(Unfit::NotScalar)?;
            let distance = self.integer(right)?;
            let distance = distance.clone().provided(distance.with("<", ty.size() * u64::from(u8::BITS)));
            return fitted(left.term.by(arithmetic_of(&ty), operator, distance), ty);
        }
        let ty = common_type(&left.ty, &right.ty).ok_or(Unfit::NotScalar)?;
        let (left, mut right) = (self.convert(left, &ty)?.term, self.convert(right, &ty)?.term);
        if is_comparison {
            return value(left.by(arithmetic_of(&ty), operator, right), Type::boolean());
        }
        if ty.is_float() && !matches!(operator, "+" | "-" | "*" | "/") {
            return Err(Unfit::NotScalar);
        }
        if !ty.is_float() && matches!(operator, "/" | "%") {
            right = self.shared(right);
            // The least number divided by -1 traps too.
            let is_safe =
                if ty.is_signed() && ty.size() == WORD { (right.clone() + 1).with(">", 1) } else { right.clone() };
            right = right.provided(is_safe);
        }
        fitted(left.by(arithmetic_of(&ty), operator, right), ty)
    }

    fn pointer_arithmetic(&mut self, operator: &'static str, left: Operand, right: Operand) -> Bound {
        match (left.ty.is_pointer(), operator, right.ty.is_pointer()) {
            (true, "-", true) => {
                let distance = (left.term - right.term).by(Arithmetic::Signed, "/", stride(&left.ty));
                value(distance, self.frame.reader.long_type())
            }
            (true, _, false) => value(left.term.with(operator, self.integer(right)? * stride(&left.ty)), left.ty),
            (false, "+", true) => self.pointer_arithmetic(operator, right, left),
            _ => Err(Unfit::NotScalar),
        }
    }

    /// `None` for any other function.
    pub(super) fn mathematics(&mut self, name: &str, arguments: &[Operand]) -> Option<Bound> {
        match (name, arguments) {
            ("abs" | "labs" | "llabs" | "fabs" | "fabsf" | "isnan" | "isinf" | "isfinite", [number]) => {
                Some(self.of_magnitude(name, number.clone()))
            }
            ("min", [left, right]) => Some(self.second_if("<", left.clone(), right.clone())),
            ("max", [left, right]) => Some(self.second_if(">", left.clone(), right.clone())),
            _ => None,
        }
    }

    fn of_magnitude(&mut self, name: &str, number: Operand) -> Bound {
        let number = self.load(number)?;
        let ty = match promoted(&number.ty).filter(|_| !number.ty.is_pointer()).ok_or(Unfit::NotScalar)? {
            own if own.is_float() || matches!(name, "abs" | "labs" | "llabs") => own,
            _ => Type::float(FloatFormat::Double),
        };
        let number = self.convert(number, &ty)?.term;
        let number = self.shared(number);
        let arithmetic = arithmetic_of(&ty);
        // Zero less the number, since that also takes the sign off -0.0.
        let opposite = fitted(Term::Number(0).by(arithmetic, "-", number.clone()), ty.clone())?.term;
        let magnitude = number.clone().by(arithmetic, ">", 0).choosing(number.clone(), opposite);
        match name {
            "isnan" => value(number.clone().by(arithmetic, "!=", number), Type::boolean()),
            "isinf" => value(magnitude.by(arithmetic, ">", f64::MAX.to_bits()), Type::boolean()),
            "isfinite" => value(magnitude.by(arithmetic, "<=", f64::MAX.to_bits()), Type::boolean()),
            _ => value(magnitude, ty),
        }
    }

    fn second_if(&mut self, operator: &'static str, first: Operand, second: Operand) -> Bound {
        if [&first, &second].iter().any(|operand| promoted(&operand.ty).is_none() || operand.ty.is_pointer()) {
            return Err(Unfit::NotScalar);
        }
        let is_second = self.operate(operator, second.clone(), first.clone())?.term;
        let (first, second) = (self.load(first)?, self.load(second)?);
        let common = common_type(&first.ty, &second.ty).filter(|_| first.ty.name() != second.ty.name());
        let ty = common.unwrap_or(first.ty.clone());
        value(is_second.choosing(self.convert(second, &ty)?.term, self.convert(first, &ty)?.term), ty)
    }
}
