//! Registers, and the roles that a calling convention gives them.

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

macro_rules! registers {
    ($($name:ident)*) => { [$($crate::platform::register::Register::named(stringify!($name))),*] };
}
pub(super) use registers;

#[derive(Clone, Copy)]
pub struct RegisterSet {
    pub pc: Register,
    pub sp: Register,
    /// `None` where the debuggers do not show it.
    pub thread_pointer: Option<Register>,
    /// Where a call's first integer arguments go. With none, they follow the return address on the stack.
    pub arguments: &'static [Register],
    /// Where a call leaves its return address. With none, that is at the stack pointer.
    pub link: Option<Register>,
    /// Those of a word's size, in DWARF's order from 0 on.
    pub general: &'static [Register],
    /// Those of at least 64 bits, and DWARF's number for the first.
    pub vector: (u16, &'static [Register]),
    /// The DWARF numbers of those that are known in a caller's frame.
    pub preserved: &'static [u16],
    /// What unoptimised code needs.
    pub frame: &'static [Register],
}
