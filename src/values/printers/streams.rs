//! String streams. The library defines these classes, so a program's debug info has no members for them.

use super::printer::Printer;
use super::standard::{character_type, is_in_libcxx};
use super::subject::{Miss, Reading, Subject, require};
use super::view::{Description, View};
use crate::model::Damage;
use crate::platform::itanium;
use crate::values::reader::Value;

const STATES: [(&str, u32); 3] = [("eof", 2), ("fail", 4), ("bad", 1)];
/// In a stream's vtable.
const OFFSET_OF_STATE: i64 = -3;

/// A stream's buffer follows its vtable pointers and, if it reads, a count.
pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::basic_stringbuf"], |buffer| Ok(View::Transparent(content(buffer, buffer.address()?)?.0))),
    Printer::new(&["std::basic_ostringstream"], |stream| self::stream(stream, 1)),
    Printer::new(&["std::basic_istringstream"], |stream| self::stream(stream, 2)),
    Printer::new(&["std::basic_stringstream"], |stream| self::stream(stream, 3)),
];

/// The text, and how many characters have been read.
fn content(stream: &Subject<'_>, buffer: u64) -> Reading<(Value, u64)> {
    let reader = stream.reader;
    let class = reader.word(buffer).and_then(|vtable| reader.word_at(vtable, itanium::VTABLE_TYPE_INFO));
    if !class.ok().and_then(|class| reader.type_name_of(class)).is_some_and(|name| name.contains("stringbuf")) {
        return Err(Miss::UnknownLayout);
    }
    // Three pointers for reading and three for writing. libc++ has a locale before them, and after them the string and
    // the furthest that was written.
    let is_libcxx = is_in_libcxx(stream.record);
    let pointer = |index: i64| reader.word_at(buffer, index + if is_libcxx { 2 } else { 1 });
    let (input, next_input, input_end, output) = (pointer(0)?, pointer(1)?, pointer(2)?, pointer(3)?);
    let (begin, end) = match output {
        0 => (input, input_end),
        _ => (output, pointer(4)?.max(if is_libcxx { pointer(9)? } else { input_end })),
    };
    require(begin <= end && input <= next_input, Damage::PointersDisagree)?;
    let character = character_type(stream)?;
    let width = character.size();
    let read = if input == begin { (next_input - input) / width } else { 0 };
    Ok((stream.text(Value::at(character, begin), (end - begin) / width)?.called("std::string"), read))
}

fn state(stream: &Subject<'_>) -> Reading<u32> {
    let base = stream.address()?.wrapping_add_signed(stream.reader.signed_word_at(stream.word(0)?, OFFSET_OF_STATE)?);
    let offset =
        if is_in_libcxx(stream.record) { stream.words(4) } else { stream.words(3) + 2 * size_of::<u32>() as u64 };
    Ok(stream.reader.half_word(base.wrapping_add(offset))?)
}

fn stream(stream: &Subject<'_>, words_before_buffer: i64) -> Reading<View> {
    let (text, read) = content(stream, stream.reader.words_from(stream.address()?, words_before_buffer))?;
    let state = state(stream)?;
    let [is_at_end, has_failed, is_bad] = STATES.map(|(_, bit)| state & bit != 0);
    let mut remarks = Vec::from_iter((read > 0).then(|| format!("read {read}")));
    remarks.extend(STATES.iter().filter(|(_, bit)| state & bit != 0).map(|(name, _)| (*name).to_owned()));
    let label = if remarks.is_empty() { "stream ".into() } else { format!("stream({}) ", remarks.join(", ")) };
    let mut description = Description::labelled(label, text.clone()).with_accessor("str", text);
    for (method, holds) in [
        ("eof", is_at_end),
        ("fail", has_failed || is_bad),
        ("bad", is_bad),
        ("good", state == 0),
        ("operator bool", !has_failed && !is_bad),
    ] {
        description = description.with_accessor(method, Value::boolean(holds));
    }
    Ok(description.into())
}
