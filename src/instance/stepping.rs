//! Steps. The debugger does the stepping. We take it up again after a stop that the user does not see, such as a
//! false condition or a handled signal, and we carry it through library code.

use super::Session;
use super::breakpoints::{Role, Spec, Target};
use super::reducer::Request;
use crate::backend::{Halt, Motion, Reason};
use crate::model::*;
use crate::symbols::Type;
use std::collections::{BTreeMap, BTreeSet};

const MAX_WAYPOINTS: usize = 300;
/// An indirect call that keeps leading to library code is given up after this many looks.
const LOOKS_PER_CALL: u32 = 20;

pub struct Step {
    request: Request,
    origin: Origin,
    phase: Phase,
    /// While running freely: the address and stack pointer at which the thread is back in the user's frame.
    home: Option<(u64, u64)>,
    user_code: BTreeSet<u64>,
    indirect_calls: BTreeMap<u64, u32>,
}

/// Where the present one of the `count` steps began.
struct Origin {
    thread: ThreadId,
    frame: Frame,
    sp: u64,
    return_type: Option<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The debugger is stepping.
    Native,
    /// Running to a waypoint.
    Free,
    /// Stepping one instruction, into an indirect call.
    Looking,
}

impl Step {
    pub fn thread(&self) -> ThreadId {
        self.origin.thread
    }

    /// Whether the user asked to see wherever it lands.
    pub fn shows_library(&self) -> bool {
        self.request.into_library || self.is_instruction() || !self.origin.frame.is_user
    }

    fn is_instruction(&self) -> bool {
        matches!(self.request.motion, Motion::InstructionInto | Motion::InstructionOver)
    }
}

impl Session {
    pub(super) fn begin_step(&mut self, request: Request) -> Result<()> {
        let (paused, mut from) = (self.inspect(), request.from.unwrap_or(self.focus));
        let top = FrameRef::top(from.thread);
        if request.reverse || matches!(request.motion, Motion::InstructionInto | Motion::InstructionOver) {
            from = top;
        }
        let (frame, sp) = (paused.frame(from)?, paused.sp(from).unwrap_or(0));
        if request.motion == Motion::Out && paused.raw_frame(FrameRef { index: from.index + 1, ..from }).is_err() {
            refuse!("{} is the outermost frame, so there is nothing to step out to; use debug_continue", frame.name());
        }
        let return_type = (request.motion == Motion::Out)
            .then(|| {
                paused.scope_of(from).filter(|(_, scope)| !scope.is_inlined()).map(|(_, scope)| scope.return_type())
            })
            .flatten();
        let is_below = from.index > 0 && paused.sp(top) < Some(sp);
        let (motion, pc) = (request.motion, frame.pc);
        let origin = Origin { thread: from.thread, frame, sp, return_type };
        self.step = Some(Step {
            request,
            origin,
            phase: Phase::Native,
            home: None,
            user_code: BTreeSet::new(),
            indirect_calls: BTreeMap::new(),
        });
        if !self.reversing
            && self.table.ids(|breakpoint| breakpoint.role == Role::Landing).is_empty()
            && let Some(address) = self.begin_catch()
        {
            self.add(Spec::at(Location::Address(address)), Role::Landing)?;
        }
        if is_below && motion != Motion::Out { self.run_home(pc, sp) } else { self.go(from, motion) }
    }

    fn begin_catch(&mut self) -> Option<u64> {
        *self.begin_catch.get_or_insert_with(|| self.modules.runtime_function("__cxa_begin_catch"))
    }

    /// Takes the step further after a stop that is not reported. Returns its cause once it is complete.
    pub(super) fn advance_step(&mut self, halts: &[Halt]) -> Result<Option<Cause>> {
        let Some(step) = &self.step else { return Ok(None) };
        let (top, phase, home, origin_sp) = (FrameRef::top(step.thread()), step.phase, step.home, step.origin.sp);
        let own = halts.iter().find(|halt| halt.thread == top.thread);
        if let Some(halt) =
            own.filter(|halt| Some(Some(halt.pc)) == self.begin_catch && !matches!(halt.reason, Reason::Done { .. }))
        {
            let (paused, catcher) = (self.inspect(), FrameRef { index: 1, ..top });
            if let Some(sp) = paused.sp(catcher).filter(|sp| *sp >= origin_sp) {
                let (pc, name) = (
                    paused.raw_frame(catcher)?.pc,
                    paused.exception_at(FrameRef::top(halt.thread), true).map(|exception| exception.type_name),
                );
                self.note(format!(
                    "the step ended in a catch block, since {} was thrown",
                    name.as_deref().unwrap_or("an exception")
                ));
                self.step.iter_mut().for_each(|step| {
                    (step.request.motion, step.request.count, step.origin.frame.place) = (Motion::Over, 1, None)
                });
                return self.run_home(pc, sp).map(|()| None);
            }
        }
        match (phase, own) {
            (Phase::Native, Some(halt @ Halt { reason: Reason::Done { returned }, .. })) => {
                self.finish_prologue(halt)?;
                self.landed(returned.clone())
            }
            (Phase::Native, _) => self.recover(),
            (Phase::Looking, Some(halt)) => {
                self.add_exits(halt.pc)?;
                self.at_waypoint(halt.pc, home)
            }
            (Phase::Free, Some(halt)) => self.at_waypoint(halt.pc, home),
            (Phase::Free | Phase::Looking, None) => self.run_freely().map(|()| None),
        }
    }

    fn at_waypoint(&mut self, pc: u64, home: Option<(u64, u64)>) -> Result<Option<Cause>> {
        let Some(step) = &mut self.step else { return Ok(None) };
        let top = FrameRef::top(step.thread());
        if step.user_code.contains(&pc) {
            return self.complete(None);
        }
        if let Some(looks) = step.indirect_calls.get_mut(&pc).filter(|looks| **looks < LOOKS_PER_CALL) {
            (*looks, step.phase) = (*looks + 1, Phase::Looking);
            if *looks == LOOKS_PER_CALL {
                self.remove_where(|breakpoint| {
                    breakpoint.role == Role::Waypoint
                        && matches!(breakpoint.spec.target, Target::Code(Location::Address(address)) if address == pc)
                })?;
            }
            return self.go(top, Motion::InstructionInto).map(|()| None);
        }
        match home.is_some_and(|(address, sp)| address == pc && self.inspect().sp(top) >= Some(sp)) {
            true => self.back_in_frame(),
            false => self.run_freely().map(|()| None),
        }
    }

    /// The debugger's step was cut short. Finds out where that left the thread.
    fn recover(&mut self) -> Result<Option<Cause>> {
        let Some(step) = &self.step else { return Ok(None) };
        let (paused, thread, motion) = (self.inspect(), step.thread(), step.request.motion);
        let caller = paused.frame_above(thread, step.origin.sp).map_or(0, |caller| caller.index);
        let home = FrameRef { thread, index: if motion == Motion::Out { caller } else { caller.saturating_sub(1) } };
        if home.index == 0 || paused.sp(home) == paused.sp(FrameRef::top(thread)) {
            return self.back_in_frame();
        }
        let has_entered = home.index == 1
            && matches!(motion, Motion::Into | Motion::InstructionInto)
            && paused.frame(FrameRef::top(thread))?.is_user;
        if has_entered || self.reversing {
            return self.landed(None);
        }
        let (pc, sp) = (paused.raw_frame(home)?.pc, paused.sp(home).unwrap_or(0));
        self.run_home(pc, sp).map(|()| None)
    }

    /// The thread is in the frame that the step began in, or in its caller.
    fn back_in_frame(&mut self) -> Result<Option<Cause>> {
        self.remove_waypoints()?;
        let Some(step) = &self.step else { return Ok(None) };
        let (top, motion) = (FrameRef::top(step.thread()), step.request.motion);
        let (now, sp) = (self.inspect().frame(top)?, self.inspect().sp(top));
        let is_unfinished = match motion {
            Motion::Out => sp <= Some(step.origin.sp) && now.function == step.origin.frame.function,
            _ if step.is_instruction() => now.pc == step.origin.frame.pc,
            _ => now.place.is_some() && now.place == step.origin.frame.place,
        };
        if is_unfinished { self.go(top, motion).map(|()| None) } else { self.landed(None) }
    }

    /// The step has ended somewhere. If that is library code, it goes on to the user's.
    fn landed(&mut self, returned: Option<String>) -> Result<Option<Cause>> {
        let Some(step) = &self.step else { return Ok(None) };
        let (paused, top, motion) = (self.inspect(), FrameRef::top(step.thread()), step.request.motion);
        let stays = step.shows_library() || motion == Motion::Out || paused.frame(top)?.is_user;
        let Some(user) = (!stays).then(|| paused.user_frame(top.thread)).flatten() else {
            // Past the end of `main` there is nothing to step through.
            let has_left_main = !stays && !self.reversing && step.origin.frame.name() == "main";
            return if has_left_main { self.run_freely().map(|()| None) } else { self.complete(returned) };
        };
        if paused.sp(user) == paused.sp(top) || self.reversing {
            return self.go(top, motion).map(|()| None);
        }
        let library: Vec<u64> = paused
            .frames(top.thread, 0, user.index)?
            .iter()
            .filter(|_| motion == Motion::Into)
            .map(|frame| frame.pc)
            .collect();
        let (pc, sp) = (paused.raw_frame(user)?.pc, paused.sp(user).unwrap_or(0));
        library.into_iter().try_for_each(|pc| self.add_exits(pc))?;
        self.run_home(pc, sp).map(|()| None)
    }

    fn complete(&mut self, returned: Option<String>) -> Result<Option<Cause>> {
        self.remove_waypoints()?;
        let Some(step) = &self.step else { return Ok(None) };
        let top = FrameRef::top(step.thread());
        if step.request.count > 1 {
            return self
                .begin_step(Request { count: step.request.count - 1, from: Some(top), ..step.request.clone() })
                .map(|()| None);
        }
        if step.request.motion != Motion::Out || self.reversing {
            return Ok(Some(Cause::Step));
        }
        let own = step.origin.return_type.as_ref().and_then(|ty| self.inspect().returned_value(top, ty));
        Ok(Some(Cause::SteppedOut { function: step.origin.frame.name().to_owned(), value: own.or(returned) }))
    }

    fn add_exits(&mut self, pc: u64) -> Result<()> {
        let exits = self.modules.at(pc).map(|module| module.exits_from(pc)).unwrap_or_default();
        let Some(step) = &mut self.step else { return Ok(()) };
        let room = MAX_WAYPOINTS.saturating_sub(step.user_code.len() + step.indirect_calls.len());
        let mut added: Vec<u64> =
            exits.user_code.into_iter().take(room).filter(|address| step.user_code.insert(*address)).collect();
        for address in exits.indirect_calls.into_iter().take(room - added.len()) {
            step.indirect_calls.entry(address).or_insert_with(|| {
                added.push(address);
                0
            });
        }
        added
            .into_iter()
            .try_for_each(|address| self.add(Spec::at(Location::Address(address)), Role::Waypoint).map(drop))
    }

    fn run_home(&mut self, pc: u64, sp: u64) -> Result<()> {
        self.add(Spec::at(Location::Address(pc)), Role::Waypoint)?;
        self.step.iter_mut().for_each(|step| step.home = Some((pc, sp)));
        self.run_freely()
    }

    fn run_freely(&mut self) -> Result<()> {
        self.step.iter_mut().for_each(|step| step.phase = Phase::Free);
        self.go(self.focus, Motion::Continue)
    }

    fn remove_waypoints(&mut self) -> Result<()> {
        if let Some(step) = &mut self.step {
            (step.phase, step.home) = (Phase::Native, None);
            step.user_code.clear();
            step.indirect_calls.clear();
        }
        self.remove_where(|breakpoint| breakpoint.role == Role::Waypoint)
    }
}
