//! Protocol Buffers' generated messages. Each field is shown as its getter would give it.

use super::printer::Printer;
use super::sequence::{Arrangement, SequenceKind, Visited};
use super::subject::{Miss, Reading, Subject, integer, known, require, sequence};
use super::view::{Child, Description, View};
use crate::model::{Damage, Unreadable};
use crate::symbols::{RecordType, Type, TypeKind};
use crate::values::reader::{Reader, Value};

const STRING: &str = "google::protobuf::internal::ArenaStringPtr";
/// The lowest bits of a string's pointer say who owns it, and are clear while it has its default.
const STRING_TAGS: u64 = 3;
/// A map's entries are then in a list that is newer than its table.
const MODIFIED_AS_LIST: u64 = 1;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["google::protobuf::RepeatedField"], repeated_numbers),
    Printer::new(&["google::protobuf::RepeatedPtrField"], repeated_objects),
    Printer::new(&["google::protobuf::Map"], map),
    Printer::new(&["google::protobuf::internal::MapField", "google::protobuf::internal::MapFieldLite"], |field| {
        match field.number("state_") {
            Ok(MODIFIED_AS_LIST) => Err(Unreadable::UnknownLayout.into()),
            _ => field.view_of("impl_.map_|map_"),
        }
    }),
];

pub fn is_message(record: &RecordType) -> bool {
    let base = record.fields().first().filter(|field| field.is_base).map(|field| field.ty.get().class_name());
    matches!(base.as_deref(), Some("google::protobuf::Message" | "google::protobuf::MessageLite"))
}

fn used_length(field: &Subject<'_>) -> Reading<u64> {
    let length = field.number("current_size_")?;
    require(length <= field.number("total_size_")?, Damage::SizeBeyondCapacity)?;
    Ok(length)
}

/// The library defines the instances for numbers and strings, so Clang describes none of their members. This class
/// has those of a field of objects, and tells the library's generation.
fn described_base(field: &Subject<'_>) -> Reading<Value> {
    let base = field.value.part(field.type_named("google::protobuf::internal::RepeatedPtrFieldBase")?, 0);
    field.member_of(&base, "rep_")?;
    Ok(base)
}

fn repeated_numbers(field: &Subject<'_>) -> Reading<View> {
    let mut described = field.value.clone();
    if !field.record.is_complete {
        described_base(field)?;
        let (int, pointer) = (Type::int(size_of::<i32>() as u64, true), field.reader.size_type());
        let members = [("current_size_", &int), ("total_size_", &int), ("arena_or_elements_", &pointer)];
        described = described.part(Type::structure("", &members, &[]), 0);
    }
    let element = field.argument(0)?;
    field.inside(&described, |own| {
        own.contiguous(Value::at(element, own.number("arena_or_elements_")?), used_length(own)?)
    })
}

/// The pointers follow a count.
fn repeated_objects(field: &Subject<'_>) -> Reading<View> {
    let described = if field.record.is_complete { field.value.clone() } else { described_base(field)? };
    let (table, length) = field.inside(&described, |own| Ok((own.number("rep_")?, used_length(own)?)))?;
    let element = field.argument(0)?;
    let ty = element.clone();
    let object_at =
        move |reader: &Reader<'_>, index| Ok(Value::at(ty.clone(), reader.word_at(table, index as i64 + 1)?));
    sequence(Some(length), element, Arrangement::indexed(object_at), SequenceKind::List)
}

/// A node has its entry and then its link. Two buckets that are alike have been made one tree.
fn map(map: &Subject<'_>) -> Reading<View> {
    let (table, length) = (map.number("elements_.table_")?, map.number("elements_.num_elements_")?);
    let mut buckets =
        map.number("elements_.index_of_first_non_null_")? as i64..map.number("elements_.num_buckets_")? as i64;
    let element = map.element(SequenceKind::Map)?;
    let link = element.size().next_multiple_of(map.words(1));
    let (ty, mut node, mut visited) = (element.clone(), 0, Visited::default());
    let next = move |reader: &Reader<'_>| {
        while node == 0 {
            reader.check_time()?;
            let Some(bucket) = buckets.next() else { return Ok(None) };
            node = reader.word_at(table, bucket)?;
            if node != 0 && reader.word_at(table, bucket ^ 1)? == node {
                return Err(Unreadable::UnknownLayout);
            }
        }
        visited.add(node)?;
        let entry = Value::at(ty.clone(), node);
        node = reader.word(node.wrapping_add(link))?;
        Ok(Some(entry))
    };
    sequence(Some(length), element, Arrangement::walked(next), SequenceKind::Map)
}

pub fn message(message: &Subject<'_>) -> Reading<View> {
    let storage = message.member("_impl_").unwrap_or(message.value.clone());
    message.member_of(&storage, "_cached_size_")?;
    let mut description = Description::default();
    let mut choices = 0;
    for field in storage.ty.fields() {
        let Some(name) = field.name.strip_suffix('_').filter(|name| !name.starts_with('_')) else { continue };
        let stored = message.reader.field(&storage, field)?;
        if !stored.ty.record().is_some_and(|record| record.is_union) {
            add_field(message, &storage, name, stored, &mut description)?;
            continue;
        }
        let cases = message.member_of(&storage, "_oneof_case_")?;
        let number =
            message.reader.unsigned(&cases.part(known(cases.ty.target())?, choices * size_of::<u32>() as u64))?;
        choices += 1;
        let case = Value::from_bits(known(message.record.result_of(&format!("{name}_case")))?, number);
        if number != 0 {
            let chosen = known(chosen_field(&case, number, &stored))?;
            add_field(
                message,
                &storage,
                &chosen,
                message.member_of(&stored, &format!("{chosen}_"))?,
                &mut description,
            )?;
        }
        description.accessors.push((format!("{name}_case"), case));
    }
    Ok(description.into())
}

/// The enumerator `kCardNumber` stands for the member `card_number_`.
fn chosen_field(case: &Value, number: u64, union: &Value) -> Option<String> {
    let TypeKind::Enum { values, .. } = case.ty.kind() else { return None };
    let wanted = values.iter().find(|(_, own)| *own == number.into())?.0.strip_prefix('k')?;
    let member = union.ty.fields().iter().find(|field| field.name.replace('_', "").eq_ignore_ascii_case(wanted))?;
    member.name.strip_suffix('_').map(String::from)
}

fn add_field(
    message: &Subject<'_>,
    storage: &Value,
    name: &str,
    stored: Value,
    description: &mut Description,
) -> Reading<()> {
    let value = match stored.ty.kind() {
        TypeKind::Pointer(_) => {
            let inner = message.reader.follow(&stored)?;
            description.accessors.push((format!("has_{name}"), Value::boolean(inner.address() != Some(0))));
            if inner.address() == Some(0) {
                return Ok(());
            }
            inner
        }
        TypeKind::Int { .. } => match message.record.result_of(name) {
            Some(ty) if matches!(ty.kind(), TypeKind::Enum { .. }) => stored.part(ty, 0),
            _ => stored,
        },
        _ if stored.ty.class_name() == STRING => string(message, storage, name, &stored)?,
        _ => stored,
    };
    if let Ok(Some(View::Sequence(elements))) = message.reader.view(&value)
        && let Some(length) = elements.length
    {
        description.accessors.push((format!("{name}_size"), integer(length.into())));
    }
    description.members.push(Child::new(name, value.clone()));
    description.accessors.push((name.into(), value));
    Ok(())
}

fn string(message: &Subject<'_>, storage: &Value, name: &str, stored: &Value) -> Reading<Value> {
    if stored.ty.size() > message.words(1) {
        return Err(Miss::UnknownLayout);
    }
    let pointer = message.inside(stored, |stored| stored.word(0))?;
    let own_default = format!("_i_give_permission_to_break_this_code_default_{name}_");
    if pointer & STRING_TAGS == 0 && storage.ty.record().is_some_and(|record| record.has_static(&own_default)) {
        return Ok(View::Summary("its default".into()).called("std::string"));
    }
    Ok(Value::at(message.standard_string()?, pointer & !STRING_TAGS))
}
