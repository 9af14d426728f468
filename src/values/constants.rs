//! The standard's constants, which debug info seldom has.

use super::arithmetic::{Number, promoted};
use super::builtin::builtin_type;
use super::floats;
use super::printers::View;
use super::reader::{Reader, Value};
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};

/// How the macros of `<climits>` and `<cfloat>` begin.
const PREFIXES: [(&str, &str); 17] = [
    ("CHAR", "char"),
    ("SCHAR", "signed char"),
    ("UCHAR", "unsigned char"),
    ("SHRT", "short"),
    ("USHRT", "unsigned short"),
    ("INT", "int"),
    ("UINT", "unsigned"),
    ("LONG", "long"),
    ("ULONG", "unsigned long"),
    ("LLONG", "long long"),
    ("ULLONG", "unsigned long long"),
    ("SIZE", "size_t"),
    ("SSIZE", "ssize_t"),
    ("PTRDIFF", "ptrdiff_t"),
    ("UINTPTR", "uintptr_t"),
    ("FLT", "float"),
    ("DBL", "double"),
];

pub(super) fn standard_constant(reader: &Reader<'_>, name: &str) -> Option<Value> {
    let float = Type::float(FloatFormat::Single);
    match name {
        "std::string::npos" | "std::string_view::npos" | "std::wstring::npos" | "string::npos" | "npos" => {
            Some(Number::Int(-1).into_value(reader.size_type()))
        }
        "std::nullopt" | "nullopt" | "boost::none" | "absl::nullopt" => {
            Some(View::Optional(None).called("std::nullopt_t"))
        }
        "CHAR_BIT" => Some(Number::Int(u8::BITS.into()).into_value(Type::int(4, true))),
        "INFINITY" => limit(&float, "infinity"),
        "NAN" => limit(&float, "quiet_NaN"),
        _ => {
            let (prefix, which @ ("MAX" | "MIN" | "EPSILON")) = name.rsplit_once('_')? else { return None };
            let spelt = PREFIXES.iter().find(|(own, _)| *own == prefix).map(|(_, spelt)| (*spelt).to_owned());
            let fixed_width = || prefix.ends_with(|c: char| c.is_ascii_digit()).then(|| prefix.to_lowercase() + "_t");
            let value = limit(&builtin_type(&spelt.or_else(fixed_width)?, reader.platform)?, &which.to_lowercase())?;
            Some(reader.number(&value).ok()?.into_value(promoted(&value.ty)?))
        }
    }
}

/// A member of `std::numeric_limits`.
pub(super) fn limit(ty: &Type, which: &str) -> Option<Value> {
    let number = match ty.kind() {
        TypeKind::Float(format) => Number::Float(floats::limit(*format, which)?),
        TypeKind::Int { signed } | TypeKind::Char { signed } if (1..=8).contains(&ty.size()) => {
            let magnitude = 1 << (ty.size() * 8 - u64::from(*signed));
            match which {
                "max" => Number::Int(magnitude - 1),
                "min" | "lowest" => Number::Int(if *signed { -magnitude } else { 0 }),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(number.into_value(ty.clone()))
}
