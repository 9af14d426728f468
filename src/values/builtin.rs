//! The types that need no debug info.

use crate::platform::{FloatFormat, Platform};
use crate::symbols::Type;

/// A fundamental type, or one of the usual typedefs, by its name.
pub fn builtin_type(name: &str, platform: Platform) -> Option<Type> {
    let word_size = platform.word_size();
    match name.trim_start_matches("std::") {
        "void" => Some(Type::void()),
        "bool" => Some(Type::boolean()),
        "char" => Some(Type::character(1, platform.data())),
        "float" => Some(Type::float(FloatFormat::Single)),
        "double" => Some(Type::float(FloatFormat::Double)),
        "long double" => Some(Type::long_double(platform.data())),
        "__float128" => Some(Type::float(FloatFormat::Quad)),
        "__int128" | "__int128_t" => Some(Type::int(16, true)),
        "unsigned __int128" | "__uint128_t" => Some(Type::int(16, false)),
        "size_t" | "uintptr_t" => Some(Type::int(word_size, false)),
        "ssize_t" | "ptrdiff_t" | "intptr_t" => Some(Type::int(word_size, true)),
        name => fixed_width_integer(name).or_else(|| keyword_integer(name, platform.data().long_size)),
    }
}

fn fixed_width_integer(name: &str) -> Option<Type> {
    let size = match name.trim_start_matches('u') {
        "int8_t" => 1,
        "int16_t" => 2,
        "int32_t" => 4,
        "int64_t" => 8,
        _ => return None,
    };
    Some(Type::int(size, !name.starts_with('u')))
}

/// Such as `unsigned long int`.
fn keyword_integer(name: &str, long_size: u64) -> Option<Type> {
    if !name.split(' ').all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word)) {
        return None;
    }
    let count = |keyword: &str| name.split(' ').filter(|word| *word == keyword).count();
    let size = match count("long") {
        _ if count("char") > 0 => 1,
        _ if count("short") > 0 => 2,
        0 => 4,
        1 => long_size,
        _ => size_of::<i64>() as u64,
    };
    Some(Type::int(size, count("unsigned") == 0))
}
