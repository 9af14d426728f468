//! The attributes, children and names of DWARF's entries.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::dwarf::{ChildList, Die, MAX_HOPS, is_record, live_ranges};
use gimli::{AttributeValue, DwAt, DwTag, constants as dw};
use std::ops::Range;
use std::sync::Arc;

impl Die {
    pub(super) fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub(super) fn own(&self, name: DwAt) -> Option<AttributeValue<Bytes>> {
        self.entry.attr_value(name)
    }

    pub(super) fn own_number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    pub(super) fn own_reference(&self, name: DwAt) -> Option<Self> {
        match self.own(name)? {
            AttributeValue::UnitRef(offset) => self.unit.die(offset.0),
            AttributeValue::DebugInfoRef(offset) => self.unit.info.upgrade()?.die_at(offset.0),
            AttributeValue::DebugTypesRef(signature) => self.unit.info.upgrade()?.type_with_signature(signature.0),
            AttributeValue::DebugInfoRefSup(offset) => self.unit.info.upgrade()?.supplement.as_ref()?.die_at(offset.0),
            _ => None,
        }
    }

    /// This entry, and then the declarations that it completes.
    pub(super) fn origins(&self) -> impl Iterator<Item = Self> {
        const LINKS: [DwAt; 3] = [dw::DW_AT_abstract_origin, dw::DW_AT_specification, dw::DW_AT_signature];
        let origin = |die: &Self| LINKS.into_iter().find_map(|link| die.own_reference(link));
        std::iter::successors(Some(self.clone()), origin).take(MAX_HOPS)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.origins().find_map(|die| die.own_number(name))
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.origins().any(|die| die.entry.has_attr(name))
    }

    pub fn is_copy_of(&self, original: &Self) -> bool {
        let origin = self.own_reference(dw::DW_AT_abstract_origin);
        origin.is_some_and(|origin| {
            Arc::ptr_eq(&origin.unit, &original.unit) && origin.entry.offset() == original.entry.offset()
        })
    }

    pub fn is_declaration(&self) -> bool {
        self.entry.has_attr(dw::DW_AT_declaration)
    }

    pub fn is_unscoped_enumeration(&self) -> bool {
        self.tag() == dw::DW_TAG_enumeration_type && !self.has(dw::DW_AT_enum_class)
    }

    pub(super) fn type_die(&self) -> Option<Self> {
        self.origins().find_map(|die| die.own_reference(dw::DW_AT_type))
    }

    pub fn name(&self) -> Option<String> {
        self.origins().find_map(|die| die.unit.string(die.own(dw::DW_AT_name)?))
    }

    pub(super) fn children(&self) -> Vec<Self> {
        self.children_tagged(|_| true)
    }

    pub(super) fn children_tagged(&self, is_wanted: impl Fn(DwTag) -> bool) -> Vec<Self> {
        let list = self.child_list();
        list.iter().filter(|(tag, _)| is_wanted(*tag)).filter_map(|(_, offset)| self.unit.die(*offset)).collect()
    }

    /// It is kept, since Clang gives no way to pass over a child but to read all that is inside it.
    fn child_list(&self) -> ChildList {
        let read = || {
            let mut list = Vec::new();
            if let Ok(mut tree) = self.unit.raw.entries_tree(Some(self.entry.offset()))
                && let Ok(mut nodes) = tree.root().map(gimli::EntriesTreeNode::children)
            {
                while let Ok(Some(node)) = nodes.next() {
                    list.push((node.entry().tag(), node.entry().offset().0));
                }
            }
            list.into()
        };
        self.unit.children.lock().entry(self.entry.offset().0).or_insert_with(read).clone()
    }

    /// The children, with those of each pack in its place.
    pub(super) fn children_with_packs(&self, pack: DwTag) -> Vec<Self> {
        let mut children = Vec::new();
        for child in self.children() {
            if child.tag() == pack {
                children.extend(child.children());
            } else {
                children.push(child);
            }
        }
        children
    }

    pub(super) fn word_size(&self) -> u64 {
        self.unit.raw.encoding().address_size.into()
    }

    pub(super) fn ranges(&self) -> Vec<Range<FileAddress>> {
        self.unit.dwarf.die_ranges(&self.unit.raw, &self.entry).map(live_ranges).unwrap_or_default()
    }

    /// The namespace, type or function in which this was declared.
    pub(super) fn parent(&self) -> Option<Self> {
        let declaration = self.origins().last()?;
        declaration.unit.parent_of(declaration.entry.offset().0)
    }

    /// The name with its namespaces and classes, as the compiler spelt them. A type's name stops at a function.
    pub(super) fn qualified_name(&self) -> String {
        let is_function = self.tag() == dw::DW_TAG_subprogram || self.tag() == dw::DW_TAG_inlined_subroutine;
        let scopes = std::iter::successors(Some(self.clone()), Self::parent).take(MAX_HOPS);
        let part = |die: Self| match (die.name(), die.tag()) {
            (Some(name), _) if name.starts_with("<lambda") || name.starts_with("._anon") => Some("<lambda>".to_owned()),
            (Some(name), _) => Some(name),
            (None, dw::DW_TAG_namespace) => None,
            (None, _) if is_function || die.is_closure() => Some("<lambda>".to_owned()),
            (None, _) => Some("<unnamed>".to_owned()),
        };
        let mut parts: Vec<_> =
            scopes.take_while(|die| is_function || die.tag() != dw::DW_TAG_subprogram).filter_map(part).collect();
        parts.reverse();
        parts.join("::")
    }

    fn is_closure(&self) -> bool {
        is_record(self.tag())
            && self.children().iter().any(|child| child.name().is_some_and(|name| name.starts_with("operator()")))
    }
}
