//! Ties this folder's files to the trait.

use super::{abi, decoding, faults, locks, syscalls};
use crate::platform::architecture::{Architecture, SavedThread};
use crate::platform::faults::{FaultingInstruction, ReadRegister};
use crate::platform::instructions::{Branch, Getter};
use crate::platform::locks::LockLayout;
use crate::platform::processor::Processor;
use crate::platform::syscalls::SyscallKind;

pub struct X86_64;

impl Processor for X86_64 {
    fn architecture(&self) -> &'static Architecture {
        &abi::ARCHITECTURE
    }

    fn long_double(&self, bits: u128) -> f64 {
        abi::long_double(bits)
    }

    fn saved_thread(&self, registers: &[u8]) -> SavedThread {
        abi::saved_thread(registers)
    }

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch> {
        decoding::branches(code, address)
    }

    fn linkage_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        decoding::linkage_slot(code, address)
    }

    fn getter(&self, code: &[u8], address: u64) -> Option<Getter> {
        decoding::getter(code, address)
    }

    fn thread_local_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        decoding::thread_local_slot(code, address)
    }

    fn longest_instruction(&self) -> usize {
        faults::LONGEST_INSTRUCTION
    }

    fn decode_fault(&self, code: &[u8], address: u64, read: ReadRegister<'_>) -> Option<FaultingInstruction> {
        faults::decode(code, address, read)
    }

    fn is_canonical(&self, address: u64) -> bool {
        faults::is_canonical(address)
    }

    fn syscall_kind(&self, number: u64) -> SyscallKind {
        syscalls::kind_of(number)
    }

    fn lock_layout(&self) -> LockLayout {
        locks::LAYOUT
    }
}
