//! Compiles a breakpoint, and puts the code into the program. Nothing jumps to it yet.

use super::job::{ParsedJob, PatchPolicy, check_can_patch};
use super::set::{Patch, PatchedProcess, Probe, Probes};
use crate::control::{Halted, Target};
use crate::model::{BreakpointId, Location, PatchError, Result, ThreadId};
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::{ARENA_CODE_BYTES, Arena, CodeGenerator, Counts, Injector, MAX_PROBES, ProbeJob, code_generator};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

const NEARBY_BYTES: u64 = 48;
/// How far into `getpid` its system call is looked for.
const SEARCHED_BYTES: usize = 32;

impl Probes {
    /// The nearest address, at `pc` or a little before it, whose passes a probe could count.
    pub fn countable_near(&self, pc: u64, table: &Table, target: &Target) -> Option<u64> {
        if !self.policy.is_allowed || table.entries.values().any(|other| other.is_listed && other.is_watchpoint()) {
            return None;
        }
        let generator = code_generator(target.space.platform())?;
        let covered = |address| Some(generator.check(target.modules(), address, &ProbeJob::COUNTING).ok()?.covered());
        let mut taken = Vec::new();
        for site in table.entries.values().flat_map(|other| &other.sites) {
            taken.push(covered(site.address).unwrap_or(site.address..site.address + 1));
        }
        let is_free = |own: Range<u64>| taken.iter().all(|other| other.end <= own.start || own.end <= other.start);
        (pc.saturating_sub(NEARBY_BYTES)..=pc).rev().find(|address| covered(*address).is_some_and(is_free))
    }

    /// `thread` is at the breakpoint.
    pub(super) fn build(
        &mut self,
        id: BreakpointId,
        table: &mut Table,
        program: &mut Halted<'_>,
        thread: ThreadId,
    ) -> Result<()> {
        self.sync(table, &program.target.traps)?;
        let breakpoint = table.entries.get(&id).ok_or(PatchError::Gone)?;
        let generator = check_can_patch(&self.policy, breakpoint, program)?;
        let number = self.patched.as_ref().map_or(0, |patched| patched.probes.len() as u32);
        if number == MAX_PROBES {
            return Err(PatchError::TooMany(MAX_PROBES).into());
        }

        let parsed = ParsedJob::of(generator, breakpoint, program, thread)?;
        self.left_overs.insert(id, parsed.left_over.clone());
        let modules = program.target.modules().clone();
        let first = breakpoint.sites.first().ok_or(PatchError::NoPlace)?.address;
        for site in &breakpoint.sites {
            generator.check(&modules, site.address, &parsed.job(number, site)).map_err(PatchError::Unfit)?;
        }

        let patched = match &mut self.patched {
            Some(patched) => patched,
            None => self.patched.insert(prepare_process(&self.policy, generator, program, thread, first)?),
        };
        let mut patches = Vec::new();
        for site in &breakpoint.sites {
            let addresses = patched.arena.addresses(number);
            let (site, trampoline) = generator
                .build(&modules, site.address, &parsed.job(number, site), &addresses)
                .map_err(PatchError::Unfit)?;
            patched.arena.add(&patched.memory, &trampoline)?;
            let trap = program.target.plant(Location::Address(trampoline.trap))?;
            patches.push(Patch { site, trampoline, trap });
        }
        // Having moved this thread for the system calls, the debugger would take its return to the site for a new hit.
        let pc = program.pc(thread);
        if let Some(patch) = patches.iter().find(|patch| Some(patch.site.address) == pc) {
            program.set_pc(thread, patch.trampoline.resume_address())?;
        }
        patched.probes.insert(id, Probe { number, patches, is_armed: false, counted: Counts::default() });
        Ok(())
    }
}

/// Has `thread` map the arena, near the code at `near`.
fn prepare_process(
    policy: &PatchPolicy,
    generator: &dyn CodeGenerator,
    program: &mut Halted<'_>,
    thread: ThreadId,
    near: u64,
) -> Result<PatchedProcess> {
    let target = &*program.target;
    let (Some(pid), Some(memory)) = (target.pid(), target.space.memory.clone()) else {
        return Err(PatchError::Unsupported.into());
    };
    let start = os::room_for_code(pid, near, ARENA_CODE_BYTES).ok_or(PatchError::NoRoom)?;
    let convention = generator.system_calls();
    let getpid = target.modules().libc_symbol("getpid").ok_or(PatchError::NoCLibrary)?;
    let code = target.debugger().read_memory(getpid, SEARCHED_BYTES)?;
    let offset = memchr::memmem::find(&code, convention.instruction).ok_or(PatchError::UnusualCLibrary)?;
    let instruction = getpid + offset as u64;

    let arena = {
        let mut lent = program.lend(thread, instruction + convention.instruction.len() as u64)?;
        let mut injector = Injector::new(&mut lent, convention, instruction)?;
        Arena::map(&mut injector, &memory, start, &policy.scratch)?
    };
    let mut unpatch_traps = Vec::new();
    for name in ["execve", "dlclose"] {
        if let Some(address) = program.target.modules().libc_symbol(name) {
            unpatch_traps.push(program.target.plant(Location::Address(address))?);
        }
    }
    Ok(PatchedProcess {
        arena,
        memory,
        execution: program.target.space.executions,
        probes: BTreeMap::new(),
        unpatch_traps,
        thread_numbers: HashMap::new(),
        at_last_hit: HashMap::new(),
    })
}
