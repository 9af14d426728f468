//! C's arithmetic: promotions, conversions and operators.

use super::error::EvalError;
use super::reader::{Reader, Value};
use crate::model::InspectionError;
use crate::symbols::{Type, TypeKind};

/// Wider scalars are shown, but arithmetic on them is left to the debugger.
pub(super) const MAX_SCALAR_BYTES: u64 = size_of::<u64>() as u64;

/// An integer is held as the number it stands for, whatever its type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// The type that a scalar has in arithmetic.
pub fn promoted(ty: &Type) -> Option<Type> {
    match ty.kind() {
        TypeKind::Float => Some(Type::float(ty.size().min(MAX_SCALAR_BYTES))),
        TypeKind::Bool | TypeKind::Char { .. } | TypeKind::Int { .. } | TypeKind::Enum { .. } if ty.size() < 4 => {
            Some(Type::int(4, true))
        }
        // An enum whose values all fit in `int` is promoted to that, though compilers store it unsigned.
        TypeKind::Enum { values, .. }
            if ty.size() == 4 && values.iter().all(|(_, value)| i32::try_from(*value).is_ok()) =>
        {
            Some(Type::int(4, true))
        }
        TypeKind::Char { signed } | TypeKind::Int { signed } | TypeKind::Enum { signed, .. }
            if ty.size() <= MAX_SCALAR_BYTES =>
        {
            Some(Type::int(ty.size(), *signed))
        }
        TypeKind::Pointer(_) => Some(Type::int(ty.size(), false)),
        _ => None,
    }
}

/// The usual arithmetic conversions.
pub fn common_type(left: &Type, right: &Type) -> Option<Type> {
    let rank = |ty: &Type| (ty.is_float(), ty.size(), matches!(ty.kind(), TypeKind::Int { signed: false }));
    [promoted(left)?, promoted(right)?].into_iter().max_by_key(rank)
}

/// How many of 128 bits a value of `size` bytes leaves over.
fn unused_bits(size: u64) -> u64 {
    128 - size.clamp(1, 16) * 8
}

pub(super) fn sign_extended(bits: u128, size: u64) -> i128 {
    (bits << unused_bits(size)) as i128 >> unused_bits(size)
}

impl Number {
    pub fn is_true(self) -> bool {
        self != Self::Int(0) && self != Self::Float(0.0)
    }

    /// As a cast to `ty` would leave it.
    pub fn converted(self, ty: &Type) -> Self {
        let unused = unused_bits(ty.size());
        match (self, ty.kind()) {
            (_, TypeKind::Bool) => Self::Int(self.is_true().into()),
            (Self::Int(value), TypeKind::Float) if ty.size() == 4 => Self::Float((value as f32).into()),
            (Self::Int(value), TypeKind::Float) => Self::Float(value as f64),
            (Self::Float(value), TypeKind::Float) if ty.size() == 4 => Self::Float((value as f32).into()),
            (Self::Float(_), TypeKind::Float) => self,
            (Self::Float(value), _) => Self::Int(value as i128).converted(ty),
            (Self::Int(value), _) if ty.is_signed() => Self::Int(sign_extended(value as u128, ty.size())),
            (Self::Int(value), _) => Self::Int(((value as u128) << unused >> unused) as i128),
        }
    }

    pub fn into_value(self, ty: Type) -> Value {
        let bits = match self.converted(&ty) {
            Self::Int(value) => value as u128,
            Self::Float(value) if ty.size() == 4 => (value as f32).to_bits().into(),
            Self::Float(value) => value.to_bits().into(),
        };
        Value::from_bytes(ty, &bits.to_le_bytes())
    }
}

impl Reader<'_> {
    pub(super) fn float_from_bits(&self, bits: u128, size: u64) -> f64 {
        match size {
            4 => f32::from_bits(bits as u32).into(),
            8 => f64::from_bits(bits as u64),
            _ => self.platform.processor().map_or(f64::NAN, |processor| processor.long_double(bits)),
        }
    }

    pub fn number(&self, value: &Value) -> Result<Number, EvalError> {
        promoted(&value.ty).ok_or(EvalError::Unsupported)?;
        let bits = self.bits(value)?;
        Ok(match value.ty.kind() {
            TypeKind::Float => Number::Float(self.float_from_bits(bits, value.ty.size())),
            _ => Number::Int(bits as i128).converted(&value.ty),
        })
    }

    /// A binary operator on two scalars, other than `&&` and `||`.
    pub(super) fn apply(&self, operator: &str, left: &Value, right: &Value) -> Result<Value, EvalError> {
        let is_shift = matches!(operator, "<<" | ">>");
        let ty = if is_shift { promoted(&left.ty) } else { common_type(&left.ty, &right.ty) };
        let ty = ty.ok_or(EvalError::Unsupported)?;
        let left = self.number(left)?.converted(&ty);
        let right = if is_shift { self.number(right)? } else { self.number(right)?.converted(&ty) };
        let result = match (left, right) {
            (Number::Int(a), Number::Int(b)) => match integer(operator, a, b, ty.size())? {
                Some(number) => Some(Number::Int(number).into_value(ty)),
                None => compared(operator, a.partial_cmp(&b)),
            },
            (Number::Float(a), Number::Float(b)) => match float(operator, a, b) {
                Some(number) => Some(Number::Float(number).into_value(ty)),
                None => compared(operator, a.partial_cmp(&b)),
            },
            _ => None,
        };
        result.ok_or(EvalError::Unsupported)
    }
}

/// The result of a comparison operator, given how its operands are ordered.
pub(super) fn compared(operator: &str, order: Option<std::cmp::Ordering>) -> Option<Value> {
    let holds = match operator {
        "==" => order.is_some_and(|order| order.is_eq()),
        "!=" => order.is_none_or(|order| order.is_ne()),
        "<" => order.is_some_and(|order| order.is_lt()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">" => order.is_some_and(|order| order.is_gt()),
        ">=" => order.is_some_and(|order| order.is_ge()),
        _ => return None,
    };
    Some(Value::boolean(holds))
}

fn integer(operator: &str, a: i128, b: i128, size: u64) -> Result<Option<i128>, EvalError> {
    Ok(Some(match operator {
        "/" | "%" if b == 0 => return Err(InspectionError::DivisionByZero.into()),
        "<<" | ">>" if !(0..i128::from(size) * 8).contains(&b) => {
            return Err(InspectionError::UndefinedShift { by: b }.into());
        }
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a / b,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a.wrapping_shl(b as u32),
        ">>" => a >> b,
        _ => return Ok(None),
    }))
}

fn float(operator: &str, a: f64, b: f64) -> Option<f64> {
    match operator {
        "+" => Some(a + b),
        "-" => Some(a - b),
        "*" => Some(a * b),
        "/" => Some(a / b),
        _ => None,
    }
}
