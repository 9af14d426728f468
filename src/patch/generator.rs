//! What a processor needs in order to have probes. A generator only makes bytes, and touches no process.

use super::completion::Completion;
use super::injector::SystemCallConvention;
use super::job::ProbeJob;
use super::trampoline::{Addresses, Trampoline};
use crate::model::{Sieve, Unfit};
use crate::platform::{Architecture, Register};
use crate::symbols::Modules;

pub trait CodeGenerator: Sync {
    fn architecture(&self) -> &'static Architecture;

    fn system_calls(&self) -> &'static SystemCallConvention;

    fn completion(&self) -> Result<Completion, Unfit>;

    /// Compiles `job` for the breakpoint at `address`.
    fn build(&self, modules: &Modules, address: u64, job: &ProbeJob, at: &Addresses) -> Result<Trampoline, Unfit>;

    /// The same for our recorder. `stack` is the top of the sieves' stack.
    fn build_sieve(
        &self,
        modules: &Modules,
        address: u64,
        job: &ProbeJob,
        at: &Addresses,
        stack: u64,
    ) -> Result<Sieve, Unfit>;

    /// The registers to set in a thread that faulted at `pc` in our own code, to send it to the ordinary breakpoint.
    /// A fault of a displaced instruction is the program's: see [`Trampoline::origin_of`].
    fn mend_fault(&self, trampoline: &Trampoline, pc: u64, sp: u64) -> Vec<(Register, u64)>;

    /// Whether the job can be compiled, whatever the code at `address` is like.
    fn check_terms(&self, modules: &Modules, address: u64, job: &ProbeJob) -> Result<(), Unfit> {
        self.build_sieve(modules, address, job, &Addresses::in_ring(address, 0, 0), address).map(drop)
    }

    /// A dry run, so that nothing is mapped for a job that cannot be compiled.
    fn check(&self, modules: &Modules, address: u64, job: &ProbeJob) -> Result<Trampoline, Unfit> {
        const FAR_ENOUGH: u64 = 1 << 24;
        self.build(modules, address, job, &Addresses::in_ring(address.wrapping_add(FAR_ENOUGH), 0, 0))
    }
}
