//! C++ exceptions in memory, by the Itanium ABI. It needs no debug info and calls nothing, so it works on core files.

use super::reader::{Reader, Value};
use crate::model::{Exception, text};
use crate::platform::itanium::{self, ExceptionClass};
use crate::platform::{Getter, ThreadLocals};
use crate::symbols::Type;

const MAX_BASES: usize = 32;
const THREAD_LOCAL_WORDS: i64 = 8192;
const MAX_MESSAGE: usize = 400;
const NULL_PAGE: u64 = 4096;

/// A thrown object, or the part of it that is one of its bases.
struct ThrownPart {
    type_name: String,
    type_info: u64,
    address: u64,
}

impl Reader<'_> {
    /// From the first two arguments of `__cxa_throw`.
    pub fn thrown_exception(&self, object: u64, type_info: u64) -> Option<Exception> {
        let mut lineage = vec![ThrownPart { type_name: self.type_name_of(type_info)?, type_info, address: object }];
        let mut next = 0;
        while next < lineage.len() && lineage.len() < MAX_BASES {
            for (type_info, address) in self.bases(&lineage[next]).unwrap_or_default() {
                if let Some(type_name) = self.type_name_of(type_info) {
                    lineage.push(ThrownPart { type_name, type_info, address });
                }
            }
            next += 1;
        }
        let what = match lineage.iter().find(|part| part.type_name == "std::exception") {
            Some(base) => self.what(base.address),
            None if lineage[0].type_name == "char const*" => Some(self.c_string(self.word(object).ok()?, MAX_MESSAGE)),
            None => None,
        };
        let mut names = lineage.into_iter().map(|part| part.type_name);
        Some(Exception {
            type_name: names.next()?,
            bases: names.collect(),
            what: what.map(|bytes| text::decode(&bytes).into_owned()),
        })
    }

    /// From the argument of `__cxa_begin_catch`.
    pub fn caught_exception(&self, unwind_header: u64) -> Option<Exception> {
        let signature = self.unsigned(&Value::at(Type::int(size_of::<u64>() as u64, false), unwind_header)).ok()?;
        let layout = self.platform.architecture()?.exceptions;
        let after_header = unwind_header.wrapping_add(layout.unwind_header);
        let object = match ExceptionClass::of(signature)? {
            ExceptionClass::Primary => after_header,
            ExceptionClass::Dependent { object_pointer } => {
                self.word_at(layout.start_before(after_header), object_pointer).ok()?
            }
        };
        self.thrown_exception(object, self.word(layout.start_before(object)).ok()?)
    }

    /// From the address of a `std::exception_ptr`.
    pub fn stored_exception(&self, pointer: u64) -> Option<Exception> {
        let object = self.word(pointer).ok()?;
        self.thrown_exception(object, self.word(self.platform.architecture()?.exceptions.start_before(object)).ok()?)
    }

    /// The exception that a thread is handling. The runtime keeps it in a thread-local, which lies near the
    /// thread pointer and is known by the signature in what it points to.
    pub fn current_exception(&self, thread_pointer: u64) -> Option<Exception> {
        let heap_alignment = 2 * self.word_size();
        let header = self.platform.architecture()?.exceptions.before_unwind_header;
        let direction = match self.platform.thread_locals()? {
            ThreadLocals::BelowPointer => -1,
            ThreadLocals::AbovePointer => 1,
            ThreadLocals::InSlots => return None,
        };
        for distance in 1..=THREAD_LOCAL_WORDS {
            let pointer = self.word_at(thread_pointer, direction * distance).ok()?;
            if pointer <= NULL_PAGE || !pointer.is_multiple_of(heap_alignment) {
                continue;
            }
            for header in [header, header + itanium::LIBCXX_EXTRA_BYTES] {
                if let Some(exception) = self.caught_exception(pointer.wrapping_add(header)) {
                    return Some(exception);
                }
            }
        }
        None
    }

    /// The direct bases of a class: each one's `type_info`, and its address.
    fn bases(&self, derived: &ThrownPart) -> Option<Vec<(u64, u64)>> {
        let field = |index: i64| self.word_at(derived.type_info, index).ok();
        // The class of the `type_info` itself says how it lists the bases.
        let kind = self.type_name_of(self.word_at(field(0)?, itanium::VTABLE_TYPE_INFO).ok()?)?;
        if kind.ends_with("__si_class_type_info") {
            return Some(vec![(field(itanium::TYPE_INFO_ONLY_BASE)?, derived.address)]);
        }
        let mut bases = Vec::new();
        if !kind.ends_with("__vmi_class_type_info") {
            return Some(bases);
        }
        let flags_and_count = self.words_from(derived.type_info, itanium::TYPE_INFO_FLAGS);
        let both = Value::at(Type::int(size_of::<u64>() as u64, false), flags_and_count);
        let count = (self.unsigned(&both).ok()? >> u32::BITS).min(MAX_BASES as u64);
        let list = flags_and_count.wrapping_add(both.ty.size());
        for index in 0..count as i64 {
            let entry = index * itanium::WORDS_PER_BASE;
            let flags = self.signed_word_at(list, entry + 1).ok()?;
            let mut offset = (flags >> itanium::BASE_OFFSET_SHIFT) as u64;
            if flags & itanium::BASE_IS_VIRTUAL != 0 {
                let vtable = self.word(derived.address).ok()?;
                offset = self.signed_word_at(vtable.wrapping_add(offset), 0).ok()? as u64;
            }
            bases.push((self.word_at(list, entry).ok()?, derived.address.wrapping_add(offset)));
        }
        Some(bases)
    }

    /// What `what()` would return, if it is as simple as the standard ones are: a member or a constant.
    fn what(&self, exception: u64) -> Option<Vec<u8>> {
        let vtable = self.word(exception).ok()?;
        let function = self.platform.code_address(self.word_at(vtable, itanium::VTABLE_WHAT).ok()?);
        let message = match self.platform.processor()?.getter(self.start_of_function(function)?, function)? {
            Getter::Member { offset } => self.word(exception.wrapping_add(offset)).ok()?,
            Getter::Constant(address) => address,
        };
        Some(self.c_string(message, MAX_MESSAGE))
    }
}
