//! Finds the name of an address inside a variable, such as `accounts[2].lock`.

use super::printers::{Arrangement, View};
use super::reader::{Reader, Value};
use crate::symbols::TypeKind;

const MAX_POINTERS: usize = 2;

struct PathSearch<'a> {
    reader: &'a Reader<'a>,
    address: u64,
    size: u64,
}

impl Reader<'_> {
    /// The path from `value`, which is called `name`, to the object of `size` bytes at `address`.
    pub fn path_to(&self, name: &str, value: &Value, address: u64, size: u64) -> Option<String> {
        let path = PathSearch { reader: self, address, size }.within(name.to_owned(), value, 0)?;
        Some(path.replace("->.", "->").trim_start_matches("this->").to_owned())
    }
}

impl PathSearch<'_> {
    /// `pointers` is how many have been followed to get to `value`.
    fn within(&self, path: String, value: &Value, pointers: usize) -> Option<String> {
        let reader = self.reader;
        if value.address() == Some(self.address) && value.ty.size() == self.size && !value.ty.is_array() {
            return Some(match path.strip_suffix("->") {
                Some(pointer) => format!("*{pointer}"),
                None => path,
            });
        }
        match (value.ty.kind(), reader.view(value).ok()?) {
            (TypeKind::Reference(_), _) => self.behind(path, &reader.follow(value).ok()?, pointers),
            (TypeKind::Pointer(_), _) => self.behind(path + "->", &reader.follow(value).ok()?, pointers),
            (_, Some(View::Pointer { target, .. })) => self.behind(path + "->", &target, pointers),
            (_, Some(View::Sequence(sequence))) => {
                let Arrangement::Contiguous(first) = &sequence.arrangement else { return None };
                let index = self.address.checked_sub(first.address()?)?.checked_div(sequence.element.size())?;
                let element = sequence.elements(reader, index).next()?.ok()?;
                self.within(format!("{path}[{index}]"), &element, pointers)
            }
            (TypeKind::Record(record), None) if record.standard.is_none() => record.fields().iter().find_map(|field| {
                let inner = if field.name.is_empty() { path.clone() } else { format!("{path}.{}", field.name) };
                self.within(inner, &reader.field(value, field).ok()?, pointers)
            }),
            _ => None,
        }
    }

    fn behind(&self, path: String, target: &Value, pointers: usize) -> Option<String> {
        if pointers < MAX_POINTERS { self.within(path, target, pointers + 1) } else { None }
    }
}
