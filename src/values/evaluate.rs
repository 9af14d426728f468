//! Evaluates expressions by reading memory. It never calls into the program, so `v[i]` and `m["key"]` work where the
//! program has no such member, and on core files.

use super::arithmetic::{Number, compared, promoted};
use super::bindings::Bindings;
use super::constants::standard_constant;
use super::error::EvalError;
use super::expression::{CastKind, Expr};
use super::floats;
use super::limits::Limits;
use super::printers::{Arrangement, Sequence, SequenceKind, View};
use super::reader::{Reader, Value};
use crate::model::{Error, InspectionError};
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use std::ops::Range;

const MAX_MAPPED_ELEMENTS: u64 = 10_000;

pub(super) type EvalResult<T = Value> = Result<T, EvalError>;

pub struct Evaluator<'a> {
    pub(super) bindings: &'a dyn Bindings,
    pub(super) reader: &'a Reader<'a>,
    aliases: Vec<(Expr, Value)>,
    is_condition: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(bindings: &'a dyn Bindings) -> Self {
        Self { bindings, reader: bindings.reader(), aliases: Vec::new(), is_condition: false }
    }

    /// Makes an expression stand for a given value wherever it appears.
    pub fn with_alias(mut self, alias: Option<(Expr, Value)>) -> Self {
        self.aliases.extend(alias);
        self
    }

    /// Makes a comparison false if it asks a map for a key that it does not have.
    pub fn for_condition(self) -> Self {
        Self { is_condition: true, ..self }
    }

    pub fn evaluate(&self, expression: &Expr) -> EvalResult {
        let aliased = |part: &Expr| self.aliases.iter().find(|(alias, _)| alias == part);
        if let Some((_, value)) = aliased(expression) {
            return Ok(value.clone());
        }
        let _nested = self.reader.descend()?;
        if let Some(range) = leading_range(expression).filter(|range| aliased(range).is_none()) {
            return self.for_each(range, expression);
        }
        let data = self.reader.platform.data();
        let value = match expression {
            Expr::Name(name) => match self.bindings.value_named(name) {
                Err(error @ (EvalError::UnknownName(_) | EvalError::Unsupported)) => {
                    standard_constant(self.reader, name).ok_or(error)?
                }
                found => found?,
            },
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
            Expr::Binary(operator, left, right) => self.with_operands(operator, left, right)?,
            Expr::Conditional(parts) => self.conditional(parts)?,
            Expr::Member(owner, name) => self.member(self.evaluate(owner)?, name)?,
            Expr::Index(container, key) => self.index(&self.evaluate(container)?, self.evaluate(key)?)?,
            Expr::Call(callee, arguments) => self.call(callee, arguments)?,
            Expr::Cast(kind, name, operand) => self.cast(*kind, name, operand)?,
            Expr::Braced(name, members) => self.braced(name, members)?,
            Expr::Assign(..) | Expr::Type(_) => return Err(EvalError::Unsupported),
            Expr::Range(_) => return Err(InspectionError::RangeAsOperand.into()),
        };
        Ok(self.reader.without_reference(value)?)
    }

    fn with_operands(&self, operator: &str, left: &Expr, right: &Expr) -> EvalResult {
        match self.evaluate(left).and_then(|left| self.binary(operator, left, self.evaluate(right)?)) {
            Err(error) if self.is_condition && is_absent_key(&error) && compared(operator, None).is_some() => {
                Ok(Value::boolean(false))
            }
            result => result,
        }
    }

    /// `v[0..2].x`: the expression, with each element in the place of the range.
    fn for_each(&self, range: &Expr, expression: &Expr) -> EvalResult {
        let Expr::Range(parts) = range else { return Err(EvalError::Unsupported) };
        let (container, indices) = self.range(parts)?;
        let elements = self.reader.sequence_of(&container)?.ok_or(EvalError::Unsupported)?;
        let mut results = Vec::new();
        for element in elements.elements(self.reader, indices.start).take((indices.end - indices.start) as usize) {
            if results.len() as u64 == MAX_MAPPED_ELEMENTS {
                return Err(InspectionError::RangeTooLong { limit: MAX_MAPPED_ELEMENTS }.into());
            }
            let inner = Self { aliases: self.aliases.clone(), ..*self }.with_alias(Some((range.clone(), element?)));
            // No debugger knows ranges.
            results.push(inner.evaluate(expression).map_err(|error| match error {
                EvalError::Unsupported => InspectionError::RangeAsOperand.into(),
                other => other,
            })?);
        }
        let (length, element) = (results.len() as u64, results.first().map_or(Type::void(), |first| first.ty.clone()));
        let arrangement = Arrangement::indexed(move |_, index| Ok(results[index as usize].clone()));
        let ty = element.array(length);
        Ok(View::Sequence(Sequence { length: Some(length), element, arrangement, kind: SequenceKind::Fixed })
            .into_value(ty))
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
        match self.evaluate(condition) {
            Err(error) if self.is_condition && is_absent_key(&error) => Ok(false),
            value => self.truth(value?),
        }
    }

    pub(super) fn truth(&self, value: Value) -> EvalResult<bool> {
        let value = self.accessor(&value, "operator bool")?.unwrap_or(value);
        match self.reader.unwrapped(value)? {
            (_, Some(View::Optional(inner))) => Ok(inner.is_some()),
            (_, Some(View::Outcome { is_value, .. })) => Ok(is_value),
            (value, _) => Ok(self.reader.number(&self.operand(value)?)?.is_true()),
        }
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
        if self.reader.sequence_of(&container)?.is_some() {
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
        matches!(self.reader.sequence_of(value), Ok(Some(_)))
            || value.ty.target().is_some_and(|target| target.is_character())
    }

    /// The value as a scalar: arrays decay, and smart pointers and atomics give what they hold.
    pub(super) fn operand(&self, value: Value) -> EvalResult {
        let target = match self.reader.unwrapped(value)? {
            (_, Some(View::Pointer { target, .. })) => target,
            (_, Some(View::Iterator(position))) if position.is_in_array() && !position.is_reversed => position.target,
            (value, _) => match value.ty.kind() {
                TypeKind::Array(element, _) => value.part(element.clone(), 0),
                _ => return self.reader.promoted_bit_field(value),
            },
        };
        self.pointer_to(&target).ok_or(EvalError::Unsupported)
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
        let pointer = match self.reader.unwrapped(value)? {
            (_, Some(View::Optional(inner))) => return Ok(inner.ok_or(InspectionError::EmptyOptional)?),
            (_, Some(View::Outcome { is_value: true, inner, .. })) => return Ok(inner),
            (error, Some(View::Outcome { .. })) => {
                return Err(
                    InspectionError::NoValue(self.reader.show(&error, Limits::within(200, 2)).to_string()).into()
                );
            }
            (_, Some(View::Iterator(position))) if position.is_end => return Err(InspectionError::EndIterator.into()),
            (_, Some(View::Iterator(position))) => return Ok(position.target),
            (value, _) => self.operand(value)?,
        };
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

    pub(super) fn size(&self, count: u64) -> Value {
        Value::from_bits(self.reader.size_type(), count)
    }

    pub(super) fn int(&self, number: i128) -> Value {
        Number::Int(number).into_value(Type::int(size_of::<i32>() as u64, true))
    }
}

/// The `v[from..to]` that a chain of members, indices and methods begins with.
fn leading_range(expression: &Expr) -> Option<&Expr> {
    let inner = match expression {
        Expr::Member(inner, _) | Expr::Index(inner, _) | Expr::Call(inner, _) | Expr::Unary('*', inner) => inner,
        _ => return None,
    };
    if matches!(**inner, Expr::Range(_)) { Some(inner) } else { leading_range(inner) }
}

fn is_absent_key(error: &EvalError) -> bool {
    matches!(error, EvalError::Failed(Error::Inspection(InspectionError::NoKey { .. })))
}
