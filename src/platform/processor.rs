//! What each processor has to offer. `code` is always machine code that starts at `address`.
//!
//! The defaults know nothing of the code, and the features that ask then go without.

use super::faults::{FaultingInstruction, ReadRegister};
use super::instructions::{Branch, ConstantStore, Flow, Getter, StackUse, WalkedInstruction};
use super::locks::LockLayout;
use super::register::Register;
use crate::model::Syscall;

/// What a core file's registers say of a thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct SavedThread {
    pub syscall: Option<Syscall>,
    pub thread_pointer: Option<u64>,
}

/// How Linux is called.
pub struct KernelCalls {
    pub instruction: &'static [u8],
    pub number: Register,
    /// Where calls are rewound, the first is also the result.
    pub arguments: [Register; 6],
}

/// What an instruction does to the register that has a system call's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NumberEffect {
    Keeps,
    Sets(u64),
    Changes,
}

impl KernelCalls {
    pub fn call(&self, read: ReadRegister<'_>) -> Option<Syscall> {
        let mut args = [0; 6];
        for (value, register) in args.iter_mut().zip(self.arguments) {
            *value = read(register)?;
        }
        Some(Syscall { number: read(self.number)?, args })
    }
}

pub trait Processor: Sync {
    /// Linux's name for a system call.
    fn syscall_name(&self, number: u64) -> Option<&'static str>;

    fn kernel_calls(&self) -> Option<KernelCalls> {
        None
    }

    /// The same, where the kernel takes a thread out of its call before it stops it. The thread is then back at the
    /// call's instruction if the call is to be made again, and otherwise just after it.
    fn rewound_calls(&self) -> Option<KernelCalls> {
        None
    }

    fn effect_on_call_number(&self, _code: &[u8]) -> NumberEffect {
        NumberEffect::Changes
    }

    fn lock_layout(&self) -> LockLayout;

    /// Reads the registers in a core file's `NT_PRSTATUS` note.
    fn saved_thread(&self, _registers: &[u8]) -> SavedThread {
        SavedThread::default()
    }

    /// Where the code of a symbol or of a function pointer begins.
    fn code_address(&self, pointer: u64) -> u64 {
        pointer
    }

    fn branches(&self, _code: &[u8], _address: u64) -> Vec<Branch> {
        Vec::new()
    }

    /// The length of the first instruction, and where it can lead.
    fn flow(&self, _code: &[u8], _address: u64) -> Option<(u64, Flow)> {
        None
    }

    fn stack_uses(&self, _code: &[u8], _address: u64) -> Vec<StackUse> {
        Vec::new()
    }

    fn constant_stores(&self, _code: &[u8], _address: u64) -> Vec<ConstantStore> {
        Vec::new()
    }

    /// For a stub in the linkage table, the table entry that it jumps through.
    fn linkage_slot(&self, _code: &[u8], _address: u64) -> Option<u64> {
        None
    }

    fn getter(&self, _code: &[u8], _address: u64) -> Option<Getter> {
        None
    }

    /// For a function that only returns the address of a thread-local, where it finds that variable's offset from the
    /// thread pointer.
    fn thread_local_slot(&self, _code: &[u8], _address: u64) -> Option<u64> {
        None
    }

    /// This many bytes are enough for [`Self::decode_fault`].
    fn longest_instruction(&self) -> usize {
        size_of::<u32>()
    }

    /// `None` if `code` begins with no instruction that we know.
    fn decode_fault(&self, _code: &[u8], _address: u64, _read: ReadRegister<'_>) -> Option<FaultingInstruction> {
        None
    }

    /// Whether memory could ever be mapped at `address`.
    fn is_canonical(&self, _address: u64) -> bool {
        true
    }
}

impl dyn Processor + '_ {
    /// The instructions of `code`, up to the first that we do not know.
    pub fn walk<'a>(&'a self, mut code: &'a [u8], mut at: u64) -> impl Iterator<Item = WalkedInstruction<'a>> {
        std::iter::from_fn(move || {
            let (length, flow) = self.flow(code, at)?;
            let (bytes, rest) = code.split_at_checked(length as usize)?;
            let instruction = WalkedInstruction { at, bytes, flow };
            (code, at) = (rest, instruction.end());
            Some(instruction)
        })
    }
}
