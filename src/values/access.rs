//! Members, elements, and the calls that we can answer without running anything.

use super::arithmetic::Number;
use super::bindings::Bindings;
use super::classes::MemberMeaning;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::Expr;
use super::limits::Limits;
use super::printers::{Arrangement, Sequence, SequenceKind, View, has_printer};
use super::reader::{Reader, Value};
use crate::model::{InspectionError, Misspelling, text};
use crate::symbols::Type;

impl MemberMeaning {
    pub(super) fn value(self, name: &str, bindings: &dyn Bindings) -> EvalResult {
        match self {
            Self::Field(value) => Ok(value?),
            Self::Static(qualified) => match bindings.value_named(&qualified) {
                Err(EvalError::UnknownName(_)) => Err(EvalError::Unsupported),
                found => found,
            },
            Self::Ambiguous(candidates) => {
                Err(InspectionError::AmbiguousMember { name: name.into(), candidates }.into())
            }
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn member(&self, owner: Value, name: &str) -> EvalResult {
        if let Some(meaning) = self.reader.look_up_member(&owner, name) {
            return meaning.value(name, self.bindings);
        }
        // As the debuggers do, `.` is taken for `->`.
        if owner.ty.is_pointer() || matches!(self.reader.view(&owner)?, Some(View::Pointer { .. })) {
            let target = self.dereference(owner)?;
            return if target.ty.record().is_some() { self.member(target, name) } else { Err(EvalError::Unsupported) };
        }
        if let Some((_, Some(whole))) = self.reader.dynamic(&owner)
            && let Some(meaning) = self.reader.look_up_member(&whole, name)
        {
            return meaning.value(name, self.bindings);
        }
        let is_unread = |part: &Value| part.ty.record().is_some_and(|record| !record.is_complete);
        if is_unread(&owner)
            || self.reader.subobjects(&owner).is_ok_and(|all| all.iter().any(|own| is_unread(&own.value)))
        {
            return Err(EvalError::Unsupported);
        }
        let similar = text::nearest(name, Reader::member_names(&owner.ty));
        Err(EvalError::UnknownMember(Misspelling::Member {
            name: name.into(),
            type_name: owner.ty.name().into(),
            similar,
        }))
    }

    pub(super) fn index(&self, container: &Value, key: Value) -> EvalResult {
        let view = self.view_for_access(container)?;
        if let Some(View::Tuple(elements)) = &view {
            let index = self.integer(key)?;
            let element = usize::try_from(index).ok().and_then(|index| elements.get(index));
            return Ok(element.ok_or(InspectionError::NoTupleElement { index })?.clone());
        }
        // C code indexes past the declared end of an array on purpose, and so does one who hunts an overflow.
        let is_unchecked = container.ty.is_array() && container.address().is_some();
        match view.and_then(View::into_sequence) {
            Some(map) if map.kind == SequenceKind::Map => self.mapped_value(&map, &key),
            Some(sequence) if !is_unchecked => self.nth(&sequence, self.integer(key)?),
            _ => self.dereference(self.binary("+", container.clone(), key)?),
        }
    }

    /// Both debuggers can crash on a container whose base has no debug info, so that is not left to them.
    fn view_for_access(&self, container: &Value) -> EvalResult<Option<View>> {
        let view = self.reader.view(container)?;
        if view.is_none() && container.ty.record().is_some_and(has_printer) {
            for part in self.reader.subobjects(container)? {
                if part.value.ty.record().is_some_and(|record| !record.is_complete) {
                    return Err(InspectionError::UndescribedType(part.value.ty.class_name()).into());
                }
            }
        }
        Ok(view)
    }

    fn nth(&self, sequence: &Sequence, index: i128) -> EvalResult {
        if let Ok(index) = u64::try_from(index)
            && let Some(element) = sequence.elements(self.reader, index).next()
        {
            return Ok(element?);
        }
        Err(InspectionError::IndexOutOfRange { index, size: sequence.count(self.reader)? }.into())
    }

    fn last(&self, sequence: &Sequence) -> EvalResult {
        self.nth(sequence, sequence.count(self.reader)?.saturating_sub(1).into())
    }

    fn mapped_value(&self, map: &Sequence, key: &Value) -> EvalResult {
        let Some(entry) = self.entries_with(map, key, 1)?.pop() else {
            let key = self.reader.show(key, Limits::within(80, 1)).to_string();
            return Err(InspectionError::NoKey { key }.into());
        };
        self.member(entry, "second")
    }

    /// The first `most` entries of a map or set whose key equals `key`.
    fn entries_with(&self, sequence: &Sequence, key: &Value, most: usize) -> EvalResult<Vec<Value>> {
        let mut found = Vec::new();
        for entry in sequence.elements(self.reader, 0) {
            let entry = entry?;
            let own =
                if sequence.kind == SequenceKind::Map { self.member(entry.clone(), "first")? } else { entry.clone() };
            if self.reader.number(&self.binary("==", own, key.clone())?)?.is_true() {
                found.push(entry);
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    pub(super) fn call(&self, callee: &Expr, arguments: &[Expr]) -> EvalResult {
        match (callee, arguments) {
            (Expr::Name(name), _) => self.function(name, arguments),
            (Expr::Member(owner, method), []) => self.method(self.evaluate(owner)?, method, None),
            (Expr::Member(owner, method), [argument]) => {
                self.method(self.evaluate(owner)?, method, Some(self.evaluate(argument)?))
            }
            _ => Err(EvalError::Unsupported),
        }
    }

    fn function(&self, name: &str, arguments: &[Expr]) -> EvalResult {
        let text = |argument: &Expr| self.text(&self.evaluate(argument)?)?.ok_or(EvalError::Unsupported);
        match (name, arguments) {
            ("sizeof", [Expr::Text(literal)]) => Ok(self.size(literal.len() as u64 + 1)),
            ("sizeof", [operand]) => match self.evaluate(operand) {
                Ok(value) if value.ty.size() > 0 => Ok(self.size(value.ty.size())),
                _ => Err(EvalError::Unsupported),
            },
            ("strlen", [operand]) => Ok(self.size(text(operand)?.len() as u64)),
            ("strcmp", [left, right]) => {
                let order = text(left)?.cmp(&text(right)?);
                Ok(Number::Int(order as i128).into_value(Type::int(4, true)))
            }
            _ => Err(EvalError::Unsupported),
        }
    }

    fn method(&self, owner: Value, name: &str, argument: Option<Value>) -> EvalResult {
        let view = self.view_for_access(&owner)?.ok_or(EvalError::Unsupported)?;
        match (view, name, &argument) {
            (View::Optional(inner), "has_value", None) => Ok(Value::boolean(inner.is_some())),
            (View::Optional(_), "value", None) => self.dereference(owner),
            (View::Variant(index, Some(_)), "index", None) => Ok(self.size(index)),
            (View::Pointer { owners: Some(owners), .. }, "use_count", None) => {
                Ok(Number::Int(owners.into()).into_value(self.reader.long_type()))
            }
            (View::Pointer { owners: Some(owners), .. }, "expired", None) => Ok(Value::boolean(owners == 0)),
            (View::Pointer { .. }, "get", None) | (View::Transparent(_), "load" | "get", None) => self.operand(owner),
            (view, ..) => {
                let sequence = view.into_sequence().ok_or(EvalError::Unsupported)?;
                self.container_method(&owner, &sequence, name, argument)
            }
        }
    }

    fn container_method(&self, owner: &Value, sequence: &Sequence, name: &str, argument: Option<Value>) -> EvalResult {
        let is_keyed = matches!(sequence.kind, SequenceKind::Map | SequenceKind::Set);
        let is_stack = owner.ty.record().is_some_and(|record| record.standard.as_deref() == Some("stack"));
        match (name, argument) {
            ("size" | "length", None) => Ok(self.size(sequence.count(self.reader)?)),
            ("empty", None) => Ok(Value::boolean(sequence.count(self.reader)? == 0)),
            ("back", None) => self.last(sequence),
            ("top", None) if is_stack => self.last(sequence),
            ("front" | "top", None) => self.nth(sequence, 0),
            ("data" | "c_str", None) => match &sequence.arrangement {
                Arrangement::Contiguous(first) => self.operand(first.part(sequence.element.array(0), 0)),
                _ => Err(EvalError::Unsupported),
            },
            ("at", Some(key)) => self.index(owner, key),
            ("count", Some(key)) if is_keyed => {
                Ok(self.size(self.entries_with(sequence, &key, usize::MAX)?.len() as u64))
            }
            ("contains", Some(key)) if is_keyed => {
                Ok(Value::boolean(!self.entries_with(sequence, &key, 1)?.is_empty()))
            }
            _ => Err(EvalError::Unsupported),
        }
    }

    fn size(&self, count: u64) -> Value {
        Value::from_bits(self.reader.size_type(), count)
    }
}
