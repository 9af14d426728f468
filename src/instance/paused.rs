//! Looking at a program that stands still: its threads, frames, registers and source.

use super::Session;
use crate::model::*;
use crate::symbols::source::SourceFile;
use crate::symbols::{Module, Modules, REGISTERS, Scope, THREAD_POINTER, Type, is_library_source};
use crate::values::{FrameScope, Memory, Reader};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// How far down a stack the user's code is looked for.
const SEARCH_DEPTH: usize = 400;
/// Frames are fetched this many at a time, which costs about the same as one.
const FRAME_BATCH: usize = 4;
/// The registers that a call leaves as they were, by DWARF number.
const PRESERVED: [u16; 8] = [3, 6, 7, 12, 13, 14, 15, 16];

/// Proof that the program stands still. All inspection goes through it.
#[derive(Clone, Copy)]
pub struct Paused<'a> {
    pub session: &'a Session,
}

/// What has been asked of the debugger at this stop.
#[derive(Default)]
pub struct StopCache {
    /// Each thread's frames from the top, and whether those are all.
    stacks: HashMap<ThreadId, (Vec<Frame>, bool)>,
    registers: HashMap<(FrameRef, &'static str), Option<u64>>,
}

impl StopCache {
    pub(super) fn note_pc(&mut self, thread: ThreadId, pc: u64) {
        self.registers.extend((pc != 0).then_some(((FrameRef::top(thread), "pc"), Some(pc))));
    }
}

impl Session {
    /// Fails unless the program is paused, or is being held by [`Session::halted`].
    pub fn paused(&self) -> Result<Paused<'_>> {
        match self.shared.state() {
            State::Paused => Ok(self.inspect()),
            State::Running if self.is_halted => Ok(self.inspect()),
            state => refuse!("the program is not paused; its state is {}", state.name()),
        }
    }

    pub(super) fn inspect(&self) -> Paused<'_> {
        Paused { session: self }
    }

    pub fn source(&self, file: &Path) -> Option<Arc<SourceFile>> {
        let program =
            self.executable.as_ref().map(|(_, image)| image).or(self.program.as_ref().map(|program| &program.image));
        self.shared.registry.sources.read(file, program.map(|image| image.path.as_path()))
    }

    /// The place with the path that its file has now.
    pub fn relocated(&self, place: &Place) -> Place {
        let found =
            self.shared.registry.sources.find(&place.file, self.program.as_ref().map(|program| program.path.as_path()));
        Place {
            file: found
                .filter(|_| !is_library_source(&place.file))
                .unwrap_or_else(|| crate::symbols::source::normalize(&place.file)),
            line: place.line,
        }
    }
}

impl Memory for Paused<'_> {
    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        match &self.session.memory {
            Some(memory) => memory.read(address, length),
            None => self.session.backend().and_then(|backend| backend.read_memory(address, length)).unwrap_or_default(),
        }
    }

    fn format(&self, ty: &Type, address: u64) -> Option<String> {
        let name = ty.record().map_or(ty.name(), |record| &record.raw_name);
        let may_have_formatter = name.starts_with("std::")
            || self.session.used_raw_commands
            || self.session.shared.registry.config.init_file.is_some();
        if ty.record().is_none() {
            let value = self.session.backend().ok()?.evaluate(
                Some(self.session.focus),
                &format!("*({name}*){address:#x}"),
                std::time::Duration::from_secs(2),
            );
            return Some(value.ok()?.text);
        }
        if !may_have_formatter || self.session.unformatted.borrow().contains(name) {
            return None;
        }
        let formatted = self.session.backend().ok()?.format_object(name, address);
        self.session.unformatted.borrow_mut().extend(formatted.is_none().then(|| name.to_owned()));
        formatted
    }
}

impl Paused<'_> {
    pub fn modules(&self) -> &Modules {
        &self.session.modules
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, self.modules())
    }

    pub fn threads(&self) -> Result<Vec<Thread>> {
        self.session.backend()?.threads()
    }

    /// As the debugger gives them, also below `main`.
    fn raw_frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let (known, is_whole) = self
            .session
            .cache
            .borrow()
            .stacks
            .get(&thread)
            .map_or((0, false), |(frames, is_whole)| (frames.len(), *is_whole));
        let end = start.saturating_add(count);
        if start > known + SEARCH_DEPTH && !is_whole {
            return self.session.backend()?.frames(thread, start, count);
        }
        if end > known && !is_whole {
            let wanted = (end - known).max(FRAME_BATCH);
            let fetched = self.session.backend()?.frames(thread, known, wanted)?;
            let mut cache = self.session.cache.borrow_mut();
            let (frames, is_whole) = cache.stacks.entry(thread).or_default();
            *is_whole = fetched.len() < wanted;
            frames.extend(fetched);
        }
        Ok(self
            .session
            .cache
            .borrow()
            .stacks
            .get(&thread)
            .into_iter()
            .flat_map(|(frames, _)| frames)
            .skip(start)
            .take(count)
            .cloned()
            .collect())
    }

    pub(super) fn raw_frame(&self, at: FrameRef) -> Result<Frame> {
        self.raw_frames(at.thread, at.index, 1)?
            .pop()
            .context(format!("thread {} has no frame {}; debug_backtrace lists them", at.thread, at.index))
    }

    /// Frames with our own names and verdicts. The C library's start-up code below `main` is left out.
    pub fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let mut frames: Vec<Frame> =
            self.raw_frames(thread, start, count)?.into_iter().map(|frame| self.enriched(thread, frame)).collect();
        let is_start_up =
            |frame: &Frame| !frame.is_user && (frame.name().starts_with("__libc_start") || frame.function.is_none());
        if let Some(main) = frames.windows(2).position(|pair| pair[0].name() == "main" && is_start_up(&pair[1])) {
            frames.truncate(main + 1);
        }
        Ok(frames)
    }

    /// The frames at a watchpoint's hit. The processor stops after the write, which may be on the next line already,
    /// so the innermost frame gets the line of the instruction before.
    pub fn frames_after_write(&self, thread: ThreadId, count: usize) -> Vec<Frame> {
        let mut frames = self.frames(thread, 0, count).unwrap_or_default();
        if let Some(top) = frames.first_mut().filter(|top| top.is_user && !self.session.reversing) {
            let before = self
                .modules()
                .at(top.pc)
                .and_then(|module| module.place_at(top.pc - 1))
                .filter(|place| !is_library_source(&place.file));
            top.place = before.map(|place| self.session.relocated(&place)).or(top.place.take());
        }
        frames
    }

    pub fn frame(&self, at: FrameRef) -> Result<Frame> {
        Ok(self.enriched(at.thread, self.raw_frame(at)?))
    }

    fn enriched(&self, thread: ThreadId, mut frame: Frame) -> Frame {
        let module = self.modules().at(frame.pc);
        let own_name = module
            .filter(|module| !module.is_system)
            .and_then(|_| self.scope_in(thread, &frame))
            .map(|(_, scope)| scope.name());
        let by_symbol = || Some(module?.symbol_at(frame.pc.wrapping_sub(u64::from(frame.index > 0)))?.name());
        frame.function = own_name
            .or_else(|| {
                frame
                    .function
                    .as_deref()
                    .map(|name| if name.starts_with('<') { name.to_owned() } else { names::tidy_function(name) })
            })
            .or_else(by_symbol);
        frame.module = module.map(|module| module.path.clone()).or(frame.module);
        let own_place =
            || module.filter(|module| !module.is_system)?.place_at(frame.pc.wrapping_sub(u64::from(frame.index > 0)));
        frame.place = frame.place.and_then(|place| if place.line == 0 { own_place() } else { Some(place) });
        let is_own = module.is_none_or(|module| !module.is_system)
            && frame.place.as_ref().is_some_and(|place| !is_library_source(&place.file));
        frame.is_user =
            is_own && !frame.name().starts_with("std::") && !frame.name().starts_with("__clang_call_terminate");
        frame.place = frame.place.map(|place| if frame.is_user { self.session.relocated(&place) } else { place });
        frame
    }

    /// The innermost frame of the user's own code.
    pub fn user_frame(&self, thread: ThreadId) -> Option<FrameRef> {
        let found = [(0, 1), (1, 15), (16, 48), (64, SEARCH_DEPTH - 64)]
            .into_iter()
            .find_map(|(start, count)| self.frames(thread, start, count).ok()?.into_iter().find(|frame| frame.is_user));
        found.map(|frame| FrameRef { thread, index: frame.index })
    }

    /// The innermost frame whose stack pointer is above `address`: the caller of the frame that holds it.
    pub fn frame_above(&self, thread: ThreadId, address: u64) -> Option<FrameRef> {
        let sp = |index| self.sp(FrameRef { thread, index });
        let is_beyond = |index: usize| sp(index).is_none_or(|sp| sp > address);
        let (mut low, mut high) = (0, (0..18).map(|power| (1 << power) - 1).find(|index| is_beyond(*index))?);
        while low < high {
            let middle = (low + high) / 2;
            if is_beyond(middle) { high = middle } else { low = middle + 1 }
        }
        sp(high).map(|_| FrameRef { thread, index: high })
    }

    /// The caller of the function that has `address` in its stack frame.
    pub fn caller_of_holder(&self, thread: ThreadId, address: u64) -> Option<FrameRef> {
        // A function that calls nothing keeps its locals up to this far below the stack pointer.
        const RED_ZONE: u64 = 128;
        let sp = self.sp(FrameRef::top(thread)).filter(|sp| address >= sp.saturating_sub(RED_ZONE))?;
        self.frame_above(thread, address.max(sp))
    }

    pub fn register(&self, frame: FrameRef, name: &'static str) -> Option<u64> {
        if let Some(known) = self.session.cache.borrow().registers.get(&(frame, name)) {
            return *known;
        }
        // Unoptimised code needs only the first pair.
        let names = match name {
            "rbp" | "rsp" => &REGISTERS[6..8],
            _ if REGISTERS[..17].contains(&name) => &REGISTERS[..17],
            _ => std::slice::from_ref(&name),
        };
        let values = self.session.backend().ok()?.registers(frame, names).unwrap_or_else(|_| vec![None; names.len()]);
        let mut cache = self.session.cache.borrow_mut();
        cache.registers.extend(names.iter().map(|name| (frame, *name)).zip(values));
        *cache.registers.get(&(frame, name))?
    }

    /// Where a thread's control block is, with its thread-locals just below.
    pub fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        const ROBUST_LIST_OFFSET: u64 = 0x2e0;
        // LLDB 14 does not show the register.
        self.register(FrameRef::top(thread), "fs_base").or_else(|| {
            let os_id = self.threads().ok()?.into_iter().find(|own| own.id == thread)?.os_id?;
            if let Some(core) = &self.session.core {
                return core.thread_pointers.get(&os_id).copied();
            }
            self.session.shared.status().local_pid()?;
            // glibc keeps that list in the block, whose first word points to itself.
            let pointer = crate::os::robust_list(os_id)?.checked_sub(ROBUST_LIST_OFFSET)?;
            (self.reader().word(pointer).ok()? == pointer).then_some(pointer)
        })
    }

    pub fn sp(&self, frame: FrameRef) -> Option<u64> {
        self.register(frame, if self.is_readable() { "rsp" } else { "sp" })
    }

    /// Whether this is a program whose values and code we read ourselves.
    pub fn is_readable(&self) -> bool {
        self.session.executable.as_ref().is_some_and(|(_, image)| image.is_x86_64_elf())
    }

    /// Whether the frame's registers are the thread's own, and its pc no return address.
    fn is_innermost(&self, thread: ThreadId, frame: &Frame) -> bool {
        let inlined = |module: &Arc<Module>| module.scopes_at(frame.pc).len();
        frame.index == 0
            || (self.raw_frame(FrameRef::top(thread)).is_ok_and(|top| top.pc == frame.pc)
                && self.modules().at(frame.pc).map_or(0, inlined) > frame.index)
    }

    fn scope_in(&self, thread: ThreadId, frame: &Frame) -> Option<(Arc<Module>, Scope)> {
        let module = self.modules().at(frame.pc)?;
        let scopes = module.scopes_at(frame.pc.wrapping_sub(u64::from(!self.is_innermost(thread, frame))));
        if let [only] = &scopes[..] {
            return Some((module.clone(), only.clone()));
        }
        // Of the calls inlined here, it is the one with the debugger's name and line. If two fit, we do not guess.
        let last_part = |name: &str| name.rsplit("::").next().unwrap_or_default().replace("operator()", "<lambda>");
        let name = last_part(&names::tidy_function(frame.name()));
        let mut fitting: Vec<&Scope> = scopes.iter().filter(|scope| last_part(&scope.name()) == name).collect();
        if fitting.len() > 1 {
            fitting.retain(|scope| {
                scope.call_line.map_or(
                    frame.index == 0
                        || scope.unit().row_at(scope.address).map(|row| row.line)
                            == frame.place.as_ref().map(|place| place.line),
                    |line| Some(line) == frame.place.as_ref().map(|place| place.line),
                )
            });
        }
        if let [only] = fitting[..] { Some((module.clone(), only.clone())) } else { None }
    }

    pub(super) fn scope_of(&self, at: FrameRef) -> Option<(Arc<Module>, Scope)> {
        // At a hit the pc is known, and asking the debugger for the frame would double the cost.
        let pc = self.session.cache.borrow().registers.get(&(at, "pc")).copied().flatten();
        let known = pc.and_then(|pc| {
            self.modules()
                .at(pc)
                .filter(|module| module.scopes_at(pc).len() == 1)
                .map(|_| Frame { pc, ..Frame::default() })
        });
        self.scope_in(at.thread, &known.filter(|_| at.index == 0).or_else(|| self.raw_frame(at).ok())?)
    }

    /// What names mean in the frame, if we can read that ourselves.
    pub fn frame_scope<'r>(&'r self, reader: &'r Reader<'r>, at: FrameRef) -> Option<FrameScope<'r>> {
        let (module, scope) = self.scope_of(at)?;
        let register = move |number: u16| {
            if number == THREAD_POINTER {
                return self.thread_pointer(at.thread);
            }
            let is_known =
                PRESERVED.contains(&number) || at.index == 0 || self.is_innermost(at.thread, &self.raw_frame(at).ok()?);
            self.register(at, REGISTERS.get(usize::from(number)).filter(|_| is_known)?)
        };
        let debugger = move |text: &str| {
            parse_address(
                &self
                    .session
                    .backend()
                    .ok()?
                    .evaluate(Some(at), &format!("(unsigned long long){text}"), std::time::Duration::from_secs(2))
                    .ok()?
                    .text,
            )
        };
        Some(FrameScope::new(reader, module, scope, register).with_debugger(debugger))
    }

    /// The caller's stack pointer, which tells one call of a function from another.
    pub fn frame_address(&self, at: FrameRef) -> Option<u64> {
        let own = || {
            let (module, scope) = self.scope_of(at)?;
            let (register, offset) = module.frame_address_rule(scope.address)?;
            Some(self.register(at, REGISTERS.get(usize::from(register))?)?.wrapping_add_signed(offset))
        };
        own().or_else(|| self.sp(FrameRef { index: at.index + 1, ..at }))
    }

    /// The exception at the first instruction of `__cxa_throw`, or of `__cxa_begin_catch`.
    pub fn exception_at(&self, top: FrameRef, caught: bool) -> Option<Exception> {
        let first = self.register(top, "rdi").filter(|_| self.is_readable())?;
        if caught {
            self.reader().caught_exception(first)
        } else {
            self.reader().thrown_exception(first, self.register(top, "rsi")?)
        }
    }

    /// The frame that a breakpoint was meant for. Where other calls are inlined at its address, that need not be the
    /// innermost.
    pub(super) fn frame_of_hit(&self, thread: ThreadId, pc: u64, target: &super::Target) -> FrameRef {
        let inlined =
            self.modules().at(pc).filter(|module| !module.is_system).map_or(0, |module| module.scopes_at(pc).len());
        let is_meant = |frame: &Frame| match target {
            super::Target::Code(Location::Function { name, .. }) => frame.name().ends_with(&names::tidy_function(name)),
            super::Target::Code(Location::Line { file, line }) => {
                frame.place.as_ref().is_some_and(|place| place.line == *line && place.file.ends_with(file))
            }
            _ => true,
        };
        let frames = if inlined > 1 { self.frames(thread, 0, inlined).unwrap_or_default() } else { Vec::new() };
        FrameRef {
            thread,
            index: frames
                .iter()
                .take_while(|frame| frame.pc == pc)
                .find(|frame| is_meant(frame))
                .map_or(0, |frame| frame.index),
        }
    }

    /// The frame to select at a stop: the user's own, unless they asked for the place where it stopped.
    pub(super) fn frame_to_show(&self, stop: &mut Stop, wants_library: bool) -> FrameRef {
        let top = FrameRef::top(stop.thread);
        let is_asked_for = match stop.cause {
            Cause::Breakpoint { .. } | Cause::ConditionFailed { .. } | Cause::Reached | Cause::TraceEnded { .. } => {
                self.frame(top).is_ok_and(|frame| frame.place.is_some())
            }
            Cause::Step | Cause::SteppedOut { .. } => wants_library,
            _ => false,
        };
        if is_asked_for {
            let hit = if let Cause::Breakpoint { id, .. } | Cause::ConditionFailed { id, .. } = stop.cause {
                self.session.breakpoint(id)
            } else {
                None
            };
            return hit
                .zip(self.raw_frame(top).ok())
                .map_or(top, |(hit, frame)| self.frame_of_hit(top.thread, frame.pc, &hit.spec.target));
        }
        // Which thread takes our signal is chance, so the one that the user was looking at is kept.
        let earlier = Some(self.session.focus.thread)
            .filter(|thread| *thread != 0 && matches!(stop.cause, Cause::Interrupted | Cause::Deadlock))
            .and_then(|thread| self.user_frame(thread));
        let shown = earlier.or_else(|| self.user_frame(stop.thread)).unwrap_or(top);
        stop.thread = shown.thread;
        shown
    }

    /// A stop in a few words, for a notice.
    pub(super) fn summary(&self, stop: &Stop) -> String {
        let what = match &stop.cause {
            Cause::Breakpoint { id, .. } | Cause::ConditionFailed { id, .. } | Cause::Exception { id, .. } => {
                format!("breakpoint {id}")
            }
            Cause::Watch { id, .. } => format!("watchpoint {id}"),
            Cause::Signal { name, .. } => name.clone(),
            Cause::Sanitizer => "sanitizer report".into(),
            Cause::Deadlock => "deadlock".into(),
            _ => "paused".into(),
        };
        let frame = self.frame(self.session.focus).unwrap_or_default();
        let place = frame
            .place
            .as_ref()
            .map(|place| format!(" at {}:{}", place.file.file_name().unwrap_or_default().display(), place.line));
        format!("{what} in {}{}", frame.name(), place.unwrap_or_default())
    }
}
