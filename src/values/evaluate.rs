//! Evaluates expressions by reading memory. It never calls into the program, so `v[i]` and `m["key"]` work where the
//! program has no such member, and on core files.

use super::arithmetic::{Number, common_type, compared, promoted};
use super::containers::View;
use super::expression::Expr;
use super::frame::FrameScope;
use super::reader::{Reader, Value};
use super::sequence::{Role, Sequence, Shape};
use crate::model::{Error, InspectionError, Misspelling, Unreadable, text};
use crate::symbols::{NameKind, Type, TypeKind};
use std::ops::Range;

const MAX_COMPARED_TEXT: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The debugger may be able to evaluate it.
    Unsupported,
    UnknownName(String),
    /// The debugger may still know it, as a method or a static member.
    UnknownMember(Misspelling),
    /// It has no value, for this reason.
    Failed(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<InspectionError> for Failure {
    fn from(error: InspectionError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Unreadable> for Failure {
    fn from(cause: Unreadable) -> Self {
        InspectionError::Unreadable(cause).into()
    }
}

type Outcome<T = Value> = Result<T, Failure>;

fn fail<T>(error: InspectionError) -> Outcome<T> {
    Err(error.into())
}

fn boolean(holds: bool) -> Value {
    Value::from_bits(Type::boolean(), holds.into())
}

fn size(count: u64) -> Value {
    Value::from_bits(Type::int(8, false), count)
}

/// A fundamental type, or one of the usual typedefs, by its name.
pub fn builtin_type(name: &str) -> Option<Type> {
    let name = name.trim_start_matches("std::");
    let has = |word: &str| name.split(' ').any(|own| own == word);
    if let Some(bits) = name.trim_start_matches('u').strip_prefix("int").and_then(|rest| rest.strip_suffix("_t")) {
        let size =
            if bits == "ptr" { 8 } else { bits.parse::<u64>().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8 };
        return Some(Type::int(size, !name.starts_with('u')));
    }
    Some(match name {
        "void" => Type::void(),
        "bool" => Type::boolean(),
        "char" => Type::character(1),
        "float" => Type::float(4),
        "double" => Type::float(8),
        "size_t" => Type::int(8, false),
        "ssize_t" | "ptrdiff_t" => Type::int(8, true),
        _ if !name.split(' ').all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word)) => {
            return None;
        }
        _ => Type::int(
            [("char", 1), ("short", 2), ("long", 8)]
                .into_iter()
                .find(|(word, _)| has(word))
                .map_or(4, |(_, size)| size),
            !has("unsigned"),
        ),
    })
}

pub struct Evaluator<'a> {
    frame: &'a FrameScope<'a>,
    reader: &'a Reader<'a>,
    alias: Option<(Expr, Value)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(frame: &'a FrameScope<'a>) -> Self {
        Self { frame, reader: frame.reader, alias: None }
    }

    /// Makes an expression stand for a given value wherever it appears.
    pub fn with_alias(self, alias: Option<(Expr, Value)>) -> Self {
        Self { alias, ..self }
    }

    pub fn evaluate(&self, expression: &Expr) -> Outcome {
        if let Some((_, value)) = self.alias.as_ref().filter(|(alias, _)| alias == expression) {
            return Ok(value.clone());
        }
        let value = match expression {
            Expr::Name(name) => self.frame.lookup(name)?,
            Expr::Int { value, size, signed } => Value::from_bits(Type::int(*size, *signed), *value),
            Expr::Float { value, size } => Number::Float(*value).into_value(Type::float(*size)),
            Expr::Bool(holds) => boolean(*holds),
            Expr::Char(byte) => Value::from_bits(Type::character(1), (*byte).into()),
            Expr::Text(bytes) => Value::from_bytes(Type::character(1).array(bytes.len() as u64), bytes),
            Expr::Null => Value::from_bits(Type::void().pointer(), 0),
            Expr::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expr::Binary("&&", left, right) => boolean(self.holds(left)? && self.holds(right)?),
            Expr::Binary("||", left, right) => boolean(self.holds(left)? || self.holds(right)?),
            Expr::Binary(operator, left, right) => {
                self.binary(operator, self.evaluate(left)?, self.evaluate(right)?)?
            }
            Expr::Conditional(parts) => self.conditional(parts)?,
            Expr::Member(owner, name) => self.member(self.evaluate(owner)?, name)?,
            Expr::Index(container, key) => self.index(&self.evaluate(container)?, self.evaluate(key)?)?,
            Expr::Call(callee, arguments) => self.call(callee, arguments)?,
            Expr::Cast(name, stars, operand) => self.cast(name, *stars, operand)?,
            Expr::Assign(..) => return Err(Failure::Unsupported),
            Expr::Range(_) => {
                return fail(InspectionError::RangeAsOperand);
            }
        };
        Ok(self.reader.without_reference(value)?)
    }

    pub fn holds(&self, condition: &Expr) -> Outcome<bool> {
        let value = self.evaluate(condition)?;
        match self.view(&value)? {
            Some(View::Optional(inner)) => Ok(inner.is_some()),
            _ => Ok(self.reader.number(&self.operand(value)?)?.is_true()),
        }
    }

    /// For `v[from..to]`: something to show, and which of its elements.
    pub fn range(&self, [container, from, to]: &[Expr; 3]) -> Outcome<(Value, Range<u64>)> {
        let (container, from, to) =
            (self.evaluate(container)?, self.integer(self.evaluate(from)?)?, self.integer(self.evaluate(to)?)?);
        if from < 0 || to < from {
            return fail(InspectionError::BadRange { from, to });
        }
        let shown = match self.view(&container)? {
            Some(View::Sequence(_) | View::Text { .. }) => container,
            _ => self.dereference(container).map(|first| first.part(first.ty.array(to as u64), 0))?,
        };
        Ok((shown, from as u64..to as u64))
    }

    /// For `target = source` on scalars in memory: the target, and the bytes to write there.
    pub fn assignment(&self, target: &Expr, source: &Expr) -> Outcome<(Value, Vec<u8>)> {
        let target = self.evaluate(target)?;
        if promoted(&target.ty).is_none() || target.address().is_none() || target.ty.size() > 8 {
            return Err(Failure::Unsupported);
        }
        let converted = self.reader.number(&self.operand(self.evaluate(source)?)?)?.into_value(target.ty.clone());
        let bytes = self.reader.bytes(&converted, target.ty.size() as usize)?;
        Ok((target, bytes))
    }

    /// Whether the value has elements or characters that can be paged.
    pub fn is_pageable(&self, value: &Value) -> bool {
        matches!(self.view(value), Ok(Some(View::Sequence(_) | View::Text { .. })))
            || value.ty.target().is_some_and(|target| matches!(target.kind(), TypeKind::Char { .. }))
    }

    fn view(&self, value: &Value) -> Outcome<Option<View>> {
        Ok(self.reader.view(value).transpose()?)
    }

    /// The value as a scalar: arrays decay, and smart pointers and atomics give what they hold.
    fn operand(&self, value: Value) -> Outcome {
        let pointer_to =
            |target: &Value| Ok(Value::from_bits(target.ty.pointer(), target.address().ok_or(Failure::Unsupported)?));
        match (value.ty.kind(), self.view(&value)?) {
            (TypeKind::Array(element, _), _) => pointer_to(&value.part(element.clone(), 0)),
            (_, Some(View::Pointer { target, .. })) => pointer_to(&target),
            (_, Some(View::Transparent(inner))) => Ok(inner),
            _ => Ok(value),
        }
    }

    fn integer(&self, value: Value) -> Outcome<i128> {
        if let Number::Int(number) = self.reader.number(&self.operand(value)?)? {
            Ok(number)
        } else {
            Err(Failure::Unsupported)
        }
    }

    fn dereference(&self, value: Value) -> Outcome {
        match self.view(&value)? {
            Some(View::Optional(inner)) => inner.map_or_else(|| fail(InspectionError::EmptyOptional), Ok),
            _ => match self.operand(value)? {
                pointer if matches!(pointer.ty.kind(), TypeKind::Pointer(_)) => Ok(self.reader.follow(&pointer)?),
                _ => Err(Failure::Unsupported),
            },
        }
    }

    fn unary(&self, operator: char, operand: &Expr) -> Outcome {
        if operator == '!' {
            return Ok(boolean(!self.holds(operand)?));
        }
        let value = self.evaluate(operand)?;
        match operator {
            '*' => return self.dereference(value),
            '&' => {
                return value.address().map_or_else(
                    || fail(InspectionError::NoAddress),
                    |address| Ok(Value::from_bits(value.ty.pointer(), address)),
                );
            }
            _ => {}
        }
        let value = self.operand(value)?;
        let result = match (operator, self.reader.number(&value)?) {
            ('+', number) => number,
            ('-', Number::Int(number)) => Number::Int(-number),
            ('-', Number::Float(number)) => Number::Float(-number),
            (_, Number::Int(number)) => Number::Int(!number),
            _ => return Err(Failure::Unsupported),
        };
        Ok(result.into_value(promoted(&value.ty).ok_or(Failure::Unsupported)?))
    }

    fn conditional(&self, [test, then, otherwise]: &[Expr; 3]) -> Outcome {
        let (taken, other) = if self.holds(test)? { (then, otherwise) } else { (otherwise, then) };
        let value = self.evaluate(taken)?;
        let is_pointer = matches!(value.ty.kind(), TypeKind::Pointer(_));
        match self
            .evaluate(other)
            .ok()
            .filter(|other| !is_pointer && other.ty.name() != value.ty.name())
            .and_then(|other| common_type(&value.ty, &other.ty))
        {
            Some(ty) => Ok(self.reader.number(&value)?.into_value(ty)),
            None => Ok(value),
        }
    }

    /// The bytes of a string of any kind, or `None` for other values.
    fn text(&self, value: &Value) -> Outcome<Option<Vec<u8>>> {
        let is_narrow = |ty: &Type| matches!(ty.kind(), TypeKind::Char { .. }) && ty.size() == 1;
        Ok(match (self.view(value)?, value.ty.kind(), value.address()) {
            (Some(View::Text { first, length }), ..) if first.ty.size() == 1 => {
                Some(self.reader.bytes(&first, (length as usize).min(MAX_COMPARED_TEXT))?)
            }
            _ if !value.ty.target().is_some_and(|target| is_narrow(&target)) => None,
            (_, TypeKind::Array(..), None) => Some(self.reader.bytes(value, value.ty.size() as usize)?),
            (_, TypeKind::Array(_, length), Some(address)) => {
                Some(self.c_string(address, length.map_or(MAX_COMPARED_TEXT, |length| length as usize))?)
            }
            _ => Some(self.c_string(self.reader.unsigned(value)?, MAX_COMPARED_TEXT)?),
        })
    }

    fn c_string(&self, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        self.reader.exactly(address, 1)?;
        let short = self.reader.c_string(address, limit.min(256));
        Ok(if short.len() < 256 { short } else { self.reader.c_string(address, limit.min(MAX_COMPARED_TEXT)) })
    }

    fn binary(&self, operator: &str, left: Value, right: Value) -> Outcome {
        // Against a literal, a `char*` is compared by its text: comparing addresses would never be true.
        let is_text = |value: &Value| {
            matches!(self.view(value), Ok(Some(View::Text { .. })))
                || (matches!(value.ty.kind(), TypeKind::Array(..)) && value.address().is_none())
        };
        if is_text(&left) || is_text(&right) {
            let (left, right) = self.text(&left)?.zip(self.text(&right)?).ok_or(Failure::Unsupported)?;
            return compared(operator, Some(left.cmp(&right))).ok_or(Failure::Unsupported);
        }
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        let stride = |value: &Value| {
            matches!(value.ty.kind(), TypeKind::Pointer(_))
                .then(|| i128::from(value.ty.target().map_or(1, |target| target.size().max(1))))
        };
        let (pointer, offset) = match (operator, stride(&left), stride(&right)) {
            ("-", Some(stride), Some(_)) => {
                return Ok(
                    Number::Int((self.integer(left)? - self.integer(right)?) / stride).into_value(Type::int(8, true))
                );
            }
            ("+", Some(stride), None) => (left, self.integer(right)?.wrapping_mul(stride)),
            ("-", Some(stride), None) => (left, self.integer(right)?.wrapping_mul(-stride)),
            ("+", None, Some(stride)) => (right, self.integer(left)?.wrapping_mul(stride)),
            _ => return self.reader.apply(operator, &left, &right),
        };
        Ok(Number::Int(self.integer(pointer.clone())?.wrapping_add(offset)).into_value(pointer.ty))
    }

    fn member(&self, owner: Value, name: &str) -> Outcome {
        if let Some(member) = self.reader.member(&owner, name) {
            return Ok(member?);
        }
        // As the debuggers do, `.` is taken for `->`.
        if matches!(owner.ty.kind(), TypeKind::Pointer(_)) || matches!(self.view(&owner)?, Some(View::Pointer { .. })) {
            let target = self.dereference(owner.clone())?;
            return if target.ty.record().is_some() { self.member(target, name) } else { Err(Failure::Unsupported) };
        }
        let whole = self.reader.dynamic(&owner).and_then(|(_, whole)| whole);
        if let Some(member) = whole.and_then(|whole| self.reader.member(&whole, name)) {
            return Ok(member?);
        }
        if !owner.ty.record().is_none_or(|record| record.is_complete) {
            return Err(Failure::Unsupported);
        }
        let similar = text::nearest(name, Reader::member_names(&owner.ty));
        Err(Failure::UnknownMember(Misspelling::Member {
            name: name.into(),
            type_name: owner.ty.name().into(),
            similar,
        }))
    }

    fn sequence(&self, container: &Value) -> Outcome<Option<Sequence>> {
        Ok(match self.view(container)? {
            Some(View::Sequence(sequence)) => Some(sequence),
            Some(View::Text { first, length }) => Some(Sequence {
                length: Some(length),
                element: first.ty.clone(),
                shape: Shape::Contiguous(first),
                role: Role::List,
            }),
            _ => None,
        })
    }

    fn nth(&self, sequence: &Sequence, index: i128) -> Outcome {
        match u64::try_from(index).ok().and_then(|index| sequence.elements(self.reader, index).next()) {
            Some(element) => Ok(element?),
            None => fail(InspectionError::IndexOutOfRange { index, size: sequence.count(self.reader)? }),
        }
    }

    /// The entries of a map or set whose key equals `key`.
    fn matches(&self, sequence: &Sequence, key: &Value, most: usize) -> Outcome<Vec<Value>> {
        let mut found = Vec::new();
        for entry in sequence.elements(self.reader, 0) {
            let entry = entry?;
            let own = if sequence.role == Role::Map { self.member(entry.clone(), "first")? } else { entry.clone() };
            found.extend(self.reader.number(&self.binary("==", own, key.clone())?)?.is_true().then_some(entry));
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    fn index(&self, container: &Value, key: Value) -> Outcome {
        if let Some(View::Tuple(elements)) = self.view(container)? {
            let index = self.integer(key)?;
            return usize::try_from(index)
                .ok()
                .and_then(|index| elements.get(index).cloned())
                .map_or_else(|| fail(InspectionError::NoTupleElement { index }), Ok);
        }
        match self.sequence(container)? {
            Some(map) if map.role == Role::Map => match self.matches(&map, &key, 1)?.pop() {
                Some(entry) => self.member(entry, "second"),
                None => fail(InspectionError::NoKey {
                    key: self.reader.show(&key, super::Limits::within(80, 1)).to_string(),
                }),
            },
            // C code indexes past the declared end of an array on purpose, and so does one who hunts an overflow.
            Some(sequence) if !matches!(container.ty.kind(), TypeKind::Array(..)) || container.address().is_none() => {
                self.nth(&sequence, self.integer(key)?)
            }
            _ => self.dereference(self.binary("+", container.clone(), key)?),
        }
    }

    fn call(&self, callee: &Expr, arguments: &[Expr]) -> Outcome {
        let text = |argument: &Expr| self.text(&self.evaluate(argument)?)?.ok_or(Failure::Unsupported);
        match (callee, arguments) {
            (Expr::Name(name), [operand]) if name == "sizeof" => {
                match self.evaluate(operand).map_err(|_| Failure::Unsupported)?.ty.size() {
                    0 => Err(Failure::Unsupported),
                    bytes => Ok(size(bytes)),
                }
            }
            (Expr::Name(name), [operand]) if name == "strlen" => Ok(size(text(operand)?.len() as u64)),
            (Expr::Name(name), [left, right]) if name == "strcmp" => {
                Ok(Number::Int(text(left)?.cmp(&text(right)?) as i128).into_value(Type::int(4, true)))
            }
            (Expr::Member(owner, method), [] | [_]) => self.method(
                self.evaluate(owner)?,
                method,
                arguments.first().map(|argument| self.evaluate(argument)).transpose()?,
            ),
            _ => Err(Failure::Unsupported),
        }
    }

    fn method(&self, owner: Value, name: &str, argument: Option<Value>) -> Outcome {
        if let Some(sequence) = self.sequence(&owner)? {
            let is_keyed = matches!(sequence.role, Role::Map | Role::Set);
            let last = || self.nth(&sequence, i128::from(sequence.count(self.reader)?.max(1)) - 1);
            let is_stack = owner.ty.record().is_some_and(|record| record.standard.as_deref() == Some("stack"));
            return match (name, argument, &sequence.shape) {
                ("size" | "length", None, _) => Ok(size(sequence.count(self.reader)?)),
                ("empty", None, _) => Ok(boolean(sequence.count(self.reader)? == 0)),
                ("back", None, _) => last(),
                ("top", None, _) if is_stack => last(),
                ("front" | "top", None, _) => self.nth(&sequence, 0),
                ("data" | "c_str", None, Shape::Contiguous(first)) => {
                    self.operand(first.part(sequence.element.array(0), 0))
                }
                ("at", Some(key), _) => self.index(&owner, key),
                ("count", Some(key), _) if is_keyed => {
                    Ok(size(self.matches(&sequence, &key, usize::MAX)?.len() as u64))
                }
                ("contains", Some(key), _) if is_keyed => Ok(boolean(!self.matches(&sequence, &key, 1)?.is_empty())),
                _ => Err(Failure::Unsupported),
            };
        }
        match (self.view(&owner)?, name, argument) {
            (Some(View::Optional(inner)), "has_value", None) => Ok(boolean(inner.is_some())),
            (Some(View::Optional(_)), "value", None) => self.dereference(owner),
            (Some(View::Variant(index, Some(_))), "index", None) => Ok(size(index)),
            (Some(View::Pointer { owners: Some(owners), .. }), "use_count", None) => {
                Ok(Number::Int(owners.into()).into_value(Type::int(8, true)))
            }
            (Some(View::Pointer { owners: Some(owners), .. }), "expired", None) => Ok(boolean(owners == 0)),
            (Some(View::Pointer { .. }), "get", None) | (Some(View::Transparent(_)), "load" | "get", None) => {
                self.operand(owner)
            }
            _ => Err(Failure::Unsupported),
        }
    }

    fn cast(&self, name: &str, stars: usize, operand: &Expr) -> Outcome {
        let base = builtin_type(name)
            .or_else(|| Some(Type::of(Some(&self.frame.find(NameKind::Type, name)?.0))))
            .ok_or(Failure::Unsupported)?;
        let (ty, value) = ((0..stars).fold(base, |ty, _| ty.pointer()), self.operand(self.evaluate(operand)?)?);
        // A cast between classes may have to move the pointer.
        let is_derived = |ty: &Type| {
            ty.target().is_some_and(|target| {
                target.record().is_some_and(|record| {
                    record
                        .fields()
                        .iter()
                        .any(|field| field.is_base && (field.offset != 0 || field.virtual_slot.is_some()))
                })
            })
        };
        let between_classes =
            [&ty, &value.ty].iter().all(|ty| ty.target().is_some_and(|target| target.record().is_some()));
        if promoted(&ty).is_none() || ty.size() > 8 || (between_classes && (is_derived(&ty) || is_derived(&value.ty))) {
            return Err(Failure::Unsupported);
        }
        Ok(self.reader.number(&value)?.into_value(ty))
    }
}
