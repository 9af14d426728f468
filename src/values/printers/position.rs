//! An iterator: where it is, and how it moves.

use super::sequence::{Arrangement, Links, Sequence, SequenceKind};
use crate::model::{Damage, Unreadable};
use crate::values::reader::{Read, Reader, Value};

#[derive(Clone)]
pub struct Position {
    /// At address 0 for the end of a container that has no node there.
    pub target: Value,
    pub movement: Movement,
    pub is_reversed: bool,
    /// Many iterators cannot tell.
    pub is_end: bool,
}

/// `payload` is the offset of the element in its node, and the others are those of links.
#[derive(Clone)]
pub enum Movement {
    Adjacent,
    Chain {
        payload: u64,
        next: u64,
        previous: Option<u64>,
    },
    Tree {
        payload: u64,
        links: Links,
    },
    /// In a deque: its block's entry in the table, and its index in that block.
    Blocks {
        entry: u64,
        index: u64,
        per_block: u64,
    },
    /// One that we made, as by `begin()`, at this index.
    Within(Box<Sequence>, u64),
    Unknown,
}

impl Position {
    pub fn new(target: Value, movement: Movement) -> Self {
        Self { target, movement, is_reversed: false, is_end: false }
    }

    /// `index` may be the length, for the end. `None` if it is beyond that.
    pub fn within(reader: &Reader<'_>, sequence: &Sequence, index: u64) -> Read<Option<Self>> {
        let movement = Movement::Within(sequence.clone().into(), index);
        if let Some(element) = sequence.elements(reader, index).next() {
            return Ok(Some(Self::new(element?, movement)));
        }
        if index > sequence.count(reader)? { Ok(None) } else { Self::end_of(reader, sequence).map(Some) }
    }

    pub fn end_of(reader: &Reader<'_>, sequence: &Sequence) -> Read<Self> {
        let index = sequence.count(reader)?;
        let movement = Movement::Within(sequence.clone().into(), index);
        let element = sequence.element.clone();
        let target = match &sequence.arrangement {
            Arrangement::Chain { end: end @ 1.., payload, .. } | Arrangement::Tree { end: end @ 1.., payload, .. } => {
                Value::at(element, end.wrapping_add(*payload))
            }
            Arrangement::Contiguous(_) | Arrangement::Blocks { .. } => {
                let unbounded = Sequence { length: None, ..sequence.clone() };
                unbounded.elements(reader, index).next().and_then(Result::ok).unwrap_or(Value::at(element, 0))
            }
            _ => Value::at(element, 0),
        };
        Ok(Self { is_end: true, ..Self::new(target, movement) })
    }

    pub fn is_in_array(&self) -> bool {
        match &self.movement {
            Movement::Within(sequence, _) => matches!(sequence.arrangement, Arrangement::Contiguous(_)),
            other => matches!(other, Movement::Adjacent),
        }
    }

    /// What tells it from the container's other iterators.
    pub fn identity(&self, reader: &Reader<'_>) -> Option<u64> {
        self.target.address().or_else(|| reader.child(&self.target, "first")?.ok()?.address())
    }

    /// `None` if we cannot tell.
    pub fn is_same(&self, reader: &Reader<'_>, other: &Self) -> Option<bool> {
        match (&self.movement, &other.movement) {
            _ if self.is_reversed != other.is_reversed => None,
            (Movement::Within(..), Movement::Within(..)) if self.is_end != other.is_end => Some(false),
            _ => Some(self.identity(reader)? == other.identity(reader)?),
        }
    }

    /// The steps from here to `other`. `None` if that takes a walk.
    pub fn distance(&self, reader: &Reader<'_>, other: &Self) -> Option<i128> {
        let between = |from: u64, to: u64, size: u64| (i128::from(to) - i128::from(from)).checked_div(size.into());
        let steps = match (&self.movement, &other.movement) {
            _ if self.is_in_array() && other.is_in_array() => {
                between(self.target.address()?, other.target.address()?, self.target.ty.size())
            }
            (Movement::Within(_, from), Movement::Within(_, to)) => between(*from, *to, 1),
            _ => {
                let ((from, index, per_block), (to, other_index, _)) =
                    (self.in_blocks(reader)?, other.in_blocks(reader)?);
                Some(
                    between(from, to, reader.word_size())?.checked_mul(per_block.into())?
                        + between(index, other_index, 1)?,
                )
            }
        };
        steps.map(|steps| if self.is_reversed { -steps } else { steps })
    }

    fn in_blocks(&self, reader: &Reader<'_>) -> Option<(u64, u64, u64)> {
        match &self.movement {
            &Movement::Blocks { entry, index, per_block } => Some((entry, index, per_block)),
            Movement::Within(sequence, index) => {
                let Arrangement::Blocks { table, per_block, skipped } = sequence.arrangement else { return None };
                let place = skipped.wrapping_add(*index);
                Some((reader.words_from(table, (place / per_block) as i64), place % per_block, per_block))
            }
            _ => None,
        }
    }

    /// The elements from here to before `end`.
    pub fn up_to(&self, reader: &Reader<'_>, end: &Self) -> Read<Option<Sequence>> {
        let length = match self.distance(reader, end) {
            Some(distance) => Some(u64::try_from(distance).map_err(|_| Unreadable::Invalid(Damage::PointersDisagree))?),
            None if self.is_same(reader, end).is_none() => return Ok(None),
            None => None,
        };
        let arrangement = match &self.movement {
            _ if self.is_in_array() && !self.is_reversed && length.is_some() => {
                Arrangement::Contiguous(self.target.clone())
            }
            Movement::Unknown => return Ok(None),
            _ => {
                let (mut here, end, mut has_begun) = (self.clone(), end.clone(), false);
                Arrangement::walked(move |reader| {
                    if std::mem::replace(&mut has_begun, true) {
                        here = here.moved(reader, 1)?.ok_or(Unreadable::Invalid(Damage::PointersDisagree))?;
                    }
                    Ok((here.is_same(reader, &end) == Some(false)).then(|| here.target.clone()))
                })
            }
        };
        Ok(Some(Sequence { length, element: self.target.ty.clone(), arrangement, kind: SequenceKind::List }))
    }

    /// As `std::reverse_iterator` makes of it.
    pub fn reversed(&self, reader: &Reader<'_>) -> Read<Option<Self>> {
        Ok(self.moved(reader, -1)?.map(|before| Self { is_reversed: !self.is_reversed, ..before }))
    }

    /// `None` if we cannot tell where it would be.
    pub fn moved(&self, reader: &Reader<'_>, steps: i128) -> Read<Option<Self>> {
        let steps = if self.is_reversed { steps.wrapping_neg() } else { steps };
        let moved = match (&self.movement, self.target.address()) {
            (Movement::Within(sequence, index), _) if steps.checked_add((*index).into()).is_some_and(|to| to >= 0) => {
                Self::within(reader, sequence, u64::try_from(steps + i128::from(*index)).unwrap_or(u64::MAX))?
            }
            (_, Some(address)) if self.is_in_array() => {
                let address = address.wrapping_add((steps as u64).wrapping_mul(self.target.ty.size()));
                Some(Self::new(Value::at(self.target.ty.clone(), address), Movement::Adjacent))
            }
            (&Movement::Blocks { entry, index, per_block }, _) => {
                let position = steps.wrapping_add(index.into());
                let entry = reader.words_from(entry, position.div_euclid(per_block.into()) as i64);
                let index = position.rem_euclid(per_block.into()) as u64;
                let address = reader.word(entry)?.wrapping_add(index.wrapping_mul(self.target.ty.size()));
                Some(Self::new(
                    Value::at(self.target.ty.clone(), address),
                    Movement::Blocks { entry, index, per_block },
                ))
            }
            (_, Some(address)) => self.along_links(reader, address, steps)?,
            _ => None,
        };
        Ok(moved.map(|moved| Self { is_reversed: self.is_reversed, ..moved }))
    }

    fn along_links(&self, reader: &Reader<'_>, mut address: u64, steps: i128) -> Read<Option<Self>> {
        for step in 0..steps.unsigned_abs() {
            reader.check_time()?;
            let (node, payload) = match (&self.movement, steps > 0) {
                (&Movement::Chain { payload, next: link, .. }, true)
                | (&Movement::Chain { payload, previous: Some(link), .. }, false) => {
                    (reader.word(address.wrapping_sub(payload).wrapping_add(link))?, payload)
                }
                (&Movement::Tree { payload, links }, false) if self.is_end && step == 0 => {
                    (reader.word(address.wrapping_sub(payload).wrapping_add(links.right))?, payload)
                }
                (&Movement::Tree { payload, links }, is_forward) => {
                    (neighbour(reader, address.wrapping_sub(payload), links, is_forward)?, payload)
                }
                _ => return Ok(None),
            };
            address = if node == 0 { 0 } else { node.wrapping_add(payload) };
        }
        Ok(Some(Self::new(Value::at(self.target.ty.clone(), address), self.movement.clone())))
    }
}

/// The next or the previous node of a tree whose end we are not told.
fn neighbour(reader: &Reader<'_>, mut node: u64, links: Links, is_forward: bool) -> Read<u64> {
    let link = |node: u64, offset: u64| reader.word(node.wrapping_add(offset));
    let (ahead, behind) = if is_forward { (links.right, links.left) } else { (links.left, links.right) };
    let is_descending = link(node, ahead)? != 0;
    if is_descending {
        node = link(node, ahead)?;
    }
    for _ in 0..Links::MAX_DEPTH {
        let next = link(node, if is_descending { behind } else { links.parent })?;
        if is_descending && next == 0 {
            return Ok(node);
        }
        // In libstdc++ the root and the end are each other's parents.
        if !is_descending && (link(next, behind)? == node || link(next, links.parent)? == node) {
            return Ok(next);
        }
        node = next;
    }
    Err(Unreadable::Invalid(Damage::Cycle))
}
