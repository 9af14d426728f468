//! Cuts a location expression into those of its pieces, so that one that we cannot follow does not cost the others.

use super::bytes::Bytes;
use gimli::{Encoding, Expression, Operation};

/// Each with its size in bytes. `None` unless the expression is made of pieces of whole bytes.
pub(super) fn split(whole: &Expression<Bytes>, encoding: Encoding) -> Option<Vec<(Expression<Bytes>, u64)>> {
    let mut pieces = Vec::new();
    let mut operations = whole.clone().operations(encoding);
    let mut start = 0;
    while let Some(operation) = operations.next().ok()? {
        if let Operation::Piece { size_in_bits, .. } = operation {
            if size_in_bits % 8 != 0 {
                return None;
            }
            let end = operations.offset_from(whole);
            pieces.push((Expression(whole.0.range(start..end)), size_in_bits / 8));
            start = end;
        }
    }
    if pieces.is_empty() { None } else { Some(pieces) }
}
