//! Binds a breakpoint's expressions for its sites.

use super::breakpoint::{BoundCondition, Breakpoint, HOT_PASSES};
use super::spec::Spec;
use crate::backend::Halt;
use crate::inspect::Inspector;
use crate::inspect::places::scope_of_site;
use crate::model::{BreakpointSite, PatchError, Term, Unfit};
use crate::patch::ProbeJob;
use crate::snapshot::FilledSnapshot;
use crate::symbols::Modules;
use crate::values::expression::{self, Expr};
use crate::values::{FrameScope, Reader, bind_column, bind_condition, with_macros_expanded};
use std::sync::Arc;

/// Whether whoever is to run a job at a site can.
pub(super) type JobCheck<'a> = &'a dyn Fn(u64, &ProbeJob) -> Result<(), Unfit>;

pub(super) struct BoundJob {
    pub site: u64,
    pub job: ProbeJob,
    /// Why it has only some terms of the condition. A pass at which those hold is then left to the evaluator.
    pub left_over: Option<Unfit>,
}

fn terms_of(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Binary("&&", left, right) => [terms_of(left), terms_of(right)].concat(),
        _ => Vec::from([condition]),
    }
}

pub(super) fn bind(
    spec: &Spec,
    site: &BreakpointSite,
    modules: &Modules,
    check: JobCheck<'_>,
) -> Result<BoundJob, PatchError> {
    let bound = |job, left_over| Ok(BoundJob { site: site.address, job, left_over });
    let module = modules.at(site.address).ok_or(PatchError::Unfit(Unfit::NotLoaded))?;
    if module.is_before_arguments(site.address) {
        return Err(PatchError::Unfit(Unfit::BeforeArguments));
    }
    if spec.condition.is_none() && spec.until().is_none() && spec.columns().is_empty() {
        return bound(ProbeJob::default(), None);
    }
    let scope = scope_of_site(module, site, spec.location()).ok_or(PatchError::Unfit(Unfit::InlinedOrNoDebugInfo))?;
    let snapshot = FilledSnapshot::zeroed(modules);
    let reader = Reader::new(&snapshot);
    let frame = FrameScope::unreached(&reader, module.clone(), scope);
    let parse = |text: &String| {
        let expanded = with_macros_expanded(&frame, text);
        expression::parse(expanded.as_ref().unwrap_or(text)).map_err(|_| PatchError::OnlyDebuggerReads(text.clone()))
    };
    let (condition, until) = (spec.condition.as_ref().map(parse).transpose()?, spec.until().map(parse).transpose()?);
    let columns = spec.columns().iter().map(parse).collect::<Result<Vec<_>, _>>()?;

    let job = |condition: Option<&Expr>, until: Option<&Expr>, columns: &[Expr]| {
        let job = ProbeJob {
            condition: condition.map(|condition| bind_condition(&frame, condition)).transpose()?,
            until: until.map(|until| bind_condition(&frame, until)).transpose()?,
            columns: columns.iter().map(|column| bind_column(&frame, column)).collect::<Result<_, _>>()?,
        };
        check(site.address, &job).map(|()| job)
    };
    let why: Unfit = match job(condition.as_ref(), until.as_ref(), &columns) {
        Ok(whole) => return bound(whole, None),
        Err(why) => why,
    };
    let filter = |condition: &Expr| job(Some(condition), Some(&Expr::Bool(true)), &[]);
    let terms = condition.iter().flat_map(terms_of).filter(|term| filter(term).is_ok());
    let fit = terms.cloned().reduce(|left, right| Expr::Binary("&&", left.into(), right.into()));
    bound(filter(&fit.ok_or(PatchError::Unfit(why.clone()))?).map_err(PatchError::Unfit)?, Some(why))
}

/// What has to hold for the condition to, made of the terms that are `wanted`.
pub(super) fn bind_filter(
    spec: &Spec,
    site: &BreakpointSite,
    modules: &Modules,
    is_wanted: impl Fn(&Term) -> bool,
) -> Option<Term> {
    let check = |_, job: &ProbeJob| if job.condition.iter().all(&is_wanted) { Ok(()) } else { Err(Unfit::Calls) };
    bind(spec, site, modules, &check).ok()?.job.condition
}

/// For a hot breakpoint, this is quicker than to evaluate its condition anew.
pub(super) fn is_sure_to_fail(breakpoint: &mut Breakpoint, inspector: &Inspector<'_>, halt: &Halt) -> bool {
    if breakpoint.passes <= HOT_PASSES || breakpoint.spec.condition.is_none() || !breakpoint.spec.is_in_code() {
        return false;
    }
    let Breakpoint { spec, sites, bound_conditions, .. } = breakpoint;
    let modules = inspector.modules();
    let (Some(site), Some(module)) = (sites.iter().find(|site| site.address == halt.pc), modules.at(halt.pc)) else {
        return false;
    };
    bound_conditions.retain(|site, bound| *site != halt.pc || Arc::ptr_eq(&bound.module, module));
    let bound = bound_conditions.entry(halt.pc).or_insert_with(|| {
        let calls_nothing = |term: &Term| !term.all().iter().any(|part| matches!(part, Term::Call(_)));
        BoundCondition { module: module.clone(), term: bind_filter(spec, site, modules, calls_nothing) }
    });
    bound.term.as_ref().is_some_and(|term| inspector.interpret(halt.thread, term) == Some(0))
}
