//! Compiles a breakpoint, and puts the code into the program. Nothing jumps to it yet.

use super::job::{PatchPolicy, bind_jobs, check_can_patch, columns_and_left_over};
use super::set::{LibraryChange, Patch, PatchedProcess, Probe, Probes};
use crate::control::{Halted, Target};
use crate::model::{BreakpointId, Location, PatchError, Result, ThreadId};
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::layout::MAX_PROBES;
use crate::patch::{ARENA_CODE_BYTES, Arena, CodeGenerator, Counts, Injector, ProbeJob, Window, code_generator};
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
        let windows = |address| {
            let is_after_prologue = !target.modules().at(address)?.is_before_arguments(address);
            Some(
                generator
                    .check(target.modules(), address, &ProbeJob::default())
                    .ok()
                    .filter(|_| is_after_prologue)?
                    .windows,
            )
        };
        let mut taken: Vec<Range<u64>> = Vec::new();
        for site in table.entries.values().flat_map(|other| &other.sites) {
            taken.push(site.address..site.address + 1);
            taken.extend(windows(site.address).iter().flatten().map(Window::covered));
        }
        let are_free = |own: Vec<Window>| own.iter().all(|window| !taken.iter().any(|other| window.overlaps(other)));
        (pc.saturating_sub(NEARBY_BYTES)..=pc).rev().find(|address| windows(*address).is_some_and(are_free))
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

        let jobs = bind_jobs(generator, breakpoint, program, thread)?;
        let modules = program.target.modules().clone();
        let mut sizes = Vec::new();
        for bound in &jobs {
            // The code is longer where what it refers to is further away.
            sizes.push(
                2 * generator.check(&modules, bound.site, &bound.job).map_err(PatchError::Unfit)?.code.len() as u64,
            );
        }

        let patched = match &mut self.patched {
            Some(patched) => patched,
            None => self.patched.insert(prepare_process(&self.policy, generator, program, thread, jobs[0].site)?),
        };
        let mut patches = Vec::new();
        for (bound, size) in jobs.iter().zip(sizes) {
            if patched.arena.addresses(number, bound.site, size).is_none() {
                with_room_near(bound.site, generator, program, thread, |injector, start| {
                    patched.arena.grow(injector, start)
                })?;
            }
            let addresses = patched.arena.addresses(number, bound.site, size).ok_or(PatchError::ArenaFull)?;
            let trampoline =
                generator.build(&modules, bound.site, &bound.job, &addresses).map_err(PatchError::Unfit)?;
            patched.arena.add(&patched.memory, &trampoline)?;
            let trap = program.target.plant(Location::Address(trampoline.trap))?;
            patches.push(Patch { trampoline, trap });
        }
        // Having moved this thread for the system calls, the debugger would take its return to the site for a new hit.
        let pc = program.pc(thread);
        if let Some(patch) = patches.iter().find(|patch| Some(patch.trampoline.site()) == pc) {
            program.set_pc(thread, patch.trampoline.resume_address())?;
        }
        let (columns, left_over) = columns_and_left_over(&jobs);
        let counted = Counts::default();
        let libraries = LibraryChange::None;
        let probe =
            Probe { number, patches, columns, left_over, is_armed: false, libraries, fruitless: (0, 0), counted };
        patched.probes.insert(id, probe);
        Ok(())
    }
}

/// Lends `thread` out to `map` memory for code, at the address that it is given.
fn with_room_near<T>(
    near: u64,
    generator: &dyn CodeGenerator,
    program: &mut Halted<'_>,
    thread: ThreadId,
    map: impl FnOnce(&mut Injector<'_>, u64) -> Result<T>,
) -> Result<T> {
    let target = &*program.target;
    let pid = target.pid().ok_or(PatchError::Unsupported)?;
    let start = os::room_for_code(pid, near, ARENA_CODE_BYTES).ok_or(PatchError::NoRoom)?;
    let convention = generator.system_calls();
    let getpid = target.modules().libc_symbol("getpid").ok_or(PatchError::NoCLibrary)?;
    let code = target.debugger().read_memory(getpid, SEARCHED_BYTES)?;
    let offset = memchr::memmem::find(&code, convention.instruction).ok_or(PatchError::UnusualCLibrary)?;
    let instruction = getpid + offset as u64;
    let mut lent = program.lend(thread, instruction + convention.instruction.len() as u64)?;
    map(&mut Injector::new(&mut lent, convention, instruction)?, start)
}

/// Has `thread` map the arena, near the code at `near`.
fn prepare_process(
    policy: &PatchPolicy,
    generator: &dyn CodeGenerator,
    program: &mut Halted<'_>,
    thread: ThreadId,
    near: u64,
) -> Result<PatchedProcess> {
    let memory = program.target.space.memory.clone().ok_or(PatchError::Unsupported)?;
    let map = |injector: &mut Injector<'_>, start| Arena::map(injector, &memory, start, &policy.scratch);
    let arena = with_room_near(near, generator, program, thread, map)?;
    let mut unpatch_traps = Vec::new();
    for name in ["execve", "dlclose", "_dl_debug_state"] {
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
