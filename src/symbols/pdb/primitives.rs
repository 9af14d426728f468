//! The fundamental types.

use gimli::{DwAte, constants as dw};
use pdb2::{PrimitiveKind as Kind, Variant};

pub struct PrimitiveType {
    kinds: &'static [Kind],
    pub name: &'static str,
    pub size: u64,
    pub encoding: DwAte,
}

const fn primitive(kinds: &'static [Kind], name: &'static str, size: u64, encoding: DwAte) -> PrimitiveType {
    PrimitiveType { kinds, name, size, encoding }
}

static ALL: [PrimitiveType; 23] = [
    primitive(&[Kind::Bool8], "bool", 1, dw::DW_ATE_boolean),
    primitive(&[Kind::RChar], "char", 1, dw::DW_ATE_signed_char),
    primitive(&[Kind::Char, Kind::I8], "signed char", 1, dw::DW_ATE_signed_char),
    primitive(&[Kind::UChar, Kind::U8], "unsigned char", 1, dw::DW_ATE_unsigned_char),
    primitive(&[Kind::WChar], "wchar_t", 2, dw::DW_ATE_unsigned),
    primitive(&[Kind::Char8], "char8_t", 1, dw::DW_ATE_UTF),
    primitive(&[Kind::RChar16], "char16_t", 2, dw::DW_ATE_UTF),
    primitive(&[Kind::RChar32], "char32_t", 4, dw::DW_ATE_UTF),
    primitive(&[Kind::Short, Kind::I16], "short", 2, dw::DW_ATE_signed),
    primitive(&[Kind::UShort, Kind::U16], "unsigned short", 2, dw::DW_ATE_unsigned),
    primitive(&[Kind::I32], "int", 4, dw::DW_ATE_signed),
    primitive(&[Kind::U32], "unsigned int", 4, dw::DW_ATE_unsigned),
    primitive(&[Kind::Long, Kind::HRESULT], "long", 4, dw::DW_ATE_signed),
    primitive(&[Kind::ULong], "unsigned long", 4, dw::DW_ATE_unsigned),
    primitive(&[Kind::Quad, Kind::I64], "long long", 8, dw::DW_ATE_signed),
    primitive(&[Kind::UQuad, Kind::U64], "unsigned long long", 8, dw::DW_ATE_unsigned),
    primitive(&[Kind::Octa, Kind::I128], "__int128", 16, dw::DW_ATE_signed),
    primitive(&[Kind::UOcta, Kind::U128], "unsigned __int128", 16, dw::DW_ATE_unsigned),
    primitive(&[Kind::F16], "_Float16", 2, dw::DW_ATE_float),
    primitive(&[Kind::F32], "float", 4, dw::DW_ATE_float),
    primitive(&[Kind::F64], "double", 8, dw::DW_ATE_float),
    // Clang goes by the size, so this is what it calls MinGW's extended numbers.
    primitive(&[Kind::F128], "long double", 16, dw::DW_ATE_float),
    primitive(&[Kind::Complex64], "complex double", 16, dw::DW_ATE_complex_float),
];

impl PrimitiveType {
    pub fn of(kind: Kind) -> Option<&'static Self> {
        ALL.iter().find(|own| own.kinds.contains(&kind))
    }

    pub fn called(name: &str, is_microsoft: bool) -> Option<&'static Self> {
        let name = if is_microsoft && name == "long double" { "double" } else { name };
        ALL.iter().find(|own| own.name == name)
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char)
    }
}

/// A constant is stored in whatever form is shortest, whatever its type.
pub fn bits_of(constant: Variant) -> i64 {
    match constant {
        Variant::U8(number) => number.into(),
        Variant::U16(number) => number.into(),
        Variant::U32(number) => number.into(),
        Variant::U64(number) => number as i64,
        Variant::I8(number) => number.into(),
        Variant::I16(number) => number.into(),
        Variant::I32(number) => number.into(),
        Variant::I64(number) => number,
    }
}
