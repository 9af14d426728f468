//! Registers, and the roles that a calling convention gives them.

use std::ops::Range;

/// A register, by the name that both debuggers know it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(&'static str);

impl Register {
    /// The debuggers take this and [`Self::GENERIC_SP`] on every processor.
    pub const GENERIC_PC: Self = Self("pc");
    pub const GENERIC_SP: Self = Self("sp");

    pub const fn named(name: &'static str) -> Self {
        Self(name)
    }

    pub const fn name(self) -> &'static str {
        self.0
    }
}

pub struct RegisterSet {
    pub pc: Register,
    pub sp: Register,
    pub thread_pointer: Register,
    /// Where a call's first integer arguments go.
    pub arguments: &'static [Register],
    /// It also has the address of a result that comes back in memory.
    /// In DWARF's order.
    pub numbered: &'static [Register],
    /// The DWARF numbers of those that are known in a caller's frame.
    pub preserved: &'static [u16],
    /// DWARF numbers that are worth fetching together, smallest group first.
    pub groups: &'static [Range<usize>],
}
