//! The standard library's smaller types.

use super::printer::{Bounds, Printer};
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::standard;
use super::subject::{Miss, Reading, Subject, integer, known, require};
use super::view::{Description, SummaryPart, View};
use crate::model::{Damage, text};
use crate::platform::{System, itanium};
use crate::symbols::Type;
use crate::values::reader::{Reader, Value};

/// More bits than this are shown as elements, and not as digits.
const MAX_DIGITS: u64 = 256;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::path"], path),
    Printer::new(&["std::expected"], expected),
    Printer::new(&["std::unexpected"], |error| {
        Ok(Description::labelled("unexpected ", error.member("_M_unex|__unex_|_Unexpected")?).into())
    }),
    Printer::new(&["std::complex"], complex),
    Printer::new(&["std::bitset"], bitset),
    Printer::new(&["std::valarray"], |array| {
        array.contiguous(array.target("_M_data|_Myptr")?, array.number("_M_size|_Mysize")?)
    }),
    Printer::new(&["std::valarray"], |array| {
        standard::vector(array, Bounds { begin: "__begin_", end: "__end_" }, "__end_")
    }),
    Printer::new(&["std::error_code", "std::error_condition"], error_code),
    Printer::new(&["std::strong_ordering", "std::weak_ordering", "std::partial_ordering"], ordering),
    Printer::new(&["std::exception_ptr"], exception_pointer),
    Printer::new(&["std::_Node_handle", "std::__basic_node_handle"], node_handle),
    Printer::new(&["std::type_index"], |index| Ok(View::Summary(known(index.reader.type_name_of(index.word(0)?))?))),
    Printer::new(&["std::monostate"], |_| Ok(View::Summary("monostate".into()))),
];

fn path(path: &Subject<'_>) -> Reading<View> {
    let name = match path.member("_M_pathname|__pn_|_Text") {
        // It begins with its string, which is a wide one on Windows.
        Err(_) if !path.record.is_complete && path.reader.platform.system() != Some(System::Windows) => {
            path.value.part(path.standard_string()?, 0)
        }
        name => name?,
    };
    Ok(Description::labelled("path ", name.clone())
        .with_accessor("string", name.clone())
        .with_accessor("native", name)
        .into())
}

fn expected(expected: &Subject<'_>) -> Reading<View> {
    let has_value = expected.number("_M_has_value|__repr_.__v.__has_val_|__has_val_|_Has_value")?;
    require(has_value <= 1, Damage::BadFlag)?;
    if has_value == 0 {
        let inner = expected.member("_M_unex|__repr_.__v.__union_.__v.__unex_|__union_.__unex_|_Unexpected")?;
        return Ok(View::Outcome { label: "unexpected ", is_value: false, inner });
    }
    let inner = if expected.record.spelt_arguments().first() == Some(&"void") {
        Value::from_bytes(Type::void(), &[])
    } else {
        expected.member("_M_val|__repr_.__v.__union_.__v.__val_|__union_.__val_|_Value")?
    };
    Ok(View::Outcome { label: "expected ", is_value: true, inner })
}

/// The standard fixes its layout.
fn complex(number: &Subject<'_>) -> Reading<View> {
    let part = number.sized_argument(0)?;
    let (real, imaginary) = (number.value.part(part.clone(), 0), number.value.part(part.clone(), part.size()));
    let words = |words: &str| SummaryPart::Words(words.into());
    let summary = vec![
        words("("),
        SummaryPart::Value(Ok(real.clone())),
        words(", "),
        SummaryPart::Value(Ok(imaginary.clone())),
        words(")"),
    ];
    Ok(Description { summary, ..Description::default() }
        .with_accessor("real", real)
        .with_accessor("imag", imaginary)
        .into())
}

/// As digits, it has bit 0 last.
fn bitset(set: &Subject<'_>) -> Reading<View> {
    let length = set.spelt_number(0)? as u64;
    let bytes = set.reader.bytes(set.value, length.div_ceil(8) as usize)?;
    let count: u64 = bytes.iter().map(|byte| u64::from(byte.count_ones())).sum();
    let is_set = move |index: u64| bytes.get((index / 8) as usize).is_some_and(|byte| byte >> (index % 8) & 1 == 1);
    let mut description = Description::saying("bitset");
    if length <= MAX_DIGITS {
        let digits = (0..length).rev().map(|index| if is_set(index) { '1' } else { '0' }).collect();
        description = Description::labelled("bitset ", View::Summary(digits).called(""));
    }
    if length <= u64::BITS.into() {
        let number = Value::from_bits(
            Type::int(size_of::<u64>() as u64, false),
            (0..length).map(|index| u64::from(is_set(index)) << index).sum(),
        );
        description = description.with_accessor("to_ulong", number.clone()).with_accessor("to_ullong", number);
    }
    let arrangement = Arrangement::indexed(move |_: &Reader<'_>, index| Ok(Value::boolean(is_set(index))));
    description.elements =
        Some(Sequence { length: Some(length), element: Type::boolean(), arrangement, kind: SequenceKind::List });
    Ok(description
        .with_accessor("count", Value::from_bits(set.reader.size_type(), count))
        .with_accessor("any", Value::boolean(count > 0))
        .with_accessor("none", Value::boolean(count == 0))
        .with_accessor("all", Value::boolean(count == length))
        .into())
}

fn error_code(code: &Subject<'_>) -> Reading<View> {
    let (value, reader) = (code.member("_M_value|__val_|_Myval")?, code.reader);
    let (number, category) = (code.signed_value(&value)?, code.target("_M_cat|__cat_|_Mycat")?);
    let by_vtable =
        || reader.type_name_of(reader.word_at(reader.word(category.address()?).ok()?, itanium::VTABLE_TYPE_INFO).ok()?);
    let class = reader.dynamic(&category).map(|(name, _)| name).or_else(by_vtable).unwrap_or("unknown".into());
    let bare = class.rsplit("::").next().unwrap_or_default().trim_start_matches('_').to_lowercase();
    let name = bare.strip_suffix("_error_category").unwrap_or(&class);
    let mut words = if number == 0 { "no error".into() } else { format!("{name} error {number}") };
    // Our own system's words are the program's only if it is the same system.
    let host = if cfg!(target_os = "linux") {
        Some(System::Linux)
    } else {
        cfg!(target_os = "macos").then_some(System::Darwin)
    };
    if number != 0 && matches!(name, "generic" | "system") && host.is_some() && reader.platform.system() == host {
        let message = std::io::Error::from_raw_os_error(number as i32).to_string();
        words += &format!(" ({})", message.split(" (os error").next().unwrap_or_default());
    }
    Ok(Description::saying(words)
        .with_accessor("value", value)
        .with_accessor("operator bool", Value::boolean(number != 0))
        .into())
}

fn ordering(ordering: &Subject<'_>) -> Reading<View> {
    let sign = ordering.signed("_M_value|__value_|_Value")?;
    let name = match (sign, ordering.record.standard.as_deref()) {
        (-1, _) => "less",
        (1, _) => "greater",
        (0, Some("strong_ordering")) => "equal",
        (0, _) => "equivalent",
        (_, Some("partial_ordering")) => return Ok(View::Summary("unordered".into())),
        _ => return Err(Miss::UnknownLayout),
    };
    Ok(Description::saying(name).meaning(integer(sign)).into())
}

/// The type and the message of a thrown object.
pub fn exception_at(holder: &Subject<'_>, object: u64) -> Reading<String> {
    let reader = holder.reader;
    let header = known(reader.platform.architecture())?.exceptions.start_before(object);
    let exception = known(reader.thrown_exception(object, reader.word(header)?))?;
    let message = exception.what.map(|what| format!(": {}", text::quote(&what)));
    Ok(format!("{}{}", exception.type_name, message.unwrap_or_default()))
}

fn exception_pointer(pointer: &Subject<'_>) -> Reading<View> {
    let object = pointer.number("_M_exception_object|__ptr_")?;
    let words =
        if object == 0 { "nullptr".into() } else { format!("exception_ptr {}", exception_at(pointer, object)?) };
    Ok(Description::saying(words).with_accessor("operator bool", Value::boolean(object != 0)).into())
}

fn node_handle(handle: &Subject<'_>) -> Reading<View> {
    let node = handle.target("_M_ptr|__ptr_")?;
    let is_empty = node.address() == Some(0);
    let mut description = Description::saying("node (empty)");
    if !is_empty {
        let element = match handle.member_of(&node, "_M_storage") {
            Ok(storage) => storage.part(standard::first_argument(&storage.ty)?, 0),
            Err(_) => handle.member_of(&node, "__value_.__cc_|__value_")?,
        };
        description = Description::labelled("node ", element.clone()).with_accessor("value", element.clone());
        if let (Ok(key), Ok(mapped)) = (handle.member_of(&element, "first"), handle.member_of(&element, "second")) {
            description = description.with_accessor("key", key).with_accessor("mapped", mapped);
        }
    }
    Ok(description
        .with_accessor("empty", Value::boolean(is_empty))
        .with_accessor("operator bool", Value::boolean(!is_empty))
        .into())
}
