//! Walks the elements of a container, whatever its shape, and notices when it is damaged.

use crate::model::{Damage, Unreadable};
use crate::symbols::Type;
use crate::values::reader::{Read, Reader, Value};
use std::collections::HashSet;
use std::rc::Rc;

/// Nodes beyond this many are not remembered. A cycle there ends at the container's size or at the deadline.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Clone)]
pub struct Sequence {
    /// `None` for a `forward_list`, which does not know.
    pub length: Option<u64>,
    pub element: Type,
    pub arrangement: Arrangement,
    pub kind: SequenceKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SequenceKind {
    /// A C array or `std::array`, whose length is in its type.
    Fixed,
    List,
    Set,
    Map,
}

/// Gives one element after another, and then `None`.
pub type ElementWalk = Box<dyn FnMut(&Reader<'_>) -> Read<Option<Value>>>;
type ElementAt = dyn Fn(&Reader<'_>, u64) -> Read<Value>;

#[derive(Clone)]
pub enum Arrangement {
    /// Starts at this value's place, which need not be in memory.
    Contiguous(Value),
    Bits(u64),
    /// A deque: a table of blocks, and how far into the first of them the elements start.
    Blocks {
        table: u64,
        per_block: u64,
        skipped: u64,
    },
    Chain {
        first: u64,
        end: u64,
        next: u64,
        payload: u64,
    },
    Tree {
        first: u64,
        end: u64,
        links: Links,
        payload: u64,
    },
    Indexed(Rc<ElementAt>),
    /// The function begins a walk.
    Walked(Rc<dyn Fn() -> ElementWalk>),
}

impl Arrangement {
    pub fn indexed(element_at: impl Fn(&Reader<'_>, u64) -> Read<Value> + 'static) -> Self {
        Self::Indexed(Rc::new(element_at))
    }

    /// Each walk has a copy of `next`, with the state that it has captured.
    pub fn walked(next: impl FnMut(&Reader<'_>) -> Read<Option<Value>> + Clone + 'static) -> Self {
        Self::Walked(Rc::new(move || Box::new(next.clone())))
    }
}

/// Offsets within a tree node.
#[derive(Clone, Copy)]
pub struct Links {
    pub parent: u64,
    pub left: u64,
    pub right: u64,
}

impl Links {
    /// A red-black tree of 2^64 nodes is no deeper.
    pub const MAX_DEPTH: usize = 128;

    /// Some trees keep a node's colour in the lowest bits of a link.
    pub fn follow(reader: &Reader<'_>, node: u64, link: u64) -> Read<u64> {
        Ok(reader.word(node.wrapping_add(link))? & !3)
    }

    pub fn root(self, reader: &Reader<'_>, mut node: u64, end: u64) -> Read<u64> {
        for _ in 0..Self::MAX_DEPTH {
            match Self::follow(reader, node, self.parent)? {
                parent if parent == end => return Ok(node),
                parent => node = parent,
            }
        }
        Err(Unreadable::Invalid(Damage::Cycle))
    }
}

/// Notices a node that comes a second time.
#[derive(Clone, Default)]
pub struct Visited(HashSet<u64>);

impl Visited {
    pub fn add(&mut self, node: u64) -> Read<()> {
        if self.0.contains(&node) {
            return Err(Unreadable::Invalid(Damage::Cycle));
        }
        if self.0.len() < MAX_REMEMBERED {
            self.0.insert(node);
        }
        Ok(())
    }
}

/// A place in a sequence.
pub struct Cursor {
    sequence: Sequence,
    index: u64,
    start: u64,
    node: Option<u64>,
    walk: Option<ElementWalk>,
    visited: Visited,
    has_ended: bool,
}

impl Sequence {
    /// Where its elements begin, if they are side by side in memory.
    pub fn first_address(&self) -> Option<u64> {
        if let Arrangement::Contiguous(first) = &self.arrangement { first.address() } else { None }
    }

    pub fn cursor(&self, start: u64) -> Cursor {
        let is_linked =
            matches!(self.arrangement, Arrangement::Chain { .. } | Arrangement::Tree { .. } | Arrangement::Walked(_));
        Cursor {
            sequence: self.clone(),
            index: if is_linked { 0 } else { start },
            start,
            node: None,
            walk: None,
            visited: Visited::default(),
            has_ended: self.length.is_some_and(|length| start >= length),
        }
    }

    /// The elements from `start` on. An error is the last item.
    pub fn elements<'a>(&self, reader: &'a Reader<'a>, start: u64) -> impl Iterator<Item = Read<Value>> + use<'a> {
        let mut cursor = self.cursor(start);
        std::iter::from_fn(move || cursor.advance(reader).transpose())
    }

    pub fn count(&self, reader: &Reader<'_>) -> Read<u64> {
        self.count_up_to(reader, u64::MAX)
    }

    /// One that does not know its length is not walked beyond `most` elements.
    pub fn count_up_to(&self, reader: &Reader<'_>, most: u64) -> Read<u64> {
        if let Some(length) = self.length {
            return Ok(length);
        }
        let mut cursor = self.cursor(0);
        let mut count = 0;
        while count < most && cursor.advance(reader)?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    /// Each element as `change` makes it.
    pub fn mapped(self, change: impl Fn(&Reader<'_>, Value) -> Read<Value> + Clone + 'static) -> Self {
        let inner = self.clone();
        let begin = move || -> ElementWalk {
            let (mut cursor, change) = (inner.cursor(0), change.clone());
            Box::new(move |reader| cursor.advance(reader)?.map(|element| change(reader, element)).transpose())
        };
        Self { arrangement: Arrangement::Walked(Rc::new(begin)), ..self }
    }

    pub fn followed_by(self, other: Self) -> Self {
        let length = self.length.zip(other.length).map(|(own, others)| own.saturating_add(others));
        let first = self.clone();
        let begin = move || -> ElementWalk {
            let (mut first, mut second) = (first.cursor(0), other.cursor(0));
            Box::new(move |reader| match first.advance(reader)? {
                None => second.advance(reader),
                element => Ok(element),
            })
        };
        Self { length, arrangement: Arrangement::Walked(Rc::new(begin)), ..self }
    }

    /// `length` elements from `start` on, which must all be there.
    pub fn slice(self, start: u64, length: u64) -> Self {
        let inner = self.clone();
        let arrangement = match &self.arrangement {
            Arrangement::Contiguous(first) => {
                Arrangement::Contiguous(first.part(first.ty.clone(), start.wrapping_mul(first.ty.size())))
            }
            _ => Arrangement::Walked(Rc::new(move || {
                let mut cursor = inner.cursor(start);
                Box::new(move |reader| cursor.advance(reader))
            })),
        };
        Self { length: Some(length), arrangement, kind: SequenceKind::List, ..self }
    }
}

impl Cursor {
    /// After an error there is nothing more.
    pub fn advance(&mut self, reader: &Reader<'_>) -> Read<Option<Value>> {
        while !self.has_ended && self.sequence.length.is_none_or(|length| self.index < length) {
            let element = self.current(reader);
            self.has_ended = !matches!(element, Ok(Some(_)));
            if matches!(element, Ok(None)) && self.sequence.length.is_some() {
                return Err(Unreadable::Invalid(Damage::EndsAfter(self.index)));
            }
            self.index += 1;
            if self.index > self.start || self.has_ended {
                return element;
            }
        }
        Ok(None)
    }

    fn current(&mut self, reader: &Reader<'_>) -> Read<Option<Value>> {
        let index = self.index;
        if index % 256 == 255 {
            reader.check_time()?;
        }
        let element = self.sequence.element.clone();
        let (node, end, payload) = match (&self.sequence.arrangement, self.node) {
            (Arrangement::Contiguous(first), _) => {
                return Ok(Some(first.part(element.clone(), index.wrapping_mul(element.size()))));
            }
            (Arrangement::Bits(base), _) => {
                let byte = reader.exactly(base.wrapping_add(index / 8), 1)?[0];
                return Ok(Some(Value::from_bits(element, u64::from(byte >> (index % 8) & 1))));
            }
            (Arrangement::Blocks { table, per_block, skipped }, _) => {
                let position = skipped.wrapping_add(index);
                let block = reader.word_at(*table, (position / per_block) as i64)?;
                return Ok(Some(Value::at(element.clone(), block.wrapping_add(position % per_block * element.size()))));
            }
            (Arrangement::Indexed(element_at), _) => return element_at(reader, index).map(Some),
            (Arrangement::Walked(begin), _) => return self.walk.get_or_insert_with(|| begin())(reader),
            (Arrangement::Chain { first, end, payload, .. } | Arrangement::Tree { first, end, payload, .. }, None) => {
                (*first, *end, *payload)
            }
            (Arrangement::Chain { end, next, payload, .. }, Some(node)) => {
                (reader.word(node.wrapping_add(*next))?, *end, *payload)
            }
            (Arrangement::Tree { end, links, payload, .. }, Some(node)) => {
                (successor(reader, node, *end, *links)?, *end, *payload)
            }
        };
        if node == end {
            return Ok(None);
        }
        self.visited.add(node)?;
        reader.word(node)?;
        self.node = Some(node);
        Ok(Some(Value::at(element, node.wrapping_add(payload))))
    }
}

fn successor(reader: &Reader<'_>, mut node: u64, end: u64, links: Links) -> Read<u64> {
    let link = |node: u64, offset: u64| Links::follow(reader, node, offset);
    // In some trees, a missing child is the end.
    let is_missing = |child: u64| child == 0 || child == end;
    let right = link(node, links.right)?;
    let descending = !is_missing(right);
    if descending {
        node = right;
    }
    for _ in 0..Links::MAX_DEPTH {
        let next = link(node, if descending { links.left } else { links.parent })?;
        if descending && is_missing(next) {
            return Ok(node);
        }
        if !descending && (next == end || link(next, links.left)? == node) {
            return Ok(next);
        }
        node = next;
    }
    Err(Unreadable::Invalid(Damage::Cycle))
}
