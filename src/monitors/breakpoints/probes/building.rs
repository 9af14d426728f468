//! Compiles a breakpoint, and puts the code into the program. Nothing jumps to it yet.

use super::set::{Patch, PatchPolicy, PatchedProcess, Probe, Probes};
use crate::control::{Halted, Target};
use crate::model::{BreakpointId, Location, Mode, PatchError, Pid, Result, ThreadId};
use crate::monitors::breakpoints::breakpoint::Breakpoint;
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::{
    ARENA_CODE_BYTES, Arena, CodeGenerator, Counts, Injector, MAX_PROBES, ProbeJob, code_generator, layout,
};
use crate::values::expression::{self, Expr};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

const NEARBY_BYTES: u64 = 48;
const MAX_SITES: usize = 16;
/// How far into `getpid` its system call is looked for.
const SEARCHED_BYTES: usize = 32;

/// The generator for this program, unless the run or the breakpoint rules a probe out.
pub fn check_can_patch(
    policy: &PatchPolicy,
    breakpoint: &Breakpoint,
    program: &Halted<'_>,
) -> Result<&'static dyn CodeGenerator, PatchError> {
    let target = &*program.target;
    if !policy.is_allowed {
        return Err(PatchError::Disabled);
    }
    let (Some(generator), Some(_)) = (code_generator(target.space.platform()), &target.space.memory) else {
        return Err(PatchError::Unsupported);
    };
    if target.mode != Mode::Launch {
        return Err(PatchError::Attached);
    }
    if target.is_recording {
        return Err(PatchError::Recording);
    }
    if !breakpoint.spec.is_by_name() && !matches!(breakpoint.spec.location(), Some(Location::Address(_))) {
        return Err(PatchError::NotInCode);
    }
    if breakpoint.native_condition.is_some() || breakpoint.has_commands {
        return Err(PatchError::EditedByRawCommand);
    }
    if breakpoint.has_detour() {
        return Err(PatchError::InCleanUp);
    }
    if breakpoint.sites.len() > MAX_SITES || breakpoint.spec.columns().len() > layout::MAX_COLUMNS {
        return Err(PatchError::TooLarge);
    }
    Ok(generator)
}

fn parse(text: &str) -> Result<Expr, PatchError> {
    expression::parse(text).map_err(|_| PatchError::OnlyDebuggerReads(text.to_owned()))
}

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

        let spec = &breakpoint.spec;
        let condition = spec.condition.as_deref().map(parse).transpose()?;
        let until = spec.until().map(|text| parse(text)).transpose()?;
        let columns = spec.columns().iter().map(|text| parse(text)).collect::<Result<Vec<_>, _>>()?;
        if !columns.is_empty() && !keeps_thread_id(program, thread)? {
            return Err(PatchError::NoThreadId.into());
        }
        let job = ProbeJob { number, condition: condition.as_ref(), until: until.as_ref(), columns: &columns };
        let modules = program.target.modules().clone();
        let first = breakpoint.sites.first().ok_or(PatchError::NoPlace)?.address;
        for site in &breakpoint.sites {
            generator.check(&modules, site.address, &job).map_err(PatchError::Unfit)?;
        }

        let patched = match &mut self.patched {
            Some(patched) => patched,
            None => self.patched.insert(prepare_process(&self.policy, generator, program, thread, first)?),
        };
        let mut patches = Vec::new();
        for site in &breakpoint.sites {
            let addresses = patched.arena.addresses(number);
            let (site, trampoline) =
                generator.build(&modules, site.address, &job, &addresses).map_err(PatchError::Unfit)?;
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

/// Whether the C library has a thread's id where the generated code reads it.
fn keeps_thread_id(program: &Halted<'_>, thread: ThreadId) -> Result<bool> {
    let inspector = program.inspect();
    let mut kept = None;
    if let (Some(pointer), Some(block)) = (inspector.thread_pointer(thread), inspector.platform().thread_block()) {
        kept = inspector.reader().word(pointer + block.thread_id).ok();
    }
    let real = inspector.threads()?.into_iter().find(|own| own.id == thread).and_then(|own| own.os_id);
    Ok(kept.map(|word| word as Pid) == real)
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
