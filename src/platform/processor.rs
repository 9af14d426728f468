//! What each processor has to offer. `code` is always machine code that starts at `address`.

use super::architecture::{Architecture, SavedThread};
use super::faults::{FaultingInstruction, ReadRegister};
use super::instructions::{Branch, Getter};
use super::locks::LockLayout;
use super::syscalls::SyscallKind;

pub trait Processor: Sync {
    fn architecture(&self) -> &'static Architecture;

    fn long_double(&self, bits: u128) -> f64;

    /// Reads the registers in a core file's `NT_PRSTATUS` note.
    fn saved_thread(&self, registers: &[u8]) -> SavedThread;

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch>;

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

    fn lock_layout(&self) -> LockLayout;
}
