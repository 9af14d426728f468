//! What an instruction that faulted was doing, in terms that hold for every processor.

use super::register::Register;

/// Gives a register of the faulting thread.
pub type ReadRegister<'a> = &'a dyn Fn(Register) -> Option<u64>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FaultingInstruction {
    pub operation: Operation,
    /// Those whose address could be worked out.
    pub accesses: Vec<MemoryAccess>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Return {
        target: OperandSource,
    },
    CallOrJump {
        target: OperandSource,
    },
    Divide {
        divisor: OperandSource,
    },
    /// It exists only to fault.
    Trap,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OperandSource {
    /// With its value, if the debugger gave that.
    Register(Option<u64>),
    /// The first of the instruction's accesses.
    Memory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemoryAccess {
    pub address: u64,
    pub size: u64,
    pub is_write: bool,
    /// The address is not a multiple of the size, and an access of that size may fault for it.
    pub is_misaligned: bool,
}
