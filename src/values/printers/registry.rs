//! All the printers. Of those that recognise a type, the first that finds the members it expects is used.

use super::printer::Printer;
use super::recipe::Recipe;
use super::subject::{Miss, Subject};
use super::view::View;
use super::{
    abseil, boost, callables, chrono, coroutines, eigen, futures, iterators, json, libcxx, libstdcxx, msvc, protobuf,
    qt, qt_containers, ranges, standard, streams, utilities,
};
use crate::model::names;
use crate::symbols::{RecordType, Type};
use crate::values::reader::{Read, Reader, Value};
use std::collections::HashMap;
use std::sync::LazyLock;

const LIBRARIES: &[&[Printer]] = &[
    // First, since some of the others go by size alone.
    msvc::PRINTERS,
    standard::PRINTERS,
    libstdcxx::PRINTERS,
    libcxx::PRINTERS,
    streams::PRINTERS,
    callables::PRINTERS,
    chrono::PRINTERS,
    coroutines::PRINTERS,
    futures::PRINTERS,
    iterators::PRINTERS,
    ranges::PRINTERS,
    utilities::PRINTERS,
    abseil::PRINTERS,
    boost::PRINTERS,
    eigen::PRINTERS,
    json::PRINTERS,
    protobuf::PRINTERS,
    qt::PRINTERS,
    qt_containers::PRINTERS,
];

static BY_NAME: LazyLock<HashMap<&str, Vec<&Printer>>> = LazyLock::new(|| {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for printer in LIBRARIES.iter().copied().flatten() {
        for name in printer.names {
            by_name.entry(*name).or_default().push(printer);
        }
    }
    by_name
});

fn printers_for(record: &RecordType) -> impl Iterator<Item = &'static Printer> {
    let named = match &record.standard {
        Some(bare) => BY_NAME.get(format!("std::{bare}").as_str()),
        None => BY_NAME.get(template_of(record.plain_name())),
    };
    named.into_iter().flatten().copied().filter(|printer| (printer.condition)(record))
}

/// A class inside a template is none of its instances.
fn template_of(name: &str) -> &str {
    let is_inside_template = names::split_qualifier(name).is_some_and(|(outer, _)| outer.contains('<'));
    if is_inside_template { name } else { name.split('<').next().unwrap_or(name) }
}

pub fn has_printer(record: &RecordType) -> bool {
    printers_for(record).next().is_some()
}

pub fn recipe_of(reader: &Reader<'_>, ty: &Type) -> Option<Recipe> {
    let record = ty.record()?;
    let subject = Subject { reader, value: &Value::at(ty.clone(), 0), record };
    printers_for(record).find_map(|printer| (printer.recipe)(&subject).ok())
}

/// By a printer that knows the type's name.
pub fn known_view(reader: &Reader<'_>, value: &Value) -> Read<Option<View>> {
    let Some(record) = value.ty.record() else { return Ok(None) };
    let subject = Subject { reader, value, record };
    let by_base = protobuf::is_message(record).then_some(protobuf::message as fn(&Subject<'_>) -> _);
    let by_alias = standard::posix_printer(record, &value.ty);
    for view in printers_for(record).map(|printer| printer.view).chain(by_base).chain(by_alias) {
        match view(&subject) {
            Ok(view) => return Ok(Some(view)),
            Err(Miss::Unreadable(cause)) => return Err(cause),
            Err(Miss::UnknownLayout) => {}
        }
    }
    Ok(None)
}
