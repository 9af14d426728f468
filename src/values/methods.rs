//! The methods that follow from an object's view, and that therefore need none of the program's code.

use super::arithmetic::Number;
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::expression::{CastKind, TypeName};
use super::printers::{Arrangement, Position, Sequence, SequenceKind, Time, View};
use super::reader::Value;

const SEARCHES: [&str; 13] = [
    "find",
    "rfind",
    "contains",
    "compare",
    "starts_with",
    "ends_with",
    "startsWith",
    "endsWith",
    "indexOf",
    "find_first_of",
    "find_first_not_of",
    "find_last_of",
    "find_last_not_of",
];

impl Evaluator<'_> {
    /// The result of a method without arguments, if the object's printer has said what it is.
    pub(super) fn accessor(&self, owner: &Value, name: &str) -> EvalResult<Option<Value>> {
        let _nested = self.reader.descend()?;
        match self.reader.view(owner)? {
            Some(View::Described(description)) => {
                Ok(description.accessors.into_iter().find(|(own, _)| own == name).map(|(_, result)| result))
            }
            Some(View::Transparent(inner) | View::Styled(inner, _)) => self.accessor(&inner, name),
            _ => Ok(None),
        }
    }

    pub(super) fn method(&self, owner: Value, name: &str, arguments: &[Value]) -> EvalResult {
        if let Some(result) = self.reader.intrinsic(&owner, name, arguments) {
            return result;
        }
        match (self.accessor(&owner, name)?, arguments) {
            (Some(result), []) => return Ok(result),
            (Some(repeated), [index]) => return self.index(&repeated, index.clone()),
            _ => {}
        }
        if let (Some(View::Transparent(inner)), "load" | "get", []) = (self.reader.view(&owner)?, name, arguments) {
            return Ok(inner);
        }
        let (inner, view) = self.view_for_access(&owner, name)?;
        if let Some(wanted) = name.strip_prefix("get<").and_then(|rest| rest.strip_suffix('>')) {
            return self.content_as(inner, wanted);
        }
        match (view.ok_or(EvalError::Unsupported)?, name, arguments) {
            (View::Optional(_) | View::Outcome { .. }, "has_value" | "ok", []) => {
                Ok(Value::boolean(self.truth(inner)?))
            }
            (View::Optional(_) | View::Outcome { .. }, "value" | "get", []) => self.dereference(inner),
            (View::Optional(Some(value)) | View::Outcome { is_value: true, inner: value, .. }, "value_or", [_]) => {
                Ok(value)
            }
            (View::Optional(_) | View::Outcome { .. }, "value_or", [otherwise]) => {
                self.as_first_argument(&inner, otherwise)
            }
            (View::Outcome { is_value: false, inner: error, .. }, "error" | "status", []) => Ok(error),
            (View::Variant(index, Some(_)), "index" | "which", []) => Ok(self.size(index)),
            (View::Variant(_, held), "valueless_by_exception", []) => Ok(Value::boolean(held.is_none())),
            (View::Pointer { owners: Some(owners), .. }, "use_count", []) => {
                Ok(Number::Int(owners.into()).into_value(self.reader.long_type()))
            }
            (View::Pointer { owners: Some(owners), .. }, "expired", []) => Ok(Value::boolean(owners == 0)),
            (View::Pointer { .. }, "get" | "data", []) => self.operand(inner),
            (View::Time(Time { count, clock: None, .. }), "count", []) => Ok(count),
            (View::Time(time @ Time { clock: Some(_), .. }), "time_since_epoch", []) => {
                Ok(Time { clock: None, ..time }.into_value())
            }
            (View::Text { first, length }, "substr", [] | [_] | [_, _]) => {
                self.substring(&inner, &first, length, arguments)
            }
            (View::Text { .. }, _, [sought] | [sought, _]) if SEARCHES.contains(&name) => {
                self.search(&inner, name, sought, arguments.get(1))
            }
            // A part of a string has no NUL at its end.
            (View::Text { .. }, "c_str", []) if inner.address().is_none() => Ok(inner),
            (view, ..) => {
                let sequence = view.into_sequence().ok_or(EvalError::Unsupported)?;
                self.container_method(&inner, &sequence, name, arguments)
            }
        }
    }

    fn content_as(&self, content: Value, type_name: &str) -> EvalResult {
        if type_name == "std::string" {
            return Ok(self.reader.made_text(&self.narrow_text(&content)?));
        }
        let ty = TypeName::parse(type_name).and_then(|name| self.named_type(&name)).ok_or(EvalError::Unsupported)?;
        if content.ty.is_pointer() {
            Err(EvalError::Unsupported)
        } else {
            self.converted(CastKind::Static, content, ty)
        }
    }

    /// `value`, converted to the type that `holder` is a template of.
    fn as_first_argument(&self, holder: &Value, value: &Value) -> EvalResult {
        match holder.ty.record().and_then(|record| record.type_arguments().first()) {
            Some(ty) if ty.record().is_none() => {
                self.converted(CastKind::Static, self.operand(value.clone())?, ty.clone())
            }
            Some(ty) if ty.is_same_class(&value.ty) => Ok(value.clone()),
            _ => Ok(self.reader.made_text(&self.narrow_text(value)?)),
        }
    }

    fn container_method(&self, owner: &Value, sequence: &Sequence, name: &str, arguments: &[Value]) -> EvalResult {
        let reader = self.reader;
        let is_list = matches!(sequence.kind, SequenceKind::List | SequenceKind::Fixed);
        let adaptor = owner.ty.record().and_then(|record| record.standard.as_deref());
        let last = || self.nth(sequence, sequence.count(reader)?.saturating_sub(1).into());
        let at = |index| Position::within(reader, sequence, index)?.ok_or(EvalError::Unsupported);
        let before = |position: Position| position.reversed(reader)?.ok_or(EvalError::Unsupported);
        let position = match (name, arguments) {
            ("size" | "length" | "count", []) => return Ok(self.size(sequence.count(reader)?)),
            ("empty" | "isEmpty", []) => return Ok(Value::boolean(sequence.count_up_to(reader, 1)? == 0)),
            ("front", []) => return self.nth(sequence, 0),
            ("back", []) => return last(),
            ("first", []) if is_list => return self.nth(sequence, 0),
            ("last", []) if is_list => return last(),
            ("top", []) if adaptor == Some("priority_queue") => return self.nth(sequence, 0),
            ("top", []) if adaptor == Some("stack") => return last(),
            ("data" | "c_str" | "constData", []) => {
                let Arrangement::Contiguous(first) = &sequence.arrangement else { return Err(EvalError::Unsupported) };
                return self.pointer_to(&first.part(sequence.element.clone(), 0)).ok_or(EvalError::Unsupported);
            }
            ("at" | "value" | "test" | "Get", [key]) => return self.index(owner, key.clone()),
            ("at" | "coeff", _) => return self.coefficient(owner, arguments),
            ("count", [key]) => return Ok(self.size(self.matches(sequence, key, usize::MAX)?.len() as u64)),
            ("contains", [key]) => return Ok(Value::boolean(self.entry_with(sequence, key)?.is_some())),
            ("find", [key]) => match self.matches(sequence, key, 1)?.pop() {
                Some((index, _)) => at(index)?,
                None => Position::end_of(reader, sequence)?,
            },
            ("begin" | "cbegin", []) => at(0)?,
            ("end" | "cend", []) => Position::end_of(reader, sequence)?,
            ("rbegin" | "crbegin", []) => before(Position::end_of(reader, sequence)?)?,
            ("rend" | "crend", []) => Position { is_end: true, ..before(at(0)?)? },
            _ => return Err(EvalError::Unsupported),
        };
        Ok(position.into_value())
    }
}
