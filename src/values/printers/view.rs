//! What a printer makes of an object: a summary, or children that can be counted, walked and looked up.

use super::position::Position;
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::time::Time;
use crate::symbols::Type;
use crate::values::limits::Style;
use crate::values::reader::{Read, Reader, Value, ValueStorage};
use std::rc::Rc;
use std::sync::LazyLock;

/// What a value is to its user, as opposed to how it is built.
#[derive(Clone)]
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
    /// A value or else an error, which is shown after the label.
    Outcome {
        label: &'static str,
        is_value: bool,
        inner: Value,
    },
    /// Shown and used as the value inside, such as an atomic.
    Transparent(Value),
    /// The same, in a notation that a visualiser has chosen.
    Styled(Value, Style),
    /// The value as its visualiser's view of this name shows it, which is worked out when it is needed.
    Named(Value, Rc<str>),
    Pointer {
        kind: PointerKind,
        target: Value,
        owners: Option<i64>,
    },
    Iterator(Position),
    Time(Time),
    /// All that is worth showing of an object with no children.
    Summary(String),
    Described(Description),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointerKind {
    Unique,
    Shared,
    Weak,
    /// One that owns an array, and does not know its length.
    Array,
    Other,
}

/// A view that is put together from parts.
#[derive(Clone, Default)]
pub struct Description {
    pub summary: Vec<SummaryPart>,
    pub members: Vec<Child>,
    pub elements: Option<Sequence>,
    /// What its methods without arguments return.
    pub accessors: Vec<(String, Value)>,
    /// What it stands for in an expression.
    pub meaning: Option<Value>,
    /// Whether that is shown after the summary.
    pub shows_meaning: bool,
}

#[derive(Clone)]
pub enum SummaryPart {
    Words(String),
    Value(Read<Value>),
}

#[derive(Clone)]
pub struct Child {
    pub name: String,
    pub value: Read<Value>,
    /// It is shown only of a value that was asked for by name.
    pub is_detail: bool,
}

impl View {
    /// Its elements or characters.
    pub fn into_sequence(self) -> Option<Sequence> {
        match self {
            Self::Sequence(sequence) => Some(sequence),
            Self::Described(description) => description.elements,
            Self::Text { first, length } => Some(Sequence {
                length: Some(length),
                element: first.ty.clone(),
                arrangement: Arrangement::Contiguous(first),
                kind: SequenceKind::List,
            }),
            _ => None,
        }
    }

    /// A value that is nothing but this view.
    pub fn into_value(self, ty: Type) -> Value {
        Value::stored(ty, ValueStorage::View(Rc::new(self)))
    }

    /// The same, with a type that is nothing but a name.
    pub fn called(self, type_name: &str) -> Value {
        self.into_value(Type::structure(type_name, &[], &[]))
    }

    /// If the value was made from one.
    pub fn within(value: &Value) -> Option<Self> {
        if let ValueStorage::View(view) = &value.storage { view.downcast_ref().cloned() } else { None }
    }
}

impl Position {
    pub fn into_value(self) -> Value {
        View::Iterator(self).called("iterator")
    }
}

impl Time {
    pub fn into_value(self) -> Value {
        let name = if self.clock.is_some() { "std::chrono::time_point" } else { "std::chrono::duration" };
        View::Time(self).called(name)
    }
}

impl Child {
    pub fn new(name: &str, value: Value) -> Self {
        Self { name: name.into(), value: Ok(value), is_detail: false }
    }
}

impl Description {
    pub fn saying(words: impl Into<String>) -> Self {
        Self { summary: vec![SummaryPart::Words(words.into())], ..Self::default() }
    }

    /// `value`, after a word.
    pub fn labelled(label: impl Into<String>, value: Value) -> Self {
        Self { meaning: Some(value), shows_meaning: true, ..Self::saying(label) }
    }

    pub fn meaning(self, value: Value) -> Self {
        Self { meaning: Some(value), ..self }
    }

    pub fn with_accessor(mut self, method: &str, result: Value) -> Self {
        self.accessors.push((method.into(), result));
        self
    }
}

impl From<Description> for View {
    fn from(description: Description) -> Self {
        Self::Described(description)
    }
}

/// An element of a map whose key and value are in no `std::pair`.
pub fn map_entry(key: Value, value: Value) -> Value {
    let members = vec![Child::new("first", key), Child::new("second", value)];
    View::from(Description { members, ..Description::default() }).into_value(entry_type())
}

pub fn entry_type() -> Type {
    static ENTRY: LazyLock<Type> = LazyLock::new(|| Type::structure("std::pair", &[], &[]));
    ENTRY.clone()
}

impl Reader<'_> {
    /// A data member, also of a value that we made up.
    pub(in crate::values) fn child(&self, owner: &Value, name: &str) -> Option<Read<Value>> {
        match View::within(owner) {
            Some(View::Described(own)) => Some(own.members.into_iter().find(|member| member.name == name)?.value),
            _ => self.member(owner, name),
        }
    }

    pub(in crate::values) fn made_text(&self, bytes: &[u8]) -> Value {
        let first = Value::from_bytes(Type::character(1, self.platform.data()), bytes);
        View::Text { first, length: bytes.len() as u64 }.called("std::string")
    }
}

impl PointerKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unique => "unique_ptr",
            Self::Shared => "shared_ptr",
            Self::Weak => "weak_ptr",
            Self::Array => "array_ptr",
            Self::Other => "smart_ptr",
        }
    }
}
