//! A process that a debugger has stopped, or a core file that it has open, as a snapshot.

use super::address_space::AddressSpace;
use super::lost_caller::LostCaller;
use super::statement_frames::StatementFrames;
use super::surroundings::Surroundings;
use crate::backend::TextValue;
use crate::inspect::{Inspector, SEARCH_DEPTH, SourceFinder};
use crate::model::{
    Frame, FrameRef, FreeLists, HeapBlock, InspectionError, Pid, Result, RunError, Thread, ThreadId, Variable,
};
use crate::os::{self, ThreadActivity};
use crate::platform::{Platform, Processor, Register};
use crate::snapshot::{Debugger, DebuggerValue, Snapshot};
use crate::symbols::{Modules, Statement, Type};
use crate::values::Reader;
use crate::values::expression::leading_names;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Frames are fetched this many at a time, which costs about the same as one.
const FRAME_BATCH: usize = 4;
/// The report of a step has no callers. On Windows it takes one to see that the stack can be unwound.
const STEP_FRAMES: usize = if cfg!(windows) { 2 } else { 1 };
const FORMAT_LIMIT: Duration = Duration::from_secs(2);

/// It is made at a stop and ends with it, so what it has fetched is never stale.
pub struct LiveSnapshot {
    surroundings: Arc<Surroundings>,
    space: AddressSpace,
    context: StopContext,
    fetched: RefCell<Fetched>,
    statements: RefCell<HashMap<ThreadId, Arc<Statement>>>,
    /// What the debugger changes in the past is in a copy, which only it can read.
    may_be_changed: Cell<bool>,
    /// What a step's report needs has been asked for, and the system was asked for the modules and a death at this stop.
    pub(super) is_prepared: bool,
}

pub struct StopContext {
    /// The id that it has or had, on whichever machine.
    pub pid: Option<Pid>,
    pub is_local: bool,
    pub is_recorded: bool,
    pub is_past: bool,
    pub is_reversing: bool,
    /// Where the debugger looks up the name of a type that it is to format.
    pub focus: FrameRef,
}

#[derive(Default)]
struct Fetched {
    stacks: HashMap<ThreadId, KnownStack>,
    described: HashMap<(ThreadId, usize), Frame>,
    registers: HashMap<(FrameRef, Register), Option<u64>>,
    /// As the stop's event gave them.
    pcs: HashMap<ThreadId, u64>,
    activity: Option<Vec<ThreadActivity>>,
    free_lists: Option<Option<Arc<FreeLists>>>,
}

#[derive(Default)]
struct KnownStack {
    /// From the top.
    frames: Vec<Frame>,
    is_whole: bool,
    lost_caller: Option<LostCaller>,
}

impl LiveSnapshot {
    pub fn new(surroundings: Arc<Surroundings>, space: AddressSpace, context: StopContext) -> Self {
        let (fetched, statements) = Default::default();
        Self { surroundings, space, context, fetched, statements, may_be_changed: Cell::new(false), is_prepared: false }
    }

    pub fn inspect(&self) -> Inspector<'_> {
        let running = self.space.executable.as_ref().map(|executable| &executable.image);
        let sources = SourceFinder {
            sources: &self.surroundings.sources,
            program: self.surroundings.program_path.as_deref(),
            executable: running.or(self.surroundings.program.as_ref()).map(|image| image.path.as_path()),
        };
        Inspector::new(self, sources).with_visualisers(&self.surroundings.visualisers)
    }

    pub fn set_space(&mut self, space: AddressSpace) {
        self.space = space;
        self.fetched.get_mut().free_lists = None;
        self.fetched.get_mut().described.clear();
    }

    /// Sets the debugger to work on what a step's report needs, and meanwhile reads what the system knows.
    pub(super) fn foresee_report(&self, thread: ThreadId) {
        let registers = self.platform().fetched_with(self.platform().sp());
        let names: Vec<&str> = registers.iter().map(|register| register.name()).collect();
        self.surroundings.debugger.foresee(thread, STEP_FRAMES, &names);
        self.activity();
    }

    pub fn set_focus(&mut self, focus: FrameRef) {
        self.context.focus = focus;
    }

    /// Windows tells it. glibc keeps its list of robust mutexes in the thread's block, whose first word points to itself.
    fn thread_pointer_from_kernel(&self, os_id: Pid) -> Option<u64> {
        self.local_pid()?;
        if let Some(block) = os::environment_block(os_id) {
            return Some(block);
        }
        let pointer = os::robust_list(os_id)?.checked_sub(self.platform().thread_block()?.robust_list)?;
        if Reader::new(self).word(pointer) == Ok(pointer) { Some(pointer) } else { None }
    }

    /// A thread that the kernel has set back to its call is as good as in it.
    fn add_rewound_calls(&self, activity: &mut [ThreadActivity]) {
        let Some(calls) = self.platform().processor().and_then(Processor::rewound_calls) else { return };
        if activity.is_empty() {
            return;
        }
        for thread in self.threads().unwrap_or_default() {
            let Some(own) = activity.iter_mut().find(|own| thread.os_id == Some(own.os_id)) else { continue };
            let read = |register| self.register(FrameRef::top(thread.id), register);
            let code = read(self.platform().pc()).map(|pc| self.read(pc, calls.instruction.len()));
            if code.as_deref() == Some(calls.instruction) {
                own.syscall = calls.call(&read);
            }
        }
    }

    fn lost_caller(&self, thread: ThreadId) -> Option<LostCaller> {
        self.fetched.borrow().stacks.get(&thread)?.lost_caller
    }

    fn unwind(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let debugger = &*self.surroundings.debugger;
        match self.lost_caller(thread) {
            Some(caller) if start > 0 => caller.frames(debugger, start, count),
            _ => debugger.frames(thread, start, count),
        }
    }

    fn debuggers_frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let (known, is_whole) =
            self.fetched.borrow().stacks.get(&thread).map_or((0, false), |own| (own.frames.len(), own.is_whole));
        let end = start.saturating_add(count);
        if !is_whole && start > known + SEARCH_DEPTH {
            return self.unwind(thread, start, count);
        }
        if !is_whole && end > known {
            let wanted = (end - known).max(if self.is_prepared && known == 0 { STEP_FRAMES } else { FRAME_BATCH });
            let mut more = self.unwind(thread, known, wanted)?;
            if known == 0
                && let Some(caller) = LostCaller::find(self, thread, &more)
            {
                self.fetched.borrow_mut().stacks.entry(thread).or_default().lost_caller = Some(caller);
                more.truncate(1);
                more.extend(self.unwind(thread, 1, wanted - 1)?);
            }
            let mut fetched = self.fetched.borrow_mut();
            let stack = fetched.stacks.entry(thread).or_default();
            stack.is_whole = more.len() < wanted;
            stack.frames.extend(more);
        }
        let fetched = self.fetched.borrow();
        Ok(fetched
            .stacks
            .get(&thread)
            .into_iter()
            .flat_map(|stack| &stack.frames)
            .skip(start)
            .take(count)
            .cloned()
            .collect())
    }

    fn statement_frames(&self, thread: ThreadId) -> Option<StatementFrames> {
        let statement = self.shown_statement(thread)?;
        let pc = self.debuggers_frames(thread, 0, 1).ok()?.first()?.pc;
        let scopes = self.modules().at(pc)?.scopes_at(pc);
        StatementFrames::of(&statement, &self.debuggers_frames(thread, 0, scopes.len()).ok()?, &scopes)
    }

    /// The machine frame of a statement, if the expression names nothing that only one of its calls has.
    fn frame_that_agrees(&self, thread: ThreadId, expression: &str) -> Option<FrameRef> {
        let (statement, names) = (self.shown_statement(thread)?, leading_names(expression));
        let mut locals = statement.frames.iter().flat_map(|(scope, _)| scope.locals());
        if locals.any(|local| local.is_artificial || names.contains(&local.name.as_str())) {
            return None;
        }
        self.debuggers_frame(FrameRef { thread, index: statement.frames.len() - 1 })
    }

    fn frame_for_registers(&self, frame: FrameRef) -> FrameRef {
        let own_frames = self.shown_statement(frame.thread).map_or(0, |statement| statement.frames.len());
        let top = FrameRef::top(frame.thread);
        if frame.index < own_frames { top } else { self.debuggers_frame(frame).unwrap_or(top) }
    }

    pub fn note_pc(&self, thread: ThreadId, pc: u64) {
        if pc != 0 {
            self.fetched.borrow_mut().pcs.insert(thread, pc);
        }
    }
}

impl Snapshot for LiveSnapshot {
    fn platform(&self) -> Platform {
        self.space.platform()
    }

    fn modules(&self) -> &Modules {
        &self.space.modules
    }

    fn pid(&self) -> Option<Pid> {
        self.context.pid
    }

    fn local_pid(&self) -> Option<Pid> {
        if self.context.is_local { self.context.pid } else { None }
    }

    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        match &self.space.memory {
            Some(memory) if !(self.context.is_past && self.may_be_changed.get()) => memory.read(address, length),
            _ => self.read_code(address, length).unwrap_or_default(),
        }
    }

    fn read_code(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        self.surroundings.debugger.read_memory(address, length)
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let mut threads = self.surroundings.debugger.threads()?;
        // The recorder does not tell the debugger their names.
        for thread in threads.iter_mut().filter(|thread| thread.name.is_none() && self.context.is_recorded) {
            thread.name = thread.os_id.and_then(|os_id| os::names_of(os_id).pop());
        }
        Ok(threads)
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let Some(shown) = self.statement_frames(thread) else { return self.debuggers_frames(thread, start, count) };
        let mut frames: Vec<Frame> = shown.own().skip(start).take(count).cloned().collect();
        if frames.len() < count
            && let Some(next) = shown.debuggers_index(start + frames.len())
        {
            frames.extend(self.debuggers_frames(thread, next, count - frames.len())?);
        }
        Ok(frames.into_iter().zip(start..).map(|(frame, index)| Frame { index, ..frame }).collect())
    }

    fn show_statement(&self, thread: ThreadId, statement: Arc<Statement>) {
        self.statements.borrow_mut().insert(thread, statement);
        self.fetched.borrow_mut().described.clear();
    }

    fn debuggers_frame(&self, frame: FrameRef) -> Option<FrameRef> {
        let Some(shown) = self.statement_frames(frame.thread) else { return Some(frame) };
        Some(FrameRef { index: shown.debuggers_index(frame.index)?, ..frame })
    }

    fn shown_statement(&self, thread: ThreadId) -> Option<Arc<Statement>> {
        self.statements.borrow().get(&thread).cloned()
    }

    fn register(&self, frame: FrameRef, register: Register) -> Option<u64> {
        let frame = self.frame_for_registers(frame);
        let lost_caller = self.lost_caller(frame.thread).filter(|_| frame.index > 0);
        let mut fetched = self.fetched.borrow_mut();
        if let Some(known) = fetched.registers.get(&(frame, register)) {
            return *known;
        }
        let group = self.platform().fetched_with(register);
        let names: Vec<&str> = group.iter().map(|register| register.name()).collect();
        let debugger = &*self.surroundings.debugger;
        let values = match lost_caller {
            Some(caller) => {
                caller.on_top(debugger, || debugger.registers(FrameRef { index: frame.index - 1, ..frame }, &names))
            }
            None => debugger.registers(frame, &names),
        };
        let values = values.unwrap_or_else(|error| {
            tracing::debug!("registers were not read: {error:?}");
            vec![None; names.len()]
        });
        for (each, value) in group.into_iter().zip(values) {
            fetched.registers.insert((frame, each), value);
        }
        *fetched.registers.get(&(frame, register))?
    }

    fn whole_register(&self, frame: FrameRef, register: Register) -> Option<u128> {
        let read = self.surroundings.debugger.whole_register(self.frame_for_registers(frame), register.name());
        read.inspect_err(|error| tracing::debug!("a register was not read: {error:?}")).ok()?
    }

    fn known_pc(&self, thread: ThreadId) -> Option<u64> {
        self.fetched.borrow().pcs.get(&thread).copied()
    }

    fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        let platform = self.platform();
        platform.thread_locals()?;
        let shown = platform.thread_pointer().and_then(|register| self.register(FrameRef::top(thread), register));
        if shown.is_some() {
            return shown;
        }
        let os_id = self.threads().ok()?.into_iter().find(|own| own.id == thread)?.os_id?;
        let saved = self.space.core.as_ref().and_then(|core| core.thread_pointers.get(&os_id).copied());
        saved
            .or_else(|| self.thread_pointer_from_kernel(os_id))
            .or_else(|| Reader::new(self).listed_thread_pointer(os_id))
    }

    fn thread_pointers(&self) -> Vec<Option<u64>> {
        // Most reports need these, and the kernel answers sooner than a debugger.
        let from_kernel = |thread: &ThreadActivity| self.thread_pointer_from_kernel(thread.os_id);
        let quick: Vec<_> = self.local_pid().map(|_| self.activity()).iter().flatten().map(from_kernel).collect();
        if !quick.is_empty() && !quick.contains(&None) {
            return quick;
        }
        self.threads().unwrap_or_default().iter().map(|thread| self.thread_pointer(thread.id)).collect()
    }

    fn activity(&self) -> Vec<ThreadActivity> {
        if let Some(known) = &self.fetched.borrow().activity {
            return known.clone();
        }
        let mut activity = match &self.space.core {
            Some(core) => core.threads.clone(),
            None => self.local_pid().and_then(os::thread_activity).unwrap_or_default(),
        };
        self.add_rewound_calls(&mut activity);
        self.fetched.borrow_mut().activity = Some(activity.clone());
        activity
    }

    fn writable_memory(&self) -> Option<Vec<Range<u64>>> {
        match &self.space.core {
            Some(core) => core.writable_memory(),
            None => os::writable_memory(self.space.host?),
        }
    }

    fn described(&self, thread: ThreadId, frame: Frame, describe: &dyn Fn(Frame) -> Frame) -> Frame {
        if frame.index >= FRAME_BATCH {
            return describe(frame);
        }
        let key = (thread, frame.index);
        if let Some(known) = self.fetched.borrow().described.get(&key) {
            return known.clone();
        }
        let described = describe(frame);
        self.fetched.borrow_mut().described.insert(key, described.clone());
        described
    }

    fn free_lists(&self, read: &dyn Fn() -> Option<FreeLists>) -> Option<Arc<FreeLists>> {
        if let Some(known) = &self.fetched.borrow().free_lists {
            return known.clone();
        }
        let of_one = |block: HeapBlock| FreeLists { blocks: [(block.start, block)].into(), ..FreeLists::default() };
        let lists = self.space.freed.map(of_one).or_else(read).map(Arc::new);
        self.fetched.borrow_mut().free_lists.insert(lists).clone()
    }

    fn is_reversing(&self) -> bool {
        self.context.is_reversing
    }

    fn has_asked_debugger(&self) -> bool {
        self.may_be_changed.get()
    }

    fn is_past(&self) -> bool {
        self.context.is_past
    }

    fn debugger(&self) -> Option<&dyn Debugger> {
        Some(self)
    }
}

impl Debugger for LiveSnapshot {
    fn evaluate(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue> {
        if self.space.is_emulated && expression.contains('(') && self.threads()?.len() > 1 {
            return Err(RunError::CallAmongEmulatedThreads.into());
        }
        self.fetched.take();
        self.may_be_changed.set(true);
        self.evaluate_passive(frame, expression, limit)
    }

    fn evaluate_passive(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue> {
        let frame = self.debuggers_frame(frame).or_else(|| self.frame_that_agrees(frame.thread, expression));
        let frame = frame.ok_or(InspectionError::FrameUnknownToDebugger)?;
        let TextValue { text, type_name, address } =
            self.surroundings.debugger.evaluate(Some(frame), expression, limit)?;
        Ok(DebuggerValue { text, type_name, address })
    }

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        self.surroundings
            .debugger
            .variables(self.debuggers_frame(frame).ok_or(InspectionError::FrameUnknownToDebugger)?)
    }

    fn format(&self, ty: &Type, address: u64) -> Option<String> {
        let Surroundings { debugger, formatters, .. } = &*self.surroundings;
        let Some(record) = ty.record() else {
            let expression = format!("*({}*){address:#x}", ty.name());
            return Some(self.evaluate_passive(self.context.focus, &expression, FORMAT_LIMIT).ok()?.text);
        };
        if !formatters.may_format(&record.raw_name) {
            return None;
        }
        let formatted = debugger.format_object(&record.raw_name, address);
        if formatted.is_none() {
            formatters.note_lacking(&record.raw_name);
        }
        formatted
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.may_be_changed.set(true);
        self.fetched.borrow_mut().free_lists = None;
        self.surroundings.debugger.write_memory(address, bytes)
    }
}
