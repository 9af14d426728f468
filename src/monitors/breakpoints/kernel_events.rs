//! Breakpoints on a system call, or on text as it is written. They need a process.
//!
//! They stand one instruction before the call. A debugger that steps off a breakpoint holds the other threads and waits,
//! which never ends if the call blocks or exits.

use super::output::SeenOutput;
use super::spec::Trigger;
use super::table::Table;
use crate::backend::Halt;
use crate::control::Halted;
use crate::inspect::kernel_calls::call_sites;
use crate::model::{BreakpointId, Cause, FrameRef, KernelEvent, Location, Motion, Note, Result, ThreadId};

/// A debugger would put our addresses into whatever the program goes on to execute.
const EXECUTIONS: [&str; 2] = ["execve", "execveat"];

pub(super) fn arm(table: &mut Table, id: BreakpointId, program: &Halted<'_>) -> Result<()> {
    let debugger = table.debugger()?;
    let Some(breakpoint) = table.entries.get_mut(&id).filter(|own| own.natives.is_empty()) else { return Ok(()) };
    let names = match &breakpoint.spec.trigger {
        Trigger::Kernel(KernelEvent::Call(name)) => vec![name.as_str()],
        Trigger::Kernel(KernelEvent::Output(_)) => vec!["write", "writev"],
        _ => return Ok(()),
    };
    breakpoint.approaches.clear();
    for name in names.into_iter().chain(EXECUTIONS) {
        for site in call_sites(program.target.modules(), name)? {
            breakpoint.approaches.extend(site.approaches.iter().map(|before| (*before, site.address)));
        }
    }
    breakpoint.output = SeenOutput::default();
    for site in breakpoint.approaches.keys() {
        breakpoint.natives.push(debugger.set_breakpoint(&Location::Address(*site))?.id);
    }
    if breakpoint.is_active() { Ok(()) } else { table.enable_natives(id, false) }
}

pub(super) fn arm_all(table: &mut Table, program: &Halted<'_>) -> Result<()> {
    for id in table.ids(|breakpoint| breakpoint.spec.kernel_event().is_some()) {
        arm(table, id, program)?;
    }
    Ok(())
}

/// For a halt at which `hit` were hit: brings the thread to the call, and finds the texts in what it is to write.
/// Returns those of them that are to be judged.
pub(super) fn approach(
    table: &mut Table,
    mut hit: Vec<BreakpointId>,
    program: &mut Halted<'_>,
    halt: &Halt,
) -> Result<Vec<BreakpointId>> {
    let is_short = |id: &BreakpointId| table.entries[id].approaches.get(&halt.pc).is_some_and(|site| *site != halt.pc);
    if hit.iter().any(is_short) && !program.target.is_reversing() {
        let _alone = program.run_alone(halt.thread)?;
        program.advance(halt.thread, Motion::InstructionInto)?;
    }
    let inspector = program.inspect();
    let is_again = program.target.is_seen_again() && !program.target.is_reversing();
    let mut matches = Vec::new();
    for breakpoint in table.entries.values_mut().filter(|own| hit.contains(&own.id)) {
        if let Some(KernelEvent::Output(text)) = breakpoint.spec.kernel_event()
            && let Some(call) = inspector.kernel_call(FrameRef::top(halt.thread))
        {
            breakpoint.output.take_in(&inspector, &call, text.as_bytes(), is_again);
            matches.extend(breakpoint.output.next_match().map(|byte| (byte, breakpoint.id)));
        }
    }
    // A recorded run goes back to the earliest, and comes here again for the others.
    matches.sort_unstable();
    if program.target.recorded.is_some() {
        hit.retain(|id| matches.iter().skip(1).all(|(_, later)| later != id));
    }
    Ok(hit)
}

/// What a hit of `id` is, if it is what the breakpoint waits for.
pub(super) fn event_at(
    table: &mut Table,
    id: BreakpointId,
    program: &Halted<'_>,
    thread: ThreadId,
) -> Result<Option<Cause>> {
    let inspector = program.inspect();
    let (Some(breakpoint), Some(call)) = (table.entries.get_mut(&id), inspector.kernel_call(FrameRef::top(thread)))
    else {
        return Ok(None);
    };
    let name = inspector.name_of_call(&call).unwrap_or_default();
    let cause = match breakpoint.spec.kernel_event() {
        Some(KernelEvent::Call(wanted)) if wanted == name => {
            Some(Cause::SystemCall { id, call: inspector.decoded(&call) })
        }
        Some(KernelEvent::Output(text)) => {
            breakpoint.output.take_match().map(|byte| Cause::Output { id, text: text.clone(), last_byte: Some(byte) })
        }
        _ => None,
    };
    if EXECUTIONS.contains(&name) && !program.target.is_seen_again() {
        program.target.bulletin().note(Note::EndsAtExecution(breakpoint.spec.typed.clone()));
        table.uninstall(id)?;
    }
    Ok(cause)
}
