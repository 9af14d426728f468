//! The object that a printer reads, and the steps that most printers take.
//!
//! An object's own members are found by name where the debug info has them, so that a layout that has changed is not
//! recognised rather than misread. Strings, nodes and control blocks are read by offset, since compilers often leave
//! their types out.

use super::nodes::{described_pair, payload_offset};
use super::position::Position;
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::view::View;
use crate::model::{Damage, Unreadable, names};
use crate::symbols::{NameKind, RecordType, Type};
use crate::values::arithmetic::sign_extended;
use crate::values::builtin::builtin_type;
use crate::values::reader::{Reader, Value};

/// No real container is this long. A greater size is garbage.
pub const MAX_LENGTH: u64 = 1 << 40;

/// Why a printer has no view to offer.
pub enum Miss {
    Unreadable(Unreadable),
    UnknownLayout,
}

impl From<Unreadable> for Miss {
    fn from(cause: Unreadable) -> Self {
        Self::Unreadable(cause)
    }
}

pub type Reading<T> = Result<T, Miss>;

pub fn require(holds: bool, otherwise: Damage) -> Reading<()> {
    if holds { Ok(()) } else { Err(Unreadable::Invalid(otherwise).into()) }
}

pub fn sequence(length: Option<u64>, element: Type, arrangement: Arrangement, kind: SequenceKind) -> Reading<View> {
    require(length.is_none_or(|length| length < MAX_LENGTH), Damage::AbsurdSize)?;
    Ok(View::Sequence(Sequence { length, element, arrangement, kind }))
}

pub fn known<T>(part: Option<T>) -> Reading<T> {
    part.ok_or(Miss::UnknownLayout)
}

pub fn integer(number: i128) -> Value {
    Value::from_bits(Type::int(size_of::<i64>() as u64, true), number as u64)
}

/// Wherever its methods take `paths`, those are as in `a.b|c`: member `b` of `a`, or else member `c`.
pub struct Subject<'a> {
    pub reader: &'a Reader<'a>,
    pub value: &'a Value,
    pub record: &'a RecordType,
}

impl Subject<'_> {
    /// The size of this many words.
    pub fn words(&self, count: u64) -> u64 {
        count * self.reader.word_size()
    }

    pub fn member_of(&self, owner: &Value, paths: &str) -> Reading<Value> {
        paths.split('|').find_map(|path| self.reader.nested_member(owner, path)).ok_or(Miss::UnknownLayout)
    }

    pub fn member(&self, paths: &str) -> Reading<Value> {
        self.member_of(self.value, paths)
    }

    pub fn number(&self, paths: &str) -> Reading<u64> {
        Ok(self.reader.unsigned(&self.member(paths)?)?)
    }

    pub fn signed(&self, paths: &str) -> Reading<i128> {
        self.signed_value(&self.member(paths)?)
    }

    pub fn signed_value(&self, value: &Value) -> Reading<i128> {
        Ok(sign_extended(self.reader.bits(value)?, value.ty.size()))
    }

    /// The program's own `std::string`.
    pub fn standard_string(&self) -> Reading<Type> {
        self.type_named("std::string")
    }

    /// Where a member stands that is an iterator or a pointer.
    pub fn position(&self, paths: &str) -> Reading<Position> {
        known(self.reader.position_of(&self.member(paths)?)?)
    }

    pub fn optional(&self, flag: &str, inner: Value) -> Reading<View> {
        let engaged = self.number(flag)?;
        require(engaged <= 1, Damage::BadFlag)?;
        Ok(View::Optional((engaged == 1).then_some(inner)))
    }

    /// For a map or a set that has its elements in a member which is a list.
    pub fn keyed(&self, paths: &str, kind: SequenceKind) -> Reading<View> {
        self.rekeyed(&self.member(paths)?, kind)
    }

    pub fn rekeyed(&self, list: &Value, kind: SequenceKind) -> Reading<View> {
        Ok(View::Sequence(Sequence { kind, ..known(self.reader.sequence_of(list)?)? }))
    }

    pub fn address(&self) -> Reading<u64> {
        Ok(self.value.address().ok_or(Unreadable::OptimizedOut)?)
    }

    /// Reads a part of the object with the same steps.
    pub fn inside<T>(&self, part: &Value, read: impl FnOnce(&Subject<'_>) -> Reading<T>) -> Reading<T> {
        read(&Subject { reader: self.reader, value: part, record: known(part.ty.record())? })
    }

    /// A template argument such as `3UL`.
    pub fn spelt_number(&self, index: usize) -> Reading<i128> {
        let argument = known(self.record.spelt_arguments().get(index).copied())?;
        known(argument.rsplit(')').next().and_then(|digits| digits.trim_end_matches(['U', 'L']).parse().ok()))
    }

    /// A fundamental type, or one that the program's debug info has.
    pub fn type_named(&self, name: &str) -> Reading<Type> {
        let name = names::tidy_type(name);
        let described = || Some(Type::of(Some(&self.reader.modules.find_anywhere(NameKind::Type, &name)?.0)));
        match name.strip_suffix('*') {
            Some(target) => Ok(self.reader.pointer_type(&self.type_named(target).unwrap_or(Type::void()))),
            None => known(builtin_type(&name, self.reader.platform).or_else(described)),
        }
    }

    /// What a member points to.
    pub fn target(&self, paths: &str) -> Reading<Value> {
        let pointer = self.member(paths)?;
        if pointer.ty.target().is_none() {
            return Err(Miss::UnknownLayout);
        }
        Ok(self.reader.follow(&pointer)?)
    }

    pub fn address_of(&self, paths: &str) -> Reading<u64> {
        Ok(self.member(paths)?.address().ok_or(Unreadable::OptimizedOut)?)
    }

    /// The object's own word at `index`.
    pub fn word(&self, index: u64) -> Reading<u64> {
        Ok(self.reader.unsigned(&self.value.part(self.reader.size_type(), self.words(index)))?)
    }

    /// A type argument. GCC leaves them out of some standard classes, whose first base then has the same.
    pub fn argument(&self, index: usize) -> Reading<Type> {
        let argument_of = |ty: &Type| ty.record()?.type_arguments().get(index).cloned();
        if let Some(own) = argument_of(&self.value.ty) {
            return Ok(own);
        }
        let base = self.record.fields().iter().find(|field| field.is_base && self.record.standard.is_some());
        match base.and_then(|base| argument_of(&base.ty.get())) {
            Some(inherited) => Ok(inherited),
            // A class that is only declared has them in its name alone.
            None => self.type_named(known(self.record.spelt_arguments().get(index).copied())?),
        }
    }

    /// The type of a container's elements, from its type arguments.
    pub fn element(&self, kind: SequenceKind) -> Reading<Type> {
        let first = self.sized_argument(0)?;
        if kind != SequenceKind::Map {
            return Ok(first);
        }
        match described_pair(&self.value.ty) {
            Some(pair) => Ok(pair),
            None => Ok(Type::pair(&first, &self.sized_argument(1)?)),
        }
    }

    pub fn sized_argument(&self, index: usize) -> Reading<Type> {
        let argument = self.argument(index)?;
        if argument.size() == 0 { Err(Miss::UnknownLayout) } else { Ok(argument) }
    }

    /// The view of a member, for an object that only wraps it.
    pub fn view_of(&self, paths: &str) -> Reading<View> {
        self.reader.view(&self.member(paths)?)?.ok_or(Miss::UnknownLayout)
    }

    pub fn contiguous(&self, first: Value, length: u64) -> Reading<View> {
        if first.ty.size() == 0 {
            return Err(Miss::UnknownLayout);
        }
        self.check_extent(&first, length)?;
        sequence(Some(length), first.ty.clone(), Arrangement::Contiguous(first), SequenceKind::List)
    }

    pub fn text(&self, first: Value, length: u64) -> Reading<View> {
        self.check_extent(&first, length)?;
        Ok(View::Text { first, length })
    }

    pub fn bits(&self, base: u64, length: u64) -> Reading<View> {
        self.check_extent(&Value::at(Type::boolean(), base), length.div_ceil(u8::BITS.into()))?;
        sequence(Some(length), Type::boolean(), Arrangement::Bits(base), SequenceKind::List)
    }

    /// A singly linked list that ends in a null pointer. Each node starts with its link, in `header` bytes.
    pub fn chain(&self, length: Option<u64>, first: u64, header: u64, kind: SequenceKind) -> Reading<View> {
        let element = self.element(kind)?;
        require(length != Some(0) || first == 0, Damage::NodesWithoutSize)?;
        let payload = payload_offset(&self.value.ty, header, &element);
        sequence(length, element, Arrangement::Chain { first, end: 0, next: 0, payload }, kind)
    }

    fn check_extent(&self, first: &Value, length: u64) -> Reading<()> {
        let is_readable = |index: u64| {
            let element = first.part(first.ty.clone(), index.wrapping_mul(first.ty.size()));
            self.reader.bytes(&element, 1).is_ok()
        };
        let is_whole = length == 0 || (length < MAX_LENGTH && is_readable(0) && is_readable(length - 1));
        require(is_whole, Damage::UnreadableElements)
    }
}
