//! Finds a key in a container. We cannot run its hash function or its comparison, so keys are compared by their values.

use super::error::EvalError;
use super::evaluate::{EvalResult, Evaluator};
use super::printers::{Arrangement, Links, Sequence, SequenceKind};
use super::reader::Value;
use std::cmp::Ordering;

/// A smaller container is simply walked, which also finds the first of several equal keys.
const LARGE: u64 = 1000;

impl Evaluator<'_> {
    pub(super) fn entry_with(&self, sequence: &Sequence, key: &Value) -> EvalResult<Option<Value>> {
        // It may be in another order than we think, so only what is found this way counts.
        if sequence.length > Some(LARGE)
            && let Ok(Some(entry)) = self.by_halving(sequence, key)
        {
            return Ok(Some(entry));
        }
        Ok(self.matches(sequence, key, 1)?.pop().map(|(_, entry)| entry))
    }

    /// The first `most` elements that equal `key`, or that have it as their key, with their indices.
    pub(super) fn matches(&self, sequence: &Sequence, key: &Value, most: usize) -> EvalResult<Vec<(u64, Value)>> {
        let mut found = Vec::new();
        for (index, entry) in (0..).zip(sequence.elements(self.reader, 0)) {
            let entry = entry?;
            let own = self.key_of(sequence, &entry)?;
            let is_same_object =
                own.address().is_some() && own.address() == key.address() && own.ty.is_same_class(&key.ty);
            if is_same_object || self.are_equal(&own, key)? {
                found.push((index, entry));
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    fn key_of(&self, sequence: &Sequence, entry: &Value) -> EvalResult {
        if sequence.kind == SequenceKind::Map { self.member(entry.clone(), "first") } else { Ok(entry.clone()) }
    }

    pub(super) fn order(&self, left: &Value, right: &Value) -> EvalResult<Ordering> {
        for (operator, order) in [("<", Ordering::Less), (">", Ordering::Greater), ("==", Ordering::Equal)] {
            if self.truth(self.binary(operator, left.clone(), right.clone())?)? {
                return Ok(order);
            }
        }
        Err(EvalError::Unsupported)
    }

    fn by_halving(&self, sequence: &Sequence, key: &Value) -> EvalResult<Option<Value>> {
        let order_of = |entry: &Value| self.order(key, &self.key_of(sequence, entry)?);
        match sequence.arrangement {
            Arrangement::Contiguous(_) => {
                let mut open = 0..sequence.length.unwrap_or(0);
                while !open.is_empty() {
                    let middle = open.start.midpoint(open.end);
                    let entry = self.nth(sequence, middle.into())?;
                    match order_of(&entry)? {
                        Ordering::Equal => return Ok(Some(entry)),
                        Ordering::Less => open.end = middle,
                        Ordering::Greater => open.start = middle + 1,
                    }
                }
            }
            Arrangement::Tree { first, end, links, payload } => {
                let mut node = links.root(self.reader, first, end)?;
                for _ in 0..Links::MAX_DEPTH {
                    if node == 0 || node == end {
                        break;
                    }
                    let entry = Value::at(sequence.element.clone(), node.wrapping_add(payload));
                    node = match order_of(&entry)? {
                        Ordering::Equal => return Ok(Some(entry)),
                        Ordering::Less => Links::follow(self.reader, node, links.left)?,
                        Ordering::Greater => Links::follow(self.reader, node, links.right)?,
                    };
                }
            }
            _ => {}
        }
        Ok(None)
    }
}
