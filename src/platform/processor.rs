//! What each processor has to offer. `code` is always machine code that starts at `address`.

use super::architecture::{Architecture, SavedThread};
use super::faults::{FaultingInstruction, ReadRegister};
use super::instructions::{Branch, Getter};
use super::locks::LockLayout;
use super::results::{ResultLocation, ResultShape};
use super::syscalls::{Fragility, SyscallKind};
use crate::model::Syscall;
use std::collections::BTreeSet;

pub trait Processor: Sync {
    fn architecture(&self) -> &'static Architecture;

    /// `None` where compilers differ.
    fn result_location(&self, shape: &ResultShape) -> Option<ResultLocation>;

    /// Reads the registers in a core file's `NT_PRSTATUS` note.
    fn saved_thread(&self, registers: &[u8]) -> SavedThread;

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch>;

    /// The addresses of the instructions that a function can come to by its own jumps. `None` if it has a computed one.
    fn reached_without_exceptions(&self, code: &[u8], address: u64) -> Option<BTreeSet<u64>>;

    /// For a stub in the linkage table, the table entry that it jumps through.
    fn linkage_slot(&self, code: &[u8], address: u64) -> Option<u64>;

    fn getter(&self, code: &[u8], address: u64) -> Option<Getter>;

    /// For a function that only returns the address of a thread-local, where it finds that variable's offset from the
    /// thread pointer.
    fn thread_local_slot(&self, code: &[u8], address: u64) -> Option<u64>;

    /// This many bytes are enough for [`Self::decode_fault`].
    fn longest_instruction(&self) -> usize;

    /// `None` if `code` begins with no valid instruction.
    fn decode_fault(&self, code: &[u8], address: u64, read: ReadRegister<'_>) -> Option<FaultingInstruction>;

    /// Whether memory could ever be mapped at `address`.
    fn is_canonical(&self, address: u64) -> bool;

    fn syscall_kind(&self, number: u64) -> SyscallKind;

    /// `None` for a call that a stop does not disturb.
    fn fragility(&self, call: &Syscall) -> Option<Fragility>;

    fn lock_layout(&self) -> LockLayout;
}
