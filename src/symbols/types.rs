//! C and C++ types. Members and pointees are resolved when first asked for.

use crate::model::{Place, names};
use crate::platform::{DataModel, FloatFormat};
use std::sync::{Arc, OnceLock};

/// Bounds the nesting of members, which a damaged file could make endless.
const MAX_NESTING: usize = 32;
/// For a type whose members we do not know.
const GUESSED_ALIGNMENT: u64 = size_of::<u64>() as u64;

/// A type's entry in the debug info, from which the costly parts are read on demand.
pub trait TypeEntry: Send + Sync {
    fn resolve(&self) -> Type;
    fn spelling(&self) -> String;
    fn stated_alignment(&self) -> Option<u64>;
    /// Of any number, on the platform that it is from.
    fn largest_alignment(&self) -> Option<u64>;
    fn fields(&self) -> Vec<Field>;
    fn type_arguments(&self) -> Vec<Type>;
    fn result_of(&self, method: &str) -> Option<Type>;
    fn static_members(&self) -> Vec<String>;
    fn member_type(&self, name: &str) -> Option<Type>;
    fn constant(&self, name: &str) -> Option<(Type, Vec<u8>)>;
    fn is_defaulted(&self, method: &str) -> bool;
    fn has_constructor(&self) -> bool;
    fn identity(&self) -> (usize, usize);
    fn place(&self) -> Option<Place>;
    fn is_trivial_for_calls(&self) -> Option<bool>;
}

#[derive(Clone)]
pub struct Type(Arc<TypeData>);

struct TypeData {
    kind: TypeKind,
    size: u64,
    name: OnceLock<String>,
    entry: Option<Box<dyn TypeEntry>>,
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
    Float(FloatFormat),
    Enum {
        signed: bool,
        values: Arc<[(String, i128)]>,
    },
    Pointer(LazyType),
    Reference(LazyType),
    /// The length is `None` for a flexible or variable-length array.
    Array(Type, Option<u64>),
    Record(Arc<RecordType>),
    Function,
    /// Something that we leave to the debugger, such as a member pointer or a complex number.
    Opaque,
}

#[derive(Clone)]
pub enum LazyType {
    Ready(Type),
    Entry(Arc<dyn TypeEntry>),
}

pub struct RecordType {
    /// As the compiler spelt it.
    pub raw_name: String,
    /// For a standard type, its bare name: `vector` for every `std::vector<T>`.
    pub standard: Option<String>,
    pub is_union: bool,
    pub is_complete: bool,
    /// `None` for a type that we made up, which has its fields and arguments from the start.
    entry: Option<Box<dyn TypeEntry>>,
    fields: OnceLock<Vec<Field>>,
    arguments: OnceLock<Vec<Type>>,
    statics: OnceLock<Vec<String>>,
    tidy_name: OnceLock<String>,
    plain_name: OnceLock<String>,
}

pub struct Field {
    /// Empty for a base class and for an anonymous struct or union.
    pub name: String,
    pub offset: u64,
    /// The first bit after `offset`, and the width.
    pub bits: Option<(u64, u64)>,
    pub is_base: bool,
    pub is_public: bool,
    pub virtual_base: Option<VirtualBase>,
    pub ty: LazyType,
}

/// Where an object keeps the offset of a virtual base.
#[derive(Clone, Copy)]
pub enum VirtualBase {
    /// This far before the vtable's address point.
    Itanium { slot: u64 },
    /// The object has a pointer at `pointer`, to a table with 32 bits at `slot`. They count from that pointer.
    Microsoft { pointer: u64, slot: u64 },
}

impl LazyType {
    pub fn get(&self) -> Type {
        match self {
            Self::Ready(ty) => ty.clone(),
            Self::Entry(entry) => entry.resolve(),
        }
    }
}

impl Type {
    pub(super) fn named(name: String, kind: TypeKind, size: u64) -> Self {
        Self(Arc::new(TypeData { kind, size, name: name.into(), entry: None }))
    }

    pub(super) fn described_by(entry: Box<dyn TypeEntry>, kind: TypeKind, size: u64) -> Self {
        Self(Arc::new(TypeData { kind, size, name: OnceLock::new(), entry: Some(entry) }))
    }

    pub fn int(size: u64, signed: bool) -> Self {
        let name = match size {
            1 => "char",
            2 => "short",
            4 => "int",
            16 => "__int128",
            _ => "long",
        };
        Self::named(format!("{}{name}", if signed { "" } else { "unsigned " }), TypeKind::Int { signed }, size)
    }

    pub fn float(format: FloatFormat) -> Self {
        let name = match format {
            FloatFormat::Half => "_Float16",
            FloatFormat::Single => "float",
            FloatFormat::Double => "double",
            FloatFormat::Extended => "long double",
            FloatFormat::Quad => "__float128",
        };
        Self::named(name.into(), TypeKind::Float(format), format.size())
    }

    pub fn long_double(data: DataModel) -> Self {
        Self::named("long double".into(), TypeKind::Float(data.long_double), data.long_double_size)
    }

    /// Without qualifiers and typedefs.
    pub fn plain_float(&self) -> Option<Self> {
        let format = self.float_format()?;
        if format == FloatFormat::Extended || self.name().ends_with("long double") {
            return Some(Self::named("long double".into(), TypeKind::Float(format), self.size()));
        }
        Some(Self::float(format))
    }

    /// The name that the program's own compiler would give it. We call our 64-bit results `long`.
    pub fn name_in(&self, data: DataModel) -> String {
        let is_ours = self.0.entry.is_none() && matches!(self.kind(), TypeKind::Int { .. });
        let is_longer = is_ours && self.name().ends_with("long") && self.size() > data.long_size;
        format!("{}{}", self.name(), if is_longer { " long" } else { "" })
    }

    pub fn boolean() -> Self {
        Self::named("bool".into(), TypeKind::Bool, 1)
    }

    pub fn character(size: u64, data: DataModel) -> Self {
        let name = match size {
            1 => "char",
            _ if size == data.wide_char_size => "wchar_t",
            2 => "char16_t",
            _ => "char32_t",
        };
        Self::named(name.into(), TypeKind::Char { signed: size == 1 && data.is_char_signed }, size)
    }

    pub fn void() -> Self {
        Self::named("void".into(), TypeKind::Void, 0)
    }

    pub fn pointer(&self, word_size: u64) -> Self {
        Self::named(format!("{}*", self.name()), TypeKind::Pointer(LazyType::Ready(self.clone())), word_size)
    }

    pub(super) fn reference(&self, word_size: u64) -> Self {
        Self::named(format!("{}&", self.name()), TypeKind::Reference(LazyType::Ready(self.clone())), word_size)
    }

    pub fn array(&self, length: u64) -> Self {
        let size = self.size().saturating_mul(length);
        Self::named(spell_array(self.name(), Some(length)), TypeKind::Array(self.clone(), Some(length)), size)
    }

    /// The element of a map. Compilers often leave the real type out of the debug info.
    pub fn pair(first: &Self, second: &Self) -> Self {
        let name = format!("std::pair<const {}, {}>", first.name().trim_start_matches("const "), second.name());
        Self::structure(&name, &[("first", first), ("second", second)], &[])
    }

    /// A struct laid out as a compiler would, with these members and these template arguments.
    pub fn structure(name: &str, members: &[(&str, &Self)], arguments: &[&Self]) -> Self {
        let round_up = |size: u64, alignment: u64| size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        let mut fields = Vec::new();
        let mut end = 0;
        let mut alignment = 1;
        for &(name, ty) in members {
            let own_alignment = ty.alignment();
            let offset = round_up(end, own_alignment);
            end = offset.saturating_add(ty.size());
            alignment = own_alignment.max(alignment);
            let ty = LazyType::Ready(ty.clone());
            fields.push(Field {
                name: name.into(),
                offset,
                bits: None,
                is_base: false,
                is_public: true,
                virtual_base: None,
                ty,
            });
        }
        let arguments: Vec<Self> = arguments.iter().copied().cloned().collect();
        let record = RecordType {
            raw_name: name.into(),
            standard: standard_name(name),
            is_union: false,
            is_complete: true,
            entry: None,
            fields: fields.into(),
            arguments: arguments.into(),
            statics: OnceLock::new(),
            tidy_name: OnceLock::new(),
            plain_name: OnceLock::new(),
        };
        Self::named(name.into(), TypeKind::Record(Arc::new(record)), round_up(end, alignment))
    }

    pub fn kind(&self) -> &TypeKind {
        &self.0.kind
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    pub fn is_float(&self) -> bool {
        self.float_format().is_some()
    }

    pub fn float_format(&self) -> Option<FloatFormat> {
        if let TypeKind::Float(format) = self.kind() { Some(*format) } else { None }
    }

    /// Its own name, whatever typedef or qualifier it was reached through.
    pub fn class_name(&self) -> String {
        self.record().map_or(self.name(), RecordType::tidy_name).to_owned()
    }

    /// Each unit has its own entry for a class, so this goes by the name and the size.
    pub fn is_same_class(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.record(), other.record()) else { return false };
        own.tidy_name() == others.tidy_name()
            && (self.size() == other.size() || !own.is_complete || !others.is_complete)
    }

    /// For classes that have no name.
    pub fn is_same_entry(&self, other: &Self) -> bool {
        let identity = |ty: &Self| Some(ty.record()?.entry.as_ref()?.identity());
        identity(self).is_some() && identity(self) == identity(other)
    }

    pub fn derives_from(&self, base: &Self) -> bool {
        self.has_ancestor(base, 0)
    }

    fn has_ancestor(&self, ancestor: &Self, nesting: usize) -> bool {
        let mut bases = self.fields().iter().filter(|field| field.is_base).map(|field| field.ty.get());
        nesting < MAX_NESTING
            && bases.any(|base| base.is_same_class(ancestor) || base.has_ancestor(ancestor, nesting + 1))
    }

    /// The first answer from the class or from a base.
    fn inherited<T>(&self, ask: &dyn Fn(&dyn TypeEntry) -> Option<T>, nesting: usize) -> Option<T> {
        let record = self.record().filter(|_| nesting < MAX_NESTING)?;
        let mut bases = record.fields().iter().filter(|field| field.is_base);
        let own = record.entry.as_deref().and_then(ask);
        own.or_else(|| bases.find_map(|base| base.ty.get().inherited(ask, nesting + 1)))
    }

    /// A class's typedef, nested type or template parameter.
    pub fn member_type(&self, name: &str) -> Option<Self> {
        self.inherited(&|entry| entry.member_type(name), 0)
    }

    /// The type and bytes of a class's constant, enumerator or template parameter.
    pub fn constant(&self, name: &str) -> Option<(Self, Vec<u8>)> {
        self.inherited(&|entry| entry.constant(name), 0)
    }

    /// What a reference refers to. Any other type stays as it is.
    pub fn referred(&self) -> Self {
        if let TypeKind::Reference(target) = self.kind() { target.get() } else { self.clone() }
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

    pub fn record(&self) -> Option<&RecordType> {
        if let TypeKind::Record(record) = self.kind() { Some(record) } else { None }
    }

    /// Empty unless it is a class, struct or union.
    pub fn fields(&self) -> &[Field] {
        self.record().map_or(&[], RecordType::fields)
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
        self.0.name.get_or_init(|| self.0.entry.as_ref().map(|entry| entry.spelling()).unwrap_or_default())
    }

    pub fn alignment(&self) -> u64 {
        self.alignment_within(0)
    }

    fn alignment_within(&self, nesting: usize) -> u64 {
        if let Some(entry) = &self.0.entry
            && let Some(stated) = entry.stated_alignment()
        {
            return stated.max(1);
        }
        let natural = match self.kind() {
            _ if nesting > MAX_NESTING => GUESSED_ALIGNMENT,
            TypeKind::Array(element, _) => element.alignment_within(nesting + 1),
            TypeKind::Record(record) if record.is_complete => record.alignment(self.size(), nesting),
            TypeKind::Record(_) | TypeKind::Opaque => GUESSED_ALIGNMENT,
            TypeKind::Float(FloatFormat::Quad) => self.size(),
            _ => self.size().min(self.0.entry.as_ref().and_then(|entry| entry.largest_alignment()).unwrap_or(u64::MAX)),
        };
        natural.max(1)
    }
}

impl RecordType {
    pub(super) fn described_by(entry: Box<dyn TypeEntry>, raw_name: String, is_union: bool, is_complete: bool) -> Self {
        Self {
            standard: standard_name(&raw_name),
            raw_name,
            is_union,
            is_complete,
            entry: Some(entry),
            fields: OnceLock::new(),
            arguments: OnceLock::new(),
            statics: OnceLock::new(),
            tidy_name: OnceLock::new(),
            plain_name: OnceLock::new(),
        }
    }

    pub fn fields(&self) -> &[Field] {
        self.fields.get_or_init(|| self.entry.as_ref().map(|entry| entry.fields()).unwrap_or_default())
    }

    /// The template's type arguments, with packs spread out.
    pub fn type_arguments(&self) -> &[Type] {
        self.arguments.get_or_init(|| self.entry.as_ref().map(|entry| entry.type_arguments()).unwrap_or_default())
    }

    fn tidy_name(&self) -> &str {
        self.tidy_name.get_or_init(|| names::tidy_type(&self.raw_name))
    }

    /// As [`names::plain_type`] spells it.
    pub fn plain_name(&self) -> &str {
        self.plain_name.get_or_init(|| names::plain_type(&self.raw_name))
    }

    /// Whether the method is `= default`.
    pub fn is_defaulted(&self, method: &str) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.is_defaulted(method))
    }

    /// Other than those that the compiler has added.
    pub fn has_constructor(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.has_constructor())
    }

    pub fn declared_at(&self) -> Option<Place> {
        self.entry.as_ref()?.place()
    }

    pub fn has_static(&self, name: &str) -> bool {
        let read = || self.entry.as_ref().map(|entry| entry.static_members()).unwrap_or_default();
        self.statics.get_or_init(read).iter().any(|own| own == name)
    }

    /// Whether the class itself can be copied as bytes, which its members may yet prevent. `None` if that is unknown.
    pub fn is_trivial_for_calls(&self) -> Option<bool> {
        match &self.entry {
            _ if !self.is_complete => None,
            Some(entry) => entry.is_trivial_for_calls(),
            None => Some(true),
        }
    }

    /// What the method returns.
    pub fn result_of(&self, method: &str) -> Option<Type> {
        self.entry.as_ref()?.result_of(method)
    }

    fn alignment(&self, size: u64, nesting: usize) -> u64 {
        if let Some(entry) = &self.entry
            && let Some(stated) = entry.stated_alignment()
        {
            return stated;
        }
        // A packed struct shows only in its size and offsets.
        let mut widest = 1;
        for field in self.fields() {
            let alignment = field.ty.get().alignment_within(nesting + 1);
            if field.bits.is_none() && !field.offset.is_multiple_of(alignment) {
                // It may be the member's own class that is packed.
                if field.ty.get().record().is_some() {
                    continue;
                }
                return 1;
            }
            widest = widest.max(alignment);
        }
        if size.is_multiple_of(widest) { widest } else { 1 }
    }

    /// The template's arguments as text, which is there even when the type is only declared.
    pub fn spelt_arguments(&self) -> Vec<&str> {
        let inside = self.raw_name.split_once('<').and_then(|(_, rest)| rest.strip_suffix('>'));
        inside.map(names::split_list).unwrap_or_default()
    }

    pub fn is_polymorphic(&self) -> bool {
        self.has_virtual_table(0)
    }

    fn has_virtual_table(&self, nesting: usize) -> bool {
        let is_inherited = |field: &Field| {
            field.is_base && field.ty.get().record().is_some_and(|base| base.has_virtual_table(nesting + 1))
        };
        nesting < MAX_NESTING
            && self.fields().iter().any(|field| field.name.starts_with("_vptr") || is_inherited(field))
    }
}

/// An array of three `int[4]` is `int[3][4]`.
pub(super) fn spell_array(element: &str, length: Option<u64>) -> String {
    let mut split = element.len();
    if element.ends_with(']') {
        let after_base = element.rfind(['>', '*']).map_or(0, |at| at + 1);
        split = element[after_base..].find('[').map_or(split, |at| after_base + at);
    }
    let (base, dimensions) = element.split_at(split);
    format!("{base}[{}]{dimensions}", length.map(|length| length.to_string()).unwrap_or_default())
}

pub(super) fn standard_name(raw: &str) -> Option<String> {
    let inside = raw.strip_prefix("std::").or(raw.strip_prefix("__gnu_cxx::"))?;
    let last = names::split_qualifier(inside).map_or(inside, |(_, last)| last);
    Some(last.split('<').next()?.to_owned())
}
