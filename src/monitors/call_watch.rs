//! Follows one call of a program that is not recorded, with a trap on each of the user's functions or on each of its
//! own lines. That costs a stop for each, and works wherever a debugger does.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Trap, Verdict};
use crate::inspect::{Inspector, LineWatch};
use crate::model::{
    CallOutcome, Cause, Change, Exception, FrameRef, InvestigationError, Location, Place, Result, ThreadId, Variable,
};
use crate::symbols::Type;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

const MAX_FUNCTIONS: usize = 3000;
const MAX_ENTRIES: usize = 20_000;

pub struct SeenCall {
    pub parent: Option<u32>,
    pub name: String,
    pub place: Option<Place>,
    pub arguments: Vec<Variable>,
    pub outcome: CallOutcome,
    /// Those that were too deep to be kept.
    pub deeper: u64,
}

/// The call that is followed comes first.
#[derive(Default)]
pub struct CallLog {
    pub calls: Vec<SeenCall>,
    pub lines: Vec<(Place, Option<Vec<Change>>)>,
    pub is_optimised: bool,
}

struct RunningCall {
    /// Its own, or its nearest caller's that is kept.
    index: usize,
    is_kept: bool,
    /// The caller's stack pointer.
    frame: u64,
    returns_to: u64,
    body: u64,
    result: Option<Type>,
}

pub struct CallWatch {
    log: Arc<Mutex<CallLog>>,
    thread: ThreadId,
    depth: usize,
    /// By their addresses.
    bodies: HashMap<u64, Trap>,
    lines: HashMap<u64, Trap>,
    returns: HashMap<u64, Trap>,
    throw_and_catch: [Trap; 2],
    running: Vec<RunningCall>,
    thrown: Option<Option<Exception>>,
    variables: Option<LineWatch>,
}

/// The frame of the machine function, outside any call that is inlined at the pc.
fn machine_frame(inspector: &Inspector<'_>, thread: ThreadId, pc: u64) -> FrameRef {
    let is_own =
        |index: &usize| inspector.scope_of(FrameRef { thread, index: *index }).is_some_and(|own| !own.1.is_inlined());
    let inlined = inspector.modules().at(pc).map_or(0, |module| module.scopes_at(pc).len());
    FrameRef { thread, index: (0..inlined).find(is_own).unwrap_or(0) }
}

impl CallWatch {
    /// From where the call in frame `at` is now. With no `depth`, it follows that call's lines.
    pub fn begin(
        program: &mut Halted<'_>,
        at: FrameRef,
        depth: Option<usize>,
        log: Arc<Mutex<CallLog>>,
    ) -> Result<Self> {
        let inspector = program.inspect();
        let (module, scope) =
            inspector.scope_of(at).filter(|own| !own.1.is_inlined()).ok_or(InvestigationError::NotYourFunction)?;
        let pc = module.loaded(scope.address);
        let (mut bodies, mut lines, mut variables) = (Vec::new(), Vec::new(), None);
        if depth.is_some() {
            bodies = inspector
                .modules()
                .bodies_of_own_functions(MAX_FUNCTIONS)
                .ok_or(InvestigationError::TooManyFunctions(MAX_FUNCTIONS))?;
        } else {
            lines = module.line_starts_of_function_at(pc, false);
            let source = scope.declared_at().and_then(|place| inspector.source(&place.file));
            let all: Vec<&str> = source.iter().flat_map(|file| file.lines()).collect();
            variables = Some(LineWatch::new(
                scope.rows().filter_map(|row| all.get((row.line as usize).checked_sub(1)?).copied()),
            ));
        }
        let mut plant = |addresses: Vec<u64>| -> Result<HashMap<u64, Trap>> {
            addresses
                .into_iter()
                .map(|address| Ok((address, program.target.plant(Location::Address(address))?)))
                .collect()
        };
        let (bodies, lines) = (plant(bodies)?, plant(lines)?);
        let throw_and_catch =
            [program.target.plant(Location::Throw(None))?, program.target.plant(Location::Catch(None))?];
        let mut watch = Self {
            log,
            thread: at.thread,
            depth: depth.unwrap_or(0),
            bodies,
            lines,
            returns: HashMap::new(),
            throw_and_catch,
            running: Vec::new(),
            thrown: None,
            variables,
        };
        watch.enter(program, at, pc)?;
        watch.come_to_line(&program.inspect(), at);
        Ok(watch)
    }

    fn enter(&mut self, program: &mut Halted<'_>, at: FrameRef, body: u64) -> Result<()> {
        let inspector = program.inspect();
        let (Some((module, scope)), Some(frame)) = (inspector.scope_of(at), inspector.frame_address(at)) else {
            return Ok(());
        };
        // A loop can lead back to the start of the body.
        if self.running.last().is_some_and(|last| (last.frame, last.body) == (frame, body) && self.thrown.is_none()) {
            return Ok(());
        }
        let had_call = !self.running.is_empty();
        self.unwind_to(frame, None, &inspector);
        if had_call && self.running.is_empty() {
            return Ok(());
        }
        let caller = inspector.frame_above(at.thread, inspector.sp(at).unwrap_or(0));
        let returns_to = caller.and_then(|caller| inspector.raw_frame(caller).ok()).map_or(0, |caller| caller.pc);
        let mut log = self.log.lock();
        let parent = self.running.last().map(|caller| caller.index);
        let is_kept = self.running.len() <= self.depth;
        log.is_optimised |= scope.is_optimised();
        if is_kept {
            log.calls.push(SeenCall {
                parent: parent.map(|index| index as u32),
                name: inspector.frame(at)?.name().to_owned(),
                place: scope.declared_at().map(|place| inspector.relocated(&place)),
                arguments: inspector.arguments_of_call(at),
                outcome: CallOutcome::Unfinished,
                deeper: 0,
            });
        }
        let index = if is_kept { log.calls.len() - 1 } else { parent.unwrap_or(0) };
        log.calls[index].deeper += u64::from(!is_kept);
        self.running.push(RunningCall { index, is_kept, frame, returns_to, body, result: module.usual_result(&scope) });
        if returns_to != 0 && !self.returns.contains_key(&returns_to) {
            self.returns.insert(returns_to, program.target.plant(Location::Address(returns_to))?);
        }
        Ok(())
    }

    /// Ends the calls whose frames are gone once the stack pointer is `sp`. Those that return to `pc` have returned.
    fn unwind_to(&mut self, sp: u64, pc: Option<u64>, inspector: &Inspector<'_>) {
        while let Some(call) = self.running.pop_if(|call| call.frame <= sp) {
            let has_returned = Some(call.returns_to) == pc;
            let mut log = self.log.lock();
            if call.is_kept {
                log.calls[call.index].outcome = match (&self.thrown, call.result) {
                    (_, result) if has_returned => CallOutcome::Returned(
                        result.and_then(|ty| inspector.returned_value(FrameRef::top(self.thread), &ty)),
                    ),
                    (Some(exception), _) => CallOutcome::Threw(exception.clone()),
                    (None, _) if log.is_optimised => CallOutcome::Returned(None),
                    (None, _) => CallOutcome::Jumped,
                };
            }
            if let (Some(variables), Some((_, changes)), true) =
                (&mut self.variables, log.lines.last_mut(), has_returned)
            {
                *changes = Some(variables.changes_at_end(inspector));
            }
        }
    }

    fn come_to_line(&mut self, inspector: &Inspector<'_>, at: FrameRef) {
        let (Some(variables), Some(place)) =
            (&mut self.variables, inspector.frame(at).ok().and_then(|frame| frame.place))
        else {
            return;
        };
        let lines = &mut self.log.lock().lines;
        if lines.last().is_some_and(|(last, _)| *last == place) {
            return;
        }
        let changes = variables.changes(inspector, at);
        if let Some((_, earlier)) = lines.last_mut() {
            *earlier = Some(changes);
        }
        lines.push((place, None));
    }
}

impl Monitor for CallWatch {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if halt.thread != self.thread || self.running.is_empty() {
            return Ok(Verdict::GoOn);
        }
        let is_hit = |traps: &HashMap<u64, Trap>| traps.get(&halt.pc).is_some_and(|trap| trap.is_hit(halt));
        let (is_return, is_line, is_body) = (is_hit(&self.returns), is_hit(&self.lines), is_hit(&self.bodies));
        let inspector = program.inspect();
        let top = FrameRef::top(halt.thread);
        if self.throw_and_catch[0].is_hit(halt) {
            self.thrown = Some(inspector.exception_at(top, false));
        }
        if self.throw_and_catch[1].is_hit(halt) {
            self.thrown.get_or_insert_with(|| inspector.exception_at(top, true));
            self.unwind_to(inspector.sp(FrameRef { index: 1, ..top }).unwrap_or(0), None, &inspector);
            self.thrown = None;
        }
        if is_return {
            self.unwind_to(inspector.sp(top).unwrap_or(0), Some(halt.pc), &inspector);
        }
        let at = if is_line || is_body { machine_frame(&inspector, halt.thread, halt.pc) } else { top };
        if is_line && inspector.frame_address(at) == self.running.first().map(|call| call.frame) {
            self.come_to_line(&inspector, at);
        }
        if is_body && !self.running.is_empty() {
            self.enter(program, at, halt.pc)?;
        }
        let log = self.log.lock();
        // Past the end of `main` there is nothing to stop for.
        let is_over = self.running.is_empty() && log.calls[0].name != "main";
        let is_full = !self.running.is_empty() && log.calls.len() + log.lines.len() >= MAX_ENTRIES;
        Ok(if is_over || is_full { Verdict::Stop(Cause::CallFollowed { is_over }.into()) } else { Verdict::GoOn })
    }

    fn on_pause(&mut self, _program: &mut Halted<'_>) -> Result<()> {
        self.running.clear();
        Ok(())
    }
}
