//! Running and stepping backwards in our own recording. The recorder finds the latest pass of any of a set of
//! instructions, and each step is one or more such journeys.

use super::halted::Halted;
use super::request::Request;
use super::step::Progress;
use crate::inspect::{Inspector, SEARCH_DEPTH};
use crate::model::{Anomaly, Cause, Frame, FrameRef, Motion, Note, Pid, Result, RunError, ThreadId, Way};
use crate::replay::{Journey, Landing, Milestone};
use crate::symbols::Module;

pub struct Rewind {
    request: Request,
    thread: ThreadId,
    os_id: Pid,
    plan: RewindPlan,
    leg: Leg,
    way: Way,
}

/// The places at which a journey ends, all in the activations that the step began in.
#[derive(Default)]
struct RewindPlan {
    lines: Vec<Milestone>,
    /// Where calls of this function return.
    returns: Vec<Milestone>,
    /// The call that has led here.
    call: Option<Milestone>,
    /// The start of `main`, before which the user has nothing to see.
    edge: Option<u64>,
    /// The caller's stack pointer.
    frame: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Leg {
    ToMilestone,
    OneInstruction,
}

fn is_at(milestones: &[Milestone], pc: u64) -> bool {
    milestones.iter().any(|milestone| milestone.address == pc)
}

/// The instruction as the activation runs it whose caller has the stack pointer `frame`.
fn in_activation(module: &Module, address: u64, frame: u64) -> Milestone {
    match module.frame_address_rule(module.in_file(address)) {
        Some((register, offset)) => Milestone { address, register, least: frame.saturating_add_signed(-offset) },
        None => anywhere(address),
    }
}

fn anywhere(address: u64) -> Milestone {
    Milestone { address, register: 0, least: 0 }
}

/// The first frame outside the machine function of `at`.
fn machine_caller(inspector: &Inspector<'_>, at: FrameRef) -> Option<FrameRef> {
    inspector.frame_above(at.thread, inspector.sp(at)?)
}

fn frame_of(inspector: &Inspector<'_>, at: FrameRef) -> u64 {
    machine_caller(inspector, at).and_then(|caller| inspector.sp(caller)).unwrap_or(0)
}

/// The instruction by which `caller` has made the call that it is in.
fn call_in(inspector: &Inspector<'_>, caller: FrameRef) -> Option<Milestone> {
    let resumes_at = inspector.raw_frame(caller).ok()?.pc;
    let module = inspector.modules().at(resumes_at)?;
    let call = module.calls_of_function_at(resumes_at - 1).into_iter().find(|call| call.end == resumes_at)?;
    Some(in_activation(module, call.start, frame_of(inspector, caller)))
}

fn start_of_main(inspector: &Inspector<'_>) -> Option<u64> {
    let (module, scope) = inspector.main_scope()?;
    Some(module.loaded(scope.after_prologue()?))
}

impl RewindPlan {
    fn new(inspector: &Inspector<'_>, request: &Request, at: FrameRef) -> Result<Self> {
        let main = start_of_main(inspector);
        let mut plan = Self { edge: main, frame: frame_of(inspector, at), ..Self::default() };
        match request.motion {
            Motion::Continue | Motion::InstructionInto | Motion::InstructionOver => {}
            Motion::Out => {
                plan.call = machine_caller(inspector, at).and_then(|caller| call_in(inspector, caller));
                if plan.call.is_none() {
                    return Err(RunError::OutermostFrame(inspector.frame(at)?.name().to_owned()).into());
                }
            }
            Motion::Over | Motion::Into => {
                let frames = inspector.frames(at.thread, 0, SEARCH_DEPTH)?;
                let is_shown = |frame: &&Frame| frame.is_user || (request.into_library && frame.place.is_some());
                let mut shown = frames.iter().filter(is_shown).map(|frame| FrameRef { index: frame.index, ..at });
                let Some(own) = shown.next() else {
                    // The program is on its way out, as at the end of a recording.
                    plan.add_lines(inspector, main.unwrap_or(0), 0, request);
                    return Ok(plan);
                };
                plan.frame = frame_of(inspector, own);
                let pc = frames[own.index].pc;
                let is_return_address = inspector.sp(own) > inspector.sp(FrameRef::top(at.thread));
                plan.add_lines(inspector, pc - u64::from(is_return_address), plan.frame, request);
                plan.call = shown
                    .find(|outer| inspector.sp(*outer) > inspector.sp(own))
                    .and_then(|outer| call_in(inspector, outer));
            }
        }
        Ok(plan)
    }

    fn add_lines(&mut self, inspector: &Inspector<'_>, pc: u64, frame: u64, request: &Request) {
        let Some(module) = inspector.modules().at(pc) else { return };
        let is_into = request.motion == Motion::Into;
        let depth = if is_into { usize::MAX } else { module.scopes_at(pc).len() };
        for address in module.line_starts_of_function_at(pc, request.into_library) {
            if module.scopes_at(address).len() <= depth {
                self.lines.push(in_activation(module, address, frame));
            }
        }
        if is_into {
            let calls = module.calls_of_function_at(pc);
            self.returns = calls.into_iter().map(|call| in_activation(module, call.end, frame)).collect();
        }
    }

    fn milestones(&self) -> Vec<Milestone> {
        [&self.returns[..], &self.lines, self.call.as_slice()].concat()
    }
}

impl Rewind {
    /// Sets the program going.
    pub fn begin(program: &mut Halted<'_>, request: Request, from: FrameRef) -> Result<Self> {
        let inspector = program.inspect();
        let os_id = inspector.threads()?.into_iter().find(|own| own.id == from.thread).and_then(|own| own.os_id);
        let at = if request.motion == Motion::Out { from } else { FrameRef::top(from.thread) };
        let plan = RewindPlan::new(&inspector, &request, at)?;
        let has_just_returned = program.pc(from.thread).is_some_and(|pc| is_at(&plan.returns, pc));
        let leg = if request.is_by_instruction() || has_just_returned { Leg::OneInstruction } else { Leg::ToMilestone };
        let rewind = Self { request, thread: from.thread, os_id: os_id.unwrap_or(0), plan, leg, way: Way::default() };
        rewind.set_out(program, from.thread)?;
        Ok(rewind)
    }

    /// `None` for a continue.
    pub fn thread(&self) -> Option<ThreadId> {
        (self.request.motion != Motion::Continue).then_some(self.thread)
    }

    pub fn shows_library(&self) -> bool {
        self.request.into_library || self.request.is_by_instruction()
    }

    fn set_out(&self, program: &mut Halted<'_>, stopped: ThreadId) -> Result<Progress> {
        let mut journey = Journey { thread: self.os_id, edge: self.plan.edge, ..Journey::default() };
        match self.leg {
            Leg::OneInstruction => journey.is_one_instruction = true,
            Leg::ToMilestone => journey.milestones = self.plan.milestones(),
        }
        program.go_back(stopped, journey)?;
        Ok(Progress::Underway)
    }

    /// Takes it further after a stop that is not reported. `stopped` is the thread that has made the stop.
    pub fn advance(&mut self, program: &mut Halted<'_>, stopped: ThreadId) -> Result<Progress> {
        let landing = program.target.recorded.as_ref().and_then(|recorded| recorded.link.known().landing);
        let pc = program.pc(stopped).unwrap_or(0);
        if landing != Some(Landing::Milestone) {
            let is_at_edge = landing == Some(Landing::Breakpoint) && self.plan.edge == Some(pc);
            if is_at_edge {
                self.thread = stopped;
                return Ok(Progress::Complete(Cause::Other(Anomaly::EdgeOfRecording)));
            }
            return self.set_out(program, stopped);
        }
        // The debugger gives a thread a new number when it comes back to life.
        self.thread = stopped;
        let top = FrameRef::top(stopped);
        let inspector = program.inspect();
        let is_in_callee = frame_of(&inspector, top) < self.plan.frame;
        match (self.request.motion, self.leg) {
            (Motion::Continue, _) => return Ok(Progress::Complete(Cause::Reached)),
            (Motion::InstructionOver, Leg::OneInstruction) if is_in_callee => {
                self.plan.call = machine_caller(&inspector, top).and_then(|caller| call_in(&inspector, caller));
                self.leg = Leg::ToMilestone;
            }
            (Motion::Into, Leg::OneInstruction) => {
                let frame = inspector.frame(top)?;
                if is_in_callee && (frame.is_user || (self.request.into_library && frame.place.is_some())) {
                    self.plan = RewindPlan::new(&inspector, &self.request, top)?;
                }
                if is_at(&self.plan.lines, pc) {
                    return self.complete(program);
                }
                self.leg = Leg::ToMilestone;
            }
            (Motion::Over | Motion::Into, _)
                if is_at(self.plan.call.as_slice(), pc) && frame_of(&inspector, top) != self.plan.frame =>
            {
                self.plan = RewindPlan::new(&inspector, &self.request, top)?;
                if is_at(&self.plan.lines, pc) {
                    return self.complete(program);
                }
            }
            (Motion::Into, _) if !is_at(&self.plan.lines, pc) => self.leg = Leg::OneInstruction,
            _ => return self.complete(program),
        }
        self.set_out(program, stopped)
    }

    fn complete(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        let mut way = std::mem::take(&mut self.way);
        if self.request.count <= 1 {
            if !way.first.is_empty() {
                program.target.bulletin().note(Note::Passed(way));
            }
            return Ok(Progress::Complete(Cause::Step));
        }
        let rest = Request { count: self.request.count - 1, ..self.request.clone() };
        let top = FrameRef::top(self.thread);
        if let Some(place) = program.inspect().frame(top)?.place.filter(|_| !rest.is_by_instruction()) {
            way.add(place);
        }
        *self = Self { way, ..Self::begin(program, rest, top)? };
        Ok(Progress::Underway)
    }
}
