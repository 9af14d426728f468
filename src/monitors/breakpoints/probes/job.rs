//! What a breakpoint asks of its probe, and whether it can have one.

use crate::control::Halted;
use crate::model::{Mode, PatchError, Pid, Result, ThreadId, Unfit};
use crate::monitors::breakpoints::binding::{BoundJob, bind};
use crate::monitors::breakpoints::breakpoint::Breakpoint;
use crate::monitors::breakpoints::spec::Action;
use crate::patch::{CodeGenerator, ProbeJob, code_generator, layout};
use crate::values::BoundColumn;
use std::path::PathBuf;

pub(super) const MAX_SITES: usize = 64;

#[derive(Default)]
pub struct PatchPolicy {
    pub is_allowed: bool,
    /// A private folder, for the file that probes share with us.
    pub scratch: PathBuf,
}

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
    if target.is_recording && target.recorded.is_none() {
        return Err(PatchError::Recording);
    }
    if !breakpoint.spec.is_in_code() {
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

/// One for each site. `thread` is at the breakpoint.
pub(super) fn bind_jobs(
    generator: &dyn CodeGenerator,
    breakpoint: &Breakpoint,
    program: &Halted<'_>,
    thread: ThreadId,
) -> Result<Vec<BoundJob>> {
    if !breakpoint.spec.columns().is_empty() && !keeps_thread_id(program, thread)? {
        return Err(PatchError::NoThreadId.into());
    }
    let modules = program.target.modules();
    let check = |site, job: &ProbeJob| {
        // The recorder has to step a thread out of our code, which a function could make endless.
        if program.target.recorded.is_some() && !job.functions().is_empty() {
            return Err(Unfit::CallsWhileRecorded);
        }
        generator.check_terms(modules, site, job)
    };
    let jobs = breakpoint.sites.iter().map(|site| bind(&breakpoint.spec, site, modules, &check));
    let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
    // A row does not say which site it is from.
    let mut rows = jobs.iter().map(|bound| &bound.job.columns).filter(|columns| !columns.is_empty());
    let first = rows.next();
    if jobs.is_empty() {
        return Err(PatchError::NoPlace.into());
    }
    if first.is_some_and(|first| !rows.all(|other| first.iter().zip(other).all(|(own, other)| own.is_like(other)))) {
        return Err(PatchError::TypesDiffer.into());
    }
    Ok(jobs)
}

/// What the rows of a probe with these jobs are made of, and why it has only some terms of its condition.
pub(super) fn columns_and_left_over(jobs: &[BoundJob]) -> (Vec<BoundColumn>, Option<Unfit>) {
    let columns = jobs.iter().map(|bound| &bound.job.columns).find(|columns| !columns.is_empty());
    (columns.cloned().unwrap_or_default(), jobs.iter().find_map(|bound| bound.left_over.clone()))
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

/// How many more hits a probe may deal with by itself.
pub(super) fn hits_without_stop(breakpoint: &Breakpoint) -> u64 {
    match &breakpoint.spec.action {
        Action::Stop => breakpoint.spec.ignore_count.saturating_sub(breakpoint.hits),
        Action::Trace(trace) => trace.batch - trace.rows.lock().count % trace.batch - 1,
        Action::Reach => 0,
        Action::Log(_) | Action::Observe(_) => u64::MAX,
    }
}
