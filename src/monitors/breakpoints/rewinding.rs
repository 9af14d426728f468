//! The user's breakpoints on a journey back in our own recording, of which the debugger knows nothing.

use super::breakpoint::Breakpoint;
use super::table::Table;
use super::watches;
use crate::backend::{Halt, NativeBreakpoint, NativeId, Reason};
use crate::control::{Halted, Request, Target};
use crate::model::{Location, Result};

/// Those whose hits we can judge without the debugger.
fn plain_natives(table: &Table, target: &Target) -> Result<Vec<NativeBreakpoint>> {
    let is_users = |id| table.entries.values().any(|own| own.is_active() && own.stands_at(id));
    let mut natives = target.debugger().breakpoints()?;
    natives
        .retain(|native| is_users(native.id) && native.enabled && native.condition.is_none() && !native.has_commands);
    // Going forward, a hit at a function's entry is reported once the arguments are in their places.
    let is_by_name = |id| {
        table.entries.values().any(|own| {
            own.stands_at(id)
                && own.spec.kernel_event().is_none()
                && !matches!(own.spec.location(), Some(Location::Address(_)))
        })
    };
    for site in natives.iter_mut().filter(|native| is_by_name(native.id)).flat_map(|native| &mut native.sites) {
        let module = target.modules().at(site.address).filter(|module| !module.is_system);
        if let Some(prologue) = module.and_then(|module| module.prologue_from(site.address)) {
            site.address = prologue.end;
        }
    }
    for native in &mut natives {
        let Some(own) = table.entries.values().find(|own| own.stands_at(native.id)) else { continue };
        for site in &mut native.sites {
            site.address = own.approaches.get(&site.address).copied().unwrap_or(site.address);
        }
    }
    Ok(natives)
}

fn list_places(table: &Table, target: &mut Target) -> Result<()> {
    let places = plain_natives(table, target)?.into_iter().flat_map(|native| native.sites).map(|site| site.address);
    if let Some(recorded) = &mut target.recorded {
        recorded.breakpoints = places.collect();
    }
    Ok(())
}

pub fn on_resume(table: &mut Table, program: &mut Halted<'_>, request: &Request) -> Result<()> {
    match (&program.target.recorded, request.reverse) {
        (Some(_), true) => list_places(table, program.target),
        // The debugger reports only changes, from the value that it saw last.
        (Some(_), false) if program.target.is_reversing() => watches::rearm_all(table, program, None),
        _ => Ok(()),
    }
}

/// They can be changed while the program is on its way.
pub fn share_places(table: &Table, target: &mut Target) -> Result<()> {
    if target.recorded.is_some() && target.is_reversing() { list_places(table, target) } else { Ok(()) }
}

pub fn name_hits(table: &Table, program: &Halted<'_>, halts: &mut [Halt]) -> Result<()> {
    for halt in halts {
        let Reason::WentBack { accessed } = halt.reason else { continue };
        let holds_it = |watchpoint: &&Breakpoint| {
            let object = watchpoint.spec.watch().and_then(|watch| watch.object.as_ref());
            object.zip(accessed).is_some_and(|(object, address)| address.wrapping_sub(object.address) < object.size)
        };
        let mut hit: Vec<NativeId> =
            table.entries.values().filter(holds_it).flat_map(|own| own.natives.clone()).collect();
        for native in plain_natives(table, program.target)? {
            if native.sites.iter().any(|site| site.address == halt.pc) {
                hit.push(native.id);
            }
        }
        if !hit.is_empty() {
            halt.reason = Reason::Hit(hit);
        }
    }
    Ok(())
}
