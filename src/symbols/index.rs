//! Types, globals and enumerators by name. One unit's index is cheap; a whole program's is built only when needed.

use super::dwarf::{DebugInfo, Die, Entry, Unit, is_record};
use super::tables::{NameKind, NameTable, NamedEntry};
use crate::model::names;
use gimli::{AttributeValue, DwTag, constants as dw};
use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

/// A namespace, class or enumeration that a walk is inside.
struct OpenScope {
    depth: isize,
    offset: usize,
    /// The length of the prefix outside it.
    prefix_length: usize,
}

/// Walks one unit, and adds its names to a table.
struct Indexer<'a> {
    unit: &'a Unit,
    table: &'a mut NameTable,
    /// Hashes of names as the compiler spelt them, which spares tidying each unit's copy of `std`.
    seen: &'a mut HashSet<u64>,
    scopes: Vec<OpenScope>,
    prefix: String,
    /// The qualified names of declarations, by offset, for the definitions that refer to them.
    declared: HashMap<usize, String>,
    /// The depth of the outermost function that the walk is inside.
    function_depth: Option<isize>,
}

fn add_names(unit: &Unit, table: &mut NameTable, seen: &mut HashSet<u64>) {
    let mut indexer = Indexer {
        unit,
        table,
        seen,
        scopes: Vec::new(),
        prefix: String::new(),
        declared: HashMap::new(),
        function_depth: None,
    };
    unit.walk(may_be_indexed, |depth, offset, tag, entry| indexer.visit(depth, offset, tag, entry));
}

fn may_be_indexed(abbreviation: &gimli::Abbreviation) -> bool {
    match abbreviation.tag() {
        dw::DW_TAG_namespace
        | dw::DW_TAG_typedef
        | dw::DW_TAG_enumeration_type
        | dw::DW_TAG_enumerator
        | dw::DW_TAG_variable => true,
        // A static member.
        dw::DW_TAG_member => abbreviation.attributes().iter().any(|spec| spec.name() == dw::DW_AT_declaration),
        tag => is_record(tag),
    }
}

impl Indexer<'_> {
    fn visit(&mut self, depth: isize, offset: usize, tag: DwTag, entry: Option<&Entry>) {
        if self.function_depth.is_none_or(|level| depth <= level) {
            self.function_depth = (tag == dw::DW_TAG_subprogram).then_some(depth);
        }
        let Some(entry) = entry else { return };
        if self.function_depth.is_some() && !is_record(tag) {
            return;
        }
        while let Some(closed) = self.scopes.pop_if(|scope| scope.depth >= depth) {
            self.prefix.truncate(closed.prefix_length);
        }
        let own_name = entry.attr_value(dw::DW_AT_name).and_then(|name| self.unit.string(name));
        let name = match entry.attr_value(dw::DW_AT_specification) {
            Some(AttributeValue::UnitRef(declaration)) => self.declared.get(&declaration.0).cloned(),
            _ => own_name.as_ref().map(|name| format!("{}{name}", self.prefix)),
        };
        let enclosing = self.scopes.last().map_or(0, |scope| scope.offset);
        if is_record(tag) || matches!(tag, dw::DW_TAG_namespace | dw::DW_TAG_enumeration_type) {
            self.scopes.push(OpenScope { depth, offset, prefix_length: self.prefix.len() });
            let qualifies = tag != dw::DW_TAG_enumeration_type || entry.has_attr(dw::DW_AT_enum_class);
            if qualifies && let Some(own_name) = own_name {
                self.prefix += &own_name;
                self.prefix += "::";
            }
        }
        let Some(name) = name else { return };
        let is_library = name.starts_with("std::") || name.starts_with("__gnu_cxx::");
        if tag == dw::DW_TAG_namespace || (is_library && !is_record(tag)) {
            return;
        }
        if entry.has_attr(dw::DW_AT_declaration) && !entry.has_attr(dw::DW_AT_const_value) {
            self.declared.insert(offset, name);
            return;
        }
        match tag {
            dw::DW_TAG_variable | dw::DW_TAG_member => self.add(NameKind::Variable, &name, offset, false),
            dw::DW_TAG_enumerator => self.add(NameKind::Enumerator, &name, enclosing, false),
            _ => self.add(NameKind::Type, &name, offset, tag == dw::DW_TAG_typedef),
        }
    }

    fn add(&mut self, kind: NameKind, name: &str, offset: usize, is_typedef: bool) {
        let entries = &mut self.table.entries;
        if !self.seen.insert(entries.hasher().hash_one((kind, is_typedef, name))) {
            return;
        }
        let found = NamedEntry { unit: self.unit.offset, offset, is_typedef };
        // In C, `typedef struct s s` may come before the struct, or stand for one that is only declared.
        let known = entries.entry((kind, names::tidy_type(name))).or_insert(found);
        if known.is_typedef && !is_typedef {
            *known = found;
        }
    }
}

impl Unit {
    fn index(&self) -> &NameTable {
        self.index.get_or_init(|| {
            let mut index = NameTable::default();
            add_names(self, &mut index, &mut HashSet::new());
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
    fn index(self: &Arc<Self>) -> &NameTable {
        self.index.get_or_init(|| {
            let mut index = NameTable::default();
            let mut seen = HashSet::new();
            for unit in self.unit_offsets.iter().filter_map(|offset| self.parse_unit(*offset)) {
                add_names(&unit, &mut index, &mut seen);
            }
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
