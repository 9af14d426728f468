//! Members and elements.

use super::bindings::Bindings;
use super::classes::MemberMeaning;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::limits::Limits;
use super::printers::{Sequence, SequenceKind, View, has_printer};
use super::reader::{Reader, Value};
use crate::model::{InspectionError, Misspelling, text};

/// In the error for a key that a map lacks.
const KEYS_NAMED: usize = 4;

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
        let is_real = View::within(&owner).is_none();
        if is_real && let Some(meaning) = self.reader.look_up_member(&owner, name) {
            return meaning.value(name, self.bindings);
        }
        // As the debuggers do, `.` is taken for `->`.
        if is_real && owner.ty.is_pointer() {
            return self.member_behind(owner, name);
        }
        if let Some((_, Some(whole))) = self.reader.dynamic(&owner)
            && let Some(meaning) = self.reader.look_up_member(&whole, name)
        {
            return meaning.value(name, self.bindings);
        }
        // A visualiser that asked for its own type's view would never end.
        match if is_real && self.bindings.is_visualiser() { None } else { self.reader.view(&owner)? } {
            Some(View::Pointer { .. }) => return self.member_behind(owner, name),
            Some(View::Transparent(inner) | View::Styled(inner, _)) => return self.member(inner, name),
            Some(View::Described(description)) => {
                if let Some(child) = description.members.into_iter().find(|child| child.name == name) {
                    return Ok(child.value?);
                }
                if let Some(meaning) = description.meaning.filter(|meaning| meaning.ty.record().is_some()) {
                    let _nested = self.reader.descend()?;
                    return self.member(meaning, name);
                }
            }
            _ => {}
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

    fn member_behind(&self, pointer: Value, name: &str) -> EvalResult {
        let target = self.dereference(pointer)?;
        if target.ty.record().is_some() { self.member(target, name) } else { Err(EvalError::Unsupported) }
    }

    pub(super) fn index(&self, container: &Value, key: Value) -> EvalResult {
        let (container, view) = self.view_for_access(container, "operator[]")?;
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
            _ => self.dereference(self.binary("+", container, key)?),
        }
    }

    /// `m(row, column)` and `v(index)`.
    pub(super) fn coefficient(&self, matrix: &Value, indices: &[Value]) -> EvalResult {
        let sequence = self.view_for_access(matrix, "operator()")?.1.and_then(View::into_sequence);
        let sequence = sequence.ok_or(EvalError::Unsupported)?;
        let element = match (sequence.kind, indices) {
            (_, []) => return Err(EvalError::Unsupported),
            (SequenceKind::Map, [_, _, ..]) => {
                self.mapped_value(&sequence, &View::Tuple(indices.to_vec()).called("std::tuple"))?
            }
            (_, [first, rest @ ..]) => {
                let outer = self.index(matrix, first.clone())?;
                if !rest.is_empty() && !outer.ty.is_array() {
                    return Err(EvalError::Unsupported);
                }
                if rest.is_empty() { outer } else { self.coefficient(&outer, rest)? }
            }
        };
        // One index into a matrix counts its elements as they are stored, and gives no row.
        if element.ty.is_array() { Err(EvalError::Unsupported) } else { Ok(element) }
    }

    /// What the value stands for, and its view if that can stand in for `method`.
    pub(super) fn view_for_access(&self, container: &Value, method: &str) -> EvalResult<(Value, Option<View>)> {
        let (inner, view) = self.reader.unwrapped(container.clone())?;
        let Some(record) = container.ty.record() else { return Ok((inner, view)) };
        if !has_printer(record) {
            // A class that is shown as its base can have another idea of the method.
            let is_overridden = record.fields().iter().all(|field| field.is_base) && record.result_of(method).is_some();
            return Ok(if is_overridden { (container.clone(), None) } else { (inner, view) });
        }
        // Both debuggers can crash on a container whose base has no debug info, so that is not left to them.
        if view.is_none() {
            for part in self.reader.subobjects(container)? {
                if part.value.ty.record().is_some_and(|record| !record.is_complete) {
                    return Err(InspectionError::UndescribedType(part.value.ty.class_name()).into());
                }
            }
        }
        Ok((inner, view))
    }

    pub(super) fn nth(&self, sequence: &Sequence, index: i128) -> EvalResult {
        if let Ok(index) = u64::try_from(index)
            && let Some(element) = sequence.elements(self.reader, index).next()
        {
            return Ok(element?);
        }
        Err(InspectionError::IndexOutOfRange { index, size: sequence.count(self.reader)? }.into())
    }

    pub(super) fn mapped_value(&self, map: &Sequence, key: &Value) -> EvalResult {
        let Some(entry) = self.entry_with(map, key)? else {
            let show = |key: &Value, room| self.reader.show(key, Limits::within(room, 1)).to_string();
            let mut first_keys = Vec::new();
            for entry in map.elements(self.reader, 0).take(KEYS_NAMED + 1) {
                first_keys.push(show(&self.member(entry?, "first")?, 40));
            }
            let has_more = first_keys.len() > KEYS_NAMED;
            first_keys.truncate(KEYS_NAMED);
            return Err(InspectionError::NoKey { key: show(key, 80), first_keys, has_more }.into());
        };
        self.member(entry, "second")
    }
}
