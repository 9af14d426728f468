//! Typed values, and the memory they are read from.

use super::natvis::Visualisers;
use crate::model::{Damage, FreeLists, Unreadable};
use crate::platform::Platform;
use crate::snapshot::Snapshot;
use crate::symbols::{Field, Modules, Type, TypeKind, VirtualBase, little_endian};
use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

const PAGE: u64 = 4096;
const MAX_CACHED_PAGES: usize = 1024;
const FUNCTION_START_BYTES: u64 = 24;
const MAX_NESTING: usize = 400;
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub(super) storage: ValueStorage,
    /// For a bit-field.
    pub(super) bit_width: Option<u64>,
}

#[derive(Clone)]
pub(super) enum ValueStorage {
    Memory(u64),
    /// Not in memory. Bytes that the optimiser dropped are `None`.
    Bytes(Rc<[Option<u8>]>),
    /// One that we made up, such as a row of a matrix. It is nothing but its view.
    View(Rc<dyn Any>),
}

pub type Read<T> = Result<T, Unreadable>;

impl Value {
    pub(super) fn stored(ty: Type, storage: ValueStorage) -> Self {
        Self { ty, storage, bit_width: None }
    }

    pub fn at(ty: Type, address: u64) -> Self {
        Self::stored(ty, ValueStorage::Memory(address))
    }

    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self::stored(ty, ValueStorage::Bytes(bytes.iter().copied().map(Some).collect()))
    }

    pub fn from_bits(ty: Type, bits: u64) -> Self {
        Self::from_bytes(ty, &bits.to_le_bytes())
    }

    pub fn boolean(holds: bool) -> Self {
        Self::from_bits(Type::boolean(), holds.into())
    }

    pub fn address(&self) -> Option<u64> {
        if let ValueStorage::Memory(address) = self.storage { Some(address) } else { None }
    }

    /// The part of this value at `offset`, seen as `ty`.
    pub fn part(&self, ty: Type, offset: u64) -> Self {
        let storage = match &self.storage {
            ValueStorage::Memory(address) => ValueStorage::Memory(address.wrapping_add(offset)),
            ValueStorage::Bytes(bytes) => ValueStorage::Bytes(bytes.get(offset as usize..).unwrap_or_default().into()),
            ValueStorage::View(_) => ValueStorage::Bytes([].into()),
        };
        Self::stored(ty, storage)
    }
}

/// Reads for one request. It caches pages, so it must not outlive the stop, and it has a deadline.
pub struct Reader<'a> {
    pub snapshot: &'a dyn Snapshot,
    pub platform: Platform,
    pub modules: &'a Modules,
    /// The user's own.
    pub(super) visualisers: Option<&'a Visualisers>,
    pub(super) free_lists: OnceCell<Option<Arc<FreeLists>>>,
    nesting: Cell<usize>,
    pages: RefCell<HashMap<u64, Rc<[u8]>>>,
    deadline: Instant,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a dyn Snapshot) -> Self {
        Self {
            snapshot,
            platform: snapshot.platform(),
            modules: snapshot.modules(),
            visualisers: None,
            free_lists: OnceCell::new(),
            nesting: Cell::new(0),
            pages: RefCell::default(),
            deadline: Instant::now() + TIME_LIMIT,
        }
    }

    pub fn with_visualisers(self, visualisers: Option<&'a Visualisers>) -> Self {
        Self { visualisers, ..self }
    }

    /// Counts a level of work that visualisers could nest without end, until the guard is dropped.
    pub(super) fn descend(&self) -> Read<impl Drop + '_> {
        if self.nesting.get() >= MAX_NESTING {
            return Err(Unreadable::Invalid(Damage::EndlessVisualiser));
        }
        self.nesting.set(self.nesting.get() + 1);
        Ok(scopeguard::guard(&self.nesting, |nesting| nesting.set(nesting.get() - 1)))
    }

    pub fn word_size(&self) -> u64 {
        self.platform.word_size()
    }

    pub fn size_type(&self) -> Type {
        Type::int(self.word_size(), false)
    }

    pub fn long_type(&self) -> Type {
        Type::int(self.word_size(), true)
    }

    pub fn pointer_type(&self, target: &Type) -> Type {
        target.pointer(self.word_size())
    }

    pub(super) fn check_time(&self) -> Read<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Unreadable::OutOfTime(TIME_LIMIT)) }
    }

    /// As many of the bytes as can be read.
    pub fn up_to(&self, address: u64, length: usize) -> Vec<u8> {
        let mut pages = self.pages.borrow_mut();
        if pages.len() > MAX_CACHED_PAGES {
            pages.clear();
        }
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let Some(next) = address.checked_add(bytes.len() as u64) else { break };
            let start = next - next % PAGE;
            let page = pages.entry(start).or_insert_with(|| self.snapshot.read(start, PAGE as usize).into());
            let rest = page.get((next - start) as usize..).unwrap_or_default();
            if rest.is_empty() {
                break;
            }
            bytes.extend_from_slice(&rest[..rest.len().min(length - bytes.len())]);
        }
        bytes
    }

    pub fn exactly(&self, address: u64, length: usize) -> Read<Vec<u8>> {
        let bytes = self.up_to(address, length);
        if bytes.len() == length {
            Ok(bytes)
        } else {
            Err(Unreadable::Address(address.wrapping_add(bytes.len() as u64)))
        }
    }

    pub fn bytes(&self, value: &Value, length: usize) -> Read<Vec<u8>> {
        match &value.storage {
            ValueStorage::Memory(address) => self.exactly(*address, length),
            ValueStorage::Bytes(bytes) => {
                let wanted = bytes.get(..length).ok_or(Unreadable::OptimizedOut)?;
                wanted.iter().map(|byte| byte.ok_or(Unreadable::OptimizedOut)).collect()
            }
            ValueStorage::View(_) => Err(Unreadable::OptimizedOut),
        }
    }

    /// The value's bits, extended with zeros.
    pub fn bits(&self, value: &Value) -> Read<u128> {
        let bytes = self.bytes(value, value.ty.size().min(16) as usize)?;
        Ok(little_endian(&bytes))
    }

    pub fn unsigned(&self, value: &Value) -> Read<u64> {
        Ok(self.bits(value)? as u64)
    }

    pub fn word(&self, address: u64) -> Read<u64> {
        Ok(little_endian(&self.exactly(address, self.word_size() as usize)?) as u64)
    }

    pub(super) fn int_at(&self, address: u64, size: usize) -> Read<u64> {
        Ok(little_endian(&self.exactly(address, size)?) as u64)
    }

    /// 32 bits.
    pub fn half_word(&self, address: u64) -> Read<u32> {
        Ok(little_endian(&self.exactly(address, size_of::<u32>())?) as u32)
    }

    /// The address that is `count` words from `base`.
    pub fn words_from(&self, base: u64, count: i64) -> u64 {
        base.wrapping_add_signed(count.wrapping_mul(self.word_size() as i64))
    }

    /// The word that is `index` words from `base`.
    pub fn word_at(&self, base: u64, index: i64) -> Read<u64> {
        self.word(self.words_from(base, index))
    }

    pub fn signed_word_at(&self, base: u64, index: i64) -> Read<i64> {
        let unused = u64::from(u64::BITS) - self.word_size() * u64::from(u8::BITS);
        Ok((self.word_at(base, index)? << unused) as i64 >> unused)
    }

    /// Up to `limit` bytes before a NUL.
    pub fn c_string(&self, address: u64, limit: usize) -> Vec<u8> {
        let mut bytes = self.up_to(address, limit);
        bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(limit));
        bytes
    }

    /// Enough of a function's code for its first few instructions.
    pub(super) fn start_of_function(&self, function: u64) -> Option<&'a [u8]> {
        self.modules.at(function)?.code(function, FUNCTION_START_BYTES)
    }

    /// What a pointer or reference refers to. Nothing of the target is read.
    pub fn follow(&self, pointer: &Value) -> Read<Value> {
        Ok(Value::at(pointer.ty.target().unwrap_or_else(Type::void), self.unsigned(pointer)?))
    }

    pub fn without_reference(&self, value: Value) -> Read<Value> {
        if matches!(value.ty.kind(), TypeKind::Reference(_)) { self.follow(&value) } else { Ok(value) }
    }

    fn offset_of(&self, object: &Value, base: VirtualBase) -> Read<u64> {
        let table_at = |offset| self.unsigned(&object.part(self.size_type(), offset));
        match base {
            VirtualBase::Itanium { slot } => Ok(self.signed_word_at(table_at(0)?.wrapping_sub(slot), 0)? as u64),
            VirtualBase::Microsoft { pointer, slot } => {
                Ok(pointer.wrapping_add_signed((self.half_word(table_at(pointer)?.wrapping_add(slot))? as i32).into()))
            }
        }
    }

    pub fn field(&self, owner: &Value, field: &Field) -> Read<Value> {
        let ty = field.ty.get();
        if let Some(base) = field.virtual_base {
            return Ok(owner.part(ty, self.offset_of(owner, base)?));
        }
        let Some((first, width @ 1..=128)) = field.bits else { return Ok(owner.part(ty, field.offset)) };
        let bytes = self.bytes(&owner.part(ty.clone(), field.offset), (first + width).div_ceil(8) as usize)?;
        let bit = |index: u64| bytes[(index / 8) as usize] >> (index % 8) & 1 == 1;
        let is_negative = ty.is_signed() && bit(first + width - 1);
        let mut bits = if is_negative { u128::MAX } else { 0 };
        for index in (first..first + width).rev() {
            bits = bits << 1 | u128::from(bit(index));
        }
        Ok(Value { bit_width: Some(width), ..Value::from_bytes(ty, &bits.to_le_bytes()) })
    }

    /// The first data member of that name, also of a base class or an anonymous union. It is for printers, which know
    /// their types; what a user names goes through [`Self::look_up_member`].
    pub fn member(&self, owner: &Value, name: &str) -> Option<Read<Value>> {
        let fields = owner.ty.record()?.fields();
        if let Some(field) = fields.iter().find(|field| field.name == name) {
            return Some(self.field(owner, field));
        }
        for unnamed in fields.iter().filter(|field| field.name.is_empty()) {
            if let Ok(part) = self.field(owner, unnamed)
                && let Some(member) = self.member(&part, name)
            {
                return Some(member);
            }
        }
        None
    }

    /// The member at a path such as `a.b`.
    pub fn nested_member(&self, owner: &Value, path: &str) -> Option<Value> {
        let mut value = owner.clone();
        for name in path.split('.') {
            value = self.member(&value, name)?.ok()?;
        }
        Some(value)
    }

    /// The names that [`Self::member`] finds.
    pub fn member_names(ty: &Type) -> Vec<String> {
        let mut names = Vec::new();
        for field in ty.fields() {
            if field.name.is_empty() {
                names.extend(Self::member_names(&field.ty.get()));
            } else {
                names.push(field.name.clone());
            }
        }
        names
    }
}
