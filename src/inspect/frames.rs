//! A thread's frames: their names and lines, and which are the user's own.

use super::inspector::{Inspector, logged};
use crate::frameworks;
use crate::model::{Frame, FrameRef, Location, Result, Thread, ThreadId, names};
use crate::platform::System;
use crate::symbols::is_library_source;
use std::collections::BTreeSet;

/// How far down a stack the user's code is looked for.
pub const SEARCH_DEPTH: usize = 400;
/// How far down a stack an address is looked for.
const MAX_DEPTH: usize = (1 << 17) - 1;

impl Inspector<'_> {
    /// Frames with our own names and verdicts. The C library's start-up code below `main` is left out.
    pub fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let unwound = self.snapshot().frames(thread, start, count)?;
        let mut frames: Vec<Frame> = unwound.into_iter().map(|frame| self.enriched(thread, frame)).collect();
        if let Some(main) = frames.windows(2).position(|pair| pair[0].name() == "main" && is_start_up(&pair[1])) {
            frames.truncate(main + 1);
        }
        Ok(frames)
    }

    pub fn frame(&self, at: FrameRef) -> Result<Frame> {
        Ok(self.enriched(at.thread, self.raw_frame(at)?))
    }

    /// The frames at a watchpoint's hit. The processor stops after the write, which may be on the next line already,
    /// so the innermost frame gets the line of the instruction before.
    pub fn frames_after_write(&self, thread: ThreadId, count: usize) -> Vec<Frame> {
        let mut frames = logged(self.frames(thread, 0, count)).unwrap_or_default();
        if let Some(top) = frames.first_mut()
            && top.is_user
            && !self.snapshot().is_reversing()
            && let Some(module) = self.modules().at(top.pc)
            && let Some(before) = module.place_at(top.pc.wrapping_sub(1))
            && !is_library_source(&before.file)
        {
            top.place = Some(self.relocated(&before));
        }
        frames
    }

    fn enriched(&self, thread: ThreadId, frame: Frame) -> Frame {
        self.snapshot().described(thread, frame, &|frame| self.describe(thread, frame))
    }

    fn describe(&self, thread: ThreadId, mut frame: Frame) -> Frame {
        frame.function = self.function_name(thread, &frame);
        let module = self.modules().at(frame.pc);
        let is_system = module.is_some_and(|module| module.is_system);
        if let Some(module) = module {
            frame.module = Some(module.path.clone());
        }
        // The debugger may lack what we have, as GDB does a DLL's PDB.
        if frame.place.as_ref().is_none_or(|place| place.line == 0) {
            frame.place = match module {
                Some(module) if !is_system => module.place_at(address_in_call(&frame)),
                _ => None,
            };
        }
        // Where LLDB 14 hides an inlined call that has yet to begin, it gives the caller that call's line.
        if frame.index == 0
            && !is_system
            && frame.place.as_ref().is_some_and(|place| is_library_source(&place.file))
            && let Some((module, scope)) = self.scope_in(thread, &frame)
            && scope.call_line.is_some()
            && let Some(own) = module.place_in(&scope, frame.pc).filter(|own| !is_library_source(&own.file))
        {
            frame.place = Some(own);
        }
        let is_library_function =
            frame.name().starts_with("std::") || frame.name().starts_with("__clang_call_terminate");
        frame.is_user = false;
        if let Some(place) = &frame.place
            && !is_system
            && !is_library_function
            && !is_library_source(&place.file)
        {
            frame.place = Some(self.relocated(place));
            frame.is_user = true;
        }
        frame
    }

    /// From our own reading of the debug info, or else from the debugger, or else from the symbols.
    fn function_name(&self, thread: ThreadId, frame: &Frame) -> Option<String> {
        let module = self.modules().at(frame.pc);
        if module.is_some_and(|module| !module.is_system)
            && let Some((_, scope)) = self.scope_in(thread, frame)
        {
            return Some(self.sources().function_title(&scope));
        }
        // GDB takes a function that has no symbol there for a part of the one before it.
        let is_unsized =
            self.platform().system() == Some(System::Windows) && module.is_some_and(|module| !module.is_system);
        match frame.function.as_ref().filter(|_| !is_unsized || frame.place.is_some()) {
            Some(name) if name.starts_with('<') => Some(name.clone()),
            Some(name) => Some(names::tidy_function(name)),
            None => Some(module?.symbol_at(address_in_call(frame))?.name()),
        }
    }

    /// Whether the compiler has written the frame's function, as it does a copy constructor.
    pub fn is_generated(&self, thread: ThreadId, frame: &Frame) -> bool {
        self.scope_in(thread, frame).is_some_and(|(_, scope)| scope.is_generated())
    }

    /// What the frames' registers hold, among those that a call leaves as they were.
    pub fn kept_numbers(&self, thread: ThreadId, frames: &[Frame]) -> BTreeSet<u64> {
        let mut numbers = BTreeSet::new();
        for frame in frames {
            for register in self.platform().preserved_registers() {
                numbers.extend(self.register(FrameRef { thread, index: frame.index }, register));
            }
        }
        numbers
    }

    /// Windows stops a program by starting such a thread in it.
    pub fn is_break_in(&self, thread: ThreadId) -> bool {
        let has_its_frame = || {
            let frames = logged(self.frames(thread, 0, 2)).unwrap_or_default();
            frames.iter().any(|frame| frame.name().ends_with("DbgUiRemoteBreakin"))
        };
        self.platform().system() == Some(System::Windows) && has_its_frame()
    }

    pub fn threads(&self) -> Result<Vec<Thread>> {
        let mut threads = self.snapshot().threads()?;
        while threads.len() > 1 && threads.last().is_some_and(|newest| self.is_break_in(newest.id)) {
            threads.pop();
        }
        Ok(threads)
    }

    /// The innermost frame of the user's own code.
    pub fn user_frame(&self, thread: ThreadId) -> Option<FrameRef> {
        // It is usually near the top, and unwinding is slow.
        for batch in [0..1, 1..16, 16..64, 64..SEARCH_DEPTH] {
            let frames = logged(self.frames(thread, batch.start, batch.len())).unwrap_or_default();
            if let Some(frame) = frames.iter().find(|frame| frame.is_user) {
                return Some(FrameRef { thread, index: frame.index });
            }
        }
        None
    }

    /// The innermost frame whose stack pointer is above `address`: the caller of the frame that holds it.
    pub fn frame_above(&self, thread: ThreadId, address: u64) -> Option<FrameRef> {
        let is_above_or_missing = |index| self.sp(FrameRef { thread, index }).is_none_or(|sp| sp > address);
        let mut high = 0;
        while !is_above_or_missing(high) {
            if high >= MAX_DEPTH {
                return None;
            }
            high = high * 2 + 1;
        }
        let mut low = 0;
        while low < high {
            let middle = (low + high) / 2;
            if is_above_or_missing(middle) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        let found = FrameRef { thread, index: high };
        self.sp(found).is_some().then_some(found)
    }

    /// The caller of the function that has `address` in its stack frame.
    pub fn caller_of_holder(&self, thread: ThreadId, address: u64) -> Option<FrameRef> {
        let sp = self.sp(FrameRef::top(thread))?;
        if address < sp.saturating_sub(self.platform().red_zone()) {
            return None;
        }
        self.frame_above(thread, address.max(sp))
    }

    /// The frame that a breakpoint at `location` was meant for. Where other calls are inlined at its address, that need
    /// not be the innermost.
    pub fn frame_of_hit(&self, thread: ThreadId, pc: u64, location: Option<&Location>) -> FrameRef {
        if let Some(Location::Line { file, line }) = location
            && let Some(module) = self.modules().at(pc).filter(|module| !module.is_system)
            && let Some(statement) = module.statement_at(pc, file.as_ref(), *line)
        {
            self.snapshot().show_statement(thread, statement);
            return FrameRef::top(thread);
        }
        let scopes = match self.modules().at(pc) {
            Some(module) if !module.is_system => module.scopes_at(pc).len(),
            _ => 0,
        };
        if scopes > 1 {
            let frames = logged(self.frames(thread, 0, scopes)).unwrap_or_default();
            let mut inlined = frames.iter().take_while(|frame| frame.pc == pc);
            if let Some(frame) = inlined.find(|frame| is_at(frame, location)) {
                return self.owner_of_line(FrameRef { thread, index: frame.index }, frame, scopes);
            }
        }
        FrameRef::top(thread)
    }

    /// The optimiser can mark a caller's line in the midst of code that was inlined there, and GDB then gives that line
    /// to the callee. It belongs to whichever function was declared last before it.
    fn owner_of_line(&self, at: FrameRef, frame: &Frame, inlined: usize) -> FrameRef {
        let Some(place) = &frame.place else { return at };
        let declared_before = |index| {
            let declared = self.scope_of(FrameRef { index, ..at })?.1.declared_at()?;
            let is_before = declared.file.file_name() == place.file.file_name() && declared.line <= place.line;
            if is_before { Some(declared.line) } else { None }
        };
        let mut owner = at.index;
        for index in at.index + 1..inlined {
            if declared_before(owner).is_some() && declared_before(index) > declared_before(owner) {
                owner = index;
            }
        }
        FrameRef { index: owner, ..at }
    }
}

/// A caller's pc is a return address, which may belong to the next line or function.
fn address_in_call(frame: &Frame) -> u64 {
    if frame.index == 0 { frame.pc } else { frame.pc.wrapping_sub(1) }
}

fn is_start_up(frame: &Frame) -> bool {
    const STARTERS: [&str; 4] = ["__libc_start", "__tmainCRTStartup", "invoke_main", "start"];
    !frame.is_user && (STARTERS.iter().any(|start| frame.name().starts_with(start)) || frame.function.is_none())
}

fn is_at(frame: &Frame, location: Option<&Location>) -> bool {
    match location {
        Some(Location::Function { name, .. }) if frameworks::is_body(name) => frameworks::is_body(frame.name()),
        Some(Location::Function { name, .. }) => frame.name().ends_with(&names::tidy_function(name)),
        Some(Location::Line { file, line }) => {
            frame.place.as_ref().is_some_and(|place| place.line == *line && place.file.ends_with(file))
        }
        _ => true,
    }
}
