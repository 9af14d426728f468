//! Ties this folder's files to the trait.

use super::{abi, decoding, faults, locks, results, syscalls};
use crate::model::Syscall;
use crate::platform::architecture::{Architecture, SavedThread};
use crate::platform::faults::{FaultingInstruction, ReadRegister};
use crate::platform::instructions::{Branch, Getter};
use crate::platform::locks::LockLayout;
use crate::platform::processor::Processor;
use crate::platform::results::{ResultLocation, ResultShape};
use crate::platform::syscalls::{Fragility, SyscallKind};
use std::collections::BTreeSet;

pub struct X86_64;

impl Processor for X86_64 {
    fn architecture(&self) -> &'static Architecture {
        &abi::ARCHITECTURE
    }

    fn result_location(&self, shape: &ResultShape) -> Option<ResultLocation> {
        results::location(shape)
    }

    fn saved_thread(&self, registers: &[u8]) -> SavedThread {
        abi::saved_thread(registers)
    }

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch> {
        decoding::branches(code, address)
    }

    fn reached_without_exceptions(&self, code: &[u8], address: u64) -> Option<BTreeSet<u64>> {
        decoding::reached_without_exceptions(code, address)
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

    fn fragility(&self, call: &Syscall) -> Option<Fragility> {
        syscalls::fragility(call)
    }

    fn lock_layout(&self) -> LockLayout {
        locks::LAYOUT
    }
}
