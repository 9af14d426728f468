//! The functions and variables that are in scope at an address.

use super::address::FileAddress;
use super::dwarf::{Die, MAX_HOPS, Unit, is_record};
use super::image::Image;
use super::locals::{Local, locals_of, sort_out_coroutine};
use super::source::is_library_source;
use super::tables::LineRow;
use super::types::Type;
use crate::model::{Place, names};
use gimli::{AttributeValue, constants as dw};
use std::ops::Range;
use std::sync::Arc;

/// One frame's worth of scope: a function, or a call that was inlined into one.
#[derive(Clone)]
pub struct Scope {
    /// The function that has the machine frame.
    pub(super) concrete: Die,
    function: Die,
    /// The enclosing blocks, outermost first.
    blocks: Vec<Die>,
    pub address: FileAddress,
    /// The line that it is at, if that need not be the address's own: as where the next scope was inlined.
    pub call_line: Option<u32>,
    /// Those of a statement that begins at the address, where that is what is meant.
    pub(super) views: Option<Range<usize>>,
}

/// A line at one address of optimised code.
pub struct Statement {
    /// Outermost first, each with the line that it is at. The last is the line's own.
    pub frames: Vec<(Scope, Place)>,
}

impl Statement {
    pub fn scope(&self) -> &Scope {
        &self.frames[self.frames.len() - 1].0
    }
}

impl Image {
    /// Outermost first. Empty without debug info.
    pub fn scopes_at(&self, address: FileAddress) -> Vec<Scope> {
        let Some(concrete) = self.debug_info().and_then(|info| info.unit_at(address)?.function_at(address)) else {
            return Vec::new();
        };
        let holds_address = |die: &Die| {
            matches!(die.tag(), dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine)
                && die.ranges().iter().any(|range| range.contains(&address))
        };
        let way =
            std::iter::successors(Some(concrete), |enclosing| enclosing.children().into_iter().find(holds_address));
        Scope::along(&way.collect::<Vec<_>>(), address)
    }
}

impl Scope {
    /// `way` leads from a machine function through blocks and inlined calls.
    pub(super) fn along(way: &[Die], address: FileAddress) -> Vec<Self> {
        let mut scopes: Vec<Self> = Vec::new();
        for die in way {
            if let Some(outer) = scopes.last_mut() {
                if die.tag() == dw::DW_TAG_lexical_block {
                    outer.blocks.push(die.clone());
                    continue;
                }
                outer.call_line = die.own_number(dw::DW_AT_call_line).map(|line| line as u32);
            }
            let (concrete, function) = (way[0].clone(), die.clone());
            scopes.push(Self { concrete, function, blocks: Vec::new(), address, call_line: None, views: None });
        }
        scopes
    }

    pub fn name(&self) -> String {
        let name = names::tidy_function(&self.function.qualified_name());
        // GCC declares some lambdas outside the function that has them, which only their symbols name.
        if name.starts_with("<lambda>")
            && let Some(symbol) = self.linkage_name()
        {
            let fuller = names::tidy_function(&names::demangle(&symbol));
            if fuller.ends_with("::<lambda>") {
                return fuller;
            }
        }
        name
    }

    pub fn linkage_name(&self) -> Option<String> {
        self.function.origins().find_map(|die| die.unit.string(die.own(dw::DW_AT_linkage_name)?))
    }

    /// Whether the function or its class is an instance of a template.
    pub fn is_of_template(&self) -> bool {
        self.function.qualified_name().contains('<')
    }

    pub fn unit(&self) -> &Arc<Unit> {
        &self.concrete.unit
    }

    pub fn declared_at(&self) -> Option<Place> {
        self.function.function_declared_at()
    }

    pub(super) fn called_at(&self) -> Option<Place> {
        self.function.called_at()
    }

    /// Tells the scopes at one address apart.
    pub fn entry_offset(&self) -> usize {
        self.function.entry.offset().0
    }

    pub fn return_type(&self) -> Type {
        self.function.value_type()
    }

    /// With `this` first, and also those that have no name.
    pub fn parameter_types(&self) -> Vec<Type> {
        let children = self.function.children_with_packs(dw::DW_TAG_GNU_formal_parameter_pack);
        children.iter().filter(|child| child.tag() == dw::DW_TAG_formal_parameter).map(Die::value_type).collect()
    }

    /// The class whose method this is.
    pub fn class(&self) -> Option<Type> {
        let parent = self.function.parent().filter(|parent| is_record(parent.tag()))?;
        Some(Type::of(Some(&parent)))
    }

    pub fn has_this(&self) -> bool {
        self.function.has(dw::DW_AT_object_pointer)
    }

    pub fn is_virtual(&self) -> bool {
        self.function.number(dw::DW_AT_virtuality).is_some_and(|virtuality| virtuality != 0)
    }

    /// False if the optimiser has changed how the function is called.
    pub fn keeps_calling_convention(&self) -> bool {
        let is_changed = |die: Die| matches!(die.own(dw::DW_AT_calling_convention), Some(AttributeValue::CallingConvention(own)) if own != dw::DW_CC_normal);
        !self.function.origins().any(is_changed)
    }

    /// The types that the function declares in the enclosing blocks, innermost first.
    pub fn local_types(&self) -> Vec<Die> {
        let is_type = |tag| is_record(tag) || matches!(tag, dw::DW_TAG_typedef | dw::DW_TAG_enumeration_type);
        self.blocks.iter().rev().chain([&self.function]).flat_map(|block| block.children_tagged(is_type)).collect()
    }

    /// GCC records its flags. Clang describes a function's calls only when it optimises.
    pub fn is_optimised(&self) -> bool {
        if self.unit().is_from_gcc() {
            let producer = self.unit().producer();
            return producer.split(' ').rfind(|flag| flag.starts_with("-O")).is_some_and(|level| level != "-O0");
        }
        self.concrete.has(dw::DW_AT_call_all_calls) || self.concrete.has(dw::DW_AT_GNU_all_call_sites)
    }

    /// Tells a function, or one inlined copy of it, from all others of its image.
    pub(super) fn identity(&self) -> Option<FileAddress> {
        self.function.ranges().first().map(|code| code.start)
    }

    /// Whether the compiler has written it, as it does a copy constructor.
    pub fn is_generated(&self) -> bool {
        self.function.has(dw::DW_AT_artificial) && !self.name().ends_with("<lambda>")
    }

    /// Whether the user has written it.
    pub fn is_users(&self) -> bool {
        self.declared_at().is_some_and(|place| !is_library_source(&place.file))
            && !self.name().starts_with("std::")
            && !self.is_generated()
    }

    pub fn is_inlined(&self) -> bool {
        self.function.tag() == dw::DW_TAG_inlined_subroutine
    }

    /// The code of the machine function. An optimised one can be in several pieces.
    pub fn ranges(&self) -> Vec<Range<FileAddress>> {
        self.concrete.ranges()
    }

    /// The line table's rows for the machine function.
    pub fn rows(&self) -> impl Iterator<Item = &LineRow> {
        self.ranges().into_iter().flat_map(|range| self.unit().rows_in(range))
    }

    /// The first address at which the arguments are in their places.
    pub fn after_prologue(&self) -> Option<FileAddress> {
        let entry = self.ranges().first()?.start;
        let marked = self.rows().find(|row| row.ends_prologue);
        Some(marked.or_else(|| self.rows().filter(|row| row.line != 0).nth(1)).map_or(entry, |row| row.address))
    }

    /// Whether an argument has a stack slot, which holds garbage until the prologue has run.
    pub(super) fn has_argument_slots(&self) -> bool {
        self.locals().iter().any(|local| local.is_argument && local.die.has_fixed_slot())
    }

    /// Whether the scope's address is in the prologue.
    pub fn is_in_prologue(&self) -> bool {
        self.after_prologue().is_some_and(|body| (self.ranges()[0].start..body).contains(&self.address))
    }

    /// The namespaces and classes around the function, innermost first, each ending in `::`.
    pub fn enclosing_names(&self) -> Vec<String> {
        let parents = std::iter::successors(self.function.parent(), Die::parent).take(MAX_HOPS);
        let named = parents.filter(|parent| parent.tag() != dw::DW_TAG_subprogram && parent.name().is_some());
        named.map(|parent| names::tidy_type(&parent.qualified_name()) + "::").collect()
    }

    /// Those of `using namespace` in the function and its file, each ending in `::`. The standard library's are left out.
    pub fn used_namespaces(&self) -> Vec<String> {
        let root = self.unit().die(self.unit().raw.header.root_offset().0);
        let mut names = Vec::new();
        for holder in self.blocks.iter().chain([&self.function]).chain(&root) {
            for directive in holder.children_tagged(|tag| tag == dw::DW_TAG_imported_module) {
                let Some(namespace) = directive.own_reference(dw::DW_AT_import) else { continue };
                let name = names::tidy_type(&(namespace.qualified_name() + "::"));
                if !name.starts_with("std::") && name != "::" && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }

    /// Arguments, then locals from the outermost block in. Of two with one name, the later hides the earlier.
    pub fn locals(&self) -> Vec<Local> {
        let mut locals = Vec::new();
        for block in [&self.function].into_iter().chain(&self.blocks) {
            let own = locals_of(block);
            // What the optimiser removed is listed only in the original. Leaving it out would unhide a global.
            let original =
                block.own_reference(dw::DW_AT_abstract_origin).map(|origin| locals_of(&origin)).unwrap_or_default();
            let removed: Vec<_> =
                original.into_iter().filter(|local| own.iter().all(|kept| kept.name != local.name)).collect();
            let added: Vec<_> = own.into_iter().chain(removed).collect();
            // GCC moves the locals of an inlined function into a block of their own, and they are not there twice.
            locals.retain(|outer: &Local| !added.iter().any(|inner| inner.die.is_copy_of(&outer.die)));
            let start = locals.len();
            locals.extend(added);
            locals[start..].sort_by_key(|local: &Local| (!local.is_argument, local.line, local.column));
        }
        sort_out_coroutine(&mut locals);
        locals
    }
}
