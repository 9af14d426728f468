//! Elements that lie at even distances, in one dimension or in several.

use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::subject::MAX_LENGTH;
use super::view::View;
use crate::model::{Damage, Unreadable};
use crate::values::reader::{Read, Reader, Value};

#[derive(Clone, Copy)]
pub struct Dimension {
    pub length: u64,
    /// In elements.
    pub stride: i64,
}

/// With no gaps. The last index is the one that runs fastest, or else the first if it `is_backward`.
pub fn grid(reader: &Reader<'_>, first: Value, lengths: &[u64], is_backward: bool) -> Read<Sequence> {
    let mut dimensions = Vec::new();
    for (index, length) in lengths.iter().enumerate() {
        let faster = if is_backward { &lengths[..index] } else { &lengths[index + 1..] };
        let stride = faster.iter().fold(1, |stride: u64, length| stride.wrapping_mul(*length));
        dimensions.push(Dimension { length: *length, stride: stride as i64 });
    }
    strided(reader, first, &dimensions)
}

/// The elements of all but the last dimension are rows.
pub fn strided(reader: &Reader<'_>, first: Value, dimensions: &[Dimension]) -> Read<Sequence> {
    let mut count = 1u64;
    let mut last = first.clone();
    for dimension in dimensions {
        count = count.saturating_mul(dimension.length);
        if count.max(dimension.length) >= MAX_LENGTH {
            return Err(Unreadable::Invalid(Damage::AbsurdSize));
        }
        last = dimension.element(&last, dimension.length.saturating_sub(1));
    }
    if count > 0 && (reader.bytes(&first, 1).is_err() || reader.bytes(&last, 1).is_err()) {
        return Err(Unreadable::Invalid(Damage::UnreadableElements));
    }
    Ok(Sequence { kind: SequenceKind::List, ..rows(first, dimensions) })
}

impl Dimension {
    fn element(self, first: &Value, index: u64) -> Value {
        first.part(first.ty.clone(), index.wrapping_mul(self.stride as u64).wrapping_mul(first.ty.size()))
    }
}

fn rows(first: Value, dimensions: &[Dimension]) -> Sequence {
    let (outer, inner) = (dimensions[0], dimensions[1..].to_vec());
    let element = inner.iter().rev().fold(first.ty.clone(), |ty, dimension| ty.array(dimension.length));
    let row_type = element.clone();
    let arrangement = if !inner.is_empty() {
        Arrangement::indexed(move |_, index| {
            Ok(View::Sequence(rows(outer.element(&first, index), &inner)).into_value(row_type.clone()))
        })
    } else if outer.stride == 1 {
        Arrangement::Contiguous(first)
    } else {
        Arrangement::indexed(move |_, index| Ok(outer.element(&first, index)))
    };
    Sequence { length: Some(outer.length), element, arrangement, kind: SequenceKind::Fixed }
}
