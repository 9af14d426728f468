//! What a calling convention needs to know of a function's result, and where it then puts it.

use super::floats::FloatFormat;
use super::register::Register;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultShape {
    pub size: u64,
    pub is_record: bool,
    /// Every number and pointer in it. It is empty for a result that [`Self::needs_address`].
    pub scalars: Vec<ResultScalar>,
    /// It cannot be copied as bytes, so the callee builds it in place.
    pub needs_address: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ResultScalar {
    pub offset: u64,
    pub size: u64,
    /// `None` for an integer or a pointer.
    pub float: Option<FloatFormat>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ResultLocation {
    /// At the address in this register.
    Memory(Register),
    Registers(Vec<ResultPiece>),
    /// A floating-point number, which the register holds in this format.
    Widened(Register, FloatFormat),
}

/// The low `size` bytes of the register are the result's from `offset` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ResultPiece {
    pub offset: u64,
    pub size: u64,
    pub register: Register,
}

impl ResultShape {
    /// The format of a floating-point number, or of up to four alike that make up a struct.
    pub(super) fn uniform_float(&self) -> Option<FloatFormat> {
        const MOST: u64 = 4;
        let format = self.scalars.first()?.float?;
        let offsets: BTreeSet<u64> = self.scalars.iter().map(|scalar| scalar.offset).collect();
        let is_uniform = !self.needs_address
            && self.scalars.iter().all(|scalar| scalar.float == Some(format))
            && offsets.len() as u64 * format.size() == self.size
            && offsets.len() as u64 <= MOST;
        if is_uniform { Some(format) } else { None }
    }
}

impl ResultPiece {
    pub(super) fn whole(register: Register, size: u64) -> Self {
        Self { offset: 0, size, register }
    }

    /// `size` bytes, with `each` in a register. `None` if they are too many.
    pub(super) fn spread(registers: &[Register], each: u64, size: u64) -> Option<Vec<Self>> {
        let mut pieces = Vec::new();
        for offset in (0..size).step_by(each as usize) {
            pieces.push(Self { offset, size: each.min(size - offset), register: *registers.get(pieces.len())? });
        }
        Some(pieces)
    }
}
