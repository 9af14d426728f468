//! Matches a frame, as it was unwound, to a scope in the debug info.

use super::inspector::{Inspector, logged};
use crate::model::{Frame, FrameRef, Term, ThreadId, names, parse_address};
use crate::symbols::{Module, Scope};
use crate::values::{FrameScope, FrameState, Reader, interpret};
use std::sync::Arc;
use std::time::Duration;

const LOOK_UP_LIMIT: Duration = Duration::from_secs(2);

impl Inspector<'_> {
    pub fn scope_of(&self, at: FrameRef) -> Option<(Arc<Module>, Scope)> {
        if let Some(scope) = self.statement_scope(at) {
            let pc = self.snapshot().known_pc(at.thread).or_else(|| self.pc(FrameRef::top(at.thread)))?;
            return Some((self.modules().at(pc)?.clone(), scope));
        }
        // At a hit the pc is known, and asking the debugger for the frame would double the cost.
        if at.index == 0
            && let Some(pc) = self.snapshot().known_pc(at.thread)
            && let Some(module) = self.modules().at(pc)
            && let [only] = &module.scopes_at(pc)[..]
        {
            return Some((module.clone(), only.clone()));
        }
        self.scope_in(at.thread, &logged(self.raw_frame(at))?)
    }

    fn statement_scope(&self, at: FrameRef) -> Option<Scope> {
        Some(self.snapshot().shown_statement(at.thread)?.frames.iter().rev().nth(at.index)?.0.clone())
    }

    /// Works a term out in a thread's innermost frame. `None` if it is left to the evaluator.
    pub fn interpret(&self, thread: ThreadId, term: &Term) -> Option<u64> {
        interpret(term, &self.reader(), &StoppedFrame { inspector: *self, at: FrameRef::top(thread) })
    }

    /// What names mean in the frame, if we can read that ourselves.
    pub fn frame_scope<'r>(&'r self, reader: &'r Reader<'r>, at: FrameRef) -> Option<FrameScope<'r>> {
        let state = StoppedFrame { inspector: *self, at };
        // At the end of a recording there is no frame of the user's, and no debugger to look globals up.
        let is_alone = self.snapshot().is_past() && self.snapshot().debugger().is_none();
        if is_alone && !self.frame(at).is_ok_and(|frame| frame.is_user) {
            let (module, scope) = self.main_scope()?;
            let mut globals = FrameScope::new(reader, module, scope, state);
            globals.locals.clear();
            return Some(globals);
        }
        let (module, scope) = self.scope_of(at)?;
        Some(FrameScope::new(reader, module, scope, state))
    }

    /// At its first instruction.
    pub fn main_scope(&self) -> Option<(Arc<Module>, Scope)> {
        let module = self.modules().all().iter().find(|module| module.is_program)?;
        let scopes = module.scopes_at(module.loaded(module.image()?.address_of("main")?));
        Some((module.clone(), scopes.first()?.clone()))
    }

    /// The caller's stack pointer, which tells one call of a function from another.
    pub fn frame_address(&self, at: FrameRef) -> Option<u64> {
        if let Some((module, scope)) = self.scope_of(at)
            && let Some((number, offset)) = module.frame_address_rule(scope.address)
            && let Some(register) = self.platform().dwarf_register(number)
            && let Some(base) = self.register(at, register)
        {
            return Some(base.wrapping_add_signed(offset));
        }
        self.sp(FrameRef { index: at.index + 1, ..at })
    }

    pub(super) fn scope_in(&self, thread: ThreadId, frame: &Frame) -> Option<(Arc<Module>, Scope)> {
        let module = self.modules().at(frame.pc)?;
        if let Some(scope) = self.statement_scope(FrameRef { thread, index: frame.index }) {
            return Some((module.clone(), scope));
        }
        let pc = if self.is_innermost(thread, frame) { frame.pc } else { frame.pc.wrapping_sub(1) };
        let scopes = module.scopes_at(pc);
        let scope = match &scopes[..] {
            [only] => only,
            inlined => matching_scope(inlined, frame)?,
        };
        Some((module.clone(), scope.clone()))
    }

    /// Whether the frame's registers are the thread's own, and its pc no return address.
    fn is_innermost(&self, thread: ThreadId, frame: &Frame) -> bool {
        if let Some(statement) = self.snapshot().shown_statement(thread) {
            return frame.index < statement.frames.len();
        }
        if frame.index == 0 {
            return true;
        }
        self.raw_frame(FrameRef::top(thread)).is_ok_and(|top| top.pc == frame.pc)
            && self.modules().at(frame.pc).is_some_and(|module| module.scopes_at(frame.pc).len() > frame.index)
    }
}

/// Of the calls inlined at one address, the one with the frame's name and line. If two fit, we do not guess.
fn matching_scope<'s>(scopes: &'s [Scope], frame: &Frame) -> Option<&'s Scope> {
    let last_part = |name: &str| name.rsplit("::").next().unwrap_or_default().replace("operator()", "<lambda>");
    let name = last_part(&names::tidy_function(frame.name()));
    let line = frame.place.as_ref().map(|place| place.line);
    // A debugger leaves a name mangled if it is of a newer form than it knows.
    let has_name = |scope: &&Scope| {
        last_part(&scope.name()) == name || scope.linkage_name().is_some_and(|own| own == frame.name())
    };
    let mut fitting: Vec<&Scope> = scopes.iter().filter(has_name).collect();
    if fitting.len() > 1 {
        fitting.retain(|scope| match scope.call_line {
            Some(call_line) => Some(call_line) == line,
            None => frame.index == 0 || scope.unit().row_at(scope.address).map(|row| row.line) == line,
        });
    }
    if let [only] = fitting[..] { Some(only) } else { None }
}

struct StoppedFrame<'a> {
    inspector: Inspector<'a>,
    at: FrameRef,
}

impl FrameState for StoppedFrame<'_> {
    fn register(&self, dwarf_number: u16) -> Option<u64> {
        let Self { inspector, at } = *self;
        let platform = inspector.platform();
        let is_known = platform.is_preserved(dwarf_number)
            || at.index == 0
            || inspector.is_innermost(at.thread, &logged(inspector.raw_frame(at))?);
        if !is_known {
            return None;
        }
        inspector.register(at, platform.dwarf_register(dwarf_number)?)
    }

    fn thread_pointer(&self) -> Option<u64> {
        self.inspector.thread_pointer(self.at.thread)
    }

    fn ask_debugger(&self, expression: &str) -> Option<u64> {
        let debugger = self.inspector.snapshot().debugger()?;
        let answer = debugger.evaluate_passive(self.at, &format!("(unsigned long long){expression}"), LOOK_UP_LIMIT);
        parse_address(&logged(answer)?.text)
    }
}
