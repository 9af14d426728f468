//! libc++'s `std::string`. It has two layouts, and Clang often leaves its members out of the debug info.
//!
//! In the usual one, a long string is a capacity, a length and a pointer, and the first bit says that it is long. A short
//! one has its length in the rest of the first byte, before its characters. The alternate layout is the mirror image.

use super::recipe::Recipe;
use super::standard;
use super::subject::{Miss, Reading, Subject, require};
use super::view::View;
use crate::model::{Damage, Term};
use crate::symbols::Type;
use crate::values::reader::Value;

/// A reading of the bytes is checked for a NUL among this many characters.
const CHECKED_CHARACTERS: u64 = 64;
const TOP_BIT: u64 = 1 << (u64::BITS - 1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum StringLayout {
    Usual,
    Alternate,
}

pub fn string(string: &Subject<'_>) -> Reading<View> {
    let character = standard::character_type(string)?;
    if string.value.ty.size() != string.words(3) {
        return Err(Miss::UnknownLayout);
    }
    let layout = match stated_layout(string) {
        Some(layout) => layout,
        None => fitting_layout(string, &character)?,
    };
    let (first, length) = read(string, &character, layout)?;
    string.text(first, length)
}

/// Only for the usual layout. Where that is not stated, it is taken for granted in the usual namespace alone.
pub fn string_recipe(string: &Subject<'_>) -> Reading<Recipe> {
    let character = standard::character_type(string)?;
    let is_usual = stated_layout(string)
        .map_or(string.record.raw_name.starts_with("std::__1::"), |own| own == StringLayout::Usual);
    if string.value.ty.size() != string.words(3) || !is_usual {
        return Err(Miss::UnknownLayout);
    }
    let is_long = Term::Object.load(1).with("&", 1);
    Ok(Recipe::Text {
        first: is_long.clone().choosing(string.stored_word(2), Term::Object + character.size()),
        length: is_long.choosing(string.stored_word(1), Term::Object.load(1).with(">>", 1)),
        character,
    })
}

fn stated_layout(string: &Subject<'_>) -> Option<StringLayout> {
    let long = string.member("__r_.__value_.__l|__rep_.__l").ok()?;
    let data = long.ty.fields().iter().find(|field| field.name == "__data_")?;
    Some(if data.offset == 0 { StringLayout::Alternate } else { StringLayout::Usual })
}

/// The usual layout, unless the other makes better text of the bytes: text that ends where its length says.
fn fitting_layout(string: &Subject<'_>, character: &Type) -> Reading<StringLayout> {
    string.word(2)?;
    let fitness = |layout| {
        let (first, length) = read(string, character, layout).ok()?;
        let is_nul = |index: u64| {
            let bits = string.reader.bits(&first.part(character.clone(), index.wrapping_mul(character.size())));
            bits.ok().map(|bits| bits == 0)
        };
        is_nul(length).filter(|ends| *ends)?;
        let has_inner_nul = (0..length.min(CHECKED_CHARACTERS)).any(|index| is_nul(index) == Some(true));
        Some(!has_inner_nul)
    };
    let is_alternate = fitness(StringLayout::Alternate) > fitness(StringLayout::Usual);
    Ok(if is_alternate { StringLayout::Alternate } else { StringLayout::Usual })
}

/// The first character, and the length.
fn read(string: &Subject<'_>, character: &Type, layout: StringLayout) -> Reading<(Value, u64)> {
    let width = character.size();
    let size = string.words(3);
    let byte = |offset| string.reader.unsigned(&string.value.part(Type::int(1, false), offset));
    let (is_long, short_length, short_start) = match layout {
        StringLayout::Usual => (byte(0)? & 1 == 1, byte(0)? >> 1, width),
        StringLayout::Alternate => (byte(size - 1)? >> 7 == 1, byte(size - 1)?, 0),
    };
    if !is_long {
        require(short_length < (size - 1) / width, Damage::SizeBeyondCapacity)?;
        return Ok((string.value.part(character.clone(), short_start), short_length));
    }
    let (data, capacity) = match layout {
        StringLayout::Usual => (string.word(2)?, string.word(0)?),
        StringLayout::Alternate => (string.word(0)?, string.word(2)? & !TOP_BIT),
    };
    let length = string.word(1)?;
    require(length <= capacity, Damage::SizeBeyondCapacity)?;
    Ok((Value::at(character.clone(), data), length))
}
