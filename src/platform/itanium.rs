//! The Itanium C++ ABI, as libstdc++ and libc++abi follow it. Offsets are in words, unless they say otherwise.

// From the address that an object's vtable pointer holds.
pub const VTABLE_TYPE_INFO: i64 = -1;
pub const VTABLE_OFFSET_TO_TOP: i64 = -2;
/// `std::exception::what`, which follows the two destructors.
pub const VTABLE_WHAT: i64 = 2;

// From the start of a `std::type_info`.
pub const TYPE_INFO_NAME: i64 = 1;
pub const TYPE_INFO_ONLY_BASE: i64 = 2;
/// With several bases: 32 bits of flags, 32 bits that count them, and then the bases.
pub const TYPE_INFO_FLAGS: i64 = 2;
/// Each base is its `type_info`, and a word that has its offset above its flags.
pub const WORDS_PER_BASE: i64 = 2;
pub const BASE_IS_VIRTUAL: i64 = 1;
pub const BASE_OFFSET_SHIFT: u32 = 8;

/// What lies before a thrown object, in bytes. It starts with the pointer to the object's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExceptionLayout {
    pub before_unwind_header: u64,
    /// The size of `_Unwind_Exception`, which comes last.
    pub unwind_header: u64,
}

impl ExceptionLayout {
    pub(super) const LP64: Self = Self { before_unwind_header: 80, unwind_header: 32 };

    pub fn start_before(self, object: u64) -> u64 {
        object.wrapping_sub(self.before_unwind_header + self.unwind_header)
    }
}

/// With 64 bits, libc++abi begins its `__cxa_exception` this many bytes earlier than libstdc++.
pub const LIBCXX_EXTRA_BYTES: u64 = 16;

/// What the 64 bits at the start of an `_Unwind_Exception` say of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExceptionClass {
    Primary,
    /// A rethrown `exception_ptr`. This far from where the type would be is a pointer to the first one's object.
    Dependent {
        object_pointer: i64,
    },
}

impl ExceptionClass {
    /// `None` for what is no C++ exception.
    pub fn of(signature: u64) -> Option<Self> {
        // It is a number, but on ARM it is text.
        let is_text = matches!(&signature.to_le_bytes()[..4], b"GNUC" | b"CLNG");
        match &if is_text { signature.to_le_bytes() } else { signature.to_be_bytes() } {
            b"GNUCC++\0" | b"CLNGC++\0" => Some(Self::Primary),
            b"GNUCC++\x01" => Some(Self::Dependent { object_pointer: 0 }),
            b"CLNGC++\x01" => Some(Self::Dependent { object_pointer: -1 }),
            _ => None,
        }
    }
}
