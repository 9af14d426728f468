//! The Itanium C++ ABI, as libstdc++ and libc++abi follow it. Every offset is in words.

// From the address that an object's vtable pointer holds.
pub const VTABLE_TYPE_INFO: i64 = -1;
pub const VTABLE_OFFSET_TO_TOP: i64 = -2;
/// `std::exception::what`, which follows the two destructors.
pub const VTABLE_WHAT: i64 = 2;

// From the start of a `std::type_info`.
pub const TYPE_INFO_NAME: i64 = 1;
pub const TYPE_INFO_ONLY_BASE: i64 = 2;
/// With several bases: 32 bits of flags, then 32 bits that count them.
pub const TYPE_INFO_FLAGS: i64 = 2;
/// Each base is its `type_info`, and a word that has its offset above its flags.
pub const TYPE_INFO_BASES: i64 = 3;
pub const WORDS_PER_BASE: i64 = 2;
pub const BASE_IS_VIRTUAL: i64 = 1;
pub const BASE_OFFSET_SHIFT: u32 = 8;

/// The size of `_Unwind_Exception`, which lies just before the thrown object.
pub const UNWIND_HEADER: i64 = 4;
/// From the thrown object to the pointer to its type.
pub const THROWN_TYPE: i64 = -14;
/// From the start of `__cxa_exception` to its `_Unwind_Exception`, in libstdc++ and in libc++abi.
pub const UNWIND_HEADER_IN_EXCEPTION: [i64; 2] = [10, 12];

/// What the 64 bits at the start of an `_Unwind_Exception` say of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExceptionClass {
    Primary,
    /// A rethrown `exception_ptr`. This far from the end of its header is a pointer to the first one's object.
    Dependent {
        object_pointer: i64,
    },
}

impl ExceptionClass {
    /// `None` for what is no C++ exception.
    pub fn of(signature: u64) -> Option<Self> {
        match &signature.to_be_bytes() {
            b"GNUCC++\0" | b"CLNGC++\0" => Some(Self::Primary),
            b"GNUCC++\x01" => Some(Self::Dependent { object_pointer: THROWN_TYPE }),
            b"CLNGC++\x01" => Some(Self::Dependent { object_pointer: THROWN_TYPE - 1 }),
            _ => None,
        }
    }
}
