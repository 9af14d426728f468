//! A variable that the optimiser has taken apart. Each piece is worked out alone, so that one does not cost the others.

use super::bytes::Bytes;
use gimli::{Encoding, Expression, Operation};

const MAX_BITS: u64 = 1 << 20;

pub(super) struct Piece {
    /// Where it is, as for a whole variable.
    pub location: Expression<Bytes>,
    /// Which of the bits there are meant.
    pub bits: std::ops::Range<u64>,
}

/// `None` unless the expression is made of pieces.
pub(super) fn split(whole: &Expression<Bytes>, encoding: Encoding) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut operations = whole.clone().operations(encoding);
    let mut start = 0;
    let mut end = 0;
    let mut total = 0u64;
    while let Some(operation) = operations.next().ok()? {
        if let Operation::Piece { size_in_bits, bit_offset } = operation {
            let first = bit_offset.unwrap_or(0).min(MAX_BITS);
            total = total.checked_add(size_in_bits).filter(|total| *total <= MAX_BITS)?;
            pieces.push(Piece { location: Expression(whole.0.range(start..end)), bits: first..first + size_in_bits });
            start = operations.offset_from(whole);
        }
        end = operations.offset_from(whole);
    }
    if pieces.is_empty() { None } else { Some(pieces) }
}

/// `read` gives as much as is known of so many bytes at a location. A byte is known only if all its bits are.
pub(super) fn join(pieces: Vec<Piece>, read: impl Fn(Expression<Bytes>, u64) -> Vec<Option<u8>>) -> Vec<Option<u8>> {
    let mut bits = Vec::new();
    for piece in pieces {
        let bytes = read(piece.location, piece.bits.end.div_ceil(8));
        bits.extend(piece.bits.map(|index| Some((*bytes.get(index as usize / 8)?)? >> (index % 8) & 1)));
    }
    bits.chunks_exact(8).map(|byte| byte.iter().rev().try_fold(0, |sum, bit| Some(sum << 1 | (*bit)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gimli::constants::{DW_OP_bit_piece, DW_OP_lit5, DW_OP_piece};

    #[test]
    fn bits_are_put_together_and_gaps_stay_unknown() {
        let [five, bits, bytes] = [DW_OP_lit5.0, DW_OP_bit_piece.0, DW_OP_piece.0];
        let code = vec![five, bits, 3, 0, five, bits, 5, 2, bytes, 1, five, bytes, 1];
        let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
        let pieces = split(&Expression(Bytes::new(code.into(), gimli::LittleEndian)), encoding).unwrap();
        let joined = join(pieces, |location, _| location.0.bytes().iter().map(|_| Some(5)).collect());
        assert_eq!(joined, [Some(0b1_101), None, Some(5)]);
    }
}
