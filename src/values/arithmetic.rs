//! C's arithmetic: promotions, conversions and operators.

use super::error::EvalError;
use super::floats::{self, Quad};
use super::reader::{Reader, Value};
use crate::model::InspectionError;
use crate::model::comparison_holds;
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use rustc_apfloat::Float;
use std::cmp::Ordering;

const INT_BYTES: u64 = 4;
const WIDEST_INTEGER_BYTES: u64 = size_of::<u128>() as u64;

/// An integer is held as the number it stands for, whatever its type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    /// One that only `unsigned __int128` can hold.
    Huge(u128),
    Float(Quad),
}

/// The type that a scalar has in arithmetic.
pub fn promoted(ty: &Type) -> Option<Type> {
    match ty.kind() {
        TypeKind::Float(_) => ty.plain_float(),
        TypeKind::Bool | TypeKind::Char { .. } | TypeKind::Int { .. } | TypeKind::Enum { .. }
            if ty.size() < INT_BYTES =>
        {
            Some(Type::int(INT_BYTES, true))
        }
        // An enum whose values all fit in `int` is promoted to that, though compilers store it unsigned.
        TypeKind::Enum { values, .. }
            if ty.size() == INT_BYTES && values.iter().all(|(_, value)| i32::try_from(*value).is_ok()) =>
        {
            Some(Type::int(INT_BYTES, true))
        }
        TypeKind::Char { signed } | TypeKind::Int { signed } | TypeKind::Enum { signed, .. }
            if ty.size() <= WIDEST_INTEGER_BYTES =>
        {
            Some(Type::int(ty.size(), *signed))
        }
        TypeKind::Pointer(_) => Some(Type::int(ty.size(), false)),
        _ => None,
    }
}

/// The usual arithmetic conversions.
pub fn common_type(left: &Type, right: &Type) -> Option<Type> {
    let rank = |ty: &Type| (ty.float_format(), ty.size(), matches!(ty.kind(), TypeKind::Int { signed: false }));
    [promoted(left)?, promoted(right)?].into_iter().max_by_key(rank)
}

/// How many of 128 bits a value of `size` bytes leaves over.
fn unused_bits(size: u64) -> u64 {
    128 - size.clamp(1, WIDEST_INTEGER_BYTES) * 8
}

pub(super) fn sign_extended(bits: u128, size: u64) -> i128 {
    (bits << unused_bits(size)) as i128 >> unused_bits(size)
}

impl Number {
    /// The integer that `ty` makes of the low end of `bits`.
    fn from_integer_bits(bits: u128, ty: &Type) -> Self {
        if ty.is_signed() {
            return Self::Int(sign_extended(bits, ty.size()));
        }
        let unused = unused_bits(ty.size());
        let number = bits << unused >> unused;
        i128::try_from(number).map_or(Self::Huge(number), Self::Int)
    }

    /// In two's complement, without any fraction.
    pub fn integer_bits(self) -> u128 {
        match self {
            Self::Int(value) => value as u128,
            Self::Huge(value) => value,
            Self::Float(value) if value.is_negative() => value.to_i128(128).value as u128,
            Self::Float(value) => value.to_u128(128).value,
        }
    }

    /// Equal for equal numbers, whatever their types.
    pub fn exact_bits(self) -> u128 {
        match self.converted(&Type::float(FloatFormat::Quad)) {
            Self::Float(value) if !value.is_zero() => value.to_bits(),
            _ => 0,
        }
    }

    pub fn is_true(self) -> bool {
        self != Self::Int(0) && self != Self::Float(Quad::ZERO)
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Float(value) => Self::Float(-value),
            whole => Self::Int(whole.integer_bits().wrapping_neg() as i128),
        }
    }

    /// As a cast to `ty` would leave it.
    pub fn converted(self, ty: &Type) -> Self {
        match (self, ty.kind()) {
            (_, TypeKind::Bool) => Self::Int(self.is_true().into()),
            (Self::Float(value), TypeKind::Float(format)) => Self::Float(floats::rounded(value, *format)),
            (Self::Int(value @ ..0), TypeKind::Float(format)) => {
                Self::Float(-floats::from_magnitude(value.unsigned_abs(), *format))
            }
            (_, TypeKind::Float(format)) => Self::Float(floats::from_magnitude(self.integer_bits(), *format)),
            _ => Self::from_integer_bits(self.integer_bits(), ty),
        }
    }

    /// The bits that it has as a `ty`.
    pub fn bits_as(self, ty: &Type) -> u128 {
        match (self.converted(ty), ty.float_format()) {
            (Self::Float(value), Some(format)) => floats::to_bits(value, format),
            (whole, _) => whole.integer_bits(),
        }
    }

    pub fn into_value(self, ty: Type) -> Value {
        let bits = self.bits_as(&ty);
        Value::from_bytes(ty, &bits.to_le_bytes())
    }

    /// For two numbers of one type.
    fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Float(left), Self::Float(right)) => left.partial_cmp(&right),
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            _ => Some(self.integer_bits().cmp(&other.integer_bits())),
        }
    }
}

impl Reader<'_> {
    pub fn number(&self, value: &Value) -> Result<Number, EvalError> {
        promoted(&value.ty).ok_or(EvalError::Unsupported)?;
        let bits = self.bits(value)?;
        Ok(match value.ty.kind() {
            TypeKind::Float(format) => Number::Float(floats::from_bits(bits, *format)),
            _ => Number::Int(bits as i128).converted(&value.ty),
        })
    }

    /// A bit-field is promoted by its width and not by its type, so `unsigned x : 3` counts as an `int`.
    pub(super) fn promoted_bit_field(&self, value: Value) -> Result<Value, EvalError> {
        const INT_BITS: u64 = INT_BYTES * 8;
        let (Some(width @ ..=INT_BITS), TypeKind::Int { signed } | TypeKind::Char { signed }) =
            (value.bit_width, value.ty.kind())
        else {
            return Ok(value);
        };
        Ok(self.number(&value)?.into_value(Type::int(INT_BYTES, *signed || width < INT_BITS)))
    }

    /// A binary operator on two scalars, other than `&&` and `||`.
    pub(super) fn apply(&self, operator: &str, left: &Value, right: &Value) -> Result<Value, EvalError> {
        let is_shift = matches!(operator, "<<" | ">>");
        let ty = if is_shift { promoted(&left.ty) } else { common_type(&left.ty, &right.ty) };
        let ty = ty.ok_or(EvalError::Unsupported)?;
        let left = self.number(left)?.converted(&ty);
        let right = if is_shift { self.number(right)? } else { self.number(right)?.converted(&ty) };
        if let Some(holds) = compared(operator, left.order(right)) {
            return Ok(holds);
        }
        let result = match (left, right, ty.float_format()) {
            (Number::Float(a), Number::Float(b), Some(format)) => {
                Number::Float(floats::apply(operator, a, b, format).ok_or(EvalError::Unsupported)?)
            }
            (Number::Float(_), ..) | (_, Number::Float(_), _) => return Err(EvalError::Unsupported),
            _ => Number::Int(integer(operator, left.integer_bits(), right.integer_bits(), &ty)? as i128),
        };
        Ok(result.into_value(ty))
    }
}

/// The result of a comparison operator, given how its operands are ordered.
pub(super) fn compared(operator: &str, order: Option<Ordering>) -> Option<Value> {
    comparison_holds(operator, order).map(Value::boolean)
}

fn integer(operator: &str, a: u128, b: u128, ty: &Type) -> Result<u128, EvalError> {
    Ok(match operator {
        "/" | "%" if b == 0 => return Err(InspectionError::DivisionByZero.into()),
        "<<" | ">>" if b >= u128::from(ty.size()) * 8 => {
            return Err(InspectionError::UndefinedShift { by: b as i128 }.into());
        }
        "/" if ty.is_signed() => (a as i128).wrapping_div(b as i128) as u128,
        "%" if ty.is_signed() => (a as i128).wrapping_rem(b as i128) as u128,
        ">>" if ty.is_signed() => (a as i128 >> b) as u128,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a / b,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a << b,
        ">>" => a >> b,
        _ => return Err(EvalError::Unsupported),
    })
}
