//! What a hit of one of the user's breakpoints means: a stop to report, or something to record before going on.

use super::spec::{Action, Spec, Trace, Trigger};
use super::table::Table;
use super::watches;
use super::{binding, kernel_events};
use crate::backend::Halt;
use crate::control::{Bulletin, Claim, Halted};
use crate::inspect::Inspector;
use crate::model::{
    BreakpointId, Cause, Cell, Error, Exception, FrameRef, Location, LogEntry, Result, ThreadId, names,
};

/// Counts and records the hit of `id`, and returns the reason to stop, if there is one.
pub fn on_hit(table: &mut Table, id: BreakpointId, program: &mut Halted<'_>, halt: &Halt) -> Result<Option<Claim>> {
    let Some(spec) = table.entries.get(&id).map(|breakpoint| breakpoint.spec.clone()) else { return Ok(None) };
    if let Some(breakpoint) = table.entries.get_mut(&id)
        && breakpoint.takes_detour(halt.pc, program.target)?
    {
        return Ok(None);
    }
    // A watchpoint, an exception or a system call stops the program somewhere else than in the user's code.
    let mut event = None;
    if spec.kernel_event().is_some() {
        let Some(cause) = kernel_events::event_at(table, id, program, halt.thread)? else { return Ok(None) };
        event = Some(cause);
    }
    match &spec.trigger {
        Trigger::Data(_) => {
            let Some((old, new)) = watches::change(table, id, &program.inspect()) else { return Ok(None) };
            event = Some(Cause::Watch { id, expression: spec.typed.clone(), old, new });
        }
        Trigger::Code(location @ (Location::Throw(_) | Location::Catch(_))) => {
            let Some(cause) = wanted_exception(id, location, &program.inspect(), halt) else { return Ok(None) };
            event = Some(cause);
        }
        Trigger::Code(Location::Address(_)) | Trigger::Kernel(_) => {}
        Trigger::Code(_) | Trigger::Foreign => program.finish_prologue(halt)?,
    }
    table.count_passes(id, 1);

    let inspector = program.inspect();
    if table.entries.get_mut(&id).is_some_and(|breakpoint| binding::is_sure_to_fail(breakpoint, &inspector, halt)) {
        return Ok(None);
    }
    let frame = if event.is_some()
        && (spec.condition.is_some() || spec.kernel_event().is_some() || matches!(spec.action, Action::Log(_)))
    {
        inspector.user_frame(halt.thread).unwrap_or(FrameRef::top(halt.thread))
    } else {
        inspector.frame_of_hit(halt.thread, halt.pc, spec.location())
    };
    if let Some(condition) = &spec.condition {
        match condition_holds(&inspector, &spec, frame, condition) {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(error) => {
                return Ok(Some(claim(
                    id,
                    &spec,
                    condition_failed(id, condition, inspector.naming_missing(frame, condition, error)),
                )));
            }
        }
    }

    let Some(breakpoint) = table.entries.get_mut(&id) else { return Ok(None) };
    // Which hit of the run it is cannot be told in a replay.
    let is_counted = !program.target.is_seen_again()
        || matches!(event, Some(Cause::Output { .. }))
        || matches!(spec.action, Action::Reach)
        || breakpoint.hits < spec.ignore_count;
    breakpoint.hits += u64::from(is_counted);
    let hits = if is_counted { breakpoint.hits } else { 1 };
    if is_counted && hits <= spec.ignore_count {
        return Ok(None);
    }
    let cause = match &spec.action {
        Action::Stop => Some(event.unwrap_or(Cause::Breakpoint { id, hits })),
        Action::Reach => Some(event.unwrap_or(Cause::Reached)),
        Action::Observe(observer) => match &event {
            Some(Cause::Watch { old, new, .. }) if observer(&inspector, halt.thread, old, new) => event,
            _ => None,
        },
        Action::Log(_) | Action::Trace(_) => {
            let mut cells: Vec<Cell> = inspector.cells(frame, spec.columns()).into_iter().map(Cell).collect();
            if let (Some(Cause::SystemCall { call, .. }), Action::Trace(_)) = (&event, &spec.action) {
                cells.splice(..0, inspector.cells_of_call(frame, call));
            }
            record(&spec, halt.thread, cells, program.target.bulletin());
            trace_end(id, &spec, &inspector, frame)
        }
    };
    let mut stop = cause.map(|cause| claim(id, &spec, cause));
    if spec.temporary {
        table.remove(id)?;
        if let Some(stop) = &mut stop {
            stop.breakpoint = None;
        }
    }
    Ok(stop)
}

fn claim(id: BreakpointId, spec: &Spec, cause: Cause) -> Claim {
    Claim { cause, breakpoint: Some(id), location: spec.location().filter(|_| spec.is_in_code()).cloned() }
}

fn condition_failed(id: BreakpointId, condition: &str, error: Error) -> Cause {
    Cause::ConditionFailed { id, condition: condition.to_owned(), error }
}

/// A watchpoint fires wherever the write is made, so there its own expression stands for the watched object.
fn condition_holds(inspector: &Inspector<'_>, spec: &Spec, frame: FrameRef, condition: &str) -> Result<bool> {
    let object = spec.watch().and_then(|watch| watch.object.as_ref());
    inspector.holds_with(frame, condition, object.map(|object| (spec.typed.as_str(), object)))
}

fn trace_end(id: BreakpointId, spec: &Spec, inspector: &Inspector<'_>, frame: FrameRef) -> Option<Cause> {
    let Action::Trace(trace) = &spec.action else { return None };
    if let Some(until) = &trace.until {
        match inspector.holds(frame, until) {
            Ok(true) => return Some(Cause::TraceEnded { condition_held: true }),
            Ok(false) => {}
            Err(error) => return Some(condition_failed(id, until, error)),
        }
    }
    let is_batch_full = trace.rows.lock().count.is_multiple_of(trace.batch);
    if is_batch_full { Some(Cause::TraceEnded { condition_held: false }) } else { None }
}

/// Keeps one row of a logpoint or a trace.
pub fn record(spec: &Spec, thread: ThreadId, cells: Vec<Cell>, bulletin: &Bulletin) {
    let values: Vec<String> = cells.iter().map(Cell::to_string).collect();
    match &spec.action {
        Action::Trace(trace) => record_in_trace(trace, thread, values, bulletin),
        _ => {
            let entry = LogEntry::Logpoint { place: &spec.typed, thread, expressions: spec.columns(), values: &values };
            bulletin.write_log(&entry);
        }
    }
}

fn record_in_trace(trace: &Trace, thread: ThreadId, values: Vec<String>, bulletin: &Bulletin) {
    let mut rows = trace.rows.lock();
    if trace.is_logged {
        if rows.count == 0 {
            rows.first_log_line = bulletin.log.lock().total(None) + 1;
        }
        bulletin.write_log(&LogEntry::Trace { hit: rows.count + 1, thread, values: &values });
    }
    rows.push(thread, values);
}

fn wanted_exception(id: BreakpointId, location: &Location, inspector: &Inspector<'_>, halt: &Halt) -> Option<Cause> {
    let (Location::Throw(wanted) | Location::Catch(wanted)) = location else { return None };
    // A sanitizer's stand-in calls the real function, which would make two hits of one throw.
    if inspector.modules().at(halt.pc).is_some_and(|module| module.name().contains("san.so")) {
        return None;
    }
    let caught = matches!(location, Location::Catch(_));
    let exception = inspector.exception_at(FrameRef::top(halt.thread), caught);
    if let (Some(wanted), Some(exception)) = (wanted, &exception)
        && !is_a(exception, wanted)
    {
        return None;
    }
    Some(Cause::Exception { id, caught, exception })
}

/// Whether the exception is of the type `wanted`, or derives from it. Namespaces may be left out.
fn is_a(exception: &Exception, wanted: &str) -> bool {
    let wanted = names::tidy_type(wanted.trim_start_matches("const ").trim_end_matches('&'));
    [&exception.type_name].into_iter().chain(&exception.bases).any(|name| {
        *name == wanted
            || name.ends_with(&format!("::{wanted}"))
            || names::tidy_type(&name.replace("char const", "const char")) == wanted
    })
}
