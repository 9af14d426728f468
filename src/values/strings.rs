//! Strings of every kind and width in expressions: their characters, operators and const members.

use super::arithmetic::{Number, compared};
use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::printers::View;
use super::reader::Value;
use crate::model::InspectionError;
use crate::symbols::{Type, TypeKind, little_endian};

const MAX_TEXT_BYTES: u64 = 16 << 20;
/// Most C strings end within this, so that the rest need not be read.
const SHORT_TEXT: usize = 256;

pub(super) struct Characters {
    width: usize,
    bytes: Vec<u8>,
}

impl Characters {
    pub fn length(&self) -> usize {
        self.bytes.len() / self.width
    }

    pub fn units(&self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator {
        self.bytes.chunks_exact(self.width).map(|unit| little_endian(unit) as u32)
    }

    /// A narrow text is taken for UTF-8. `None` for two wide ones that differ.
    fn widened(self, width: usize) -> Option<Self> {
        if width <= self.width || self.width != 1 {
            return (width == self.width).then_some(self);
        }
        let text = String::from_utf8_lossy(&self.bytes);
        let bytes = match width {
            2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
        };
        Some(Self { width, bytes })
    }

    fn has_at(&self, index: usize, part: &Self) -> bool {
        self.bytes.get(index * self.width..).is_some_and(|rest| rest.starts_with(&part.bytes))
    }

    pub fn into_narrow(self) -> Option<Vec<u8>> {
        (self.width == 1).then_some(self.bytes)
    }
}

impl Evaluator<'_> {
    /// `None` for a value that is no string.
    pub(super) fn characters(&self, value: &Value) -> EvalResult<Option<Characters>> {
        let (value, view) = self.reader.unwrapped(value.clone())?;
        if let Some(View::Text { first, length }) = view {
            let size = length.saturating_mul(first.ty.size());
            if size > MAX_TEXT_BYTES {
                return Err(InspectionError::TextTooLong { limit: MAX_TEXT_BYTES }.into());
            }
            let bytes = self.reader.bytes(&first, size as usize)?;
            return Ok(Some(Characters { width: first.ty.size().max(1) as usize, bytes }));
        }
        if !value.ty.target().is_some_and(|target| target.is_character() && target.size() == 1) {
            return Ok(None);
        }
        let bytes = match (value.ty.kind(), value.address()) {
            (TypeKind::Array(..), None) => self.reader.bytes(&value, value.ty.size() as usize)?,
            (TypeKind::Array(_, length), Some(address)) => self.c_string(address, length.unwrap_or(u64::MAX))?,
            _ => self.c_string(self.reader.unsigned(&value)?, u64::MAX)?,
        };
        Ok(Some(Characters { width: 1, bytes }))
    }

    /// The bytes of a narrow string of any kind.
    pub fn narrow_text(&self, value: &Value) -> EvalResult<Vec<u8>> {
        self.characters(value)?.and_then(Characters::into_narrow).ok_or(EvalError::Unsupported)
    }

    pub(super) fn c_string(&self, address: u64, limit: u64) -> EvalResult<Vec<u8>> {
        self.reader.exactly(address, limit.min(1) as usize)?;
        let mut bytes = self.reader.c_string(address, (limit as usize).min(SHORT_TEXT));
        if bytes.len() == SHORT_TEXT {
            bytes = self.reader.c_string(address, limit.min(MAX_TEXT_BYTES) as usize);
        }
        if bytes.len() as u64 == MAX_TEXT_BYTES {
            return Err(InspectionError::TextTooLong { limit: MAX_TEXT_BYTES }.into());
        }
        Ok(bytes)
    }

    /// A string, or one character.
    fn text_operand(&self, value: &Value) -> EvalResult<Characters> {
        let (value, _) = self.reader.unwrapped(value.clone())?;
        if value.ty.is_character() {
            let width = value.ty.size() as usize;
            return Ok(Characters { width, bytes: self.reader.bytes(&value, width)? });
        }
        self.characters(&value)?.ok_or(EvalError::Unsupported)
    }

    fn in_one_width(&self, left: &Value, right: &Value) -> EvalResult<(Characters, Characters)> {
        let (left, right) = (self.text_operand(left)?, self.text_operand(right)?);
        let width = left.width.max(right.width);
        left.widened(width).zip(right.widened(width)).ok_or(EvalError::Unsupported)
    }

    pub(super) fn text_binary(&self, operator: &str, left: &Value, right: &Value) -> EvalResult {
        let (mut own, other) = self.in_one_width(left, right)?;
        if operator != "+" {
            return compared(operator, Some(own.units().cmp(other.units()))).ok_or(EvalError::Unsupported);
        }
        let class = [left, right].into_iter().find(|side| side.ty.record().is_some()).ok_or(EvalError::Unsupported)?;
        own.bytes.extend(other.bytes);
        let first = Value::from_bytes(Type::character(own.width as u64, self.reader.platform.data()), &own.bytes);
        Ok(View::Text { first, length: own.length() as u64 }.into_value(class.ty.clone()))
    }

    pub(super) fn substring(&self, string: &Value, first: &Value, length: u64, arguments: &[Value]) -> EvalResult {
        let argument = |index: usize| arguments.get(index).map(|value| self.integer(value.clone())).transpose();
        let start = argument(0)?.unwrap_or(0);
        let Some(rest) = length.checked_sub(start as u64) else {
            return Err(InspectionError::IndexOutOfRange { index: start, size: length }.into());
        };
        let first = first.part(first.ty.clone(), start as u64 * first.ty.size());
        let length = argument(1)?.map_or(rest, |count| rest.min(count as u64));
        Ok(View::Text { first, length }.into_value(string.ty.clone()))
    }

    /// The members that look for `sought`, by the standard's names and by Qt's.
    pub(super) fn search(&self, string: &Value, name: &str, sought: &Value, from: Option<&Value>) -> EvalResult {
        let (text, sought) = self.in_one_width(string, sought)?;
        let from = from.map(|from| self.integer(from.clone())).transpose()?.map(|from| from as usize);
        let (first, last) = (from.unwrap_or(0), from.unwrap_or(usize::MAX));
        let is_among = |unit: u32| sought.units().any(|own| own == unit);
        let mut units = text.units().enumerate();
        let mut places = (0..=text.length()).filter(|index| text.has_at(*index, &sought));
        let found = match (name, from) {
            ("starts_with" | "startsWith", None) => return Ok(Value::boolean(text.has_at(0, &sought))),
            ("ends_with" | "endsWith", None) => return Ok(Value::boolean(text.bytes.ends_with(&sought.bytes))),
            ("contains", None) => return Ok(Value::boolean(places.next().is_some())),
            ("compare", None) => return Ok(self.int(text.units().cmp(sought.units()) as i128)),
            ("indexOf", None) => return Ok(self.int(places.next().map_or(-1, |index| index as i128))),
            ("find", _) => places.find(|index| *index >= first),
            ("rfind", _) => places.rfind(|index| *index <= last),
            ("find_first_of" | "find_first_not_of", _) => units
                .find(|(index, unit)| *index >= first && is_among(*unit) != name.contains("not"))
                .map(|(index, _)| index),
            ("find_last_of" | "find_last_not_of", _) => units
                .rfind(|(index, unit)| *index <= last && is_among(*unit) != name.contains("not"))
                .map(|(index, _)| index),
            _ => return Err(EvalError::Unsupported),
        };
        Ok(Number::Int(found.map_or(-1, |index| index as i128)).into_value(self.reader.size_type()))
    }
}
