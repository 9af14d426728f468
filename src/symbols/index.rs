//! Types, globals and enumerators by name. One unit's index is cheap; a whole program's is built only when needed.

use super::dwarf::{DebugInfo, Die, Unit, is_record};
use crate::model::names;
use gimli::{AttributeValue, constants as dw};
use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKind {
    Type,
    Variable,
    /// Found as its enumeration.
    Enumerator,
}

#[derive(Default)]
pub struct Index {
    entries: HashMap<(NameKind, String), Found>,
}

#[derive(Clone, Copy)]
struct Found {
    unit: usize,
    offset: usize,
    is_typedef: bool,
}

impl Index {
    /// `seen` holds hashes of names as the compiler spelt them, which spares tidying each unit's copy of `std`.
    fn add(&mut self, unit: &Unit, seen: &mut HashSet<u64>) {
        let wanted = |abbreviation: &gimli::Abbreviation| {
            is_record(abbreviation.tag())
                || matches!(
                    abbreviation.tag(),
                    dw::DW_TAG_namespace
                        | dw::DW_TAG_typedef
                        | dw::DW_TAG_enumeration_type
                        | dw::DW_TAG_enumerator
                        | dw::DW_TAG_variable
                )
                || (abbreviation.tag() == dw::DW_TAG_member
                    && abbreviation.attributes().iter().any(|spec| spec.name() == dw::DW_AT_declaration))
        };
        // For each open scope: its depth, its entry, and the length of `prefix` before it.
        let (mut scopes, mut prefix) = (Vec::<(isize, usize, usize)>::new(), String::new());
        let (mut declared, mut function_depth) = (HashMap::<usize, String>::new(), None);
        unit.walk(wanted, |depth, offset, tag, entry| {
            function_depth =
                function_depth.filter(|level| depth > *level).or((tag == dw::DW_TAG_subprogram).then_some(depth));
            let Some(entry) = entry.filter(|_| function_depth.is_none() || is_record(tag)) else { return };
            while let Some((_, _, length)) = scopes.pop_if(|(level, ..)| *level >= depth) {
                prefix.truncate(length);
            }
            let own_name = entry.attr_value(dw::DW_AT_name).and_then(|name| unit.string(name));
            let name = match entry.attr_value(dw::DW_AT_specification) {
                Some(AttributeValue::UnitRef(declaration)) => declared.get(&declaration.0).cloned(),
                _ => own_name.as_ref().map(|name| format!("{prefix}{name}")),
            };
            let enclosing = scopes.last().map_or(0, |(_, offset, _)| *offset);
            if is_record(tag) || matches!(tag, dw::DW_TAG_namespace | dw::DW_TAG_enumeration_type) {
                scopes.push((depth, offset, prefix.len()));
                if tag != dw::DW_TAG_enumeration_type || entry.has_attr(dw::DW_AT_enum_class) {
                    prefix.extend(own_name.map(|name| name + "::"));
                }
            }
            let Some(name) = name else { return };
            let is_library = name.starts_with("std::") || name.starts_with("__gnu_cxx::");
            let (kind, offset) = match tag {
                dw::DW_TAG_namespace => return,
                _ if is_library && !is_record(tag) => return,
                _ if entry.has_attr(dw::DW_AT_declaration) && !entry.has_attr(dw::DW_AT_const_value) => {
                    declared.insert(offset, name);
                    return;
                }
                dw::DW_TAG_variable | dw::DW_TAG_member => (NameKind::Variable, offset),
                dw::DW_TAG_enumerator => (NameKind::Enumerator, enclosing),
                _ => (NameKind::Type, offset),
            };
            let found = Found { unit: unit.offset, offset, is_typedef: tag == dw::DW_TAG_typedef };
            if seen.insert(self.entries.hasher().hash_one((kind, found.is_typedef, &name))) {
                // In C, `typedef struct s s` may come before the struct, or stand for one that is only declared.
                let known = self.entries.entry((kind, names::tidy_type(&name))).or_insert(found);
                if known.is_typedef && !found.is_typedef {
                    *known = found;
                }
            }
        });
    }

    fn get(&self, kind: NameKind, name: &str) -> Option<Found> {
        self.entries.get(&(kind, name.to_owned())).copied()
    }

    fn names(&self, kind: NameKind) -> impl Iterator<Item = &str> {
        self.entries.keys().filter(move |(own, _)| *own == kind).map(|(_, name)| name.as_str())
    }
}

impl Unit {
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            index.add(self, &mut HashSet::new());
            index
        })
    }

    pub fn find(self: &Arc<Self>, kind: NameKind, name: &str) -> Option<Die> {
        self.die(self.index().get(kind, name)?.offset)
    }

    pub fn names(&self, kind: NameKind) -> impl Iterator<Item = &str> {
        self.index().names(kind)
    }
}

impl DebugInfo {
    fn index(self: &Arc<Self>) -> &Index {
        self.index.get_or_init(|| {
            let (mut index, mut seen) = (Index::default(), HashSet::new());
            self.unit_offsets
                .iter()
                .filter_map(|offset| self.parse_unit(*offset))
                .for_each(|unit| index.add(&unit, &mut seen));
            index
        })
    }

    /// `name` is qualified, and tidied as [`names::tidy_type`] does.
    pub fn find(self: &Arc<Self>, kind: NameKind, name: &str) -> Option<Die> {
        match self.index().get(kind, name) {
            Some(found) => self.unit(found.unit)?.die(found.offset),
            None => self.supplement.as_ref()?.find(kind, name),
        }
    }

    pub fn names(self: &Arc<Self>, kind: NameKind) -> impl Iterator<Item = &str> {
        [self].into_iter().chain(&self.supplement).flat_map(move |info| info.index().names(kind))
    }
}
