//! `==` on whole objects, where it follows from their content.

use super::arithmetic::promoted;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::printers::{Sequence, SequenceKind, View};
use super::reader::Value;

impl Evaluator<'_> {
    /// As members or elements, of which arrays too are compared by their content.
    pub(super) fn are_equal(&self, left: &Value, right: &Value) -> EvalResult<bool> {
        if promoted(&left.ty).is_some()
            && promoted(&right.ty).is_some()
            && !left.ty.is_pointer()
            && let Ok(holds) = self.reader.apply("==", left, right)
        {
            return Ok(self.reader.unsigned(&holds)? != 0);
        }
        if left.ty.is_array()
            && right.ty.is_array()
            && left.ty.size() == right.ty.size()
            && let (Some(own), Some(others)) = (self.reader.sequence_of(left)?, self.reader.sequence_of(right)?)
        {
            return self.have_equal_elements(&own, &others);
        }
        self.truth(self.binary("==", left.clone(), right.clone())?)
    }

    pub(super) fn have_equal_content(
        &self,
        left: (Value, Option<View>),
        right: (Value, Option<View>),
    ) -> EvalResult<bool> {
        let parts = match (left, right) {
            ((_, Some(View::Optional(own))), (_, Some(View::Optional(others)))) => {
                (Vec::from_iter(own), Vec::from_iter(others))
            }
            ((_, Some(View::Optional(inner))), (plain, _)) | ((plain, _), (_, Some(View::Optional(inner)))) => {
                (Vec::from_iter(inner), vec![plain])
            }
            (
                (_, Some(View::Outcome { is_value, inner, .. })),
                (_, Some(View::Outcome { is_value: other_is, inner: other, .. })),
            ) => {
                return Ok(is_value == other_is && self.are_equal(&inner, &other)?);
            }
            ((_, Some(View::Outcome { is_value, inner, .. })), (plain, _))
            | ((plain, _), (_, Some(View::Outcome { is_value, inner, .. }))) => {
                return Ok(is_value && self.are_equal(&inner, &plain)?);
            }
            ((_, Some(View::Variant(index, own))), (_, Some(View::Variant(other_index, others)))) => {
                if index != other_index {
                    return Ok(false);
                }
                (Vec::from_iter(own), Vec::from_iter(others))
            }
            (left, right) => {
                match (left.1.clone().and_then(View::into_sequence), right.1.clone().and_then(View::into_sequence)) {
                    (Some(own), Some(others)) => return self.have_equal_elements(&own, &others),
                    _ => (self.compared_members(left)?, self.compared_members(right)?),
                }
            }
        };
        for (own, other) in parts.0.iter().zip(&parts.1) {
            if !self.are_equal(own, other)? {
                return Ok(false);
            }
        }
        Ok(parts.0.len() == parts.1.len())
    }

    /// A class's own `operator==` could do anything, and is left to the debugger.
    fn compared_members(&self, (object, view): (Value, Option<View>)) -> EvalResult<Vec<Value>> {
        let record = object.ty.record().ok_or(EvalError::Unsupported)?;
        match view {
            Some(View::Tuple(elements)) => Ok(elements),
            _ if record.standard.as_deref() == Some("pair") => {
                Ok(vec![self.member(object.clone(), "first")?, self.member(object, "second")?])
            }
            None if record.is_defaulted("operator==") => {
                let fields = record.fields().iter().filter(|field| !field.name.starts_with("_vptr"));
                fields.map(|field| Ok(self.reader.field(&object, field)?)).collect()
            }
            _ => Err(EvalError::Unsupported),
        }
    }

    fn have_equal_elements(&self, left: &Sequence, right: &Sequence) -> EvalResult<bool> {
        if left.count(self.reader)? != right.count(self.reader)? {
            return Ok(false);
        }
        for (own, other) in left.elements(self.reader, 0).zip(right.elements(self.reader, 0)) {
            if !self.are_equal(&own?, &other?)? {
                // Two hash tables that are equal can have their elements in different orders.
                let is_keyed = matches!(left.kind, SequenceKind::Map | SequenceKind::Set);
                return if is_keyed { self.have_same_entries(left, right) } else { Ok(false) };
            }
        }
        Ok(true)
    }

    fn have_same_entries(&self, left: &Sequence, right: &Sequence) -> EvalResult<bool> {
        let as_list = |keyed: &Sequence| Sequence { kind: SequenceKind::List, ..keyed.clone() };
        let (left, right) = (as_list(left), as_list(right));
        for entry in left.elements(self.reader, 0) {
            self.reader.check_time()?;
            let entry = entry?;
            if self.matches(&left, &entry, usize::MAX)?.len() != self.matches(&right, &entry, usize::MAX)?.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
