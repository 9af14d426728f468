//! Steps. The debugger does the stepping. We take it up again after a stop that the user does not see, such as a
//! false condition or a handled signal, and we carry it through library code.

use super::coroutine_step::{Arrival, CoroutineStep};
use super::halted::Halted;
use super::leaps::{Leap, LeapTraps, follow_long_jump};
use super::request::Request;
use super::returns::ReturnWatch;
use super::waypoints::Waypoints;
use crate::backend::{Halt, Reason};
use crate::inspect::SEARCH_DEPTH;
use crate::model::{Cause, Frame, FrameRef, Motion, Note, Result, RunError, ThreadId, Way};
use crate::symbols::Type;

pub struct Step {
    request: Request,
    origin: Origin,
    phase: Phase,
    waypoints: Waypoints,
    /// While this is there, it alone says where the step ends.
    coroutine: Option<CoroutineStep>,
    returns: ReturnWatch,
    /// Where the earlier of the `count` steps have ended.
    way: Way,
}

/// Where the present one of the `count` steps began.
struct Origin {
    at: FrameRef,
    frame: Frame,
    sp: u64,
    result: ExpectedResult,
}

/// What a step out can say of the value that comes back.
enum ExpectedResult {
    Typed(Type),
    /// The call is inlined, or the optimiser has changed how it returns.
    Unknowable,
    /// We cannot read the function's debug info, and the debugger may.
    LeftToDebugger,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The debugger is stepping.
    Native,
    /// Running to a waypoint.
    Free,
    /// Stepping one instruction, into an indirect call.
    Looking,
    /// The same, for one that the line itself makes.
    Entering,
}

pub enum Progress {
    /// The program has been resumed.
    Underway,
    Complete(Cause),
}

impl Step {
    /// A step that has not moved the program yet.
    pub fn plan(program: &Halted<'_>, request: Request, mut at: FrameRef) -> Result<Self> {
        let inspector = program.inspect();
        if request.reverse || request.is_by_instruction() {
            at = FrameRef::top(at.thread);
        }
        let frame = inspector.frame(at)?;
        let mut result = ExpectedResult::LeftToDebugger;
        if request.motion == Motion::Out {
            if inspector.raw_frame(FrameRef { index: at.index + 1, ..at }).is_err() {
                return Err(RunError::OutermostFrame(frame.name().to_owned()).into());
            }
            if let Some((module, scope)) = inspector.scope_of(at) {
                result = module.usual_result(&scope).map_or(ExpectedResult::Unknowable, ExpectedResult::Typed);
            }
        }
        let origin = Origin { at, frame, sp: inspector.sp(at).unwrap_or(0), result };
        Ok(Self {
            request,
            origin,
            phase: Phase::Native,
            waypoints: Waypoints::default(),
            coroutine: None,
            returns: ReturnWatch::default(),
            way: Way::default(),
        })
    }

    pub fn begin(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        if self.request.motion == Motion::Over
            && !self.request.reverse
            && let Some(place) = &self.origin.frame.place
        {
            self.coroutine = CoroutineStep::plan(program, self.origin.at, place.line)?;
            if self.coroutine.is_some() {
                return self.run_freely(program);
            }
        }
        if matches!(self.origin.result, ExpectedResult::Typed(_)) && !self.request.reverse && self.origin.frame.is_user
        {
            self.returns = ReturnWatch::plant(program, self.origin.at)?;
        }
        let is_in_callee = self.origin.at.index > 0 && program.inspect().sp(self.top()) < Some(self.origin.sp);
        if is_in_callee && self.request.motion != Motion::Out {
            return self.run_home(program, self.origin.frame.pc, self.origin.sp);
        }
        // GDB 13 reads such a result all the same, from wherever a register points, and if that fails reports no stop.
        if let ExpectedResult::Typed(ty) = &self.origin.result
            && !self.request.reverse
            && program.inspect().is_result_lost(ty)
        {
            let caller = FrameRef { index: self.origin.at.index + 1, ..self.origin.at };
            let pc = program.inspect().raw_frame(caller)?.pc;
            let sp = program.inspect().sp(caller).unwrap_or(0);
            return self.run_home(program, pc, sp);
        }
        self.step_natively(program, self.origin.at)
    }

    fn step_natively(&mut self, program: &mut Halted<'_>, from: FrameRef) -> Result<Progress> {
        if self.request.motion == Motion::Into
            && !self.request.reverse
            && self.origin.frame.is_user
            && let Some(pc) = program.pc(self.thread())
        {
            self.waypoints.add_ways_to_thunks(program, pc)?;
            if self.waypoints.take_look(pc) {
                return self.enter_call(program);
            }
        }
        program.start(from, self.request.motion)?;
        Ok(Progress::Underway)
    }

    fn enter_call(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        self.leave_waypoints();
        self.phase = Phase::Entering;
        self.step_again(program, Motion::InstructionInto)
    }

    /// The thread has made an indirect call of the line, or a jump as for a `switch`.
    fn entered(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Progress> {
        self.phase = Phase::Native;
        if program.inspect().sp(self.top()) >= Some(self.origin.sp)
            && program.inspect().frame(self.top())?.function == self.origin.frame.function
        {
            return self.back_in_frame(program);
        }
        let halt = program.leave_thunk(halt)?;
        program.finish_prologue(&halt)?;
        self.landed(program, None)
    }

    pub fn thread(&self) -> ThreadId {
        self.origin.at.thread
    }

    fn top(&self) -> FrameRef {
        FrameRef::top(self.thread())
    }

    /// Whether the user asked to see wherever it lands.
    pub fn shows_library(&self) -> bool {
        self.request.into_library || self.request.is_by_instruction() || !self.origin.frame.is_user
    }

    /// Takes the step further after a stop that is not reported.
    pub fn advance(&mut self, program: &mut Halted<'_>, halts: &[Halt], leaps: &LeapTraps) -> Result<Progress> {
        if let Some(coroutine) = &mut self.coroutine {
            let arrival = coroutine.advance(program, halts)?;
            return self.follow_coroutine(program, arrival);
        }
        for halt in halts {
            self.returns.notice(program, halt);
        }
        let own = halts.iter().find(|halt| halt.thread == self.thread());
        let progress = match own.and_then(|halt| leaps.leap_at(halt)) {
            Some(Leap::Catch) => self.follow_exception(program)?,
            Some(Leap::LongJump) => self.follow_long_jump(program)?,
            None => None,
        };
        if let Some(progress) = progress {
            return Ok(progress);
        }
        match (self.phase, own) {
            (Phase::Native, Some(halt)) if self.is_at_call_of_line(program, halt) => self.enter_call(program),
            (Phase::Entering, Some(halt @ Halt { reason: Reason::Done { .. }, .. })) => self.entered(program, halt),
            (Phase::Native, Some(halt @ Halt { reason: Reason::Done { returned }, .. })) => {
                self.leave_waypoints();
                if !self.request.is_by_instruction() {
                    let halt = program.leave_thunk(halt)?;
                    program.finish_prologue(&halt)?;
                }
                self.landed(program, returned.clone())
            }
            (Phase::Native | Phase::Entering, _) => {
                self.leave_waypoints();
                self.recover(program)
            }
            (Phase::Looking, Some(halt)) => {
                self.waypoints.add_exits(program, halt.pc)?;
                self.at_waypoint(program, halt.pc)
            }
            (Phase::Free, Some(halt)) => self.at_waypoint(program, halt.pc),
            (Phase::Free | Phase::Looking, None) => self.run_freely(program),
        }
    }

    fn is_at_call_of_line(&mut self, program: &Halted<'_>, halt: &Halt) -> bool {
        // A deeper call of the same function passes these places too.
        matches!(halt.reason, Reason::Hit(_))
            && self.waypoints.take_look(halt.pc)
            && program.inspect().frame_above(self.thread(), self.origin.sp).is_none_or(|caller| caller.index <= 1)
    }

    /// If the exception has left the code that is being stepped, the step ends in the block that catches it.
    fn follow_exception(&mut self, program: &mut Halted<'_>) -> Result<Option<Progress>> {
        let inspector = program.inspect();
        let catcher = FrameRef { index: 1, ..self.top() };
        let Some(sp) = inspector.sp(catcher).filter(|sp| *sp >= self.origin.sp) else { return Ok(None) };
        let pc = inspector.raw_frame(catcher)?.pc;
        let type_name = inspector.exception_at(self.top(), true).map(|exception| exception.type_name);
        program.target.bulletin().note(Note::SteppedIntoCatch(type_name));
        self.request.motion = Motion::Over;
        self.request.count = 1;
        self.origin.frame.place = None;
        Ok(Some(self.run_home(program, pc, sp)?))
    }

    /// If the jump leaves the code that is being stepped, the step ends where it lands.
    fn follow_long_jump(&mut self, program: &mut Halted<'_>) -> Result<Option<Progress>> {
        if !follow_long_jump(program, self.thread())? {
            return Ok(None);
        }
        let sp = program.inspect().sp(self.top());
        if sp < Some(self.origin.sp) || (sp == Some(self.origin.sp) && self.request.motion == Motion::Out) {
            return Ok(None);
        }
        program.target.bulletin().note(Note::SteppedAcrossJump);
        self.request.motion = Motion::Over;
        self.request.count = 1;
        self.leave_waypoints();
        Ok(Some(self.landed(program, None)?))
    }

    fn follow_coroutine(&mut self, program: &mut Halted<'_>, arrival: Arrival) -> Result<Progress> {
        let (Arrival::AtLine(thread) | Arrival::Finished(thread) | Arrival::Destroyed(thread)) = arrival else {
            return self.run_freely(program);
        };
        self.coroutine = None;
        self.origin.at = FrameRef::top(thread);
        let own_frames = match arrival {
            Arrival::Finished(_) => 2,
            Arrival::Destroyed(_) => 1,
            _ => return self.complete(program, None),
        };
        // What is left of it is the compiler's code, so the step ends in the user's function that got it here.
        let inspector = program.inspect();
        let outer = inspector.frames(thread, own_frames, SEARCH_DEPTH)?;
        let Some(user) = outer.iter().find(|frame| frame.is_user && !inspector.is_passing_on(thread, frame)) else {
            return self.complete(program, None);
        };
        self.origin.sp = inspector.sp(FrameRef { thread, index: user.index }).unwrap_or(0);
        self.origin.frame = user.clone();
        self.run_home(program, user.pc, self.origin.sp)
    }

    fn at_waypoint(&mut self, program: &mut Halted<'_>, pc: u64) -> Result<Progress> {
        if self.waypoints.is_user_code(pc) {
            return self.complete(program, None);
        }
        if self.waypoints.take_look(pc) {
            self.phase = Phase::Looking;
            return self.step_again(program, Motion::InstructionInto);
        }
        if self.waypoints.home_at(pc).is_some_and(|sp| program.inspect().sp(self.top()) >= Some(sp)) {
            self.back_in_frame(program)
        } else {
            self.run_freely(program)
        }
    }

    /// The debugger's step was cut short. Finds out where that left the thread.
    fn recover(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        let inspector = program.inspect();
        let motion = self.request.motion;
        let caller = inspector.frame_above(self.thread(), self.origin.sp).map_or(0, |caller| caller.index);
        let home =
            FrameRef { index: if motion == Motion::Out { caller } else { caller.saturating_sub(1) }, ..self.top() };
        if home.index == 0 || inspector.sp(home) == inspector.sp(self.top()) {
            return self.back_in_frame(program);
        }
        let has_entered = home.index == 1
            && matches!(motion, Motion::Into | Motion::InstructionInto)
            && inspector.frame(self.top())?.is_user;
        if has_entered || self.request.reverse {
            return self.landed(program, None);
        }
        let pc = inspector.raw_frame(home)?.pc;
        let sp = inspector.sp(home).unwrap_or(0);
        self.run_home(program, pc, sp)
    }

    /// The thread is in the frame that the step began in, or in its caller.
    fn back_in_frame(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        self.leave_waypoints();
        let now = program.inspect().frame(self.top())?;
        let origin = &self.origin;
        let is_unfinished = if self.request.motion == Motion::Out {
            program.inspect().sp(self.top()) <= Some(origin.sp) && now.function == origin.frame.function
        } else if self.request.is_by_instruction() {
            now.pc == origin.frame.pc
        } else {
            now.place.is_some() && now.place == origin.frame.place
        };
        if is_unfinished { self.step_natively(program, self.top()) } else { self.landed(program, None) }
    }

    /// The step has ended somewhere. If that is library code, it goes on to the user's.
    fn landed(&mut self, program: &mut Halted<'_>, returned: Option<String>) -> Result<Progress> {
        let inspector = program.inspect();
        let motion = self.request.motion;
        // LLDB can end the way out of an inlined call inside a function that this calls.
        let is_deeper = || inspector.sp(self.top()).is_some_and(|sp| sp < self.origin.sp);
        if motion == Motion::Out && !self.request.reverse && is_deeper() && !inspector.frame(self.top())?.is_user {
            let caller = FrameRef { index: 1, ..self.top() };
            let (pc, sp) = (inspector.raw_frame(caller)?.pc, inspector.sp(caller).unwrap_or(0));
            if sp == self.origin.sp {
                return self.run_home(program, pc, sp);
            }
        }
        if self.shows_library() || motion == Motion::Out || inspector.frame(self.top())?.is_user {
            return self.complete(program, returned);
        }
        let Some(user) = inspector.user_frame(self.thread()) else {
            // Past the end of `main` there is nothing to step through.
            let has_left_main = !self.request.reverse && self.origin.frame.name() == "main";
            return if has_left_main { self.run_freely(program) } else { self.complete(program, returned) };
        };
        if inspector.sp(user) == inspector.sp(self.top()) || self.request.reverse {
            return self.step_again(program, motion);
        }
        let library = inspector.frames(self.thread(), 0, user.index)?;
        let pc = inspector.raw_frame(user)?.pc;
        let sp = inspector.sp(user).unwrap_or(0);
        if motion == Motion::Into {
            for frame in library {
                self.waypoints.add_exits(program, frame.pc)?;
            }
        }
        self.run_home(program, pc, sp)
    }

    fn complete(&mut self, program: &mut Halted<'_>, returned: Option<String>) -> Result<Progress> {
        self.leave_waypoints();
        if self.request.count > 1 {
            let rest = Request { count: self.request.count - 1, ..self.request.clone() };
            let way = std::mem::take(&mut self.way);
            *self = Self { way, ..Self::plan(program, rest, self.top())? };
            if let Some(place) = self.origin.frame.place.clone().filter(|_| !self.request.is_by_instruction()) {
                self.way.add(place);
            }
            return self.begin(program);
        }
        if !self.way.first.is_empty() {
            program.target.bulletin().note(Note::Passed(std::mem::take(&mut self.way)));
        }
        let line = std::mem::take(&mut self.returns).line;
        if self.request.motion != Motion::Out || self.request.reverse {
            return Ok(Progress::Complete(Cause::Step));
        }
        let value = match &self.origin.result {
            ExpectedResult::Typed(ty) => program.inspect().returned_value(self.top(), ty),
            ExpectedResult::Unknowable => None,
            ExpectedResult::LeftToDebugger => returned,
        };
        let function = self.origin.frame.name().to_owned();
        Ok(Progress::Complete(Cause::SteppedOut { function, value, line }))
    }

    fn step_again(&self, program: &mut Halted<'_>, motion: Motion) -> Result<Progress> {
        program.start(self.top(), motion)?;
        Ok(Progress::Underway)
    }

    fn run_home(&mut self, program: &mut Halted<'_>, pc: u64, sp: u64) -> Result<Progress> {
        self.waypoints.set_home(program, pc, sp)?;
        self.run_freely(program)
    }

    fn run_freely(&mut self, program: &mut Halted<'_>) -> Result<Progress> {
        self.phase = Phase::Free;
        self.step_again(program, Motion::Continue)
    }

    fn leave_waypoints(&mut self) {
        self.phase = Phase::Native;
        self.waypoints = Waypoints::default();
    }
}
