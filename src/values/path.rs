//! Finds the name of an address inside a variable, such as `accounts[2].lock`.

use super::containers::View;
use super::reader::{Reader, Value};
use super::sequence::Shape;
use crate::symbols::TypeKind;

const MAX_POINTERS: usize = 2;

impl Reader<'_> {
    /// The path from `value`, which is called `name`, to the object of `size` bytes at `address`.
    pub fn path_to(&self, name: &str, value: &Value, address: u64, size: u64) -> Option<String> {
        self.search(name.to_owned(), value, address, size, 0)
            .map(|path| path.replace("->.", "->").trim_start_matches("this->").to_owned())
    }

    fn search(&self, path: String, value: &Value, address: u64, size: u64, pointers: usize) -> Option<String> {
        let start = value.address();
        if start == Some(address) && value.ty.size() == size && !matches!(value.ty.kind(), TypeKind::Array(..)) {
            return Some(path.strip_suffix("->").map_or(path.clone(), |pointer| format!("*{pointer}")));
        }
        let follow = |path: String, target: &Value| {
            (pointers < MAX_POINTERS).then(|| self.search(path, target, address, size, pointers + 1))?
        };
        match (value.ty.kind(), self.view(value)) {
            (TypeKind::Reference(_), _) => follow(path, &self.follow(value).ok()?),
            (TypeKind::Pointer(_), _) => follow(path + "->", &self.follow(value).ok()?),
            (_, Some(Ok(View::Pointer { target, .. }))) => follow(path + "->", &target),
            (_, Some(Ok(View::Sequence(sequence)))) => {
                let Shape::Contiguous(first) = &sequence.shape else { return None };
                let index = address.checked_sub(first.address()?)?.checked_div(sequence.element.size())?;
                self.search(
                    format!("{path}[{index}]"),
                    &sequence.elements(self, index).next()?.ok()?,
                    address,
                    size,
                    pointers,
                )
            }
            (TypeKind::Record(record), None) if record.standard.is_none() => record.fields().iter().find_map(|field| {
                let inner = if field.name.is_empty() { path.clone() } else { format!("{path}.{}", field.name) };
                self.search(inner, &self.field(value, field).ok()?, address, size, pointers)
            }),
            _ => None,
        }
    }
}
