//! All the printers. Of those that recognise a type, the first that finds the members it expects is used.

use super::printer::{Bounds, Printer};
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::subject::{Miss, Subject};
use super::view::View;
use super::{libcxx, libstdcxx, standard};
use crate::symbols::{RecordType, Type, TypeKind};
use crate::values::reader::{Read, Reader, Value};

const LIBRARIES: &[&[Printer]] = &[standard::PRINTERS, libstdcxx::PRINTERS, libcxx::PRINTERS];

fn printers_for(record: &RecordType) -> impl Iterator<Item = &'static Printer> {
    LIBRARIES.iter().copied().flatten().filter(|printer| printer.recognises(record))
}

pub fn has_printer(record: &RecordType) -> bool {
    printers_for(record).next().is_some()
}

/// The ways in which a container of this type may keep its bounds. Whichever names members that it has is right.
pub fn bounds_of(ty: &Type) -> Vec<Bounds> {
    let Some(record) = ty.record() else { return Vec::new() };
    printers_for(record).filter_map(|printer| printer.bounds).collect()
}

impl Reader<'_> {
    /// `None` for a value that is no array, and that no printer knows.
    pub(in crate::values) fn view(&self, value: &Value) -> Read<Option<View>> {
        if let TypeKind::Array(element, Some(length)) = value.ty.kind() {
            return Ok(Some(View::Sequence(Sequence {
                length: Some(*length),
                element: element.clone(),
                arrangement: Arrangement::Contiguous(value.clone()),
                kind: SequenceKind::Fixed,
            })));
        }
        let Some(record) = value.ty.record() else { return Ok(None) };
        for printer in printers_for(record) {
            match (printer.view)(&Subject { reader: self, value, record }) {
                Ok(view) => return Ok(Some(view)),
                Err(Miss::Unreadable(cause)) => return Err(cause),
                Err(Miss::UnknownLayout) => {}
            }
        }
        Ok(None)
    }
}
