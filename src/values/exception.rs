//! C++ exceptions in memory, by the Itanium ABI. It needs no debug info and calls nothing, so it works on core files.

use super::reader::Reader;
use crate::model::{Exception, text};
use iced_x86::{Mnemonic, OpKind, Register};

const MAX_BASES: usize = 32;
const THREAD_LOCAL_WORDS: u64 = 8192;
const MAX_MESSAGE: usize = 400;
/// The size of `_Unwind_Exception`, which lies just before the thrown object.
const UNWIND_HEADER: u64 = 32;
/// How far before the thrown object the pointer to its type is kept, in libstdc++ and libc++abi alike.
const TYPE_POINTER: u64 = 112;

impl Reader<'_> {
    /// From the first two arguments of `__cxa_throw`.
    pub fn thrown_exception(&self, object: u64, type_info: u64) -> Option<Exception> {
        let mut lineage = vec![(self.type_name_of(type_info)?, type_info, object)];
        let mut next = 0;
        while let Some((_, type_info, object)) = lineage.get(next).cloned().filter(|_| lineage.len() < MAX_BASES) {
            let bases = self.bases(type_info, object).unwrap_or_default();
            lineage
                .extend(bases.into_iter().filter_map(|(base, object)| Some((self.type_name_of(base)?, base, object))));
            next += 1;
        }
        let what = match lineage.iter().find(|(name, ..)| name == "std::exception") {
            Some((.., base)) => self.what(*base),
            None if lineage[0].0 == "char const*" => Some(self.c_string(self.word(object).ok()?, MAX_MESSAGE)),
            None => None,
        };
        let mut names = lineage.into_iter().map(|(name, ..)| name);
        Some(Exception {
            type_name: names.next()?,
            bases: names.collect(),
            what: what.map(|bytes| text::decode(&bytes).into_owned()),
        })
    }

    /// From the argument of `__cxa_begin_catch`.
    pub fn caught_exception(&self, unwind_header: u64) -> Option<Exception> {
        let mut object = unwind_header.checked_add(UNWIND_HEADER)?;
        // A rethrown `exception_ptr` has a header of its own, which points to the first one's object.
        match &self.word(unwind_header).ok()?.to_be_bytes() {
            b"GNUCC++\0" | b"CLNGC++\0" => {}
            b"GNUCC++\x01" => object = self.word(object.checked_sub(TYPE_POINTER)?).ok()?,
            b"CLNGC++\x01" => object = self.word(object.checked_sub(TYPE_POINTER + 8)?).ok()?,
            _ => return None,
        }
        self.thrown_exception(object, self.word(object.checked_sub(TYPE_POINTER)?).ok()?)
    }

    /// The exception that a thread is handling. The runtime keeps it in a thread-local, which lies just below the
    /// thread pointer and is known by the signature in what it points to.
    pub fn current_exception(&self, thread_pointer: u64) -> Option<Exception> {
        let slots = (1..=THREAD_LOCAL_WORDS).map_while(|index| self.word(thread_pointer.checked_sub(index * 8)?).ok());
        let mut headers = slots
            .filter(|pointer| *pointer > 4096 && pointer % 16 == 0)
            .flat_map(|pointer| [80, 96].map(|offset| pointer.wrapping_add(offset)));
        headers.find_map(|header| self.caught_exception(header))
    }

    /// The direct bases of a class: each one's `type_info`, and its place in `object`.
    fn bases(&self, type_info: u64, object: u64) -> Option<Vec<(u64, u64)>> {
        let word = |address: u64, offset: u64| self.word(address.wrapping_add(offset)).ok();
        let kind = self.type_name_of(self.word(word(type_info, 0)?.wrapping_sub(8)).ok()?)?;
        if kind.ends_with("__si_class_type_info") {
            return Some(vec![(word(type_info, 16)?, object)]);
        }
        let count = if kind.ends_with("__vmi_class_type_info") {
            (word(type_info, 16)? >> 32).min(MAX_BASES as u64)
        } else {
            0
        };
        let base = |index: u64| {
            let flags = word(type_info, 32 + index * 16)? as i64;
            let offset =
                if flags & 1 == 1 { word(word(object, 0)?, (flags >> 8) as u64)? } else { (flags >> 8) as u64 };
            Some((word(type_info, 24 + index * 16)?, object.wrapping_add(offset)))
        };
        (0..count).map(base).collect()
    }

    /// What `what()` would return, if it is as simple as the standard ones are: a member or a constant.
    fn what(&self, exception: u64) -> Option<Vec<u8>> {
        let function = self.word(self.word(exception).ok()?.wrapping_add(16)).ok()?;
        let (first, second) = self.first_instructions(function)?;
        if second.mnemonic() != Mnemonic::Ret
            || first.op0_register() != Register::RAX
            || first.op1_kind() != OpKind::Memory
        {
            return None;
        }
        let message = match (first.mnemonic(), first.memory_base()) {
            (Mnemonic::Mov, Register::RDI) => self.word(exception.wrapping_add(first.memory_displacement64())).ok()?,
            (Mnemonic::Lea, Register::RIP) => first.memory_displacement64(),
            _ => return None,
        };
        Some(self.c_string(message, MAX_MESSAGE))
    }
}
