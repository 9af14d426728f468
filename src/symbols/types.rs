//! C and C++ types. Members and pointees are resolved when first asked for.

use super::dwarf::{Bytes, Die, MAX_HOPS, is_record};
use super::index::NameKind;
use crate::model::names;
use gimli::{AttributeValue, constants as dw};
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
pub struct Type(Arc<Inner>);

struct Inner {
    kind: TypeKind,
    size: u64,
    name: OnceLock<String>,
    die: Option<Die>,
}

#[derive(Clone)]
pub enum TypeKind {
    Void,
    Bool,
    Char {
        signed: bool,
    },
    Int {
        signed: bool,
    },
    Float,
    Enum {
        signed: bool,
        values: Arc<[(String, i128)]>,
    },
    Pointer(Lazy),
    Reference(Lazy),
    /// The length is `None` for a flexible or variable-length array.
    Array(Type, Option<u64>),
    Record(Arc<Record>),
    Function,
    /// Something that we leave to the debugger, such as a member pointer or a complex number.
    Opaque,
}

#[derive(Clone)]
pub enum Lazy {
    Ready(Type),
    Entry(Option<Box<Die>>),
}

pub struct Record {
    /// As the compiler spelt it.
    pub raw_name: String,
    /// For a standard type, its bare name: `vector` for every `std::vector<T>`.
    pub standard: Option<String>,
    pub is_union: bool,
    pub is_complete: bool,
    die: Option<Die>,
    fields: OnceLock<Vec<Field>>,
}

pub struct Field {
    /// Empty for a base class and for an anonymous struct or union.
    pub name: String,
    pub offset: u64,
    /// The first bit after `offset`, and the width.
    pub bits: Option<(u64, u64)>,
    pub is_base: bool,
    /// For a virtual base, how far before the vtable's address point its offset is kept.
    pub virtual_slot: Option<u64>,
    pub ty: Lazy,
}

impl Lazy {
    pub fn get(&self) -> Type {
        match self {
            Self::Ready(ty) => ty.clone(),
            Self::Entry(die) => Type::of(die.as_deref()),
        }
    }

    fn type_of(die: &Die) -> Self {
        Self::Entry(die.type_die().map(Box::new))
    }
}

impl Type {
    fn named(name: String, kind: TypeKind, size: u64) -> Self {
        Self(Arc::new(Inner { kind, size, name: name.into(), die: None }))
    }

    pub fn int(size: u64, signed: bool) -> Self {
        let name = match size {
            1 => "char",
            2 => "short",
            4 => "int",
            _ => "long",
        };
        Self::named(format!("{}{name}", if signed { "" } else { "unsigned " }), TypeKind::Int { signed }, size)
    }

    pub fn float(size: u64) -> Self {
        Self::named(if size == 4 { "float" } else { "double" }.into(), TypeKind::Float, size)
    }

    pub fn boolean() -> Self {
        Self::named("bool".into(), TypeKind::Bool, 1)
    }

    pub fn character(size: u64) -> Self {
        Self::named(
            ["char", "char16_t", "wchar_t"][(size as usize / 2).min(2)].into(),
            TypeKind::Char { signed: size == 1 },
            size,
        )
    }

    pub fn void() -> Self {
        Self::named("void".into(), TypeKind::Void, 0)
    }

    pub fn pointer(&self) -> Self {
        Self::named(format!("{}*", self.name()), TypeKind::Pointer(Lazy::Ready(self.clone())), 8)
    }

    pub fn array(&self, length: u64) -> Self {
        Self::named(
            format!("{}[{length}]", self.name()),
            TypeKind::Array(self.clone(), Some(length)),
            self.size().saturating_mul(length),
        )
    }

    /// The element of a map. Compilers often leave the real type out of the debug info.
    pub fn pair(first: &Self, second: &Self) -> Self {
        let offset = first.size().next_multiple_of(second.alignment());
        let field = |name: &str, offset, ty: &Self| Field {
            name: name.into(),
            offset,
            bits: None,
            is_base: false,
            virtual_slot: None,
            ty: Lazy::Ready(ty.clone()),
        };
        let name = format!("std::pair<const {}, {}>", first.name().trim_start_matches("const "), second.name());
        let fields = vec![field("first", 0, first), field("second", offset, second)].into();
        let record = Record {
            raw_name: name.clone(),
            standard: Some("pair".into()),
            is_union: false,
            is_complete: true,
            die: None,
            fields,
        };
        let alignment = first.alignment().max(second.alignment());
        let size = offset.saturating_add(second.size()).checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        Self::named(name, TypeKind::Record(Arc::new(record)), size)
    }

    /// The type that a type entry describes. No entry means `void`.
    pub fn of(die: Option<&Die>) -> Self {
        Self::within(die, 0)
    }

    fn within(die: Option<&Die>, hops: usize) -> Self {
        let Some((die, info)) = die.and_then(|die| Some((die, die.unit.info.upgrade()?))) else { return Self::void() };
        let key = (die.unit.offset, die.entry.offset().0);
        if let Some(known) = info.types.lock().get(&key) {
            return known.clone();
        }
        let (kind, size) = if hops < MAX_HOPS { shape(die, hops) } else { (TypeKind::Opaque, 0) };
        let ty = Self(Arc::new(Inner { kind, size, name: OnceLock::new(), die: Some(die.clone()) }));
        info.types.lock().insert(key, ty.clone());
        ty
    }

    pub fn kind(&self) -> &TypeKind {
        &self.0.kind
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    pub fn is_float(&self) -> bool {
        matches!(self.kind(), TypeKind::Float)
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind(), TypeKind::Pointer(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind(), TypeKind::Array(..))
    }

    pub fn is_character(&self) -> bool {
        matches!(self.kind(), TypeKind::Char { .. })
    }

    /// Whether it is an integer, character or enumeration that can be negative.
    pub fn is_signed(&self) -> bool {
        matches!(
            self.kind(),
            TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Enum { signed: true, .. }
        )
    }

    pub fn record(&self) -> Option<&Record> {
        if let TypeKind::Record(record) = self.kind() { Some(record) } else { None }
    }

    /// What a pointer or reference refers to, or an array holds.
    pub fn target(&self) -> Option<Self> {
        match self.kind() {
            TypeKind::Pointer(target) | TypeKind::Reference(target) => Some(target.get()),
            TypeKind::Array(element, _) => Some(element.clone()),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        self.0.name.get_or_init(|| spell(self.0.die.clone(), 0))
    }

    pub fn alignment(&self) -> u64 {
        self.alignment_within(0)
    }

    fn alignment_within(&self, hops: usize) -> u64 {
        let stated = |die: &Option<Die>| die.as_ref().and_then(|die| die.own_number(dw::DW_AT_alignment));
        let natural = || match self.kind() {
            _ if hops > MAX_HOPS => 8,
            TypeKind::Array(element, _) => element.alignment_within(hops + 1),
            TypeKind::Record(record) if record.is_complete => {
                let widest =
                    record.fields().iter().map(|field| field.ty.get().alignment_within(hops + 1)).max().unwrap_or(1);
                // A packed struct shows only in its size and offsets.
                let is_packed = record
                    .fields()
                    .iter()
                    .any(|field| field.bits.is_none() && field.offset % field.ty.get().alignment_within(hops + 1) != 0);
                stated(&record.die).unwrap_or(if is_packed || !self.size().is_multiple_of(widest) { 1 } else { widest })
            }
            TypeKind::Record(_) | TypeKind::Opaque => 8,
            _ => self.size(),
        };
        stated(&self.0.die).unwrap_or_else(natural).max(1)
    }
}

impl Die {
    /// The type of a variable or member, or the type that a function returns.
    pub fn value_type(&self) -> Type {
        match self.type_die() {
            None if self.has(dw::DW_AT_type) => Type::named("?".into(), TypeKind::Opaque, 0),
            die => Type::of(die.as_ref()),
        }
    }
}

fn shape(die: &Die, hops: usize) -> (TypeKind, u64) {
    let size = die.own_number(dw::DW_AT_byte_size);
    let inner = || Type::within(die.type_die().as_ref(), hops + 1);
    let kind = match die.tag() {
        dw::DW_TAG_typedef
        | dw::DW_TAG_const_type
        | dw::DW_TAG_volatile_type
        | dw::DW_TAG_restrict_type
        | dw::DW_TAG_atomic_type => {
            let inner = inner();
            return (inner.kind().clone(), inner.size());
        }
        dw::DW_TAG_base_type => {
            let is_text = die.name().is_some_and(|name| name == "char" || name == "wchar_t");
            match die.own(dw::DW_AT_encoding) {
                Some(AttributeValue::Encoding(dw::DW_ATE_boolean)) => TypeKind::Bool,
                Some(AttributeValue::Encoding(dw::DW_ATE_float))
                    if size <= Some(8) || die.name().is_some_and(|name| name == "long double") =>
                {
                    TypeKind::Float
                }
                Some(AttributeValue::Encoding(dw::DW_ATE_UTF)) => TypeKind::Char { signed: false },
                Some(AttributeValue::Encoding(
                    encoding @ (dw::DW_ATE_signed
                    | dw::DW_ATE_signed_char
                    | dw::DW_ATE_unsigned
                    | dw::DW_ATE_unsigned_char),
                )) => {
                    let signed = matches!(encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char);
                    if is_text { TypeKind::Char { signed } } else { TypeKind::Int { signed } }
                }
                _ => TypeKind::Opaque,
            }
        }
        dw::DW_TAG_pointer_type | dw::DW_TAG_unspecified_type => return (TypeKind::Pointer(Lazy::type_of(die)), 8),
        dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
            return (TypeKind::Reference(Lazy::type_of(die)), 8);
        }
        dw::DW_TAG_subroutine_type => TypeKind::Function,
        dw::DW_TAG_enumeration_type => {
            let signed = matches!(
                inner().kind(),
                TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Void
            );
            let value = |child: &Die| match child.entry.attr(dw::DW_AT_const_value)?.raw_value() {
                AttributeValue::Sdata(value) => Some((child.name()?, value.into())),
                other => Some((child.name()?, other.udata_value()?.into())),
            };
            TypeKind::Enum { signed, values: die.children().iter().filter_map(value).collect() }
        }
        dw::DW_TAG_array_type => {
            let length = |range: &Die| {
                range
                    .own_number(dw::DW_AT_count)
                    .or_else(|| Some(range.own_number(dw::DW_AT_upper_bound)?.wrapping_add(1)))
            };
            let lengths: Vec<_> = die.children().iter().map(length).collect();
            let Some((outer, rest)) = lengths.split_first().filter(|(_, rest)| rest.iter().all(Option::is_some)) else {
                return (TypeKind::Opaque, 0);
            };
            let element = rest.iter().rev().flatten().fold(inner(), |element, length| element.array(*length));
            let size = element.size().saturating_mul(outer.unwrap_or(0));
            return (TypeKind::Array(element, *outer), size);
        }
        tag if is_record(tag) => return record(die),
        _ => TypeKind::Opaque,
    };
    (kind, size.unwrap_or(0))
}

fn record(die: &Die) -> (TypeKind, u64) {
    let raw_name = die.qualified_name();
    let standard = standard_name(&raw_name);
    let is_declared = |die: &Die| die.entry.has_attr(dw::DW_AT_declaration);
    // Clang leaves `std::string` to the library's debug info, which is rarely installed. Its layout is fixed.
    let string_size = (standard.as_deref() == Some("basic_string")).then(|| {
        if raw_name.contains("__cxx11") {
            32
        } else if raw_name.starts_with("std::__") {
            24
        } else {
            8
        }
    });
    let elsewhere = || {
        die.unit
            .info
            .upgrade()?
            .find(NameKind::Type, &names::tidy_type(&raw_name))
            .filter(|found| is_record(found.tag()))
    };
    let die = (is_declared(die) && string_size.is_none()).then(elsewhere).flatten().unwrap_or_else(|| die.clone());
    let size = die.own_number(dw::DW_AT_byte_size).or(string_size).unwrap_or(0);
    let (is_union, is_complete) = (die.tag() == dw::DW_TAG_union_type, !is_declared(&die));
    (
        TypeKind::Record(Arc::new(Record {
            raw_name,
            standard,
            is_union,
            is_complete,
            die: Some(die),
            fields: OnceLock::new(),
        })),
        size,
    )
}

fn standard_name(raw: &str) -> Option<String> {
    let inside = raw.strip_prefix("std::").or(raw.strip_prefix("__gnu_cxx::"))?;
    // `std::vector<int>::iterator` is not a vector.
    let is_nested = inside.contains('<') && !inside.ends_with('>');
    let bare = if is_nested { inside } else { inside.split('<').next()? };
    Some(bare.rsplit("::").next()?.to_owned())
}

fn spell(die: Option<Die>, hops: usize) -> String {
    let Some(die) = die.filter(|_| hops < MAX_HOPS) else { return "void".into() };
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
            TypeKind::Array(element, length) => {
                let (base, dimensions) = element.name().split_at(if element.name().ends_with(']') {
                    element.name().rfind(['>', '*']).map_or(0, |at| at + 1)
                } else {
                    element.name().len()
                });
                let (rest, dimensions) = dimensions.split_at(dimensions.find('[').unwrap_or(dimensions.len()));
                format!("{base}{rest}[{}]{dimensions}", length.map(|length| length.to_string()).unwrap_or_default())
            }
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

impl Record {
    pub fn fields(&self) -> &[Field] {
        self.fields.get_or_init(|| self.die.iter().flat_map(Die::children).filter_map(|child| field(&child)).collect())
    }

    /// The template's type arguments, with packs spread out.
    pub fn type_arguments(&self) -> Vec<Type> {
        let spread = |child: Die| {
            if child.tag() == dw::DW_TAG_GNU_template_parameter_pack { child.children() } else { vec![child] }
        };
        let children = self.die.iter().flat_map(Die::children).flat_map(spread);
        children
            .filter(|child| child.tag() == dw::DW_TAG_template_type_parameter)
            .map(|child| child.value_type())
            .collect()
    }

    /// What the method returns.
    pub fn result_of(&self, method: &str) -> Option<Type> {
        Some(
            self.die.iter().flat_map(Die::children).find(|child| child.name().as_deref() == Some(method))?.value_type(),
        )
    }

    /// The template's arguments as text, which is there even when the type is only declared.
    pub fn spelt_arguments(&self) -> Vec<&str> {
        let inside = self.raw_name.split_once('<').and_then(|(_, rest)| rest.strip_suffix('>'));
        inside.map(names::split_list).unwrap_or_default()
    }

    pub fn is_polymorphic(&self) -> bool {
        let is_inherited = |field: &Field| {
            field.is_base && field.offset == 0 && field.ty.get().record().is_some_and(Self::is_polymorphic)
        };
        self.fields().iter().any(|field| field.name.starts_with("_vptr") || is_inherited(field))
    }
}

fn field(die: &Die) -> Option<Field> {
    let is_base = die.tag() == dw::DW_TAG_inheritance;
    if !is_base && (die.tag() != dw::DW_TAG_member || die.entry.has_attr(dw::DW_AT_declaration)) {
        return None;
    }
    let offset = die.own_number(dw::DW_AT_data_member_location).unwrap_or(0);
    let first_bit = die.own_number(dw::DW_AT_bit_size).map(|width| {
        // Before DWARF 4, bits were counted from the top of the storage unit.
        let from_top = || {
            let top = offset.checked_add(die.own_number(dw::DW_AT_byte_size)?)?.checked_mul(8)?;
            top.checked_add_signed(die.entry.attr(dw::DW_AT_bit_offset)?.sdata_value()?.checked_neg()?)?
                .checked_sub(width)
        };
        (die.own_number(dw::DW_AT_data_bit_offset).or_else(from_top).unwrap_or(offset.saturating_mul(8)), width)
    });
    let expression =
        die.entry.attr(dw::DW_AT_data_member_location).and_then(|location| location.raw_value().exprloc_value());
    Some(Field {
        name: die.name().unwrap_or_default(),
        offset: first_bit.map_or(offset, |(bit, _)| bit / 8),
        bits: first_bit.map(|(bit, width)| (bit % 8, width)),
        is_base,
        virtual_slot: expression
            .filter(|_| die.entry.has_attr(dw::DW_AT_virtuality))
            .and_then(|code| first_constant(code, die)),
        ty: Lazy::type_of(die),
    })
}

/// A virtual base's location is always `dup; deref; constant; minus; deref; plus`.
fn first_constant(expression: gimli::Expression<Bytes>, die: &Die) -> Option<u64> {
    let mut operations = expression.operations(die.unit.raw.encoding());
    std::iter::from_fn(|| operations.next().ok()?).find_map(|operation| match operation {
        gimli::Operation::UnsignedConstant { value } => Some(value),
        _ => None,
    })
}
