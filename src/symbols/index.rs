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
    /// The offsets of variables and of their declarations. Clang puts a definition first.
    early_definitions: Vec<(usize, usize)>,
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
        early_definitions: Vec::new(),
        function_depth: None,
    };
    unit.walk(may_be_indexed, |depth, offset, tag, entry| indexer.visit(depth, offset, tag, entry));
    for (offset, declaration) in std::mem::take(&mut indexer.early_definitions) {
        if let Some(name) = indexer.declared.get(&declaration).cloned() {
            indexer.add(NameKind::Variable, &name, offset, false);
        }
    }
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
        let own_name = self.name_of(entry);
        let name = match entry.attr_value(dw::DW_AT_specification) {
            Some(AttributeValue::UnitRef(declaration)) if tag == dw::DW_TAG_variable && declaration.0 > offset => {
                self.early_definitions.push((offset, declaration.0));
                None
            }
            Some(AttributeValue::UnitRef(declaration)) => self.declared.get(&declaration.0).cloned(),
            _ => own_name.as_ref().map(|name| format!("{}{name}", self.prefix)),
        };
        let enclosing = self.scopes.last().map_or(0, |scope| scope.offset);
        if is_record(tag) || matches!(tag, dw::DW_TAG_namespace | dw::DW_TAG_enumeration_type) {
            self.scopes.push(OpenScope { depth, offset, prefix_length: self.prefix.len() });
            let qualifies = tag != dw::DW_TAG_enumeration_type || entry.has_attr(dw::DW_AT_enum_class);
            // A type unit defines its type at the top, and declares it inside its namespaces.
            if qualifies
                && entry.has_attr(dw::DW_AT_specification)
                && let Some(full) = name.as_ref().and_then(|name| name.strip_prefix(&self.prefix))
            {
                self.prefix = format!("{}{full}::", self.prefix);
            } else if qualifies && let Some(own_name) = own_name {
                self.prefix += &own_name;
                self.prefix += "::";
            }
        }
        let Some(name) = name else { return };
        let is_library = name.starts_with("std::") || name.starts_with("__gnu_cxx::");
        if tag == dw::DW_TAG_namespace || (is_library && !is_record(tag)) {
            return;
        }
        let is_declaration = entry.has_attr(dw::DW_AT_declaration) || entry.has_attr(dw::DW_AT_signature);
        if is_declaration {
            self.declared.insert(offset, name.clone());
            if !entry.has_attr(dw::DW_AT_const_value) {
                return;
            }
        }
        match tag {
            dw::DW_TAG_variable | dw::DW_TAG_member => self.add(NameKind::Variable, &name, offset, is_declaration),
            dw::DW_TAG_enumerator => self.add(NameKind::Enumerator, &name, enclosing, false),
            _ => self.add(NameKind::Type, &name, offset, tag == dw::DW_TAG_typedef),
        }
    }

    /// The stand-in for a type that has a unit of its own may have no name.
    fn name_of(&self, entry: &Entry) -> Option<String> {
        match (entry.attr_value(dw::DW_AT_name), entry.attr_value(dw::DW_AT_signature)) {
            (Some(name), _) => self.unit.string(name),
            (None, Some(AttributeValue::DebugTypesRef(signature))) => {
                self.unit.info.upgrade()?.type_with_signature(signature.0)?.name()
            }
            _ => None,
        }
    }

    fn add(&mut self, kind: NameKind, name: &str, offset: usize, is_weak: bool) {
        let entries = &mut self.table.entries;
        if !self.seen.insert(entries.hasher().hash_one((kind, is_weak, name))) {
            return;
        }
        let found = NamedEntry { unit: self.unit.key, offset, is_weak };
        let known = entries.entry((kind, names::tidy_type(name))).or_insert(found);
        if known.is_weak && !is_weak {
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
            for unit in self.unit_keys().filter_map(|key| self.parse_unit(key)) {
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
