//! What a breakpoint asks of its probe, and whether it can have one.

use crate::control::Halted;
use crate::model::{Location, Mode, PatchError, Pid, Result, ThreadId};
use crate::monitors::breakpoints::breakpoint::Breakpoint;
use crate::monitors::breakpoints::spec::Action;
use crate::patch::{CodeGenerator, ProbeJob, code_generator, layout};
use crate::values::expression::{self, Expr};
use std::path::PathBuf;

const MAX_SITES: usize = 16;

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

pub(super) struct ParsedJob {
    condition: Option<Expr>,
    until: Option<Expr>,
    columns: Vec<Expr>,
}

impl ParsedJob {
    /// `thread` is at the breakpoint.
    pub fn of(breakpoint: &Breakpoint, program: &Halted<'_>, thread: ThreadId) -> Result<Self> {
        let spec = &breakpoint.spec;
        let condition = spec.condition.as_deref().map(parse).transpose()?;
        let until = spec.until().map(|text| parse(text)).transpose()?;
        let columns = spec.columns().iter().map(|text| parse(text)).collect::<Result<Vec<_>, _>>()?;
        if !columns.is_empty() && !keeps_thread_id(program, thread)? {
            return Err(PatchError::NoThreadId.into());
        }
        Ok(Self { condition, until, columns })
    }

    pub fn job(&self, number: u32) -> ProbeJob<'_> {
        ProbeJob { number, condition: self.condition.as_ref(), until: self.until.as_ref(), columns: &self.columns }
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

/// How many more hits a probe may deal with by itself.
pub(super) fn hits_without_stop(breakpoint: &Breakpoint) -> u64 {
    match &breakpoint.spec.action {
        Action::Stop => breakpoint.spec.ignore_count.saturating_sub(breakpoint.hits),
        Action::Trace(trace) => trace.batch - trace.rows.lock().count % trace.batch - 1,
        Action::Reach | Action::Log(_) | Action::Observe(_) => u64::MAX,
    }
}
