//! Ties this folder's files to the trait.

use super::{assembly, completion, sieve, site, system_calls};
use crate::model::{Sieve, Unfit};
use crate::patch::completion::Completion;
use crate::patch::generator::CodeGenerator;
use crate::patch::injector::SystemCallConvention;
use crate::patch::job::ProbeJob;
use crate::patch::trampoline::{Addresses, Trampoline};
use crate::platform::x86::amd64;
use crate::platform::{Architecture, Register};
use crate::symbols::Modules;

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

    fn build(&self, modules: &Modules, address: u64, job: &ProbeJob, at: &Addresses) -> Result<Trampoline, Unfit> {
        let windows = site::windows(modules.at(address).ok_or(Unfit::NotLoaded)?, address)?;
        assembly::build(modules, &windows, job, at)
    }

    fn build_sieve(
        &self,
        modules: &Modules,
        address: u64,
        job: &ProbeJob,
        at: &Addresses,
        stack: u64,
    ) -> Result<Sieve, Unfit> {
        sieve::build(modules, address, job, at, stack)
    }

    fn mend_fault(&self, trampoline: &Trampoline, pc: u64, sp: u64) -> Vec<(Register, u64)> {
        let registers = &self.architecture().registers;
        if pc >= trampoline.body {
            return vec![(registers.pc, trampoline.bail)];
        }
        // Before the body, only the first store can fault: the stack is nearly full.
        vec![(registers.sp, sp + trampoline.frame_bytes), (registers.pc, trampoline.trap + NOP_BYTES)]
    }
}
