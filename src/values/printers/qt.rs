//! Qt's strings, variants, dates and smart pointers, for Qt 5 and Qt 6.

use super::printer::Printer;
use super::qt_containers::{INT, array_data, is_qt5};
use super::standard::smart_pointer;
use super::subject::{Miss, Reading, Subject, integer};
use super::time::{Clock, Time, date_of, time_of_day};
use super::view::{Description, PointerKind, View};
use crate::symbols::Type;
use crate::values::reader::Value;

const MAX_OWNERS: i128 = 1 << 16;
const MAX_TYPE_NAME: usize = 400;
const NANOSECONDS_IN_MILLISECOND: i128 = 1_000_000;
const MILLISECONDS_IN_DAY: i128 = 86_400_000;

/// Qt 5 knows a variant's type only by such a number.
const NUMBERED_TYPES: [(u32, &str); 27] = [
    (1, "bool"),
    (2, "int"),
    (3, "uint"),
    (4, "qlonglong"),
    (5, "qulonglong"),
    (6, "double"),
    (7, "QChar"),
    (8, "QVariantMap"),
    (9, "QVariantList"),
    (10, "QString"),
    (11, "QStringList"),
    (12, "QByteArray"),
    (14, "QDate"),
    (15, "QTime"),
    (16, "QDateTime"),
    (19, "QRect"),
    (20, "QRectF"),
    (21, "QSize"),
    (22, "QSizeF"),
    (25, "QPoint"),
    (26, "QPointF"),
    (28, "QVariantHash"),
    (32, "long"),
    (33, "short"),
    (34, "char"),
    (35, "ulong"),
    (38, "float"),
];

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["QString"], |string| text(string, 2)),
    Printer::new(&["QByteArray"], |bytes| text(bytes, 1)),
    Printer::new(&["QChar"], |character| Ok(View::Transparent(character.value.part(character_type(character, 2), 0)))),
    Printer::new(&["QFlags"], |flags| Ok(View::Transparent(flags.member("i")?.part(flags.argument(0)?, 0)))),
    Printer::new(&["QVariant"], variant),
    Printer::new(&["QDate"], date),
    Printer::new(&["QTime"], time),
    Printer::new(&["QDateTime"], date_and_time),
    Printer::new(&["QSharedPointer"], |pointer| {
        smart_pointer(pointer, PointerKind::Shared, pointer.target("value.ptr|value")?, Some(owners(pointer, "d")?))
    }),
    Printer::new(&["QWeakPointer"], |pointer| {
        smart_pointer(pointer, PointerKind::Weak, pointer.target("value.ptr|value")?, Some(owners(pointer, "d")?))
    }),
    Printer::new(&["QPointer"], |pointer| {
        let address = if owners(pointer, "wp.d")? == 0 { 0 } else { pointer.number("wp.value")? };
        smart_pointer(pointer, PointerKind::Other, Value::at(pointer.argument(0)?, address), None)
    }),
    Printer::new(&["QScopedPointer", "QSharedDataPointer", "QExplicitlySharedDataPointer"], |pointer| {
        smart_pointer(pointer, PointerKind::Other, pointer.target("d.ptr|d")?, None)
    }),
];

fn character_type(subject: &Subject<'_>, width: u64) -> Type {
    Type::character(width, subject.reader.platform.data())
}

fn text(string: &Subject<'_>, width: u64) -> Reading<View> {
    let (first, length) = array_data(string, character_type(string, width))?;
    string.text(first, length)
}

/// The control block has the weak count, and then the strong one.
fn owners(pointer: &Subject<'_>, control: &str) -> Reading<i64> {
    Ok(match pointer.number(control)? {
        0 => 0,
        control => (pointer.reader.half_word(control.wrapping_add(INT))? as i32).into(),
    })
}

fn variant(variant: &Subject<'_>) -> Reading<View> {
    let held = if is_qt5(variant)? { numbered_content(variant)? } else { named_content(variant)? };
    let description = match &held {
        None => Description::saying("QVariant (invalid)"),
        Some((name, address)) => match content_type(variant, name) {
            Ok(ty) => Description::labelled(format!("QVariant({name}) "), Value::at(ty, *address)),
            Err(_) => Description::saying(format!("QVariant({name}) at {address:#x}")),
        },
    };
    Ok(description.with_accessor("isValid", Value::boolean(held.is_some())).into())
}

/// After eight bytes of room come 30 bits for the type, and one that says that the room points to a pointer.
fn numbered_content(variant: &Subject<'_>) -> Reading<Option<(String, u64)>> {
    const SHARED: u32 = 1 << 30;
    let own = variant.address()?;
    let bits = variant.reader.half_word(own.wrapping_add(2 * INT))?;
    let number = bits % SHARED;
    if number == 0 {
        return Ok(None);
    }
    let name = NUMBERED_TYPES.iter().find(|(known, _)| *known == number);
    let address = if bits & SHARED == 0 { own } else { variant.reader.word(variant.word(0)?)? };
    Ok(Some((name.map_or(format!("type {number}"), |(_, name)| (*name).into()), address)))
}

/// After three words of room comes a pointer to the type's description. Its lowest bit says that the room points to a
/// count and a distance.
fn named_content(variant: &Subject<'_>) -> Reading<Option<(String, u64)>> {
    let (reader, bits) = (variant.reader, variant.word(3)?);
    if bits & !3 == 0 {
        return Ok(None);
    }
    let name = reader.c_string(reader.word_at((bits & !3).wrapping_add(4 * INT), 1)?, MAX_TYPE_NAME);
    let address = match (bits & 1, variant.word(0)?) {
        (0, _) => variant.address()?,
        (_, shared) => shared.wrapping_add(reader.half_word(shared.wrapping_add(INT))?.into()),
    };
    Ok(Some((String::from_utf8_lossy(&name).into_owned(), address)))
}

/// The program need not use the type itself. Our printers ask only for the name, the size and the arguments.
fn content_type(variant: &Subject<'_>, name: &str) -> Reading<Type> {
    let words = if is_qt5(variant)? { 1 } else { 3 };
    let made = |name: &str, arguments: &[&Type]| {
        Type::structure(name, &[("d", &variant.reader.size_type().array(words))], arguments)
    };
    let (string, own) = (made("QString", &[]), &variant.value.ty);
    match name {
        "QString" | "QByteArray" | "QChar" | "QDate" | "QTime" | "QDateTime" => Ok(made(name, &[])),
        "QStringList" => Ok(made("QList<QString>", &[&string])),
        "QVariantList" => Ok(made("QList<QVariant>", &[own])),
        "QVariantHash" => Ok(made("QHash<QString, QVariant>", &[&string, own])),
        "QVariantMap" if words == 1 => Ok(made("QMap<QString, QVariant>", &[&string, own])),
        "QVariantMap" => variant.type_named("QMap<QString, QVariant>").and_then(described),
        "uint" => variant.type_named("unsigned"),
        "ulong" => variant.type_named("unsigned long"),
        "qlonglong" => variant.type_named("long long"),
        "qulonglong" => variant.type_named("unsigned long long"),
        _ => variant.type_named(name).and_then(described),
    }
}

fn described(ty: Type) -> Reading<Type> {
    if ty.size() == 0 { Err(Miss::UnknownLayout) } else { Ok(ty) }
}

/// The number of `size` bytes that the object begins with.
fn leading_number(subject: &Subject<'_>, size: u64) -> Reading<i128> {
    subject.signed_value(&subject.value.part(Type::int(size, true), 0))
}

fn date(date: &Subject<'_>) -> Reading<View> {
    let day = leading_number(date, 2 * INT)?;
    if day == i64::MIN.into() {
        return Ok(View::Summary("null date".into()));
    }
    Ok(Description::saying(date_of(day).unwrap_or(format!("Julian day {day}"))).meaning(integer(day)).into())
}

fn time(time: &Subject<'_>) -> Reading<View> {
    Ok(match leading_number(time, INT)? {
        count @ 0..MILLISECONDS_IN_DAY => {
            Description::saying(time_of_day(count * NANOSECONDS_IN_MILLISECOND)).meaning(integer(count)).into()
        }
        _ => View::Summary("invalid time".into()),
    })
}

/// The milliseconds are those of its own zone's clock. They are in the word itself, above a byte of flags, if its
/// lowest bit is set.
fn date_and_time(moment: &Subject<'_>) -> Reading<View> {
    const VALID: u64 = 0x08;
    const ZONE_SHIFT: u32 = 4;
    let word = leading_number(moment, moment.words(1))?;
    let at = |offset: u64, size: u64| {
        moment.signed_value(&Value::at(Type::int(size, true), moment.word(0)?.wrapping_add(offset)))
    };
    let (flags, milliseconds) =
        if word & 1 == 1 { (word & 0xff, word >> u8::BITS) } else { (at(INT, INT)?, at(2 * INT, 2 * INT)?) };
    // Before 5.15, the milliseconds were where the count of owners is.
    if word & 1 == 0 && (!(0..=u8::MAX.into()).contains(&flags) || !(1..MAX_OWNERS).contains(&at(0, INT)?)) {
        return Err(Miss::UnknownLayout);
    }
    if flags as u64 & VALID == 0 {
        return Ok(View::Summary("invalid date and time".into()));
    }
    let in_zone = |zone| Time::in_largest_unit(milliseconds, 1000, Some(Clock::Calendar(zone)));
    Ok(match flags >> ZONE_SHIFT & 3 {
        0 => View::Time(in_zone("local time")),
        1 => View::Time(in_zone("UTC")),
        _ => View::Summary(in_zone("in its own zone").notation(moment.reader)?),
    })
}
