//! Finds the pointers and containers that lead into some memory, by the names that the program has for them.

use super::limits::Limits;
use super::path::whole;
use super::printers::{Position, Sequence, SequenceKind, View};
use super::reader::{Reader, Value};
use crate::model::names;
use crate::symbols::{Type, TypeKind};
use std::collections::{HashSet, VecDeque};

const MAX_FOUND: usize = 200;
const MAX_PATH_BYTES: usize = 160;
const GAP: &str = " ... ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Referrer {
    /// The index of the variable that `path` begins with.
    pub root: usize,
    pub path: String,
    /// Where the pointer or container itself is.
    pub own_address: Option<u64>,
    pub target: u64,
}

struct Visit {
    root: usize,
    /// It ends with `->` for what a pointer points to.
    path: String,
    value: Value,
}

struct ReferrerSearch<'a> {
    reader: &'a Reader<'a>,
    is_target: &'a dyn Fn(u64) -> bool,
    waiting: VecDeque<Visit>,
    /// The objects that pointers have led to, by address and size.
    seen: HashSet<(u64, u64)>,
    visits_left: usize,
    found: Vec<Referrer>,
}

fn may_have_pointers(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Pointer(_) | TypeKind::Reference(_) | TypeKind::Record(_) => true,
        TypeKind::Array(element, _) => may_have_pointers(element),
        _ => false,
    }
}

fn member_path(path: &str, name: &str) -> String {
    match path {
        _ if name.is_empty() => path.to_owned(),
        _ if path.ends_with("->") => format!("{path}{name}"),
        _ => format!("{path}.{name}"),
    }
}

/// The way down a long list loses its middle.
fn shortened(mut path: String) -> String {
    if path.len() > MAX_PATH_BYTES {
        let head = path.find(GAP).or(path.find("->")).unwrap_or(0);
        let tail = path.match_indices("->").map(|(at, _)| at).find(|at| path.len() - at < MAX_PATH_BYTES / 4);
        if let Some(tail) = tail.filter(|tail| head < *tail) {
            path.replace_range(head..tail, GAP);
        }
    }
    path
}

impl ReferrerSearch<'_> {
    fn add(&mut self, from: &Visit, path: String, value: Value) {
        if may_have_pointers(&value.ty) && self.visits_left > 0 {
            self.visits_left -= 1;
            self.waiting.push_back(Visit { root: from.root, path: shortened(path), value });
        }
    }

    /// Returns whether `from` leads into the memory by having something at `address`.
    fn note(&mut self, from: &Visit, address: Option<u64>) -> bool {
        let own_address = from.value.address();
        let Some(target) = address.filter(|address| (self.is_target)(*address)) else { return false };
        if own_address.is_some_and(self.is_target) {
            return false;
        }
        let path = from.path.strip_suffix("->").map_or(from.path.clone(), |pointer| format!("*{pointer}"));
        self.found.push(Referrer { root: from.root, path, own_address, target });
        true
    }

    fn follow(&mut self, from: &Visit, path: String, target: Value) {
        self.note(from, target.address());
        let Some(address) = target.address().filter(|_| may_have_pointers(&target.ty)) else { return };
        if self.reader.up_to(address, 1).is_empty() || self.reader.is_freed(address) {
            return;
        }
        if self.seen.insert((address, target.ty.size())) {
            let whole = self.reader.dynamic(&target).and_then(|(_, whole)| whole);
            self.add(from, path, whole.unwrap_or(target));
        }
    }

    fn enter_sequence(&mut self, from: &Visit, sequence: &Sequence) {
        let reader = self.reader;
        let first = sequence.first_address();
        let mut is_noted = self.note(from, first);
        if first.is_some_and(|first| !may_have_pointers(&sequence.element) || reader.is_freed(first)) {
            return;
        }
        let container = whole(&from.path);
        for (index, element) in sequence.elements(reader, 0).map_while(Result::ok).enumerate() {
            if self.visits_left == 0 {
                return;
            }
            is_noted = is_noted || self.note(from, element.address());
            let entry = |name| reader.child(&element, name)?.ok().filter(|_| sequence.kind == SequenceKind::Map);
            match (entry("first"), entry("second")) {
                (Some(key), Some(value)) => {
                    let limits = Limits { follows_pointers: false, ..Limits::within(40, 1) };
                    let shown = reader.show(&key, limits);
                    self.add(from, format!("{container}[{shown}]"), value);
                    self.add(from, format!("std::next({container}.begin(), {index})->first"), key);
                }
                _ => self.add(from, format!("{container}[{index}]"), element),
            }
            self.visits_left = self.visits_left.saturating_sub(1);
        }
    }

    fn enter_view(&mut self, from: &Visit, view: View) {
        let path = whole(&from.path);
        match view {
            View::Pointer { target, .. } | View::Iterator(Position { target, is_end: false, .. }) => {
                self.follow(from, path + "->", target);
            }
            View::Text { first, .. } => drop(self.note(from, first.address())),
            View::Sequence(sequence) => self.enter_sequence(from, &sequence),
            View::Optional(Some(inner)) | View::Outcome { inner, is_value: true, .. } => {
                self.add(from, path + "->", inner)
            }
            View::Variant(index, Some(inner)) => self.add(from, format!("std::get<{index}>({path})"), inner),
            View::Tuple(elements) => {
                for (index, element) in elements.into_iter().enumerate() {
                    self.add(from, format!("std::get<{index}>({path})"), element);
                }
            }
            View::Transparent(inner) | View::Styled(inner, _) => self.add(from, path, inner),
            View::Described(description) => {
                for member in description.members {
                    if let Ok(value) = member.value {
                        self.add(from, member_path(&from.path, &member.name), value);
                    }
                }
                if let Some(elements) = description.elements {
                    self.enter_sequence(from, &elements);
                }
            }
            _ => {}
        }
    }

    fn enter(&mut self, from: &Visit) -> Option<()> {
        let (reader, value) = (self.reader, &from.value);
        match (value.ty.kind(), reader.view(value).ok()?) {
            (TypeKind::Reference(_), _) => self.follow(from, from.path.clone(), reader.follow(value).ok()?),
            (TypeKind::Pointer(_), _) => self.follow(from, whole(&from.path) + "->", reader.follow(value).ok()?),
            (_, Some(view)) => self.enter_view(from, view),
            (TypeKind::Record(record), _) if !record.is_union => {
                for field in record.fields() {
                    if let Ok(member) = reader.field(value, field) {
                        self.add(from, member_path(&from.path, &field.name), member);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

impl Reader<'_> {
    /// The shortest paths come first. It looks at about `most` values, and says whether those were all.
    pub fn referrers(
        &self,
        roots: &[(String, Value)],
        is_target: &dyn Fn(u64) -> bool,
        most: usize,
    ) -> (Vec<Referrer>, bool) {
        let visit =
            |(root, (name, value)): (usize, &(String, Value))| Visit { root, path: name.clone(), value: value.clone() };
        let mut search = ReferrerSearch {
            reader: self,
            is_target,
            waiting: roots.iter().enumerate().map(visit).collect(),
            // A variable is not named again by way of a pointer to it.
            seen: roots.iter().filter_map(|(_, value)| Some((value.address()?, value.ty.size()))).collect(),
            visits_left: most,
            found: Vec::new(),
        };
        while let Some(next) = search.waiting.pop_front() {
            if search.found.len() >= MAX_FOUND || self.check_time().is_err() {
                return (search.found, false);
            }
            search.enter(&next);
        }
        (search.found, search.visits_left > 0)
    }

    /// What a pointer, an iterator or a container leads to. Any other object stands for itself.
    pub fn pointee(&self, value: &Value) -> Option<u64> {
        let is_address = matches!(value.ty.kind(), TypeKind::Int { .. }) && value.ty.size() == self.word_size();
        if value.ty.is_pointer() || (is_address && value.address().is_none()) {
            return self.unsigned(value).ok();
        }
        let own = value.address();
        match self.view(value).ok().flatten() {
            _ if own.is_some_and(|own| self.is_freed(own)) => own,
            Some(View::Pointer { target, .. } | View::Iterator(Position { target, .. })) => target.address(),
            Some(View::Transparent(inner)) => self.pointee(&inner),
            Some(View::Text { first, .. }) => first.address(),
            Some(View::Sequence(sequence)) => sequence.first_address().or(own),
            _ => own,
        }
    }

    /// The class whose virtual functions are in the table at `vtable`, as the start of an object has it.
    pub fn class_with_vtable(&self, vtable: u64) -> Option<String> {
        let module = self.modules.at(vtable)?;
        let symbol = module.symbol_at(vtable)?;
        let class = symbol.mangled.strip_prefix("_ZTV")?.split('@').next()?;
        Some(names::demangle_type(class))
    }
}
