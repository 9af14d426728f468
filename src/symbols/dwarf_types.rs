//! Reads types from DWARF.

use super::bytes::Bytes;
use super::dwarf::{Die, MAX_HOPS, is_record};
use super::tables::NameKind;
use super::types::{Field, LazyType, RecordType, Type, TypeEntry, TypeKind, VirtualBase, spell_array, standard_name};
use crate::model::{Place, names};
use crate::platform::FloatFormat;
use gimli::{AttributeValue, constants as dw};
use std::sync::Arc;

impl Type {
    /// The type that a type entry describes. No entry means `void`.
    pub fn of(die: Option<&Die>) -> Self {
        read_type(die, 0)
    }
}

impl TypeEntry for Die {
    fn resolve(&self) -> Type {
        Type::of(Some(self))
    }

    fn spelling(&self) -> String {
        spell(Some(self.clone()), 0)
    }

    fn stated_alignment(&self) -> Option<u64> {
        self.own_number(dw::DW_AT_alignment)
    }

    fn largest_alignment(&self) -> Option<u64> {
        Some(self.unit.info.upgrade()?.platform.data().largest_alignment)
    }

    fn fields(&self) -> Vec<Field> {
        self.children().iter().filter_map(|child| field(child, self.tag() == dw::DW_TAG_class_type)).collect()
    }

    fn type_arguments(&self) -> Vec<Type> {
        let children = self.children_with_packs(dw::DW_TAG_GNU_template_parameter_pack);
        children.iter().filter(|child| child.tag() == dw::DW_TAG_template_type_parameter).map(Die::value_type).collect()
    }

    fn result_of(&self, method: &str) -> Option<Type> {
        Some(self.children().iter().find(|child| child.name().as_deref() == Some(method))?.value_type())
    }

    fn static_members(&self) -> Vec<String> {
        let is_static =
            |child: &&Self| matches!(child.tag(), dw::DW_TAG_member | dw::DW_TAG_variable) && child.is_declaration();
        self.children().iter().filter(is_static).filter_map(Self::name).collect()
    }

    fn member_type(&self, name: &str) -> Option<Type> {
        let mut named = self.children().into_iter().filter(|child| child.name().as_deref() == Some(name));
        named.find_map(|child| match child.tag() {
            dw::DW_TAG_typedef | dw::DW_TAG_template_type_parameter => Some(child.value_type()),
            tag if is_record(tag) || tag == dw::DW_TAG_enumeration_type => Some(Type::of(Some(&child))),
            _ => None,
        })
    }

    fn constant(&self, name: &str) -> Option<(Type, Vec<u8>)> {
        let is_it = |die: &Self| die.name().as_deref() == Some(name);
        for child in self.children() {
            if child.is_unscoped_enumeration() {
                if let Some(enumerator) = child.children().into_iter().find(is_it) {
                    return Some((Type::of(Some(&child)), enumerator.constant_bytes()?));
                }
            } else if is_it(&child) {
                return Some((child.value_type(), child.constant_bytes()?));
            }
        }
        None
    }

    fn is_defaulted(&self, method: &str) -> bool {
        let mut overloads = self.children().into_iter().filter(|child| child.name().as_deref() == Some(method));
        let is_defaulted = |die: &Self| die.own_number(dw::DW_AT_defaulted).is_some_and(|how| how != 0);
        overloads.next().is_some_and(|only| is_defaulted(&only)) && overloads.next().is_none()
    }

    fn has_constructor(&self) -> bool {
        let bare = |die: &Self| Some(die.name()?.split('<').next()?.to_owned());
        let is_declared =
            |child: &Self| child.tag() == dw::DW_TAG_subprogram && child.own(dw::DW_AT_artificial).is_none();
        self.children().iter().any(|child| is_declared(child) && bare(child) == bare(self))
    }

    fn identity(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.unit).addr(), self.entry.offset().0)
    }

    fn place(&self) -> Option<Place> {
        self.declared_at()
    }

    fn is_trivial_for_calls(&self) -> Option<bool> {
        Self::is_trivial_for_calls(self)
    }
}

impl Die {
    fn lazy_type(&self) -> LazyType {
        match self.type_die() {
            Some(entry) => LazyType::Entry(Arc::new(entry)),
            None => LazyType::Ready(Type::void()),
        }
    }

    /// The type of a variable or member, or the type that a function returns.
    pub fn value_type(&self) -> Type {
        match self.type_die() {
            None if self.has(dw::DW_AT_type) => Type::named("?".into(), TypeKind::Opaque, 0),
            die => Type::of(die.as_ref()),
        }
    }
}

fn read_type(die: Option<&Die>, hops: usize) -> Type {
    let Some(die) = die else { return Type::void() };
    let Some(info) = die.unit.info.upgrade() else { return Type::void() };
    if hops < MAX_HOPS
        && let Some(definition) = die.own_reference(dw::DW_AT_signature)
    {
        return read_type(Some(&definition), hops + 1);
    }
    let key = (die.unit.key, die.entry.offset().0);
    if let Some(known) = info.types.lock().get(&key) {
        return known.clone();
    }
    let (kind, size) = if hops < MAX_HOPS { kind_and_size(die, hops) } else { (TypeKind::Opaque, 0) };
    let ty = Type::described_by(Box::new(die.clone()), kind, size);
    info.types.lock().insert(key, ty.clone());
    ty
}

fn kind_and_size(die: &Die, hops: usize) -> (TypeKind, u64) {
    let size = die.own_number(dw::DW_AT_byte_size).unwrap_or(0);
    let inner = || read_type(die.type_die().as_ref(), hops + 1);
    match die.tag() {
        dw::DW_TAG_typedef
        | dw::DW_TAG_const_type
        | dw::DW_TAG_volatile_type
        | dw::DW_TAG_restrict_type
        | dw::DW_TAG_atomic_type => {
            let inner = inner();
            (inner.kind().clone(), inner.size())
        }
        dw::DW_TAG_base_type => (fundamental(die, size), size),
        dw::DW_TAG_pointer_type | dw::DW_TAG_unspecified_type => (TypeKind::Pointer(die.lazy_type()), die.word_size()),
        dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
            (TypeKind::Reference(die.lazy_type()), die.word_size())
        }
        dw::DW_TAG_subroutine_type => (TypeKind::Function, size),
        dw::DW_TAG_enumeration_type => (enumeration(die, &inner()), size),
        dw::DW_TAG_array_type => array(die, inner()),
        tag if is_record(tag) => record(die),
        _ => (TypeKind::Opaque, size),
    }
}

fn fundamental(die: &Die, size: u64) -> TypeKind {
    let Some(AttributeValue::Encoding(encoding)) = die.own(dw::DW_AT_encoding) else { return TypeKind::Opaque };
    let name = die.name().unwrap_or_default();
    let signed = matches!(encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char);
    let is_integer = signed || matches!(encoding, dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char);
    match encoding {
        dw::DW_ATE_boolean => TypeKind::Bool,
        dw::DW_ATE_float => float_format(die, &name, size).map_or(TypeKind::Opaque, TypeKind::Float),
        dw::DW_ATE_UTF => TypeKind::Char { signed: false },
        _ if is_integer && (name == "char" || name == "wchar_t") => TypeKind::Char { signed },
        _ if is_integer => TypeKind::Int { signed },
        _ => TypeKind::Opaque,
    }
}

fn float_format(die: &Die, name: &str, size: u64) -> Option<FloatFormat> {
    let data = die.unit.info.upgrade()?.platform.data();
    let format = match name {
        "long double" | "_Float64x" | "__float80" if size == data.long_double_size => return Some(data.long_double),
        "__float128" | "_Float128" => FloatFormat::Quad,
        "_Float16" | "__fp16" => FloatFormat::Half,
        _ if size == FloatFormat::Single.size() => FloatFormat::Single,
        _ => FloatFormat::Double,
    };
    (format.size() == size).then_some(format)
}

fn enumeration(die: &Die, underlying: &Type) -> TypeKind {
    let signed =
        matches!(underlying.kind(), TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Void);
    let enumerator = |child: &Die| match child.entry.attr(dw::DW_AT_const_value)?.raw_value() {
        AttributeValue::Sdata(value) => Some((child.name()?, value.into())),
        other => Some((child.name()?, other.udata_value()?.into())),
    };
    TypeKind::Enum { signed, values: die.children().iter().filter_map(enumerator).collect() }
}

/// Only the outermost dimension may have no length.
fn array(die: &Die, mut element: Type) -> (TypeKind, u64) {
    let length_of = |range: &Die| {
        range.own_number(dw::DW_AT_count).or_else(|| Some(range.own_number(dw::DW_AT_upper_bound)?.wrapping_add(1)))
    };
    let dimensions = die.children();
    let Some((outermost, inner)) = dimensions.split_first() else { return (TypeKind::Opaque, 0) };
    for dimension in inner.iter().rev() {
        let Some(length) = length_of(dimension) else { return (TypeKind::Opaque, 0) };
        element = element.array(length);
    }
    let length = length_of(outermost);
    let size = element.size().saturating_mul(length.unwrap_or(0));
    (TypeKind::Array(element, length), size)
}

fn record(die: &Die) -> (TypeKind, u64) {
    let raw_name = die.qualified_name();
    let string_size = string_size(&raw_name, die.word_size());
    let mut die = die.clone();
    if die.is_declaration()
        && string_size.is_none()
        && let Some(info) = die.unit.info.upgrade()
        && let Some(definition) = info.find(NameKind::Type, &names::tidy_type(&raw_name))
        && is_record(definition.tag())
    {
        die = definition;
    }
    let size = die.own_number(dw::DW_AT_byte_size).or(string_size).unwrap_or(0);
    let is_union = die.tag() == dw::DW_TAG_union_type;
    let is_complete = !die.is_declaration();
    (TypeKind::Record(Arc::new(RecordType::described_by(Box::new(die), raw_name, is_union, is_complete))), size)
}

/// Clang leaves `std::string` to the library's debug info, which is rarely installed. Its layout is fixed.
fn string_size(raw_name: &str, word_size: u64) -> Option<u64> {
    const LOCAL_BUFFER: u64 = 16;
    if standard_name(raw_name)? != "basic_string" {
        return None;
    }
    if raw_name.contains("__cxx11") {
        Some(2 * word_size + LOCAL_BUFFER)
    } else if raw_name.starts_with("std::__") {
        Some(3 * word_size)
    } else {
        Some(word_size)
    }
}

fn spell(die: Option<Die>, hops: usize) -> String {
    let Some(die) = die else { return "void".into() };
    let die = die.own_reference(dw::DW_AT_signature).unwrap_or(die);
    if hops >= MAX_HOPS {
        return "void".into();
    }
    let inner = || spell(die.type_die(), hops + 1);
    match die.tag() {
        dw::DW_TAG_pointer_type if die.type_die().is_some_and(|target| target.tag() == dw::DW_TAG_subroutine_type) => {
            inner().replacen('(', "(*)(", 1)
        }
        dw::DW_TAG_pointer_type => inner() + "*",
        dw::DW_TAG_reference_type => inner() + "&",
        dw::DW_TAG_rvalue_reference_type => inner() + "&&",
        dw::DW_TAG_const_type => match inner() {
            name if name.ends_with(['*', '&']) || name.starts_with("const ") => name,
            name => format!("const {name}"),
        },
        dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type | dw::DW_TAG_atomic_type => inner(),
        dw::DW_TAG_array_type => match Type::of(Some(&die)).kind() {
            TypeKind::Array(element, length) => spell_array(element.name(), *length),
            _ => inner() + "[]",
        },
        dw::DW_TAG_subroutine_type => {
            let parameters: Vec<_> = die.children().iter().map(|child| spell(child.type_die(), hops + 1)).collect();
            format!("{}({})", inner(), parameters.join(", "))
        }
        // `value_type` and the like say less than what they stand for.
        dw::DW_TAG_typedef
            if die.parent().is_some_and(|parent| is_record(parent.tag()))
                || die.name().is_some_and(|name| name.starts_with("__")) =>
        {
            inner()
        }
        dw::DW_TAG_ptr_to_member_type => "member pointer".into(),
        _ => match die.qualified_name() {
            name if name.ends_with("<lambda>") || name.ends_with("<unnamed>") => name,
            name => names::tidy_type(&name),
        },
    }
}

fn field(die: &Die, is_private_by_default: bool) -> Option<Field> {
    let is_base = die.tag() == dw::DW_TAG_inheritance;
    if !is_base && (die.tag() != dw::DW_TAG_member || die.is_declaration()) {
        return None;
    }
    let mut offset = die.own_number(dw::DW_AT_data_member_location).unwrap_or(0);
    let mut bits = None;
    if let Some(width) = die.own_number(dw::DW_AT_bit_size) {
        let first = die.own_number(dw::DW_AT_data_bit_offset).or_else(|| first_bit_from_top(die, offset, width));
        let first = first.unwrap_or(offset.saturating_mul(8));
        offset = first / 8;
        bits = Some((first % 8, width));
    }
    Some(Field {
        name: die.name().unwrap_or_default(),
        offset,
        bits,
        is_base,
        is_public: match die.own(dw::DW_AT_accessibility) {
            Some(AttributeValue::Accessibility(access)) => access == dw::DW_ACCESS_public,
            _ => !is_private_by_default,
        },
        virtual_base: virtual_base(die),
        ty: die.lazy_type(),
    })
}

/// Before DWARF 4, bits were counted from the top of the storage unit.
fn first_bit_from_top(die: &Die, offset: u64, width: u64) -> Option<u64> {
    let top = offset.checked_add(die.own_number(dw::DW_AT_byte_size)?)?.checked_mul(8)?;
    let from_top = die.entry.attr(dw::DW_AT_bit_offset)?.sdata_value()?;
    top.checked_add_signed(from_top.checked_neg()?)?.checked_sub(width)
}

/// A virtual base's location is `dup; deref; constant; minus; deref; plus`, or from a PDB has two `plus_uconst`.
fn virtual_base(die: &Die) -> Option<VirtualBase> {
    if !die.entry.has_attr(dw::DW_AT_virtuality) {
        return None;
    }
    let expression: gimli::Expression<Bytes> =
        die.entry.attr(dw::DW_AT_data_member_location)?.raw_value().exprloc_value()?;
    let mut operations = expression.operations(die.unit.raw.encoding());
    let mut first_added = None;
    while let Some(operation) = operations.next().ok()? {
        match (operation, first_added) {
            (gimli::Operation::UnsignedConstant { value }, _) => return Some(VirtualBase::Itanium { slot: value }),
            (gimli::Operation::PlusConstant { value }, None) => first_added = Some(value),
            (gimli::Operation::PlusConstant { value }, Some(pointer)) => {
                return Some(VirtualBase::Microsoft { pointer, slot: value });
            }
            _ => {}
        }
    }
    None
}
