//! What a calling convention needs to know of a function's result, and where it then puts it.

use super::floats::FloatFormat;
use super::register::Register;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultShape {
    pub size: u64,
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
}

/// The low `size` bytes of the register are the result's from `offset` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ResultPiece {
    pub offset: u64,
    pub size: u64,
    pub register: Register,
}
