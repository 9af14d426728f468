//! Watchpoints. We watch addresses, keep the old value ourselves, and notice when a local's frame is gone.

use super::Object;
use super::Session;
use super::breakpoints::{Role, Spec, Target};
use crate::model::*;
use std::path::PathBuf;

/// Processors have four debug registers, each good for an aligned piece of up to eight bytes.
const REGISTERS: usize = 4;

#[derive(Clone)]
pub struct Watch {
    /// `None` until the program has started.
    pub object: Option<Object>,
    pub access: Access,
    /// It is a global, and so is watched again in the next run.
    pub outlives_run: bool,
    pub(super) last: (Vec<u8>, String),
    /// The bytes at the latest stop. They differ from `last` if a hit has yet to be reported.
    at_stop: Vec<u8>,
    /// The executable and the module that had the address when the watchpoint was armed.
    home: [Option<PathBuf>; 2],
}

impl Watch {
    pub fn of(object: Option<Object>, access: Access, outlives_run: bool) -> Self {
        Self { object, access, outlives_run, last: Default::default(), at_stop: Vec::new(), home: Default::default() }
    }
}

fn pieces(object: &Object) -> Vec<(u64, u64)> {
    let (mut pieces, mut address, end) = (Vec::new(), object.address, object.address.saturating_add(object.size));
    while address < end && pieces.len() <= REGISTERS {
        let size = [8, 4, 2, 1].into_iter().find(|size| address % size == 0 && end - address >= *size).unwrap_or(1);
        pieces.push((address, size));
        address += size;
    }
    pieces
}

impl Session {
    /// Watches what `expression` names in `frame`. With no process, it must name a global.
    pub fn watch(
        &mut self,
        expression: &str,
        frame: Option<FrameRef>,
        access: Access,
        condition: Option<String>,
    ) -> Result<BreakpointId> {
        let (watch, scope_end) = match frame {
            Some(frame) => {
                let paused = self.paused()?;
                let object = paused.locate(frame, expression)?;
                let is_static = self.modules.describe(object.address).is_some();
                let scope_end = paused
                    .caller_of_holder(frame.thread, object.address)
                    .and_then(|caller| Some((paused.raw_frame(caller).ok()?.pc, paused.sp(caller)?, frame.thread)));
                let is_global = is_static && paused.names_only_globals(frame, expression);
                (Watch::of(Some(object), access, is_global), scope_end)
            }
            None => {
                let checked =
                    self.revive()?.evaluate(None, &format!("sizeof({expression})"), std::time::Duration::from_secs(5));
                checked
                    .context(format!("`{expression}` is not a global; to watch a local, first stop where it exists"))?;
                (Watch::of(None, access, true), None)
            }
        };
        condition.iter().try_for_each(|condition| self.check_expression(condition, &[]))?;
        let id = self.add(Spec { condition, ..Spec::new(expression.to_owned(), Target::Data(watch)) }, Role::User)?;
        if let Some((pc, sp, thread)) = scope_end {
            self.add(Spec::at(Location::Address(pc)), Role::ScopeEnd { watch: id, thread, sp })?;
        }
        Ok(id)
    }

    pub(super) fn arm_watchpoint(&mut self, id: BreakpointId) -> Result<()> {
        let Some(Spec { target: Target::Data(Watch { object: Some(object), access, .. }), typed, .. }) =
            self.breakpoint(id).map(|breakpoint| breakpoint.spec.clone())
        else {
            return Ok(());
        };
        let pieces = pieces(&object);
        let in_use: usize = self
            .table
            .entries
            .values()
            .filter(|other| other.is_watchpoint() && other.is_active())
            .map(|other| other.natives.len())
            .sum();
        if pieces.len() > REGISTERS || pieces.is_empty() {
            refuse!(
                "`{typed}` has {} bytes, and the processor can watch 32 at most; watch one member or element of it",
                object.size
            );
        }
        if in_use + pieces.len() > REGISTERS {
            refuse!(
                "`{typed}` needs {} of the processor's {REGISTERS} watch registers, and {in_use} are in use; delete a watchpoint",
                pieces.len()
            );
        }
        let (backend, last, home) =
            (self.backend()?, self.inspect().read_object(&object), self.home_of(object.address));
        let Some(breakpoint) = self.table.entries.get_mut(&id) else { return Ok(()) };
        if let Target::Data(watch) = &mut breakpoint.spec.target {
            (watch.at_stop, watch.last, watch.home) = (last.0.clone(), last, home);
        }
        for (address, size) in pieces {
            // x86 cannot trap reads alone, so writes are filtered out at the hit.
            breakpoint.natives.push(backend.set_watchpoint(
                address,
                size,
                if access == Access::Write { access } else { Access::Any },
            )?);
        }
        Ok(())
    }

    /// Sets every watchpoint anew: at `main`, where globals have their addresses, and when a recording starts.
    pub(super) fn rearm_watchpoints(&mut self, frame: FrameRef, locate: bool) -> Result<()> {
        for id in self.table.ids(|breakpoint| matches!(breakpoint.spec.target, Target::Data(_))) {
            self.uninstall(id)?;
            let typed = self
                .breakpoint(id)
                .filter(|breakpoint| locate && breakpoint.role == Role::User)
                .map(|breakpoint| breakpoint.spec.typed.clone());
            let located = typed.map(|typed| self.inspect().locate(frame, &typed)).transpose();
            if let (Ok(Some(object)), Some(Target::Data(watch))) =
                (&located, self.table.entries.get_mut(&id).map(|breakpoint| &mut breakpoint.spec.target))
            {
                watch.object = Some(object.clone());
            }
            if let Err(error) = located.and_then(|_| self.arm_watchpoint(id)) {
                self.note(format!("watchpoint {id} was deleted: {error}"));
                self.remove(id)?;
            }
        }
        Ok(())
    }

    fn home_of(&self, address: u64) -> [Option<PathBuf>; 2] {
        let library = self.modules.at(address).filter(|module| !module.is_program);
        [self.executable.as_ref().map(|(_, image)| image.path.clone()), library.map(|module| module.name().into())]
    }

    fn armed_watchpoints(&self) -> Vec<(BreakpointId, &Watch, &Object)> {
        let armed = self
            .table
            .entries
            .values()
            .filter(|breakpoint| breakpoint.role == Role::User && !breakpoint.natives.is_empty());
        armed
            .filter_map(|breakpoint| match &breakpoint.spec.target {
                Target::Data(watch) => Some((breakpoint.id, watch, watch.object.as_ref()?)),
                _ => None,
            })
            .collect()
    }

    /// Calls `update` with each watchpoint, whether it is on, and its present value.
    fn read_watched(&mut self, update: fn(&mut Watch, bool, (Vec<u8>, String))) {
        let paused = self.inspect();
        let values: Vec<_> =
            self.armed_watchpoints().into_iter().map(|(id, _, object)| (id, paused.read_object(object))).collect();
        for (id, value) in values {
            let Some(breakpoint) = self.table.entries.get_mut(&id) else { continue };
            let is_on = breakpoint.is_active();
            if let Target::Data(watch) = &mut breakpoint.spec.target {
                update(watch, is_on, value);
            }
        }
    }

    /// At a stop: takes in what the program wrote while a watchpoint was off.
    pub(super) fn note_watched_values(&mut self) {
        self.read_watched(|watch, is_on, now| {
            watch.at_stop = now.0.clone();
            if !is_on {
                watch.last = now;
            }
        });
    }

    /// Before a resume: takes in what the user has written since the stop.
    pub(super) fn refresh_watched_values(&mut self) {
        self.read_watched(|watch, _, now| {
            if now.0 != watch.at_stop {
                (watch.at_stop, watch.last) = (now.0.clone(), now);
            }
        });
    }

    pub(super) fn end_watch(&mut self, id: BreakpointId, holder: &str, fate: &str) -> Result<()> {
        if let Some(watch) = self.breakpoint(id) {
            self.note(format!("watchpoint {id} was deleted: the {holder} that held `{}` {fate}", watch.spec.typed));
        }
        self.remove(id)
    }

    /// Deletes the watchpoints whose memory now holds something else.
    pub(super) fn end_stale_watches(&mut self) -> Result<()> {
        if self.armed_watchpoints().iter().any(|(_, watch, _)| watch.home[1].is_some()) {
            self.refresh_modules();
        }
        let why_stale = |(id, watch, object): (BreakpointId, &Watch, &Object)| {
            let [executable, library] = self.home_of(object.address);
            let why = if executable != watch.home[0] {
                ("program", "has executed another")
            } else if watch.home[1].is_some() && library != watch.home[1] {
                ("library", "was unloaded")
            } else if self.has_left_frame(id) {
                ("function", "was left")
            } else {
                return None;
            };
            Some((id, why))
        };
        let stale: Vec<_> = self.armed_watchpoints().into_iter().filter_map(why_stale).collect();
        stale.into_iter().try_for_each(|(id, (holder, fate))| self.end_watch(id, holder, fate))
    }

    /// An exception or a `longjmp` leaves a function without passing the breakpoint at its return.
    fn has_left_frame(&self, id: BreakpointId) -> bool {
        let paused = self.inspect();
        self.table.entries.values().any(|end| match (end.role, &end.spec.target) {
            (Role::ScopeEnd { watch, thread, sp }, Target::Code(Location::Address(pc)))
                if watch == id && !self.reversing =>
            {
                // Above that, the thread may be on another stack.
                let is_below = paused.sp(FrameRef::top(thread)).is_some_and(|top| top <= sp);
                let caller = is_below
                    .then(|| paused.frame_above(thread, sp - 1))
                    .flatten()
                    .and_then(|caller| paused.raw_frame(caller).ok());
                caller.is_some_and(|caller| caller.pc != *pc)
            }
            _ => false,
        })
    }

    pub fn watched_value(&self, id: BreakpointId) -> Option<String> {
        let Target::Data(watch) = &self.breakpoint(id)?.spec.target else { return None };
        watch.object.as_ref().map(|_| watch.last.1.clone())
    }

    /// The old and the new value, if this hit is of the kind that was asked for.
    pub(super) fn watched_change(&mut self, id: BreakpointId) -> Option<(String, String)> {
        let Target::Data(Watch { object: Some(object), .. }) = &self.breakpoint(id)?.spec.target else { return None };
        let now = self.inspect().read_object(object);
        let Target::Data(watch) = &mut self.table.entries.get_mut(&id)?.spec.target else { return None };
        let before = std::mem::replace(&mut watch.last, now.clone());
        let is_wanted = match watch.access {
            Access::Write => before.0 != now.0,
            Access::Read => before.0 == now.0,
            Access::Any => true,
        };
        is_wanted.then_some((before.1, now.1))
    }
}
