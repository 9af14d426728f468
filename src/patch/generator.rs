//! What a processor needs in order to have probes. A generator only makes bytes, and touches no process.

use super::completion::Completion;
use super::injector::SystemCallConvention;
use super::trampoline::{Addresses, PatchSite, ProbeJob, Trampoline};
use crate::model::{Place, Sieve, Unfit};
use crate::platform::{Architecture, Register};
use crate::snapshot::FilledSnapshot;
use crate::symbols::{Modules, Scope, Type};
use crate::values::{FrameScope, Reader};

pub trait CodeGenerator: Sync {
    fn architecture(&self) -> &'static Architecture;

    fn system_calls(&self) -> &'static SystemCallConvention;

    fn completion(&self) -> Result<Completion, Unfit>;

    /// As [`Self::build`], with `frame` the scope at `address`.
    fn build_in(
        &self,
        frame: &FrameScope<'_>,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
    ) -> Result<(PatchSite, Trampoline), Unfit>;

    /// As [`Self::build_sieve`], with `frame` the scope at `address`.
    fn build_sieve_in(
        &self,
        frame: &FrameScope<'_>,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
        stack: u64,
    ) -> Result<(Sieve, Vec<Type>), Unfit>;

    /// The registers to set in a thread that faulted at `pc` in our own code, to send it to the ordinary breakpoint.
    /// A fault of a displaced instruction is the program's: see [`Trampoline::origin_of`].
    fn mend_fault(&self, trampoline: &Trampoline, pc: u64, sp: u64) -> Vec<(Register, u64)>;

    /// Compiles `job` for the breakpoint at `address`.
    fn build(
        &self,
        modules: &Modules,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
    ) -> Result<(PatchSite, Trampoline), Unfit> {
        in_scope_at(modules, address, job, |frame| self.build_in(frame, address, job, at))
    }

    /// The same for our recorder, with the types of the columns. `stack` is the top of the sieves' stack.
    fn build_sieve(
        &self,
        modules: &Modules,
        address: u64,
        job: &ProbeJob<'_>,
        at: &Addresses,
        stack: u64,
    ) -> Result<(Sieve, Vec<Type>), Unfit> {
        in_scope_at(modules, address, job, |frame| self.build_sieve_in(frame, address, job, at, stack))
    }

    /// Whether the job's expressions can be compiled there, whatever the code at `address` is like.
    fn check_expressions(&self, modules: &Modules, address: u64, job: &ProbeJob<'_>) -> Result<(), Unfit> {
        let nearby = Addresses { code: address, enabled: 0, counters: 0, rows: 0 };
        self.build_sieve(modules, address, job, &nearby, address).map(drop)
    }

    /// A dry run, so that nothing is mapped for a job that cannot be compiled.
    fn check(&self, modules: &Modules, address: u64, job: &ProbeJob<'_>) -> Result<PatchSite, Unfit> {
        let nearby = Addresses { code: address ^ 0x10000, enabled: 0, counters: 0, rows: 0 };
        Ok(self.build(modules, address, job, &nearby)?.0)
    }
}

/// Of calls that are inlined into each other, that of the function which was declared last before the line.
fn owner_of<'a>(line: Option<&Place>, scopes: &'a [Scope]) -> Option<&'a Scope> {
    let line = line?;
    let declared_before = |scope: &Scope| {
        scope
            .declared_at()
            .filter(|own| own.file.file_name() == line.file.file_name() && own.line <= line.line)
            .map(|own| own.line)
    };
    scopes.iter().filter(|scope| declared_before(scope).is_some()).max_by_key(|scope| declared_before(scope))
}

fn in_scope_at<T>(
    modules: &Modules,
    address: u64,
    job: &ProbeJob<'_>,
    build: impl FnOnce(&FrameScope<'_>) -> Result<T, Unfit>,
) -> Result<T, Unfit> {
    let module = modules.at(address).ok_or(Unfit::NotLoaded)?;
    let scopes = module.scopes_at(address);
    let scope = if scopes.len() > 1 && !job.only_counts() { owner_of(job.line, &scopes) } else { scopes.first() };
    let scope = scope.ok_or(Unfit::InlinedOrNoDebugInfo)?;
    if module.is_before_arguments(address) {
        return Err(Unfit::BeforeArguments);
    }
    let snapshot = FilledSnapshot::zeroed(modules);
    let reader = Reader::new(&snapshot);
    build(&FrameScope::unreached(&reader, module.clone(), scope.clone()))
}
