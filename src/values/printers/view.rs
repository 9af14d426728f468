//! What a printer makes of an object: a summary, or children that can be counted, walked and looked up.

use super::sequence::{Arrangement, Sequence, SequenceKind};
use crate::values::reader::Value;

/// What a value is to its user, as opposed to how it is built.
pub enum View {
    /// `length` characters of `first`'s type.
    Text {
        first: Value,
        length: u64,
    },
    Sequence(Sequence),
    Tuple(Vec<Value>),
    Optional(Option<Value>),
    /// The index, and the alternative unless it is valueless.
    Variant(u64, Option<Value>),
    /// Shown and used as the value inside, such as an atomic.
    Transparent(Value),
    Pointer {
        kind: PointerKind,
        target: Value,
        owners: Option<i64>,
    },
    /// All that is worth showing of an object with no children.
    Summary(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointerKind {
    Unique,
    Shared,
    Weak,
    Iterator,
}

impl View {
    /// Its elements or characters.
    pub fn into_sequence(self) -> Option<Sequence> {
        match self {
            Self::Sequence(sequence) => Some(sequence),
            Self::Text { first, length } => Some(Sequence {
                length: Some(length),
                element: first.ty.clone(),
                arrangement: Arrangement::Contiguous(first),
                kind: SequenceKind::List,
            }),
            _ => None,
        }
    }
}

impl PointerKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unique => "unique_ptr",
            Self::Shared => "shared_ptr",
            Self::Weak => "weak_ptr",
            Self::Iterator => "iterator",
        }
    }
}
