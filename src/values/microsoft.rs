//! Run-time types and exceptions as MSVC lays them out for 64 bits. Its tables refer to one another by 32-bit offsets
//! from the start of their module.

use super::reader::Reader;
use crate::model::{Exception, names, text};

/// In the locator that a vtable's entry -1 points to.
const LOCATOR_OFFSET_TO_TOP: u64 = 4;
const LOCATOR_DISPLACEMENT: u64 = 8;
const LOCATOR_TYPE: u64 = 12;
const LOCATOR_ITSELF: u64 = 20;
/// In a `type_info`.
const TYPE_NAME: u64 = 16;
/// In what a `throw` passes on, and then in each of the types that can catch it.
const THROW_CATCHERS: u64 = 12;
const CATCHER_TYPE: u64 = 4;
const CATCHER_OFFSET: u64 = 8;
/// The first detail of the system's exception. The object and the `throw`'s table follow.
const EXCEPTION_MARK: u64 = 0x1993_0520;
const SEARCHED_WORDS: i64 = 512;
const MAX_CATCHERS: u32 = 32;
const MAX_TEXT: usize = 2000;

impl Reader<'_> {
    /// What the offset at `address` refers to.
    fn referred_to(&self, address: u64) -> Option<u64> {
        Some(self.modules.at(address)?.range.start + u64::from(self.half_word(address).ok()?))
    }

    fn microsoft_type_name(&self, type_info: u64) -> Option<String> {
        let mangled = String::from_utf8(self.c_string(type_info.wrapping_add(TYPE_NAME), MAX_TEXT)).ok()?;
        // The demangler wants a qualifier, which only a class's name has.
        let symbol = format!("??_R0?A{}@8", mangled.strip_prefix('.')?.trim_start_matches("?A"));
        let name = msvc_demangler::demangle(&symbol, msvc_demangler::DemangleFlags::NO_CLASS_TYPE).ok()?;
        let name = name
            .split("`RTTI")
            .next()?
            .trim_end_matches([' ', ':'])
            .replace("`anonymous namespace'", "(anonymous namespace)");
        Some(name)
    }

    /// The name of the whole object that the part at `address` belongs to, and its start.
    pub(super) fn microsoft_most_derived(&self, address: u64) -> Option<(String, u64)> {
        let locator = self.word_at(self.word(address).ok()?, -1).ok()?;
        if self.referred_to(locator.checked_add(LOCATOR_ITSELF)?)? != locator {
            return None;
        }
        let mut start = address.wrapping_sub(self.half_word(locator + LOCATOR_OFFSET_TO_TOP).ok()?.into());
        let displacement = self.half_word(locator + LOCATOR_DISPLACEMENT).ok()?;
        if displacement != 0 {
            let moved = self.half_word(address.wrapping_sub(displacement.into())).ok()? as i32;
            start = start.wrapping_add_signed(-i64::from(moved));
        }
        Some((self.microsoft_type_name(self.referred_to(locator + LOCATOR_TYPE)?)?, start))
    }

    /// From the arguments of `_CxxThrowException`.
    pub fn microsoft_exception(&self, object: u64, throw: u64) -> Option<Exception> {
        let catchers = self.referred_to(throw.checked_add(THROW_CATCHERS)?)?;
        let mut lineage = Vec::new();
        let mut message = None;
        for index in 1..=self.half_word(catchers).ok()?.min(MAX_CATCHERS) {
            let catcher = self.referred_to(catchers + u64::from(index) * size_of::<u32>() as u64)?;
            let name = names::tidy_type(&self.microsoft_type_name(self.referred_to(catcher + CATCHER_TYPE)?)?);
            let part = object.wrapping_add(self.half_word(catcher + CATCHER_OFFSET).ok()?.into());
            match name.as_str() {
                "std::exception" => message = self.word_at(part, 1).ok(),
                "char*" => message = self.word(part).ok(),
                _ => {}
            }
            lineage.push(name);
        }
        let what = message.filter(|address| *address != 0).map(|address| self.c_string(address, MAX_TEXT));
        let mut names = lineage.into_iter();
        Some(Exception {
            type_name: names.next()?,
            bases: names.collect(),
            what: what.map(|bytes| text::decode(&bytes).into_owned()),
        })
    }

    /// The one that a thread is raising, whose record is still on its stack.
    pub fn raised_exception(&self, stack_pointer: u64) -> Option<Exception> {
        let word = |index| self.word_at(stack_pointer, index).ok();
        let mut marks = (0..SEARCHED_WORDS).filter(|index| word(*index) == Some(EXCEPTION_MARK));
        marks.find_map(|index| self.microsoft_exception(word(index + 1)?, word(index + 2)?))
    }
}
