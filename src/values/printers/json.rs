//! nlohmann's JSON. A value stands for what it holds, so that it can be indexed and compared.

use super::printer::Printer;
use super::sequence::SequenceKind;
use super::subject::{Reading, Subject, known, require};
use super::view::{Description, View};
use crate::model::Damage;
use crate::values::reader::Value;

/// In the order of their numbers. Those that hold something are members of a union, by these names.
const KINDS: [&str; 10] = [
    "null",
    "object",
    "array",
    "string",
    "boolean",
    "number_integer",
    "number_unsigned",
    "number_float",
    "binary",
    "discarded",
];

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["nlohmann::basic_json"], json),
    Printer::new(&["nlohmann::ordered_map"], |map| {
        let vector = known(map.record.fields().iter().find(|field| field.is_base))?;
        map.rekeyed(&map.reader.field(map.value, vector)?, SequenceKind::Map)
    }),
];

fn json(json: &Subject<'_>) -> Reading<View> {
    let number = json.number("m_type|m_data.m_type")? as usize;
    require(number < KINDS.len(), Damage::BadIndex)?;
    let kind = KINDS[number];
    let held = || json.member_of(&json.member("m_value|m_data.m_value")?, kind);
    let mut description = match kind {
        "null" => Description::saying(kind).meaning(Value::from_bits(json.reader.pointer_type(&json.value.ty), 0)),
        "discarded" => Description::saying(kind),
        "object" | "array" | "string" => Description::labelled("", json.reader.follow(&held()?)?),
        "binary" => Description::labelled("binary ", json.reader.follow(&held()?)?),
        _ => Description::labelled("", held()?),
    };
    if !matches!(kind, "object" | "array") {
        description = description
            .with_accessor("size", Value::from_bits(json.reader.size_type(), (kind != "null").into()))
            .with_accessor("empty", Value::boolean(kind == "null"));
    }
    for asked in KINDS.into_iter().chain(["number"]) {
        let holds = kind.starts_with(asked) || (asked, kind) == ("number_integer", "number_unsigned");
        description = description.with_accessor(&format!("is_{asked}"), Value::boolean(holds));
    }
    Ok(description.into())
}
