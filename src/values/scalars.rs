//! The notation of numbers, characters, flags and enumerators.

use super::arithmetic::sign_extended;
use super::floats;
use super::limits::Format;
use super::reader::{Read, Reader, Value};
use crate::model::text;
use crate::symbols::TypeKind;

pub(super) fn scalar(reader: &Reader<'_>, value: &Value, format: Format) -> Read<String> {
    let bits = reader.bits(value)?;
    let size = value.ty.size();
    Ok(match (value.ty.kind(), format) {
        (TypeKind::Float(own), _) => floats::notation(floats::from_bits(bits, *own), *own),
        (_, Format::Hex) => format!("{bits:#x}"),
        (_, Format::Octal) => format!("0{bits:o}"),
        (_, Format::Binary) => format!("{bits:#b}"),
        (TypeKind::Char { .. }, Format::Natural | Format::Raw) | (_, Format::Char) => character(bits as u32, size),
        (TypeKind::Bool, Format::Natural | Format::Raw) => match bits {
            0 | 1 => (bits == 1).to_string(),
            other => format!("<invalid bool {other}>"),
        },
        (TypeKind::Enum { signed, values }, Format::Natural | Format::Raw) => {
            let number = if *signed { sign_extended(bits, size) } else { bits as i128 };
            enumerator(number, values).unwrap_or_else(|| format!("{}({number})", value.ty.name()))
        }
        _ if value.ty.is_signed() => sign_extended(bits, size).to_string(),
        _ => bits.to_string(),
    })
}

fn character(code: u32, size: u64) -> String {
    match char::from_u32(code).filter(|c| c.is_ascii() || size > 1) {
        Some('\'') => r"'\''".into(),
        Some('"') => "'\"'".into(),
        Some(c) => format!("'{}'", text::quote(&c.to_string()).trim_matches('"')),
        None => format!("'\\x{code:02x}'"),
    }
}

/// The enumerator's name, or those of the flags that make up the value.
fn enumerator(number: i128, values: &[(String, i128)]) -> Option<String> {
    if let Some((name, _)) = values.iter().find(|(_, value)| *value == number) {
        return Some(name.clone());
    }
    let are_flags = values.len() > 2
        && values.iter().all(|(_, value)| value.count_ones() <= 1)
        && values.iter().any(|(_, value)| *value > 2);
    let set: Vec<_> = values.iter().filter(|(_, value)| are_flags && number & value != 0).collect();
    let is_exact = number != 0 && set.iter().fold(0, |sum, (_, value)| sum | value) == number;
    is_exact.then(|| set.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("|"))
}
