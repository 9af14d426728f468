//! Walks the elements of a container, whatever its shape, and notices when it is damaged.

use crate::model::{Damage, Unreadable};
use crate::symbols::Type;
use crate::values::reader::{Read, Reader, Value};
use std::collections::HashSet;

/// A red-black tree of 2^64 nodes is no deeper.
const MAX_TREE_DEPTH: usize = 128;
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
}

/// Offsets within a tree node.
#[derive(Clone, Copy)]
pub struct Links {
    pub parent: u64,
    pub left: u64,
    pub right: u64,
}

pub struct Elements<'a> {
    reader: &'a Reader<'a>,
    sequence: &'a Sequence,
    index: u64,
    start: u64,
    node: Option<u64>,
    seen: HashSet<u64>,
    failed: bool,
}

impl Sequence {
    /// The elements from `start` on. An error is the last item.
    pub fn elements<'a>(&'a self, reader: &'a Reader<'a>, start: u64) -> Elements<'a> {
        let is_linked = matches!(self.arrangement, Arrangement::Chain { .. } | Arrangement::Tree { .. });
        Elements {
            reader,
            sequence: self,
            index: if is_linked { 0 } else { start },
            start,
            node: None,
            seen: HashSet::new(),
            failed: false,
        }
    }

    pub fn count(&self, reader: &Reader<'_>) -> Read<u64> {
        if let Some(length) = self.length {
            return Ok(length);
        }
        let mut count = 0;
        for element in self.elements(reader, 0) {
            element?;
            count += 1;
        }
        Ok(count)
    }
}

impl Iterator for Elements<'_> {
    type Item = Read<Value>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.failed && self.sequence.length.is_none_or(|length| self.index < length) {
            let element = self.current().transpose()?;
            self.failed = element.is_err();
            self.index += 1;
            if self.index > self.start || self.failed {
                return Some(element);
            }
        }
        None
    }
}

impl Elements<'_> {
    fn current(&mut self) -> Read<Option<Value>> {
        let Self { reader, index, .. } = *self;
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
            (Arrangement::Chain { first, end, payload, .. } | Arrangement::Tree { first, end, payload, .. }, None) => {
                (*first, *end, *payload)
            }
            (Arrangement::Chain { end, next, payload, .. }, Some(node)) => {
                (reader.word(node.wrapping_add(*next))?, *end, *payload)
            }
            (Arrangement::Tree { end, links, payload, .. }, Some(node)) => {
                (self.successor(node, *end, *links)?, *end, *payload)
            }
        };
        if node == end {
            return match self.sequence.length {
                Some(_) => Err(Unreadable::Invalid(Damage::EndsAfter(index))),
                None => Ok(None),
            };
        }
        if index % 256 == 0 {
            reader.check_time()?;
        }
        if self.seen.contains(&node) {
            return Err(Unreadable::Invalid(Damage::Cycle));
        }
        if self.seen.len() < MAX_REMEMBERED {
            self.seen.insert(node);
        }
        reader.word(node)?;
        self.node = Some(node);
        Ok(Some(Value::at(element, node.wrapping_add(payload))))
    }

    fn successor(&self, mut node: u64, end: u64, links: Links) -> Read<u64> {
        let link = |node: u64, offset: u64| self.reader.word(node.wrapping_add(offset));
        let right = link(node, links.right)?;
        let descending = right != 0;
        if descending {
            node = right;
        }
        for _ in 0..MAX_TREE_DEPTH {
            let next = link(node, if descending { links.left } else { links.parent })?;
            if descending && next == 0 {
                return Ok(node);
            }
            if !descending && (next == end || link(next, links.left)? == node) {
                return Ok(next);
            }
            node = next;
        }
        Err(Unreadable::Invalid(Damage::Cycle))
    }
}
