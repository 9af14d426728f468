//! `std::function` and `std::any`. Each has erased a type, which is an argument of the class whose code it points to.

use super::printer::Printer;
use super::subject::{Miss, Reading, Subject, known};
use super::view::{Description, SummaryPart, View};
use crate::symbols::Type;
use crate::values::reader::Value;

/// In libc++'s vtable, after two destructors, two ways to clone and two to destroy.
const CALL_SLOT: i64 = 6;
const MAX_NESTING: usize = 16;

pub const PRINTERS: &[Printer] = &[Printer::new(&["std::function"], function), Printer::new(&["std::any"], any)];

fn class_of_code(subject: &Subject<'_>, function: u64) -> Option<Type> {
    subject.reader.modules.function_at(function)?.class()
}

fn last_argument(class: &Type) -> Option<Type> {
    class.record()?.type_arguments().last().cloned()
}

/// `None` if that is unknown.
fn can_be_copied_as_bytes(ty: &Type, nesting: usize) -> Option<bool> {
    if let Some(element) = ty.target().filter(|_| ty.is_array()) {
        return can_be_copied_as_bytes(&element, nesting);
    }
    let Some(record) = ty.record() else { return Some(true) };
    let mut holds = record.is_trivial_for_calls().filter(|_| nesting < MAX_NESTING)?;
    for field in record.fields() {
        holds = holds && can_be_copied_as_bytes(&field.ty.get(), nesting + 1)?;
    }
    Some(holds)
}

/// What a function holds, as far as can be told.
enum Callee {
    Nothing,
    Object(Value),
    /// The program has no debug info for the code that calls it.
    Unknown,
}

fn libstdcxx_callee(function: &Subject<'_>) -> Reading<Callee> {
    if function.number("_M_manager")? == 0 {
        return Ok(Callee::Nothing);
    }
    let (room, invoker) = (function.member("_M_functor")?, function.number("_M_invoker")?);
    let Some(ty) = class_of_code(function, invoker).and_then(|class| last_argument(&class)) else {
        return Ok(Callee::Unknown);
    };
    let fits = ty.size() <= room.ty.size() && ty.alignment() <= room.ty.alignment();
    Ok(match if fits { can_be_copied_as_bytes(&ty, 0) } else { Some(false) } {
        Some(true) => Callee::Object(room.part(ty, 0)),
        Some(false) => Callee::Object(Value::at(ty, function.inside(&room, |room| room.word(0))?)),
        None => Callee::Unknown,
    })
}

fn libcxx_callee(function: &Subject<'_>) -> Reading<Callee> {
    let holder = function.number("__f_.__f_")?;
    if holder == 0 {
        return Ok(Callee::Nothing);
    }
    let call = function.reader.word_at(function.reader.word(holder)?, CALL_SLOT)?;
    let Some(class) = class_of_code(function, call) else { return Ok(Callee::Unknown) };
    let ty = known(class.record().and_then(|record| record.type_arguments().first().cloned()))?;
    Ok(Callee::Object(function.member_of(&Value::at(class, holder), "__f_|__func_")?.part(ty, 0)))
}

fn msvc_callee(function: &Subject<'_>) -> Reading<Callee> {
    let pointers = function.member("_Mystorage._Ptrs")?;
    let last = pointers.part(known(pointers.ty.target())?, pointers.ty.size().saturating_sub(function.words(1)));
    let holder = function.reader.follow(&last)?;
    if holder.address() == Some(0) {
        return Ok(Callee::Nothing);
    }
    let whole = function.reader.dynamic(&holder).and_then(|(_, whole)| whole);
    Ok(whole.and_then(|whole| function.member_of(&whole, "_Callee").ok()).map_or(Callee::Unknown, Callee::Object))
}

fn function(function: &Subject<'_>) -> Reading<View> {
    let mut callee = Err(Miss::UnknownLayout);
    for read in [libstdcxx_callee, libcxx_callee, msvc_callee] {
        if matches!(callee, Err(Miss::UnknownLayout)) {
            callee = read(function);
        }
    }
    let callee = callee?;
    let is_set = Value::boolean(!matches!(callee, Callee::Nothing));
    let description = match callee {
        Callee::Nothing => Description::saying("function (empty)"),
        Callee::Unknown => Description::saying("function (its target has no debug info)"),
        Callee::Object(target) => {
            let mut description = Description::saying(format!("function {}", name_of(&target.ty)).trim_end());
            if target.ty.record().is_none_or(|record| !record.fields().is_empty()) {
                description.summary.extend([SummaryPart::Words(" ".into()), SummaryPart::Value(Ok(target))]);
            }
            description
        }
    };
    Ok(description.with_accessor("operator bool", is_set).into())
}

/// A lambda is known by its place. A pointer names its function by itself.
fn name_of(callee: &Type) -> String {
    let Some(record) = callee.record() else { return String::new() };
    match record.declared_at().filter(|_| callee.name().ends_with("<lambda>")) {
        Some(place) => format!("<lambda at {}:{}>", place.file.file_name().unwrap_or_default().display(), place.line),
        None => callee.class_name(),
    }
}

fn any(any: &Subject<'_>) -> Reading<View> {
    let (manager, room) = (any.number("_M_manager|__h_|__h")?, any.member("_M_storage|__s_|__s")?);
    let class = class_of_code(any, manager);
    let description = match (
        class.as_ref().and_then(|class| class.record()?.standard.as_deref()),
        class.as_ref().and_then(last_argument),
    ) {
        _ if manager == 0 => Description::saying("any (empty)"),
        (Some("_Manager_internal" | "_SmallHandler"), Some(ty)) => held(room.part(ty, 0)),
        (Some("_Manager_external" | "_LargeHandler"), Some(ty)) => {
            held(Value::at(ty, any.inside(&room, |room| room.word(0))?))
        }
        _ => Description::saying("any (its type has no debug info)"),
    };
    Ok(description.with_accessor("has_value", Value::boolean(manager != 0)).into())
}

fn held(value: Value) -> Description {
    Description::labelled(format!("any({}) ", value.ty.class_name()), value)
}
