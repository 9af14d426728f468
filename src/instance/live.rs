//! A session's stopped process or core file, as a snapshot.

use super::Session;
use crate::backend::TextValue;
use crate::inspect::SEARCH_DEPTH;
use crate::model::{Frame, FrameRef, Pid, Result, Thread, ThreadId, Variable};
use crate::os::{self, ThreadActivity};
use crate::platform::{Platform, Register};
use crate::snapshot::{Debugger, DebuggerValue, Snapshot};
use crate::symbols::{Modules, Type};
use crate::values::Reader;
use std::collections::HashMap;
use std::time::Duration;

/// Frames are fetched this many at a time, which costs about the same as one.
const FRAME_BATCH: usize = 4;
const FORMAT_LIMIT: Duration = Duration::from_secs(2);

/// What has been asked of the debugger at this stop.
#[derive(Default)]
pub struct StopCache {
    stacks: HashMap<ThreadId, KnownStack>,
    registers: HashMap<(FrameRef, Register), Option<u64>>,
    /// As the stop's event gave them.
    pcs: HashMap<ThreadId, u64>,
}

#[derive(Default)]
struct KnownStack {
    /// From the top.
    frames: Vec<Frame>,
    is_whole: bool,
}

impl StopCache {
    pub(super) fn note_pc(&mut self, thread: ThreadId, pc: u64) {
        if pc != 0 {
            self.pcs.insert(thread, pc);
        }
    }
}

impl Snapshot for Session {
    fn platform(&self) -> Platform {
        self.executable.as_ref().map(|(_, image)| image.platform()).unwrap_or_default()
    }

    fn modules(&self) -> &Modules {
        &self.modules
    }

    fn pid(&self) -> Option<Pid> {
        Some(self.shared.status().process?.pid)
    }

    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        match &self.memory {
            Some(memory) => memory.read(address, length),
            None => self.read_code(address, length).unwrap_or_default(),
        }
    }

    fn read_code(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        self.backend()?.read_memory(address, length)
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        self.backend()?.threads()
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let mut cache = self.cache.borrow_mut();
        let stack = cache.stacks.entry(thread).or_default();
        let known = stack.frames.len();
        let end = start.saturating_add(count);
        if !stack.is_whole && start > known + SEARCH_DEPTH {
            return self.backend()?.frames(thread, start, count);
        }
        if !stack.is_whole && end > known {
            let wanted = (end - known).max(FRAME_BATCH);
            let fetched = self.backend()?.frames(thread, known, wanted)?;
            stack.is_whole = fetched.len() < wanted;
            stack.frames.extend(fetched);
        }
        Ok(stack.frames.iter().skip(start).take(count).cloned().collect())
    }

    fn register(&self, frame: FrameRef, register: Register) -> Option<u64> {
        let mut cache = self.cache.borrow_mut();
        if let Some(known) = cache.registers.get(&(frame, register)) {
            return *known;
        }
        let group = self.platform().fetched_with(register);
        let names: Vec<&str> = group.iter().map(|register| register.name()).collect();
        let values = self.backend().ok()?.registers(frame, &names).unwrap_or_else(|error| {
            tracing::debug!(?error, "cannot read registers");
            vec![None; names.len()]
        });
        for (fetched, value) in group.into_iter().zip(values) {
            cache.registers.insert((frame, fetched), value);
        }
        *cache.registers.get(&(frame, register))?
    }

    fn known_pc(&self, thread: ThreadId) -> Option<u64> {
        self.cache.borrow().pcs.get(&thread).copied()
    }

    fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        let platform = self.platform();
        if let Some(pointer) = self.register(FrameRef::top(thread), platform.thread_pointer()?) {
            return Some(pointer);
        }
        // LLDB 14 does not show the register.
        let os_id = self.threads().ok()?.into_iter().find(|own| own.id == thread)?.os_id?;
        if let Some(core) = &self.core {
            return core.thread_pointers.get(&os_id).copied();
        }
        self.shared.status().local_pid()?;
        // glibc keeps that list in the thread's block, whose first word points to itself.
        let pointer = os::robust_list(os_id)?.checked_sub(platform.thread_block()?.robust_list)?;
        (Reader::new(self).word(pointer) == Ok(pointer)).then_some(pointer)
    }

    fn activity(&self) -> Vec<ThreadActivity> {
        match &self.core {
            Some(core) => core.threads.clone(),
            None => self.shared.status().local_pid().and_then(os::thread_activity).unwrap_or_default(),
        }
    }

    fn is_reversing(&self) -> bool {
        self.reversing
    }

    fn debugger(&self) -> Option<&dyn Debugger> {
        Some(self)
    }
}

impl Debugger for Session {
    fn evaluate(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue> {
        let answer = self.evaluate_passive(frame, expression, limit);
        self.cache.take();
        answer
    }

    fn evaluate_passive(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue> {
        let TextValue { text, type_name, address } = self.backend()?.evaluate(Some(frame), expression, limit)?;
        Ok(DebuggerValue { text, type_name, address })
    }

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        self.backend()?.variables(frame)
    }

    fn format(&self, ty: &Type, address: u64) -> Option<String> {
        let Some(record) = ty.record() else {
            let expression = format!("*({}*){address:#x}", ty.name());
            return Some(self.evaluate_passive(self.focus, &expression, FORMAT_LIMIT).ok()?.text);
        };
        let name = &record.raw_name;
        let may_have_formatter =
            name.starts_with("std::") || self.used_raw_commands || self.shared.registry.config.init_file.is_some();
        if !may_have_formatter || self.unformatted.borrow().contains(name) {
            return None;
        }
        let formatted = self.backend().ok()?.format_object(name, address);
        if formatted.is_none() {
            self.unformatted.borrow_mut().insert(name.clone());
        }
        formatted
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.backend()?.write_memory(address, bytes)
    }
}
