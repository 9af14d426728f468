//! What we need to know of machine code, in terms that hold on any processor.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    /// A call, or a jump that is always taken.
    Direct { target: u64 },
    /// A call or jump whose target is known only when it is made.
    Indirect { at: u64 },
}

/// What a method returns, when that is all that it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Getter {
    Member { offset: u64 },
    Constant(u64),
}

/// Where an instruction leads within its function. A call leads to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    NextOr(u64),
    To(u64),
    Computed,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct WalkedInstruction<'a> {
    pub at: u64,
    pub bytes: &'a [u8],
    pub flow: Flow,
}

impl WalkedInstruction<'_> {
    pub fn end(&self) -> u64 {
        self.at + self.bytes.len() as u64
    }
}

/// An instruction's operand that is at a fixed distance from the stack pointer or the frame pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StackUse {
    pub at: u64,
    /// DWARF's number.
    pub register: u16,
    pub offset: i64,
}

/// An instruction that writes a constant at a fixed distance from a register that is not the stack's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConstantStore {
    pub at: u64,
    pub offset: u64,
    pub size: u64,
    pub value: u64,
}
