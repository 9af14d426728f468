//! C's arithmetic: promotions, conversions and operators.

use super::evaluate::Failure;
use super::reader::{Reader, Value};
use crate::model::InspectionError;
use crate::symbols::{Type, TypeKind};

/// An integer is held as the number it stands for, whatever its type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// The type that a scalar has in arithmetic.
pub fn promoted(ty: &Type) -> Option<Type> {
    match ty.kind() {
        TypeKind::Float => Some(Type::float(ty.size().min(8))),
        TypeKind::Bool | TypeKind::Char { .. } | TypeKind::Int { .. } | TypeKind::Enum { .. } if ty.size() < 4 => {
            Some(Type::int(4, true))
        }
        // An enum whose values all fit in `int` is promoted to that, though compilers store it unsigned.
        TypeKind::Enum { values, .. }
            if ty.size() == 4 && values.iter().all(|(_, value)| i32::try_from(*value).is_ok()) =>
        {
            Some(Type::int(4, true))
        }
        TypeKind::Char { signed } | TypeKind::Int { signed } | TypeKind::Enum { signed, .. } if ty.size() <= 8 => {
            Some(Type::int(ty.size(), *signed))
        }
        TypeKind::Pointer(_) => Some(Type::int(8, false)),
        _ => None,
    }
}

/// The usual arithmetic conversions.
pub fn common_type(left: &Type, right: &Type) -> Option<Type> {
    let rank = |ty: &Type| {
        (matches!(ty.kind(), TypeKind::Float), ty.size(), matches!(ty.kind(), TypeKind::Int { signed: false }))
    };
    [promoted(left)?, promoted(right)?].into_iter().max_by_key(rank)
}

impl Number {
    pub fn float_from_bits(bits: u128, size: u64) -> f64 {
        match size {
            4 => f32::from_bits(bits as u32).into(),
            8 => f64::from_bits(bits as u64),
            // x87's 80 bits: a sign, 15 bits of exponent, and a mantissa with its leading one.
            _ => {
                let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
                let size = match exponent {
                    0x7fff if mantissa << 1 != 0 => f64::NAN,
                    0x7fff => f64::INFINITY,
                    _ => mantissa as f64 / 2f64.powi(63) * 2f64.powi(exponent - 16383),
                };
                if bits >> 79 & 1 == 1 { -size } else { size }
            }
        }
    }

    pub fn is_true(self) -> bool {
        self != Self::Int(0) && self != Self::Float(0.0)
    }

    /// As a cast to `ty` would leave it.
    pub fn converted(self, ty: &Type) -> Self {
        let unused = 128 - ty.size().clamp(1, 16) * 8;
        match (self, ty.kind()) {
            (_, TypeKind::Bool) => Self::Int(self.is_true().into()),
            (Self::Int(value), TypeKind::Float) if ty.size() == 4 => Self::Float((value as f32).into()),
            (Self::Int(value), TypeKind::Float) => Self::Float(value as f64),
            (Self::Float(value), TypeKind::Float) if ty.size() == 4 => Self::Float((value as f32).into()),
            (Self::Float(_), TypeKind::Float) => self,
            (Self::Float(value), _) => Self::Int(value as i128).converted(ty),
            (
                Self::Int(value),
                TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Enum { signed: true, .. },
            ) => Self::Int(value << unused >> unused),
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
    pub fn number(&self, value: &Value) -> Result<Number, Failure> {
        promoted(&value.ty).ok_or(Failure::Unsupported)?;
        let bits = self.bits(value)?;
        Ok(match value.ty.kind() {
            TypeKind::Float => Number::Float(Number::float_from_bits(bits, value.ty.size())),
            _ => Number::Int(bits as i128).converted(&value.ty),
        })
    }

    /// A binary operator on two scalars, other than `&&` and `||`.
    pub(super) fn apply(&self, operator: &str, left: &Value, right: &Value) -> Result<Value, Failure> {
        let is_shift = matches!(operator, "<<" | ">>");
        let ty =
            if is_shift { promoted(&left.ty) } else { common_type(&left.ty, &right.ty) }.ok_or(Failure::Unsupported)?;
        let (a, b) = (self.number(left)?.converted(&ty), self.number(right)?);
        let (order, result) = match (a, if is_shift { b } else { b.converted(&ty) }) {
            (Number::Int(a), Number::Int(b)) => {
                (a.partial_cmp(&b), integer(operator, a, b, ty.size())?.map(Number::Int))
            }
            (Number::Float(a), Number::Float(b)) => (a.partial_cmp(&b), float(operator, a, b).map(Number::Float)),
            _ => return Err(Failure::Unsupported),
        };
        result.map(|number| number.into_value(ty)).or_else(|| compared(operator, order)).ok_or(Failure::Unsupported)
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
    Some(Value::from_bits(Type::boolean(), holds.into()))
}

fn integer(operator: &str, a: i128, b: i128, size: u64) -> Result<Option<i128>, Failure> {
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
