//! A thread's registers, as `ptrace` has them.

use crate::model::Syscall;
use crate::os::{ProcessMemory, Tracee};
use serde::{Deserialize, Serialize};
use std::io;
use std::ops::Range;

const GENERAL_SET: usize = 1;
const EXTENDED_SET: usize = 0x202;
pub const WORD: usize = 8;
pub const CALL_LENGTH: u64 = 2;

/// A register's place in [`General`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    R15,
    R14,
    R13,
    R12,
    Rbp,
    Rbx,
    R11,
    R10,
    R9,
    R8,
    Rax,
    Rcx,
    Rdx,
    Rsi,
    Rdi,
    OrigRax,
    Rip,
    Cs,
    Flags,
    Rsp,
    Ss,
    FsBase,
    GsBase,
    Ds,
    Es,
    Fs,
    Gs,
}

const SLOTS: usize = Slot::Gs as usize + 1;
/// In the order in which instructions number them.
pub const INTEGER_SLOTS: [Slot; 16] = {
    use Slot::*;
    [Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15]
};
pub const DWARF_SLOTS: [Slot; 17] = {
    use Slot::*;
    [Rax, Rdx, Rcx, Rbx, Rsi, Rdi, Rbp, Rsp, R8, R9, R10, R11, R12, R13, R14, R15, Rip]
};
pub const DWARF_SP: usize = 7;
pub const DWARF_PC: usize = 16;
const ARGUMENT_SLOTS: [Slot; 6] = [Slot::Rdi, Slot::Rsi, Slot::Rdx, Slot::R10, Slot::R8, Slot::R9];
pub const STATUS_FLAGS: u64 = 0x8d5;
const DIRECTION_FLAG: u64 = 0x400;
const STEP_FLAG: u64 = 0x100;
const NO_CALL: u64 = u64::MAX;

/// The results by which the kernel asks itself to make a call again.
const RESTARTS: [i64; 3] = [-512, -513, RESTART_UNLESS_HANDLED];
pub const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_BY_OTHER_CALL: i64 = -516;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct General([u64; SLOTS]);

impl std::ops::Index<Slot> for General {
    type Output = u64;

    fn index(&self, slot: Slot) -> &u64 {
        &self.0[slot as usize]
    }
}

impl std::ops::IndexMut<Slot> for General {
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.0[slot as usize]
    }
}

impl General {
    pub fn of(thread: Tracee) -> io::Result<Self> {
        let mut words = [[0; WORD]; SLOTS];
        thread.read_registers(GENERAL_SET, words.as_flattened_mut())?;
        Ok(Self(words.map(u64::from_le_bytes)))
    }

    pub fn give_to(&self, thread: Tracee) -> io::Result<()> {
        thread.write_registers(GENERAL_SET, self.0.map(u64::to_le_bytes).as_flattened())
    }

    pub fn pc(&self) -> u64 {
        self[Slot::Rip]
    }

    pub fn sp(&self) -> u64 {
        self[Slot::Rsp]
    }

    pub fn thread_pointer(&self) -> u64 {
        self[Slot::FsBase]
    }

    pub fn at(mut self, pc: u64) -> Self {
        self[Slot::Rip] = pc;
        self
    }

    pub fn is_64_bit(&self) -> bool {
        self[Slot::Cs] == 0x33
    }

    /// By their numbers in DWARF, with the pc last.
    pub fn for_unwinding(&self) -> Vec<u64> {
        DWARF_SLOTS.map(|slot| self[slot]).into()
    }

    /// Whether all that a program can compute with is the same.
    pub fn agrees_with(&self, other: &Self) -> bool {
        INTEGER_SLOTS.iter().chain(&[Slot::Rip, Slot::FsBase]).all(|slot| self[*slot] == other[*slot])
            && (self[Slot::Flags] ^ other[Slot::Flags]) & (STATUS_FLAGS | DIRECTION_FLAG) == 0
    }

    /// The call that the thread is entering, or has not run since.
    pub fn call(&self) -> Option<Syscall> {
        let number = self[Slot::OrigRax];
        (number as i64 >= 0).then(|| Syscall { number, args: ARGUMENT_SLOTS.map(|slot| self[slot]) })
    }

    pub fn result(&self) -> i64 {
        self[Slot::Rax] as i64
    }

    pub fn with_result(mut self, result: i64) -> Self {
        self[Slot::Rax] = result as u64;
        self
    }

    pub fn with_argument(mut self, index: usize, value: u64) -> Self {
        self[ARGUMENT_SLOTS[index]] = value;
        self
    }

    /// With these, the kernel neither makes the call that the thread is entering, nor makes an earlier one again.
    pub fn outside_call(mut self) -> Self {
        self[Slot::OrigRax] = NO_CALL;
        self
    }

    /// For a thread that has entered a call. The instruction has copied the flags, where a step shows.
    pub fn entered(mut self) -> Self {
        self[Slot::R11] &= !STEP_FLAG;
        self.with_result(RESTARTS[1])
    }

    /// For a thread that has entered a call: as if it were about to.
    pub fn before_call(self) -> Self {
        self.with_result(self[Slot::OrigRax] as i64).at(self.pc() - CALL_LENGTH).outside_call()
    }

    pub fn will_restart(&self) -> bool {
        self.call().is_some() && (RESTARTS.contains(&self.result()) || self.result() == RESTART_BY_OTHER_CALL)
    }

    /// How the thread goes on if no signal handler runs first.
    pub fn as_resumed(self) -> Self {
        if !self.will_restart() {
            self.outside_call()
        } else if self.result() == RESTART_BY_OTHER_CALL {
            self.before_call().with_result(libc::SYS_restart_syscall)
        } else {
            self.before_call()
        }
    }

    pub fn for_call(mut self, pc: u64, number: i64, arguments: &[u64]) -> Self {
        for (slot, value) in ARGUMENT_SLOTS.into_iter().zip(arguments.iter().chain(&[0; 6])) {
            self[slot] = *value;
        }
        self.with_result(number).at(pc).outside_call()
    }

    /// What the kernel has put on the stack of a thread that is at the first instruction of a signal handler.
    pub fn signal_frame(&self, memory: &ProcessMemory) -> Option<Range<u64>> {
        const VECTORS_POINTER: u64 = 232;
        const VECTORS_SIZE: u64 = 468;
        let vectors = u64::from_le_bytes(memory.read(self.sp() + VECTORS_POINTER, WORD).try_into().ok()?);
        let size = u32::from_le_bytes(memory.read(vectors + VECTORS_SIZE, 4).try_into().ok()?);
        Some(self.sp()..vectors + u64::from(size))
    }
}

/// The floating-point and vector registers, as `xsave` lays them out.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Extended(#[serde(with = "serde_bytes")] pub(super) Vec<u8>);

pub(super) const FLOATS: usize = 32;
pub(super) const VECTORS: usize = 160;
pub(super) const VECTORS_END: usize = 416;

impl Extended {
    pub fn of(thread: Tracee) -> io::Result<Self> {
        Ok(Self(thread.register_set(EXTENDED_SET)?))
    }

    pub fn give_to(&self, thread: Tracee) -> io::Result<()> {
        thread.write_registers(EXTENDED_SET, &self.0)
    }

    /// The part that holds numbers, and no bookkeeping of the processor's.
    pub fn numbers(&self) -> Numbers {
        Numbers(self.0.get(FLOATS..VECTORS_END).unwrap_or_default().to_vec())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Numbers(#[serde(with = "serde_bytes")] Vec<u8>);

impl Numbers {
    pub fn vectors(&self) -> Vec<u128> {
        let (vectors, _) = self.0.get(VECTORS - FLOATS..).unwrap_or_default().as_chunks();
        vectors.iter().map(|bytes| u128::from_le_bytes(*bytes)).collect()
    }
}
