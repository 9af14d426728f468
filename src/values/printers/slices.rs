//! A struct that is nothing but a pointer and a size, and names them so, such as LevelDB's `Slice`.

use super::subject::Subject;
use super::view::View;
use crate::symbols::{Field, TypeKind};
use crate::values::reader::{Reader, Value};

const POINTERS: [&str; 12] =
    ["data", "ptr", "str", "buf", "buffer", "begin", "start", "bytes", "chars", "items", "elements", "base"];
/// A `count` beside a pointer is as often one of owners.
const SIZES: [&str; 3] = ["size", "len", "length"];

fn is_called(field: &Field, names: &[&str]) -> bool {
    let name = field.name.to_lowercase();
    let name = name.trim_matches('_');
    names.contains(&name.strip_prefix("m_").or(name.strip_prefix("iov_")).unwrap_or(name))
}

/// `None` also if the elements cannot be read, since the members then say more.
pub fn slice_view(reader: &Reader<'_>, value: &Value) -> Option<View> {
    let [first, second] = value.ty.fields() else { return None };
    let (pointer, size) = if is_called(first, &POINTERS) { (first, second) } else { (second, first) };
    if !is_called(pointer, &POINTERS) || !is_called(size, &SIZES) {
        return None;
    }
    let (pointer, size) = (reader.field(value, pointer).ok()?, reader.field(value, size).ok()?);
    if !pointer.ty.is_pointer() || !matches!(size.ty.kind(), TypeKind::Int { .. }) {
        return None;
    }
    let first = reader.follow(&pointer).ok()?;
    // Such an object is the first of a list, or of a size that we do not know.
    let is_linked =
        first.ty.fields().iter().any(|field| field.ty.get().target().is_some_and(|to| to.is_same_class(&first.ty)));
    if is_linked || first.address() == Some(0) || first.ty.record().is_some_and(|record| record.is_polymorphic()) {
        return None;
    }
    let (slice, length) = (Subject { reader, value, record: value.ty.record()? }, reader.unsigned(&size).ok()?);
    if first.ty.is_character() { slice.text(first, length).ok() } else { slice.contiguous(first, length).ok() }
}
