//! The one unit that has all the types, as a PDB has one stream of them.

use super::primitives::{PrimitiveType, bits_of};
use super::program::{ENCODING, add_entry};
use super::spelling;
use crate::model::names;
use gimli::write::{AttributeValue, DebugInfoRef, LineProgram, Unit, UnitEntryId, UnitId};
use gimli::{DwTag, constants as dw};
use pdb2::{ClassKind, FallibleIterator, PointerMode, PrimitiveKind, RawString, TypeData, TypeFinder, TypeIndex};
use pdb2::{TypeInformation, TypeProperties, Variant};
use std::collections::{BTreeMap, HashMap};

/// Bounds every chain of types, which a damaged file could make endless.
pub const MAX_NESTING: usize = 64;

/// An entry of the unit. Where it is optional, `None` is `void`.
pub type TypeId = UnitEntryId;

pub struct UnitOfTypes<'t> {
    pub unit: Unit,
    id: UnitId,
    /// Classes are laid out by Microsoft's rules, and not by Itanium's.
    pub is_microsoft: bool,
    finder: TypeFinder<'t>,
    /// By unique name, which is all that a forward reference has.
    definitions: BTreeMap<RawString<'t>, TypeIndex>,
    /// By tidied name. `None` where several types have it.
    by_name: HashMap<String, Option<TypeIndex>>,
    written: HashMap<TypeIndex, Option<TypeId>>,
    shared: HashMap<(DwTag, Option<TypeId>, String), TypeId>,
    /// Classes and enumerations whose members are yet to be written.
    unfilled: Vec<(TypeId, TypeIndex)>,
}

/// What classes, unions and enumerations have in common.
pub struct Heading<'t> {
    pub tag: DwTag,
    pub name: RawString<'t>,
    unique_name: RawString<'t>,
    pub properties: TypeProperties,
    pub fields: Option<TypeIndex>,
}

impl<'t> Heading<'t> {
    pub fn of(data: &TypeData<'t>) -> Option<Self> {
        let (tag, name, unique_name, properties, fields) = match data {
            TypeData::Class(own) if own.kind == ClassKind::Class => {
                (dw::DW_TAG_class_type, own.name, own.unique_name, own.properties, own.fields)
            }
            TypeData::Class(own) => (dw::DW_TAG_structure_type, own.name, own.unique_name, own.properties, own.fields),
            TypeData::Union(own) => {
                (dw::DW_TAG_union_type, own.name, own.unique_name, own.properties, Some(own.fields))
            }
            TypeData::Enumeration(own) => {
                (dw::DW_TAG_enumeration_type, own.name, own.unique_name, own.properties, Some(own.fields))
            }
            _ => return None,
        };
        Some(Self { tag, name, unique_name: unique_name.unwrap_or(name), properties, fields })
    }
}

impl<'t> UnitOfTypes<'t> {
    pub fn new(id: UnitId, stream: &'t TypeInformation<'_>, is_microsoft: bool) -> pdb2::Result<Self> {
        let mut types = Self {
            unit: Unit::new(ENCODING, LineProgram::none()),
            id,
            is_microsoft,
            finder: stream.finder(),
            definitions: BTreeMap::new(),
            by_name: HashMap::new(),
            written: HashMap::new(),
            shared: HashMap::new(),
            unfilled: Vec::new(),
        };
        let mut items = stream.iter();
        while let Some(item) = items.next()? {
            types.finder.update(&items);
            if let Some(heading) = item.parse().ok().as_ref().and_then(Heading::of)
                && !heading.properties.forward_reference()
                && *types.definitions.entry(heading.unique_name).or_insert(item.index()) == item.index()
            {
                let name = names::tidy_type(&spelling::plain(heading.name));
                types.by_name.entry(name).and_modify(|known| *known = None).or_insert(Some(item.index()));
            }
        }
        Ok(types)
    }

    pub fn finish(mut self) -> Unit {
        for index in self.definitions.values().copied().collect::<Vec<_>>() {
            self.entry(index);
        }
        while let Some((entry, index)) = self.unfilled.pop() {
            self.fill(entry, index);
        }
        let root = self.unit.get_mut(self.unit.root());
        root.set(dw::DW_AT_name, AttributeValue::String("<types>".into()));
        root.set(dw::DW_AT_language, AttributeValue::Language(dw::DW_LANG_C_plus_plus));
        self.unit
    }

    /// For another unit to refer to the entry by.
    pub fn reference(&self, entry: TypeId) -> AttributeValue {
        AttributeValue::DebugInfoRef(DebugInfoRef::Entry(self.id, entry))
    }

    pub fn data(&self, index: TypeIndex) -> Option<TypeData<'t>> {
        self.finder.find(index).and_then(|item| item.parse()).ok()
    }

    fn definition_of(&self, index: TypeIndex) -> TypeIndex {
        match self.data(index).as_ref().and_then(Heading::of) {
            Some(heading) if heading.properties.forward_reference() => {
                self.definitions.get(&heading.unique_name).copied().unwrap_or(index)
            }
            _ => index,
        }
    }

    /// Zero if it is not known.
    pub fn size_of(&self, mut index: TypeIndex) -> u64 {
        for _ in 0..MAX_NESTING {
            index = match self.data(self.definition_of(index)) {
                Some(TypeData::Modifier(own)) => own.underlying_type,
                Some(TypeData::Enumeration(own)) => own.underlying_type,
                Some(TypeData::Alias(own)) => own.underlying_type,
                Some(TypeData::Primitive(own)) if own.indirection.is_some() => return ENCODING.address_size.into(),
                Some(TypeData::Primitive(own)) => return PrimitiveType::of(own.kind).map_or(0, |known| known.size),
                Some(TypeData::Pointer(own)) => return own.attributes.size().into(),
                Some(TypeData::Array(own)) => return own.dimensions.last().copied().unwrap_or(0).into(),
                Some(TypeData::Class(own)) => return own.size,
                Some(TypeData::Union(own)) => return own.size,
                _ => break,
            };
        }
        0
    }

    pub fn entry(&mut self, index: TypeIndex) -> Option<TypeId> {
        self.entry_within(index, 0)
    }

    fn entry_within(&mut self, index: TypeIndex, nesting: usize) -> Option<TypeId> {
        if let Some(known) = self.written.get(&index) {
            return *known;
        }
        let definition = self.definition_of(index);
        let entry = match self.data(index) {
            Some(_) if definition != index => self.entry_within(definition, nesting),
            Some(data) if nesting < MAX_NESTING => self.write(index, &data, nesting + 1),
            _ => Some(self.unknown("?")),
        };
        self.written.insert(index, entry);
        entry
    }

    fn write(&mut self, index: TypeIndex, data: &TypeData<'t>, nesting: usize) -> Option<TypeId> {
        if let Some(heading) = Heading::of(data) {
            return Some(self.begin_record(index, &heading));
        }
        Some(match data {
            TypeData::Primitive(own) => {
                let plain = match PrimitiveType::of(own.kind) {
                    Some(known) => Some(self.primitive(known)),
                    None if matches!(own.kind, PrimitiveKind::Void | PrimitiveKind::NoType) => None,
                    None => Some(self.unknown("?")),
                };
                if own.indirection.is_some() { self.derived(dw::DW_TAG_pointer_type, plain) } else { plain? }
            }
            TypeData::Modifier(own) => {
                let inner = self.entry_within(own.underlying_type, nesting);
                if own.constant { self.derived(dw::DW_TAG_const_type, inner) } else { inner? }
            }
            TypeData::Alias(own) => self.entry_within(own.underlying_type, nesting)?,
            TypeData::Pointer(own) => {
                let tag = match own.attributes.pointer_mode() {
                    PointerMode::Pointer => dw::DW_TAG_pointer_type,
                    PointerMode::LValueReference => dw::DW_TAG_reference_type,
                    PointerMode::RValueReference => dw::DW_TAG_rvalue_reference_type,
                    PointerMode::Member | PointerMode::MemberFunction => return Some(self.unknown("member pointer")),
                };
                let target = self.entry_within(own.underlying_type, nesting);
                self.derived(tag, target)
            }
            TypeData::Array(own) => {
                let element = self.entry_within(own.element_type, nesting);
                let length = self.size_of(index).checked_div(self.size_of(own.element_type));
                self.array(element, length.filter(|length| *length > 0))
            }
            TypeData::Procedure(own) => {
                let result = own.return_type.and_then(|result| self.entry_within(result, nesting));
                let function = self.add_typed(self.unit.root(), dw::DW_TAG_subroutine_type, None, result);
                for parameter in self.arguments(own.argument_list) {
                    let ty = self.entry_within(parameter, nesting);
                    self.add_typed(function, dw::DW_TAG_formal_parameter, None, ty);
                }
                function
            }
            _ => self.unknown("?"),
        })
    }

    /// Without the mark that stands for `...`.
    pub fn arguments(&self, list: TypeIndex) -> Vec<TypeIndex> {
        let Some(TypeData::ArgumentList(list)) = self.data(list) else { return Vec::new() };
        list.arguments.into_iter().filter(|argument| argument.0 != 0).collect()
    }

    fn begin_record(&mut self, index: TypeIndex, heading: &Heading<'t>) -> TypeId {
        let name = spelling::plain(heading.name);
        let (qualifier, bare) = spelling::split(&name);
        // The name of a function's own type begins with the function's, which is no namespace.
        let parent = match qualifier {
            Some(outer) if heading.properties.scoped_definition() => self.named(outer).unwrap_or(self.unit.root()),
            outer => self.scope(outer),
        };
        let is_unnamed = bare.starts_with("<unnamed") || bare.starts_with("<anonymous") || bare == "__unnamed";
        let entry = add_entry(&mut self.unit, parent, heading.tag, Some(bare).filter(|_| !is_unnamed));
        if heading.properties.forward_reference() {
            self.unit.get_mut(entry).set(dw::DW_AT_declaration, AttributeValue::FlagPresent);
        } else {
            self.unfilled.push((entry, index));
        }
        entry
    }

    pub fn named(&mut self, name: &str) -> Option<TypeId> {
        let index = (*self.by_name.get(&names::tidy_type(name))?)?;
        self.entry(index)
    }

    /// The class or the namespace that a qualifier names.
    pub fn scope(&mut self, qualifier: Option<&str>) -> TypeId {
        let Some(qualifier) = qualifier else { return self.unit.root() };
        let (outer, bare) = spelling::split(qualifier);
        if let Some(class) = self.named(qualifier) {
            return class;
        }
        let parent = self.scope(outer);
        let tag = if bare.contains('<') { dw::DW_TAG_structure_type } else { dw::DW_TAG_namespace };
        *self.shared.entry((tag, Some(parent), bare.into())).or_insert_with(|| {
            let entry = add_entry(&mut self.unit, parent, tag, Some(bare));
            if tag != dw::DW_TAG_namespace {
                self.unit.get_mut(entry).set(dw::DW_AT_declaration, AttributeValue::FlagPresent);
            }
            entry
        })
    }

    pub fn add_typed(&mut self, parent: TypeId, tag: DwTag, name: Option<&str>, ty: Option<TypeId>) -> TypeId {
        let entry = add_entry(&mut self.unit, parent, tag, name);
        if let Some(ty) = ty {
            self.unit.get_mut(entry).set(dw::DW_AT_type, AttributeValue::UnitRef(ty));
        }
        entry
    }

    fn add_once(&mut self, tag: DwTag, name: Option<&str>, ty: Option<TypeId>) -> TypeId {
        let key = (tag, ty, name.unwrap_or_default().to_owned());
        if let Some(known) = self.shared.get(&key) {
            return *known;
        }
        let entry = self.add_typed(self.unit.root(), tag, name, ty);
        self.shared.insert(key, entry);
        entry
    }

    pub fn derived(&mut self, tag: DwTag, inner: Option<TypeId>) -> TypeId {
        self.add_once(tag, None, inner)
    }

    pub fn primitive(&mut self, primitive: &PrimitiveType) -> TypeId {
        let entry = self.add_once(dw::DW_TAG_base_type, Some(primitive.name), None);
        self.unit.get_mut(entry).set(dw::DW_AT_byte_size, AttributeValue::Udata(primitive.size));
        self.unit.get_mut(entry).set(dw::DW_AT_encoding, AttributeValue::Encoding(primitive.encoding));
        entry
    }

    /// One that has no size and no members, so that nothing is read through it.
    pub fn unknown(&mut self, name: &str) -> TypeId {
        let entry = self.add_once(dw::DW_TAG_structure_type, Some(name), None);
        self.unit.get_mut(entry).set(dw::DW_AT_declaration, AttributeValue::FlagPresent);
        entry
    }

    pub fn array(&mut self, element: Option<TypeId>, length: Option<u64>) -> TypeId {
        let array = self.add_typed(self.unit.root(), dw::DW_TAG_array_type, None, element);
        let range = self.unit.add(array, dw::DW_TAG_subrange_type);
        if let Some(length) = length {
            self.unit.get_mut(range).set(dw::DW_AT_count, AttributeValue::Udata(length));
        }
        array
    }

    pub fn add_constant(&mut self, name: &str, ty: Option<TypeId>, value: Variant) {
        let entry = self.add_typed(self.unit.root(), dw::DW_TAG_variable, Some(name), ty);
        self.unit.get_mut(entry).set(dw::DW_AT_const_value, AttributeValue::Sdata(bits_of(value)));
    }

    /// Each class has one of its own name too, which says nothing new.
    pub fn add_typedef(&mut self, name: &str, ty: Option<TypeId>) {
        if !self.by_name.contains_key(&names::tidy_type(name)) {
            self.add_typed(self.unit.root(), dw::DW_TAG_typedef, Some(name), ty);
        }
    }
}
