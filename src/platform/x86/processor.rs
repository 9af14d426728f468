//! Ties this folder's decoders to the trait.

use super::{decoding, faults};
use crate::model::Syscall;
use crate::platform::faults::{FaultingInstruction, ReadRegister};
use crate::platform::instructions::{Branch, ConstantStore, Flow, Getter, StackUse};
use crate::platform::locks::LockLayout;
use crate::platform::processor::{KernelCalls, NumberEffect, Processor, SavedThread};
use crate::platform::register::registers;

pub struct X86 {
    pub bits: u32,
}

impl Processor for X86 {
    fn syscall_name(&self, number: u64) -> Option<&'static str> {
        let number = usize::try_from(number).ok()?;
        if self.bits == 64 {
            Some(syscalls::x86_64::Sysno::new(number)?.name())
        } else {
            Some(syscalls::x86::Sysno::new(number)?.name())
        }
    }

    fn kernel_calls(&self) -> Option<KernelCalls> {
        let [number, arguments @ ..] = registers![rax rdi rsi rdx r10 r8 r9];
        (self.bits == 64).then_some(KernelCalls { instruction: &[0x0f, 0x05], number, arguments })
    }

    fn effect_on_call_number(&self, code: &[u8]) -> NumberEffect {
        decoding::effect_on_call_number(self.bits, code)
    }

    fn lock_layout(&self) -> LockLayout {
        if self.bits == 64 { LockLayout::LP64 } else { LockLayout::ILP32 }
    }

    /// Reads a `user_regs_struct`.
    fn saved_thread(&self, registers: &[u8]) -> SavedThread {
        let (call, arguments, thread_pointer) =
            if self.bits == 64 { (15, [14, 13, 12, 7, 9, 8], Some(21)) } else { (11, [0, 1, 2, 3, 4, 5], None) };
        let register = |index: usize| {
            let bytes = registers.chunks_exact(self.bits as usize / 8).nth(index)?;
            Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
        };
        let mut thread = SavedThread { syscall: None, thread_pointer: thread_pointer.and_then(register) };
        if let Some(number) = register(call)
            && number as i32 != -1
        {
            thread.syscall = Some(Syscall { number, args: arguments.map(|index| register(index).unwrap_or(u64::MAX)) });
        }
        thread
    }

    fn branches(&self, code: &[u8], address: u64) -> Vec<Branch> {
        decoding::branches(self.bits, code, address)
    }

    fn flow(&self, code: &[u8], address: u64) -> Option<(u64, Flow)> {
        decoding::flow(self.bits, code, address)
    }

    fn constant_stores(&self, code: &[u8], address: u64) -> Vec<ConstantStore> {
        decoding::constant_stores(self.bits, code, address)
    }

    fn stack_uses(&self, code: &[u8], address: u64) -> Vec<StackUse> {
        decoding::stack_uses(self.bits, code, address)
    }

    fn linkage_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        decoding::linkage_slot(self.bits, code, address)
    }

    fn getter(&self, code: &[u8], address: u64) -> Option<Getter> {
        decoding::getter(self.bits, code, address)
    }

    fn thread_local_slot(&self, code: &[u8], address: u64) -> Option<u64> {
        decoding::thread_local_slot(self.bits, code, address)
    }

    fn longest_instruction(&self) -> usize {
        faults::LONGEST_INSTRUCTION
    }

    fn decode_fault(&self, code: &[u8], address: u64, read: ReadRegister<'_>) -> Option<FaultingInstruction> {
        faults::decode(self.bits, code, address, read)
    }

    fn is_canonical(&self, address: u64) -> bool {
        faults::is_canonical(address)
    }
}
