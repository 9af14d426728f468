//! Finds the name of an address inside a variable, such as `accounts[2].lock`.

use super::limits::Limits;
use super::printers::{Arrangement, Position, View};
use super::reader::{Reader, Value};
use crate::symbols::TypeKind;
use std::cell::Cell;
use std::cmp::Reverse;

const MAX_POINTERS: usize = 2;

struct PathSearch<'a> {
    reader: &'a Reader<'a>,
    sought: Sought,
    /// What is sought is whichever number, pointer or character has the address in it.
    takes_any_scalar: bool,
    /// The members that the source line names.
    words: &'a [&'a str],
    has_guessed: Cell<bool>,
}

pub struct HeldScalar {
    pub path: String,
    pub value: Value,
    /// It is one of a union's members, and the program may mean another.
    pub is_guess: bool,
}

#[derive(Clone, Copy)]
pub struct Sought {
    pub address: u64,
    /// Without one, it is whichever number or library object has the address in it.
    pub size: Option<u64>,
}

impl Sought {
    fn is_whole_of(&self, value: &Value) -> bool {
        let (Some(start), false) = (value.address(), value.ty.is_array()) else { return false };
        if let Some(size) = self.size {
            return start == self.address && value.ty.size() == size;
        }
        let is_whole = match value.ty.record() {
            Some(record) => record.is_union || record.standard.as_deref().is_some_and(|name| name != "array"),
            None => matches!(value.ty.kind(), TypeKind::Int { .. }),
        };
        is_whole && self.address.checked_sub(start).is_some_and(|offset| offset < value.ty.size())
    }
}

impl Reader<'_> {
    /// The path from `value`, which is called `name`, to the object that is sought.
    pub fn path_to(&self, name: &str, value: &Value, sought: Sought) -> Option<String> {
        let search =
            PathSearch { reader: self, sought, takes_any_scalar: false, words: &[], has_guessed: Cell::new(false) };
        Some(search.from(name, value)?.0)
    }

    /// That of a string.
    pub fn first_character(&self, value: &Value) -> Option<Value> {
        if let Some(View::Text { first, length: 1.. }) = self.view(value).ok()? { Some(first) } else { None }
    }

    /// Its elements, if it is a container that can grow and says how many it has.
    pub fn length_of(&self, value: &Value) -> Option<u64> {
        let is_fixed = matches!(value.ty.record()?.standard.as_deref(), None | Some("array" | "bitset" | "span"));
        match self.view(value).ok()?? {
            View::Sequence(sequence) if !is_fixed => sequence.length,
            _ => None,
        }
    }

    /// The path to the scalar that `address` lies in.
    pub fn scalar_holding(&self, name: &str, value: &Value, address: u64, words: &[&str]) -> Option<HeldScalar> {
        let sought = Sought { address, size: None };
        let search = PathSearch { reader: self, sought, takes_any_scalar: true, words, has_guessed: Cell::new(false) };
        let (path, value) = search.from(name, value)?;
        Some(HeldScalar { path, value, is_guess: search.has_guessed.get() })
    }
}

/// The object itself, of a path that may be waiting for a member's name.
pub(super) fn whole(path: &str) -> String {
    path.strip_suffix("->").map_or(path.to_owned(), |pointer| format!("(*{pointer})"))
}

impl PathSearch<'_> {
    fn from(&self, name: &str, value: &Value) -> Option<(String, Value)> {
        let (path, found) = self.within(name.to_owned(), value, 0)?;
        Some((path.replace("->.", "->").trim_start_matches("this->").to_owned(), found))
    }

    fn is_sought(&self, value: &Value) -> bool {
        if !self.takes_any_scalar {
            return self.sought.is_whole_of(value);
        }
        let offset = value.address().and_then(|start| self.sought.address.checked_sub(start));
        offset.is_some_and(|offset| offset < value.ty.size()) && value.ty.record().is_none() && !value.ty.is_array()
    }

    /// `pointers` is how many have been followed to get to `value`.
    fn within(&self, path: String, value: &Value, pointers: usize) -> Option<(String, Value)> {
        let reader = self.reader;
        if self.is_sought(value) {
            return Some((
                path.strip_suffix("->").map_or(path.clone(), |pointer| format!("*{pointer}")),
                value.clone(),
            ));
        }
        match (value.ty.kind(), reader.view(value).ok()?) {
            (TypeKind::Reference(_), _) => self.behind(path, &reader.follow(value).ok()?, pointers),
            (TypeKind::Pointer(_), _) => self.behind(whole(&path) + "->", &reader.follow(value).ok()?, pointers),
            (_, Some(View::Pointer { target, .. } | View::Iterator(Position { target, .. }))) => {
                self.behind(path + "->", &target, pointers)
            }
            (_, Some(View::Optional(Some(inner)))) => self.within(path + "->", &inner, pointers),
            (_, Some(view @ (View::Sequence(_) | View::Text { .. }))) => {
                let sequence = view.into_sequence()?;
                let Arrangement::Contiguous(first) = &sequence.arrangement else { return None };
                let index = self.sought.address.checked_sub(first.address()?)?.checked_div(sequence.element.size())?;
                let element = sequence.elements(reader, index).next()?.ok()?;
                self.within(format!("{}[{index}]", whole(&path)), &element, pointers)
            }
            (TypeKind::Record(record), _) if record.standard.is_none() => {
                let mut members = record.fields().iter().filter_map(|field| {
                    let inner = if field.name.is_empty() { path.clone() } else { format!("{path}.{}", field.name) };
                    Some((field.name.as_str(), self.within(inner, &reader.field(value, field).ok()?, pointers)?))
                });
                if record.is_union { self.likeliest(members.collect()) } else { Some(members.next()?.1) }
            }
            _ => None,
        }
    }

    /// Of a union's members, the one that the line names. Bytes that are read as the wrong type mostly look longer.
    fn likeliest(&self, members: Vec<(&str, (String, Value))>) -> Option<(String, Value)> {
        let named = members.iter().filter(|(name, _)| self.words.contains(name)).count();
        if members.len() > 1 && named != 1 {
            self.has_guessed.set(true);
        }
        let length = |value: &Value| self.reader.show(value, Limits::within(50, 0)).to_string().len();
        let rank = |(name, (_, value)): &(&str, (String, Value))| {
            (!self.words.contains(name), Reverse(value.ty.size()), length(value))
        };
        Some(members.into_iter().min_by_key(rank)?.1)
    }

    fn behind(&self, path: String, target: &Value, pointers: usize) -> Option<(String, Value)> {
        if pointers < MAX_POINTERS { self.within(path, target, pointers + 1) } else { None }
    }
}
