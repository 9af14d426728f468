//! Ties this folder's files to the trait.

use super::{assembly, completion, sieve, site, stack_frame, system_calls};
use crate::model::{Sieve, Unfit};
use crate::patch::completion::Completion;
use crate::patch::generator::CodeGenerator;
use crate::patch::injector::SystemCallConvention;
use crate::patch::trampoline::{Addresses, PatchSite, ProbeJob, Trampoline};
use crate::platform::x86::amd64;
use crate::platform::{Architecture, Register};
use crate::symbols::Type;
use crate::values::FrameScope;

const NOP_BYTES: u64 = 1;

pub struct Generator;

impl CodeGenerator for Generator {
    fn architecture(&self) -> &'static Architecture {
        &amd64::LINUX
    }

    fn system_calls(&self) -> &'static SystemCallConvention {
        &system_calls::LINUX
    }

    fn completion(&self) -> Result<Completion, Unfit> {
        Ok(completion::build()?)
    }

    fn build_in(
        &self,
        frame: &FrameScope<'_>,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
    ) -> Result<(PatchSite, Trampoline), Unfit> {
        let site = site::examine(&frame.module, &frame.scope, address)?;
        let trampoline = assembly::build(frame, &site, job, at)?;
        Ok((site.patched, trampoline))
    }

    fn build_sieve_in(
        &self,
        frame: &FrameScope<'_>,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
        stack: u64,
    ) -> Result<(Sieve, Vec<Type>), Unfit> {
        sieve::build(frame, address, job, at, stack)
    }

    fn mend_fault(&self, trampoline: &Trampoline, pc: u64, sp: u64) -> Vec<(Register, u64)> {
        let registers = &self.architecture().registers;
        if pc >= trampoline.body {
            return vec![(registers.pc, trampoline.bail)];
        }
        // Before the body, only the first store can fault: the stack is nearly full.
        vec![(registers.sp, sp + stack_frame::FRAME as u64), (registers.pc, trampoline.trap + NOP_BYTES)]
    }
}
