//! Typed values, and the memory they are read from.

use crate::model::{Unreadable, names};
use crate::platform::Platform;
use crate::snapshot::Snapshot;
use crate::symbols::{Field, Modules, NameKind, Type, TypeKind};
use iced_x86::{Decoder, Instruction, Mnemonic};
use std::cell::RefCell;
use std::collections::HashMap;

use std::rc::Rc;
use std::time::{Duration, Instant};

const PAGE: u64 = 4096;
const MAX_CACHED_PAGES: usize = 1024;
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub(super) storage: Storage,
}

#[derive(Clone)]
pub(super) enum Storage {
    Memory(u64),
    /// Not in memory. Bytes that the optimiser dropped are `None`.
    Bytes(Rc<[Option<u8>]>),
}

pub type Read<T> = Result<T, Unreadable>;

impl Value {
    pub fn at(ty: Type, address: u64) -> Self {
        Self { ty, storage: Storage::Memory(address) }
    }

    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self { ty, storage: Storage::Bytes(bytes.iter().copied().map(Some).collect()) }
    }

    pub fn from_bits(ty: Type, bits: u64) -> Self {
        Self::from_bytes(ty, &bits.to_le_bytes())
    }

    pub fn address(&self) -> Option<u64> {
        if let Storage::Memory(address) = self.storage { Some(address) } else { None }
    }

    /// The part of this value at `offset`, seen as `ty`.
    pub fn part(&self, ty: Type, offset: u64) -> Self {
        let storage = match &self.storage {
            Storage::Memory(address) => Storage::Memory(address.wrapping_add(offset)),
            Storage::Bytes(bytes) => Storage::Bytes(bytes.get(offset as usize..).unwrap_or_default().into()),
        };
        Self { ty, storage }
    }
}

/// Reads for one request. It caches pages, so it must not outlive the stop, and it has a deadline.
pub struct Reader<'a> {
    pub snapshot: &'a dyn Snapshot,
    pub platform: Platform,
    pub modules: &'a Modules,
    pages: RefCell<HashMap<u64, Rc<[u8]>>>,
    deadline: Instant,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a dyn Snapshot) -> Self {
        Self {
            snapshot,
            platform: snapshot.platform(),
            modules: snapshot.modules(),
            pages: RefCell::default(),
            deadline: Instant::now() + TIME_LIMIT,
        }
    }

    pub(super) fn check_time(&self) -> Read<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Unreadable::OutOfTime(TIME_LIMIT)) }
    }

    /// As many of the bytes as can be read.
    pub fn up_to(&self, address: u64, length: usize) -> Vec<u8> {
        let (mut bytes, mut pages) = (Vec::new(), self.pages.borrow_mut());
        if pages.len() > MAX_CACHED_PAGES {
            pages.clear();
        }
        while let Some(next) = address.checked_add(bytes.len() as u64).filter(|_| bytes.len() < length) {
            let page = pages
                .entry(next / PAGE)
                .or_insert_with(|| self.snapshot.read(next / PAGE * PAGE, PAGE as usize).into());
            let Some(rest) = page.get((next % PAGE) as usize..).filter(|rest| !rest.is_empty()) else { break };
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
            Storage::Memory(address) => self.exactly(*address, length),
            Storage::Bytes(bytes) => {
                bytes.get(..length).and_then(|bytes| bytes.iter().copied().collect()).ok_or(Unreadable::OptimizedOut)
            }
        }
    }

    /// The value's bits, extended with zeros.
    pub fn bits(&self, value: &Value) -> Read<u128> {
        let bytes = self.bytes(value, value.ty.size().min(16) as usize)?;
        Ok(bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte)))
    }

    pub fn unsigned(&self, value: &Value) -> Read<u64> {
        self.bits(value).map(|bits| bits as u64)
    }

    pub fn word(&self, address: u64) -> Read<u64> {
        Ok(self.exactly(address, 8)?.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// Up to `limit` bytes before a NUL.
    pub fn c_string(&self, address: u64, limit: usize) -> Vec<u8> {
        let mut bytes = self.up_to(address, limit);
        bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(limit));
        bytes
    }

    /// The first two instructions of a function that do any work.
    pub(super) fn first_instructions(&self, function: u64) -> Option<(Instruction, Instruction)> {
        let module = self.modules.at(function)?;
        let code = module.image()?.code(function.wrapping_sub(module.bias()), 24)?;
        let mut body = Decoder::with_ip(64, code, function, 0)
            .into_iter()
            .filter(|instruction| instruction.mnemonic() != Mnemonic::Endbr64);
        body.next().zip(body.next())
    }

    /// What a pointer or reference refers to. Nothing of the target is read.
    pub fn follow(&self, pointer: &Value) -> Read<Value> {
        Ok(Value::at(pointer.ty.target().unwrap_or_else(Type::void), self.unsigned(pointer)?))
    }

    pub fn without_reference(&self, value: Value) -> Read<Value> {
        if matches!(value.ty.kind(), TypeKind::Reference(_)) { self.follow(&value) } else { Ok(value) }
    }

    pub fn field(&self, owner: &Value, field: &Field) -> Read<Value> {
        let ty = field.ty.get();
        if let Some(slot) = field.virtual_slot {
            let vtable = self.unsigned(&owner.part(Type::int(8, false), 0))?;
            return Ok(owner.part(ty, self.word(vtable.wrapping_sub(slot))?));
        }
        let Some((first, width @ 1..=64)) = field.bits else { return Ok(owner.part(ty, field.offset)) };
        let bytes = self.bytes(&owner.part(ty.clone(), field.offset), (first + width).div_ceil(8) as usize)?;
        let top_aligned =
            (bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte)) >> first) << (128 - width);
        let is_signed = matches!(
            ty.kind(),
            TypeKind::Int { signed: true } | TypeKind::Char { signed: true } | TypeKind::Enum { signed: true, .. }
        );
        let bits =
            if is_signed { ((top_aligned as i128) >> (128 - width)) as u128 } else { top_aligned >> (128 - width) };
        Ok(Value::from_bytes(ty, &bits.to_le_bytes()))
    }

    /// A data member, also of a base class or an anonymous union.
    pub fn member(&self, owner: &Value, name: &str) -> Option<Read<Value>> {
        let fields = owner.ty.record()?.fields();
        if let Some(field) = fields.iter().find(|field| field.name == name) {
            return Some(self.field(owner, field));
        }
        fields
            .iter()
            .filter(|field| field.name.is_empty())
            .find_map(|field| self.member(&self.field(owner, field).ok()?, name))
    }

    /// The names that [`Self::member`] finds.
    pub fn member_names(ty: &Type) -> Vec<String> {
        let names = |field: &Field| {
            if field.name.is_empty() { Self::member_names(&field.ty.get()) } else { vec![field.name.clone()] }
        };
        ty.record().into_iter().flat_map(|record| record.fields()).flat_map(names).collect()
    }

    /// The name of the most derived type of a polymorphic object, from its RTTI, and the whole object if we know
    /// that type.
    pub fn dynamic(&self, value: &Value) -> Option<(String, Option<Value>)> {
        let address = value.address().filter(|_| value.ty.record().is_some_and(|record| record.is_polymorphic()))?;
        let vtable = self.word(address).ok()?;
        let module = self.modules.at(vtable)?;
        let name = self.type_name_of(self.word(vtable.wrapping_sub(8)).ok()?)?;
        if name == names::tidy_type(&value.ty.record()?.raw_name) {
            return None;
        }
        let modules =
            [module].into_iter().filter(|module| !module.is_system).chain(self.modules.own().map(|(module, _)| module));
        let local_name = name.rsplit(")::").next().unwrap_or(&name);
        let die = modules
            .filter_map(|module| module.image()?.debug_info())
            .find_map(|info| info.find(NameKind::Type, local_name));
        let whole = address.wrapping_add(self.word(vtable.wrapping_sub(16)).ok()?);
        Some((local_name.to_owned(), die.map(|die| Value::at(Type::of(Some(&die)), whole))))
    }

    /// The type that a `std::type_info` stands for.
    pub(super) fn type_name_of(&self, type_info: u64) -> Option<String> {
        let mangled = self.c_string(self.word(type_info.checked_add(8)?).ok()?, 2000);
        let is_name = !mangled.is_empty() && mangled.iter().all(|byte| byte.is_ascii_graphic());
        is_name.then(|| names::demangle_type(&String::from_utf8_lossy(&mangled)))
    }
}
