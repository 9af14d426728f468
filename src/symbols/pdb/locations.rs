//! Where a local is, from the records that follow its own.

use super::program::{CodeRange, SectionAddresses};
use gimli::write::Expression;
use pdb2::{AddressGap, AddressRange, Register, SymbolData};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VariableHome {
    /// This and the next have DWARF's number.
    Register(u16),
    Relative(u16, i64),
}

impl VariableHome {
    pub fn expression(self) -> Expression {
        let mut expression = Expression::new();
        match self {
            Self::Register(number) => expression.op_reg(gimli::Register(number)),
            Self::Relative(number, offset) => expression.op_breg(gimli::Register(number), offset),
        }
        expression
    }
}

/// DWARF's number for one of x86-64, of any width. The second byte of a register has none.
pub fn dwarf_number(Register(number): Register) -> Option<u16> {
    const OF_NARROW: [u16; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    const OF_WIDE: [u16; 8] = [0, 3, 2, 1, 4, 5, 6, 7];
    Some(match number {
        1..=4 | 9..=24 => OF_NARROW[usize::from(number - 1) % 8],
        154..=161 => number - 154 + 17,
        252..=259 => number - 252 + 25,
        324..=327 => number - 324 + 4,
        328..=335 => OF_WIDE[usize::from(number - 328)],
        336..=367 => 8 + (number - 336) % 8,
        _ => return None,
    })
}

/// A frame's record names the register that it is addressed by in two bits.
pub fn frame_register(code: u8) -> Option<u16> {
    [None, Some(7), Some(6), Some(13)].get(usize::from(code)).copied()?
}

fn without_gaps(addresses: &SectionAddresses, whole: AddressRange, gaps: &[AddressGap]) -> Option<Vec<CodeRange>> {
    let whole = addresses.range(whole.offset, whole.cb_range.into())?;
    let mut pieces = Vec::new();
    let mut start = whole.start;
    for gap in gaps {
        let gap_start = whole.start + u64::from(gap.gap_start_offset);
        pieces.push(start..gap_start);
        start = gap_start + u64::from(gap.cb_range);
    }
    pieces.push(start..whole.end);
    pieces.retain(|piece| !piece.is_empty());
    Some(pieces)
}

/// `None` for any other record, and for one that has only a part of the variable.
pub fn home_in(
    record: &SymbolData<'_>,
    addresses: &SectionAddresses,
    frame_register: Option<u16>,
    scope: &[CodeRange],
) -> Option<(VariableHome, Vec<CodeRange>)> {
    let (home, range, gaps) = match record {
        SymbolData::DefRangeRegister(own) if !own.flags.maybe => {
            (VariableHome::Register(dwarf_number(own.register)?), own.range, &own.gaps)
        }
        SymbolData::DefRangeRegisterRelative(own) if own.spilled_udt_member == 0 => (
            VariableHome::Relative(dwarf_number(own.base_register)?, own.offset_base_pointer.into()),
            own.range,
            &own.gaps,
        ),
        SymbolData::DefRangeFramePointerRelative(own) => {
            (VariableHome::Relative(frame_register?, own.offset.into()), own.range, &own.gaps)
        }
        SymbolData::DefRangeFramePointerRelativeFullScope(own) => {
            return Some((VariableHome::Relative(frame_register?, own.offset.into()), scope.to_vec()));
        }
        _ => return None,
    };
    Some((home, without_gaps(addresses, range, gaps)?))
}
