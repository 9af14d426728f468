//! Watchpoints. We watch addresses, keep the old value ourselves, and notice when the memory holds something else.

use super::breakpoint::{Breakpoint, MemoryHome, ReturnPoint, Watched, WatchedValue};
use super::spec::{Trigger, Watch};
use super::table::Table;
use crate::backend::Halt;
use crate::control::{Halted, Target};
use crate::inspect::{Inspector, MemoryObject};
use crate::model::{Access, BreakpointError, BreakpointId, FrameRef, Note, Result, WatchEnd};
use crate::platform::WatchRegisters;

/// What `expression` names in `frame`, and for a local, where its function returns.
pub fn find_watch(
    inspector: &Inspector<'_>,
    frame: FrameRef,
    expression: &str,
    access: Access,
) -> Result<(Watch, Option<ReturnPoint>)> {
    let object = inspector.locate(frame, expression)?;
    let is_static = inspector.modules().describe(object.address).is_some();
    let mut return_point = None;
    if let Some(caller) = inspector.caller_of_holder(frame.thread, object.address)
        && let Ok(calling) = inspector.raw_frame(caller)
        && let Some(sp) = inspector.sp(caller)
    {
        return_point = Some(ReturnPoint { thread: frame.thread, pc: calling.pc, sp });
    }
    let outlives_run = is_static && inspector.names_only_globals(frame, expression);
    Ok((Watch { object: Some(object), access, outlives_run }, return_point))
}

/// The aligned pieces, by address and size, that the processor's watch registers can take. At most one too many.
fn pieces(object: &MemoryObject, registers: WatchRegisters) -> Vec<(u64, u64)> {
    let mut pieces = Vec::new();
    let mut address = object.address;
    let end = object.address.saturating_add(object.size);
    while address < end && pieces.len() <= registers.count {
        let mut size = registers.largest_size;
        while !address.is_multiple_of(size) || end - address < size {
            size /= 2;
        }
        pieces.push((address, size));
        address += size;
    }
    pieces
}

fn read(inspector: &Inspector<'_>, object: &MemoryObject) -> WatchedValue {
    let (bytes, text) = inspector.read_object(object);
    WatchedValue { bytes, text }
}

fn home_of(target: &Target, address: u64) -> MemoryHome {
    let library = target.modules().at(address).filter(|module| !module.is_program);
    MemoryHome {
        executable: target.space.executable.as_ref().map(|executable| executable.image.path.clone()),
        library: library.map(|module| module.name()),
    }
}

fn object_of(breakpoint: &Breakpoint) -> Option<&MemoryObject> {
    breakpoint.spec.watch()?.object.as_ref()
}

pub fn arm(table: &mut Table, id: BreakpointId, program: &Halted<'_>) -> Result<()> {
    let others = table.entries.values().filter(|other| other.is_watchpoint() && other.is_active());
    let in_use: usize = others.map(|other| other.natives.len()).sum();
    let Some(breakpoint) = table.entries.get_mut(&id) else { return Ok(()) };
    let Some(Watch { object: Some(object), access, .. }) = breakpoint.spec.watch() else { return Ok(()) };

    let watch_registers = program.inspect().platform().watch_registers();
    let registers = watch_registers.count;
    let pieces = pieces(object, watch_registers);
    let expression = breakpoint.spec.typed.clone();
    if pieces.len() > registers || pieces.is_empty() {
        let limit = registers as u64 * watch_registers.largest_size;
        return Err(BreakpointError::WatchTooLarge { expression, size: object.size, limit }.into());
    }
    if in_use + pieces.len() > registers {
        return Err(BreakpointError::WatchRegistersInUse { expression, needed: pieces.len(), registers, in_use }.into());
    }

    let last = read(&program.inspect(), object);
    let home = home_of(program.target, object.address);
    // Not every processor can trap reads alone, so writes are filtered out at the hit.
    let trapped = if *access == Access::Write { Access::Write } else { Access::Any };
    breakpoint.watched = Some(Watched { at_stop: last.bytes.clone(), last, home });
    for (address, size) in pieces {
        breakpoint.natives.push(program.target.debugger().set_watchpoint(address, size, trapped)?);
    }
    Ok(())
}

/// Sets every watchpoint anew. With a `frame`, the user's are first looked up in it again.
pub fn rearm_all(table: &mut Table, program: &Halted<'_>, frame: Option<FrameRef>) -> Result<()> {
    for id in table.ids(|breakpoint| breakpoint.spec.watch().is_some()) {
        table.uninstall(id)?;
        if let Err(error) = rearm(table, id, program, frame) {
            program.target.bulletin().note(Note::WatchFailed { id, error });
            table.remove(id)?;
        }
    }
    Ok(())
}

fn rearm(table: &mut Table, id: BreakpointId, program: &Halted<'_>, frame: Option<FrameRef>) -> Result<()> {
    if let Some(frame) = frame
        && let Some(Breakpoint { is_listed: true, spec, .. }) = table.entries.get_mut(&id)
        && let Trigger::Data(watch) = &mut spec.trigger
    {
        watch.object = Some(program.inspect().locate(frame, &spec.typed)?);
    }
    arm(table, id, program)
}

/// Calls `update` with each of the user's armed watchpoints, whether it is on, and its present value.
fn reread(table: &mut Table, inspector: &Inspector<'_>, update: fn(&mut Watched, bool, WatchedValue)) {
    for breakpoint in table.entries.values_mut() {
        if !breakpoint.is_listed || breakpoint.watched.is_none() {
            continue;
        }
        let is_on = breakpoint.is_active();
        let now = object_of(breakpoint).map(|object| read(inspector, object));
        if let (Some(watched), Some(now)) = (&mut breakpoint.watched, now) {
            update(watched, is_on, now);
        }
    }
}

/// At a stop: takes in what the program wrote while a watchpoint was off.
pub fn note_values(table: &mut Table, inspector: &Inspector<'_>) {
    reread(table, inspector, |watched, is_on, now| {
        watched.at_stop = now.bytes.clone();
        if !is_on {
            watched.last = now;
        }
    });
}

/// Before a resume: takes in what the user has written since the stop.
pub fn take_in_edits(table: &mut Table, inspector: &Inspector<'_>) {
    reread(table, inspector, |watched, _, now| {
        if now.bytes != watched.at_stop {
            watched.at_stop = now.bytes.clone();
            watched.last = now;
        }
    });
}

/// The old and the new value, if this hit is of the kind that was asked for.
pub fn change(table: &mut Table, id: BreakpointId, inspector: &Inspector<'_>) -> Option<(String, String)> {
    let breakpoint = table.entries.get_mut(&id)?;
    let watch = breakpoint.spec.watch()?;
    let now = read(inspector, watch.object.as_ref()?);
    let before = std::mem::replace(&mut breakpoint.watched.as_mut()?.last, now.clone());
    let is_wanted = match watch.access {
        Access::Write => before.bytes != now.bytes,
        Access::Read => before.bytes == now.bytes,
        Access::Any => true,
    };
    if is_wanted { Some((before.text, now.text)) } else { None }
}

fn end(table: &mut Table, id: BreakpointId, target: &Target, why: WatchEnd) -> Result<()> {
    if let Some(breakpoint) = table.entries.get(&id) {
        target.bulletin().note(Note::WatchEnded { id, expression: breakpoint.spec.typed.clone(), why });
    }
    table.remove(id)
}

/// Deletes the watchpoints on locals of a function that returns at this hit.
pub fn end_returned(table: &mut Table, program: &Halted<'_>, halt: &Halt) -> Result<()> {
    let has_returned = |breakpoint: &Breakpoint| {
        let Some(end) = &breakpoint.scope_end else { return false };
        end.trap.is_hit(halt)
            && end.at.thread == halt.thread
            && program.inspect().sp(FrameRef::top(halt.thread)) >= Some(end.at.sp)
    };
    for id in table.ids(has_returned) {
        end(table, id, program.target, WatchEnd::FunctionReturned)?;
    }
    Ok(())
}

/// Whether one is in a library, which may have been unloaded since the modules were read.
pub fn is_any_in_library(table: &Table) -> bool {
    let mut armed = table.entries.values().filter_map(|breakpoint| breakpoint.watched.as_ref());
    armed.any(|watched| watched.home.library.is_some())
}

/// Deletes the user's watchpoints whose memory now holds something else.
pub fn end_stale(table: &mut Table, program: &Halted<'_>) -> Result<()> {
    for id in table.ids(|breakpoint| breakpoint.is_listed && breakpoint.watched.is_some()) {
        if let Some(why) = why_stale(&table.entries[&id], program) {
            end(table, id, program.target, why)?;
        }
    }
    Ok(())
}

fn why_stale(breakpoint: &Breakpoint, program: &Halted<'_>) -> Option<WatchEnd> {
    let then = &breakpoint.watched.as_ref()?.home;
    let now = home_of(program.target, object_of(breakpoint)?.address);
    if now.executable != then.executable {
        Some(WatchEnd::ProgramExecuted)
    } else if then.library.is_some() && now.library != then.library {
        Some(WatchEnd::LibraryUnloaded)
    } else if breakpoint.scope_end.as_ref().is_some_and(|end| has_left_frame(end.at, program)) {
        Some(WatchEnd::FunctionLeft)
    } else {
        None
    }
}

/// An exception or a `longjmp` leaves a function without passing the trap at its return.
fn has_left_frame(end: ReturnPoint, program: &Halted<'_>) -> bool {
    let inspector = program.inspect();
    // Above that, the thread may be on another stack.
    if program.target.is_reversing() || inspector.sp(FrameRef::top(end.thread)).is_none_or(|top| top > end.sp) {
        return false;
    }
    let Some(caller) = inspector.frame_above(end.thread, end.sp - 1) else { return false };
    inspector.raw_frame(caller).is_ok_and(|frame| frame.pc != end.pc)
}
