//! The object that a printer reads, and the steps that most printers take.
//!
//! An object's own members are found by name where the debug info has them, so that a layout that has changed is not
//! recognised rather than misread. Strings, nodes and control blocks are read by offset, since compilers often leave
//! their types out.

use super::nodes::{described_pair, payload_offset};
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::view::View;
use crate::model::{Damage, Unreadable};
use crate::symbols::{RecordType, Type};
use crate::values::reader::{Reader, Value};

/// No real container is this long. A greater size is garbage.
const MAX_LENGTH: u64 = 1 << 40;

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

    /// What a member points to.
    pub fn target(&self, paths: &str) -> Reading<Value> {
        Ok(self.reader.follow(&self.member(paths)?)?)
    }

    pub fn address_of(&self, paths: &str) -> Reading<u64> {
        Ok(self.member(paths)?.address().ok_or(Unreadable::OptimizedOut)?)
    }

    /// The object's own word at `index`.
    pub fn word(&self, index: u64) -> Reading<u64> {
        Ok(self.reader.unsigned(&self.value.part(self.reader.size_type(), self.words(index)))?)
    }

    /// A type argument. GCC leaves them out of some classes, whose first base then has the same.
    pub fn argument(&self, index: usize) -> Reading<Type> {
        let argument_of = |ty: &Type| ty.record()?.type_arguments().get(index).cloned();
        if let Some(own) = argument_of(&self.value.ty) {
            return Ok(own);
        }
        let base = self.record.fields().iter().find(|field| field.is_base).ok_or(Miss::UnknownLayout)?;
        argument_of(&base.ty.get()).ok_or(Miss::UnknownLayout)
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

    fn sized_argument(&self, index: usize) -> Reading<Type> {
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
