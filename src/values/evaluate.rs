//! Evaluates expressions by reading memory. It never calls into the program, so `v[i]` and `m["key"]` work where the
//! program has no such member, and on core files.

use super::arithmetic::{Number, compared, promoted};
use super::bindings::Bindings;
use super::classes::may_move_pointer;
use super::error::EvalError;
use super::expression::{CastKind, Expr};
use super::floats;
use super::printers::View;
use super::reader::{Reader, Value};
use crate::model::InspectionError;
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use std::ops::Range;

const MAX_COMPARED_TEXT: usize = 1 << 20;
/// Most C strings end within this, so that the rest need not be read.
const SHORT_TEXT: usize = 256;

pub(super) type EvalResult<T = Value> = Result<T, EvalError>;

pub struct Evaluator<'a> {
    pub(super) bindings: &'a dyn Bindings,
    pub(super) reader: &'a Reader<'a>,
    alias: Option<(Expr, Value)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(bindings: &'a dyn Bindings) -> Self {
        Self { bindings, reader: bindings.reader(), alias: None }
    }

    /// Makes an expression stand for a given value wherever it appears.
    pub fn with_alias(self, alias: Option<(Expr, Value)>) -> Self {
        Self { alias, ..self }
    }

    pub fn evaluate(&self, expression: &Expr) -> EvalResult {
        if let Some((alias, value)) = &self.alias
            && alias == expression
        {
            return Ok(value.clone());
        }
        let data = self.reader.platform.data();
        let value = match expression {
            Expr::Name(name) => self.bindings.value_named(name)?,
            Expr::Int(literal) => {
                let (size, signed) = literal.size_and_sign(data.long_size);
                Value::from_bits(Type::int(size, signed), literal.value)
            }
            Expr::Float(digits, suffix) => self.float_literal(digits, *suffix)?,
            Expr::Bool(holds) => Value::boolean(*holds),
            Expr::Char(byte) => Value::from_bits(Type::character(1, data), (*byte).into()),
            Expr::Text(bytes) => Value::from_bytes(Type::character(1, data).array(bytes.len() as u64), bytes),
            Expr::Null => Value::from_bits(self.reader.pointer_type(&Type::void()), 0),
            Expr::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expr::Binary("&&", left, right) => Value::boolean(self.holds(left)? && self.holds(right)?),
            Expr::Binary("||", left, right) => Value::boolean(self.holds(left)? || self.holds(right)?),
            Expr::Binary(operator, left, right) => {
                self.binary(operator, self.evaluate(left)?, self.evaluate(right)?)?
            }
            Expr::Conditional(parts) => self.conditional(parts)?,
            Expr::Member(owner, name) => self.member(self.evaluate(owner)?, name)?,
            Expr::Index(container, key) => self.index(&self.evaluate(container)?, self.evaluate(key)?)?,
            Expr::Call(callee, arguments) => self.call(callee, arguments)?,
            Expr::Cast(kind, name, operand) => self.cast(*kind, name, operand)?,
            Expr::Assign(..) => return Err(EvalError::Unsupported),
            Expr::Range(_) => return Err(InspectionError::RangeAsOperand.into()),
        };
        Ok(self.reader.without_reference(value)?)
    }

    fn float_literal(&self, digits: &str, suffix: Option<char>) -> EvalResult {
        let ty = match suffix {
            Some('f') => Type::float(FloatFormat::Single),
            Some(_) => Type::long_double(self.reader.platform.data()),
            None => Type::float(FloatFormat::Double),
        };
        let number = ty.float_format().and_then(|format| floats::parse(digits, format));
        Ok(Number::Float(number.ok_or(EvalError::Unsupported)?).into_value(ty))
    }

    pub fn holds(&self, condition: &Expr) -> EvalResult<bool> {
        let value = self.evaluate(condition)?;
        if let Some(View::Optional(inner)) = self.reader.view(&value)? {
            return Ok(inner.is_some());
        }
        Ok(self.reader.number(&self.operand(value)?)?.is_true())
    }

    /// For `v[from..to]`: something to show, and which of its elements.
    pub fn range(&self, [container, from, to]: &[Expr; 3]) -> EvalResult<(Value, Range<u64>)> {
        let container = self.evaluate(container)?;
        let from = self.integer(self.evaluate(from)?)?;
        let to = self.integer(self.evaluate(to)?)?;
        if from < 0 || to < from {
            return Err(InspectionError::BadRange { from, to }.into());
        }
        let indices = from as u64..to as u64;
        if let Some(View::Sequence(_) | View::Text { .. }) = self.reader.view(&container)? {
            return Ok((container, indices));
        }
        let first = self.dereference(container)?;
        Ok((first.part(first.ty.array(indices.end), 0), indices))
    }

    /// For `target = source` on scalars in memory: the target, and the bytes to write there.
    pub fn assignment(&self, target: &Expr, source: &Expr) -> EvalResult<(Value, Vec<u8>)> {
        let target = self.evaluate(target)?;
        if promoted(&target.ty).is_none() || target.address().is_none() {
            return Err(EvalError::Unsupported);
        }
        let source = self.operand(self.evaluate(source)?)?;
        let converted = self.converted(CastKind::Static, source, target.ty.clone())?;
        let bytes = self.reader.bytes(&converted, target.ty.size() as usize)?;
        Ok((target, bytes))
    }

    /// Whether the value has elements or characters that can be paged.
    pub fn is_pageable(&self, value: &Value) -> bool {
        matches!(self.reader.view(value), Ok(Some(View::Sequence(_) | View::Text { .. })))
            || value.ty.target().is_some_and(|target| target.is_character())
    }

    /// The value as a scalar: arrays decay, and smart pointers and atomics give what they hold.
    pub(super) fn operand(&self, value: Value) -> EvalResult {
        if let TypeKind::Array(element, _) = value.ty.kind() {
            return self.pointer_to(&value.part(element.clone(), 0)).ok_or(EvalError::Unsupported);
        }
        match self.reader.view(&value)? {
            Some(View::Pointer { target, .. }) => self.pointer_to(&target).ok_or(EvalError::Unsupported),
            Some(View::Transparent(inner)) => Ok(inner),
            _ => self.reader.promoted_bit_field(value),
        }
    }

    pub(super) fn pointer_to(&self, target: &Value) -> Option<Value> {
        Some(Value::from_bits(self.reader.pointer_type(&target.ty), target.address()?))
    }

    pub(super) fn integer(&self, value: Value) -> EvalResult<i128> {
        match self.reader.number(&self.operand(value)?)? {
            Number::Int(number) => Ok(number),
            Number::Huge(_) | Number::Float(_) => Err(EvalError::Unsupported),
        }
    }

    pub(super) fn dereference(&self, value: Value) -> EvalResult {
        if let Some(View::Optional(inner)) = self.reader.view(&value)? {
            return Ok(inner.ok_or(InspectionError::EmptyOptional)?);
        }
        let pointer = self.operand(value)?;
        if !pointer.ty.is_pointer() {
            return Err(EvalError::Unsupported);
        }
        Ok(self.reader.follow(&pointer)?)
    }

    fn unary(&self, operator: char, operand: &Expr) -> EvalResult {
        match operator {
            '!' => return Ok(Value::boolean(!self.holds(operand)?)),
            '*' => return self.dereference(self.evaluate(operand)?),
            '&' => return Ok(self.pointer_to(&self.evaluate(operand)?).ok_or(InspectionError::NoAddress)?),
            _ => {}
        }
        let value = self.operand(self.evaluate(operand)?)?;
        let result = match (operator, self.reader.number(&value)?) {
            ('+', number) => number,
            ('-', number) => number.negated(),
            (_, Number::Float(_)) => return Err(EvalError::Unsupported),
            (_, number) => Number::Int(!number.integer_bits() as i128),
        };
        Ok(result.into_value(promoted(&value.ty).ok_or(EvalError::Unsupported)?))
    }

    /// The bytes of a narrow string of any kind, or `None` for other values.
    pub(super) fn text(&self, value: &Value) -> EvalResult<Option<Vec<u8>>> {
        if let Some(View::Text { first, length }) = self.reader.view(value)?
            && first.ty.size() == 1
        {
            return Ok(Some(self.reader.bytes(&first, (length as usize).min(MAX_COMPARED_TEXT))?));
        }
        if !value.ty.target().is_some_and(|target| target.is_character() && target.size() == 1) {
            return Ok(None);
        }
        let bytes = match (value.ty.kind(), value.address()) {
            (TypeKind::Array(..), None) => self.reader.bytes(value, value.ty.size() as usize)?,
            (TypeKind::Array(_, length), Some(address)) => {
                self.c_string(address, length.map_or(MAX_COMPARED_TEXT, |length| length as usize))?
            }
            _ => self.c_string(self.reader.unsigned(value)?, MAX_COMPARED_TEXT)?,
        };
        Ok(Some(bytes))
    }

    fn c_string(&self, address: u64, limit: usize) -> EvalResult<Vec<u8>> {
        self.reader.exactly(address, 1)?;
        let short = self.reader.c_string(address, limit.min(SHORT_TEXT));
        if short.len() < SHORT_TEXT {
            return Ok(short);
        }
        Ok(self.reader.c_string(address, limit.min(MAX_COMPARED_TEXT)))
    }

    pub(super) fn binary(&self, operator: &str, left: Value, right: Value) -> EvalResult {
        // Against a literal, a `char*` is compared by its text: comparing addresses would never be true.
        let is_text = |value: &Value| {
            matches!(self.reader.view(value), Ok(Some(View::Text { .. })))
                || (value.ty.is_array() && value.address().is_none())
        };
        if is_text(&left) || is_text(&right) {
            let (left, right) = self.text(&left)?.zip(self.text(&right)?).ok_or(EvalError::Unsupported)?;
            return compared(operator, Some(left.cmp(&right))).ok_or(EvalError::Unsupported);
        }
        let (left, right) = self.with_common_class(self.operand(left)?, self.operand(right)?)?;
        match (operator, stride(&left.ty), stride(&right.ty)) {
            ("-", Some(stride), Some(_)) => {
                let distance = self.integer(left)?.wrapping_sub(self.integer(right)?) / stride;
                Ok(Number::Int(distance).into_value(self.reader.long_type()))
            }
            ("+", Some(stride), None) => self.advanced(left, right, stride),
            ("-", Some(stride), None) => self.advanced(left, right, -stride),
            ("+", None, Some(stride)) => self.advanced(right, left, stride),
            _ => self.reader.apply(operator, &left, &right),
        }
    }

    fn advanced(&self, pointer: Value, steps: Value, stride: i128) -> EvalResult {
        let offset = self.integer(steps)?.wrapping_mul(stride);
        Ok(Number::Int(self.integer(pointer.clone())?.wrapping_add(offset)).into_value(pointer.ty))
    }

    /// Of pointers to a class and to its base, the first is converted before they are compared.
    fn with_common_class(&self, left: Value, right: Value) -> EvalResult<(Value, Value)> {
        if !may_move_pointer(&left.ty, &right.ty) {
            return Ok((left, right));
        }
        if left.ty.target().zip(right.ty.target()).is_some_and(|(own, other)| own.derives_from(&other)) {
            Ok((self.converted(CastKind::Static, left, right.ty.clone())?, right))
        } else {
            Ok((left.clone(), self.converted(CastKind::Static, right, left.ty)?))
        }
    }
}

/// For a pointer, how far adding one moves it.
fn stride(ty: &Type) -> Option<i128> {
    let TypeKind::Pointer(target) = ty.kind() else { return None };
    Some(target.get().size().max(1).into())
}
