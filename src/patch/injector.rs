//! Has a stopped thread make system calls for us, and leaves it as it was.

use crate::model::{PatchError, Result};
use crate::platform::Register;
use std::time::{Duration, Instant};

const CALL_LIMIT: Duration = Duration::from_secs(20);

/// A thread that runs alone, up to a breakpoint just after a system call instruction.
pub trait Injectee {
    fn registers(&self, registers: &[Register]) -> Result<Vec<Option<u64>>>;
    fn set_registers(&mut self, values: &[(Register, u64)]) -> Result<()>;
    /// Continues it, so that a signal handler that comes first runs to its end. Returns whether it is at that
    /// breakpoint now.
    fn run(&mut self) -> Result<bool>;
}

/// How Linux is called on one processor.
pub struct SystemCallConvention {
    pub instruction: &'static [u8],
    pub pc: Register,
    /// The call's number, and then its arguments.
    pub inputs: &'static [Register],
    pub result: Register,
    /// What the instruction changes besides.
    pub clobbered: &'static [Register],
    pub open: u64,
    pub close: u64,
    pub mmap: u64,
    pub madvise: u64,
}

/// Dropping it gives the thread its registers back.
pub struct Injector<'a> {
    thread: &'a mut dyn Injectee,
    pub convention: &'static SystemCallConvention,
    /// The address of a system call instruction.
    instruction: u64,
    saved: Vec<(Register, u64)>,
    deadline: Instant,
}

impl<'a> Injector<'a> {
    pub fn new(
        thread: &'a mut dyn Injectee,
        convention: &'static SystemCallConvention,
        instruction: u64,
    ) -> Result<Self> {
        let registers = [convention.inputs, convention.clobbered, &[convention.pc]].concat();
        let mut saved = Vec::new();
        for (register, value) in registers.iter().zip(thread.registers(&registers)?) {
            saved.push((*register, value.ok_or(PatchError::RegistersUnreadable)?));
        }
        Ok(Self { thread, convention, instruction, saved, deadline: Instant::now() + CALL_LIMIT })
    }

    pub fn call(&mut self, number: u64, arguments: &[u64]) -> Result<u64> {
        const FIRST_ERROR: u64 = -4096i64 as u64;
        let inputs = [&[number], arguments].concat();
        let mut registers: Vec<_> = self.convention.inputs.iter().copied().zip(inputs).collect();
        registers.push((self.convention.pc, self.instruction));
        self.thread.set_registers(&registers)?;
        while !self.thread.run()? {
            if Instant::now() > self.deadline {
                return Err(PatchError::KeptFromSystemCall.into());
            }
        }
        match self.thread.registers(&[self.convention.result])?[..] {
            [Some(result)] if result < FIRST_ERROR => Ok(result),
            _ => Err(PatchError::SystemCallFailed(number).into()),
        }
    }
}

impl Drop for Injector<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.thread.set_registers(&self.saved) {
            tracing::debug!("a thread did not get its registers back: {error:?}");
        }
    }
}
