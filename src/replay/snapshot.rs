//! A moment of a recording as a snapshot. No debugger is there, so we unwind it ourselves.

use super::messages::{RecordedThread, Sight};
use crate::model::{Frame, FrameRef, FreeLists, Pid, Result, Thread, ThreadId};
use crate::os::{self, ProcessMemory, ThreadActivity};
use crate::platform::{Platform, Register};
use crate::snapshot::{Debugger, Snapshot};
use crate::symbols::{FrameRegisters, Modules, little_endian};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

const MAX_FRAMES: usize = 100_000;

/// Its threads are numbered in the order of their births.
pub struct RecordedSnapshot {
    sight: Sight,
    memory: Option<ProcessMemory>,
    modules: Modules,
    /// The current thread's innermost frame is that of the instruction which it has just run.
    is_after_write: bool,
    /// What is read at an address, in the place of the memory.
    substitute: RefCell<(u64, Vec<u8>)>,
    stacks: RefCell<HashMap<ThreadId, Unwound>>,
    free_lists: OnceCell<Option<Arc<FreeLists>>>,
}

struct Unwound {
    frames: Vec<(Frame, FrameRegisters)>,
    next: Option<FrameRegisters>,
    /// The next one's pc is that of the instruction that it runs next.
    is_exact: bool,
}

impl RecordedSnapshot {
    /// `known` are the modules of another moment of the same run.
    pub fn new(sight: Sight, known: &Modules) -> Self {
        let modules = Self::modules_of(sight.process, known);
        Self::with_modules(sight, modules)
    }

    /// Those of a replay or a checkpoint.
    pub fn modules_of(process: Pid, known: &Modules) -> Modules {
        let program = known.all().iter().find(|module| module.is_program);
        let program = program.and_then(|module| Some((module.path.as_path(), module.image()?)));
        known.updated(&os::mappings(process).unwrap_or_default(), program)
    }

    pub fn with_modules(sight: Sight, modules: Modules) -> Self {
        let memory = ProcessMemory::open(sight.process);
        Self {
            sight,
            memory,
            modules,
            is_after_write: false,
            substitute: RefCell::default(),
            stacks: RefCell::default(),
            free_lists: OnceCell::new(),
        }
    }

    /// The processor stops after a write, which may be on the next line already, or outside an inlined call.
    pub fn after_write(self) -> Self {
        Self { is_after_write: true, ..self }
    }

    /// The thread that was running, with the system's id for it.
    pub fn current(&self) -> (ThreadId, Pid) {
        (self.number_of(self.sight.current).unwrap_or(1), self.sight.current)
    }

    pub fn number_of(&self, os_id: Pid) -> Option<ThreadId> {
        Some(self.sight.threads.iter().find(|thread| thread.id == os_id)?.number as ThreadId)
    }

    /// While `look` runs, the memory at `address` seems to hold `bytes`.
    pub fn pretending<T>(&self, address: u64, bytes: &[u8], look: impl FnOnce() -> T) -> T {
        self.substitute.replace((address, bytes.to_vec()));
        let seen = look();
        self.substitute.take();
        seen
    }

    fn thread(&self, id: ThreadId) -> Option<&RecordedThread> {
        self.sight.threads.iter().find(|thread| thread.number as ThreadId == id)
    }

    fn dwarf_number(&self, register: Register) -> Option<usize> {
        (0..u8::MAX).position(|number| self.platform().dwarf_register(number.into()) == Some(register))
    }

    fn go_to_caller(&self, stack: &mut Unwound, registers: &FrameRegisters, address: u64) -> Option<()> {
        let mut caller =
            self.modules.at(address)?.unwind(address, registers, &|address, length| self.read(address, length))?;
        let sp = self.dwarf_number(self.platform().sp())?;
        caller.registers[sp] = Some(caller.sp);
        // A signal's handler may be on another stack.
        stack.is_exact = caller.is_interrupted;
        stack.next = Some(caller.registers).filter(|_| caller.is_interrupted || registers[sp] < Some(caller.sp));
        Some(())
    }

    /// Adds a machine frame, as one frame for each call that is inlined there.
    fn unwind_one(&self, stack: &mut Unwound) -> Option<()> {
        let registers = stack.next.take()?;
        let pc = registers[self.dwarf_number(self.platform().pc())?].filter(|pc| *pc != 0)?;
        let rules_at = pc - u64::from(!stack.is_exact);
        let is_within = || {
            self.modules.at(pc).and_then(|module| module.unwound_function_at(pc)).is_some_and(|code| code.start < pc)
        };
        let (pc, address) = if stack.frames.is_empty() && self.is_after_write && is_within() {
            (pc - 1, pc - 1)
        } else {
            (pc, rules_at)
        };
        let module = self.modules.at(address).filter(|module| !module.is_system);
        let scopes = module.map(|module| module.scopes_at(address)).unwrap_or_default();
        let mut add = |function, place| {
            let frame = Frame { index: stack.frames.len(), pc, function, place, ..Frame::default() };
            stack.frames.push((frame, registers.clone()));
        };
        for scope in scopes.iter().rev() {
            add(Some(scope.name()), module.and_then(|module| module.place_in(scope, address)));
        }
        if scopes.is_empty() {
            add(None, None);
        }
        self.go_to_caller(stack, &registers, rules_at)
    }

    fn with_frames<T>(&self, thread: ThreadId, count: usize, read: impl FnOnce(&[(Frame, FrameRegisters)]) -> T) -> T {
        let mut stacks = self.stacks.borrow_mut();
        let top = || self.thread(thread).map(|own| own.registers.iter().copied().map(Some).collect());
        let stack = stacks.entry(thread).or_insert_with(|| Unwound { frames: Vec::new(), next: top(), is_exact: true });
        while stack.frames.len() < count.min(MAX_FRAMES) && self.unwind_one(stack).is_some() {}
        read(&stack.frames)
    }
}

impl Snapshot for RecordedSnapshot {
    fn platform(&self) -> Platform {
        self.modules.platform()
    }

    fn modules(&self) -> &Modules {
        &self.modules
    }

    fn pid(&self) -> Option<Pid> {
        None
    }

    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = self.memory.as_ref().map(|memory| memory.read(address, length)).unwrap_or_default();
        let (start, substitute) = &*self.substitute.borrow();
        for (at, byte) in (address..).zip(&mut bytes) {
            if let Some(other) = at.checked_sub(*start).and_then(|offset| substitute.get(offset as usize)) {
                *byte = *other;
            }
        }
        bytes
    }

    fn read_code(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        Ok(self.read(address, length))
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let thread = |own: &RecordedThread| Thread { id: own.number as ThreadId, os_id: Some(own.id), name: None };
        Ok(self.sight.threads.iter().map(thread).collect())
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        Ok(self.with_frames(thread, start.saturating_add(count), |frames| {
            frames.iter().skip(start).take(count).map(|(frame, _)| frame.clone()).collect()
        }))
    }

    fn register(&self, frame: FrameRef, register: Register) -> Option<u64> {
        self.whole_register(frame, register).map(|value| value as u64)
    }

    fn whole_register(&self, frame: FrameRef, register: Register) -> Option<u128> {
        let thread = self.thread(frame.thread)?;
        let number = self.dwarf_number(register)?;
        if let Some(vector) = number.checked_sub(thread.registers.len()) {
            return thread.vectors.get(vector).filter(|_| frame.index == 0).map(|bytes| little_endian(bytes));
        }
        self.with_frames(frame.thread, frame.index.saturating_add(1), |frames| {
            frames.get(frame.index)?.1[number].map(u128::from)
        })
    }

    fn known_pc(&self, thread: ThreadId) -> Option<u64> {
        Some(self.frames(thread, 0, 1).ok()?.first()?.pc)
    }

    fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        Some(self.thread(thread)?.thread_pointer)
    }

    fn activity(&self) -> Vec<ThreadActivity> {
        Vec::new()
    }

    fn writable_memory(&self) -> Option<Vec<Range<u64>>> {
        os::writable_memory(self.sight.process)
    }

    fn free_lists(&self, read: &dyn Fn() -> Option<FreeLists>) -> Option<Arc<FreeLists>> {
        self.free_lists.get_or_init(|| read().map(Arc::new)).clone()
    }

    /// So its frames need no moving back to the write.
    fn is_reversing(&self) -> bool {
        true
    }

    fn is_past(&self) -> bool {
        true
    }

    fn debugger(&self) -> Option<&dyn Debugger> {
        None
    }
}
