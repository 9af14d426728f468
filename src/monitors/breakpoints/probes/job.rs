//! What a breakpoint asks of its probe, and whether it can have one.

use crate::control::Halted;
use crate::model::{BreakpointSite, Location, Mode, PatchError, Pid, Result, ThreadId, Unfit};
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
    /// Why only some terms of the condition are compiled. A pass at which those hold is then left to the evaluator.
    pub left_over: Option<Unfit>,
}

fn terms_of(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Binary("&&", left, right) => [terms_of(left), terms_of(right)].concat(),
        _ => Vec::from([condition]),
    }
}

impl ParsedJob {
    /// `thread` is at the breakpoint.
    pub fn of(
        generator: &dyn CodeGenerator,
        breakpoint: &Breakpoint,
        program: &Halted<'_>,
        thread: ThreadId,
    ) -> Result<Self> {
        let spec = &breakpoint.spec;
        let condition = spec.condition.as_deref().map(parse).transpose()?;
        let until = spec.until().map(|text| parse(text)).transpose()?;
        let columns = spec.columns().iter().map(|text| parse(text)).collect::<Result<Vec<_>, _>>()?;
        if !columns.is_empty() && !keeps_thread_id(program, thread)? {
            return Err(PatchError::NoThreadId.into());
        }
        let check = |parsed: &Self| {
            let modules = program.target.modules();
            breakpoint
                .sites
                .iter()
                .try_for_each(|site| generator.check_expressions(modules, site.address, &parsed.job(0, site)))
        };
        let whole = Self { condition, until, columns, left_over: None };
        let Err(why) = check(&whole) else { return Ok(whole) };
        let filter = |condition: Expr| Self {
            condition: Some(condition),
            until: Some(Expr::Bool(true)),
            columns: Vec::new(),
            left_over: Some(why.clone()),
        };
        let terms = whole.condition.iter().flat_map(terms_of).filter(|term| check(&filter((*term).clone())).is_ok());
        let fit = terms.cloned().reduce(|left, right| Expr::Binary("&&", left.into(), right.into()));
        Ok(filter(fit.ok_or(PatchError::Unfit(why.clone()))?))
    }

    pub fn job<'a>(&'a self, number: u32, site: &'a BreakpointSite) -> ProbeJob<'a> {
        ProbeJob {
            number,
            line: site.place.as_ref(),
            condition: self.condition.as_ref(),
            until: self.until.as_ref(),
            columns: &self.columns,
        }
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
