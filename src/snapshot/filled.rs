//! A snapshot that holds only what was put into it.

use super::traits::{Debugger, Snapshot};
use crate::model::{Frame, FrameRef, Pid, Result, Thread, ThreadId};
use crate::os::ThreadActivity;
use crate::platform::{Platform, Register};
use crate::symbols::Modules;
use std::collections::{BTreeMap, HashMap};

const PAGE: u64 = 4096;

#[derive(Default)]
pub struct FilledSnapshot {
    pub platform: Platform,
    pub modules: Modules,
    pub pid: Option<Pid>,
    pub threads: Vec<Thread>,
    pub stacks: HashMap<ThreadId, Vec<Frame>>,
    pub registers: HashMap<(FrameRef, Register), u64>,
    pub activity: Vec<ThreadActivity>,
    pub is_reversing: bool,
    /// By address. As in a process, a page is readable whole or not at all.
    pub pages: BTreeMap<u64, Vec<u8>>,
    /// The byte at any address outside `pages`. Without this, those cannot be read.
    pub background: Option<fn(u64) -> u8>,
    pub debugger: Option<Box<dyn Debugger>>,
}

impl FilledSnapshot {
    pub fn new(platform: Platform) -> Self {
        Self { platform, ..Self::default() }
    }

    /// Stands in for a program that has not got there yet, so that names and types can be worked out.
    pub fn zeroed(modules: &Modules) -> Self {
        Self { modules: modules.clone(), background: Some(|_| 0), ..Self::new(modules.platform()) }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        for (at, byte) in (address..).zip(bytes) {
            let page = self.pages.entry(at - at % PAGE).or_insert_with(|| vec![0; PAGE as usize]);
            page[(at % PAGE) as usize] = *byte;
        }
    }

    pub fn write_words(&mut self, address: u64, words: &[u64]) {
        let size = self.platform.word_size();
        for (index, word) in (0..).zip(words) {
            self.write(address + index * size, &word.to_le_bytes()[..size as usize]);
        }
    }

    /// Adds a thread with these frames, innermost first, and numbers them.
    pub fn add_thread(&mut self, id: ThreadId, os_id: Pid, mut frames: Vec<Frame>) {
        for (index, frame) in frames.iter_mut().enumerate() {
            frame.index = index;
            self.set_register(FrameRef { thread: id, index }, self.platform.pc(), frame.pc);
        }
        self.threads.push(Thread { id, os_id: Some(os_id), name: None });
        self.stacks.insert(id, frames);
    }

    pub fn set_register(&mut self, frame: FrameRef, register: Register, value: u64) {
        self.registers.insert((frame, register), value);
    }

    fn byte_at(&self, address: u64) -> Option<u8> {
        match self.pages.get(&(address - address % PAGE)) {
            Some(page) => Some(page[(address % PAGE) as usize]),
            None => Some(self.background?(address)),
        }
    }
}

impl Snapshot for FilledSnapshot {
    fn platform(&self) -> Platform {
        self.platform
    }

    fn modules(&self) -> &Modules {
        &self.modules
    }

    fn pid(&self) -> Option<Pid> {
        self.pid
    }

    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        match self.pages.get(&address) {
            Some(page) if page.len() == length => page.clone(),
            _ => (address..=u64::MAX).take(length).map_while(|at| self.byte_at(at)).collect(),
        }
    }

    fn read_code(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        Ok(self.read(address, length))
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        Ok(self.threads.clone())
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let Some(stack) = self.stacks.get(&thread) else { return Ok(Vec::new()) };
        Ok(stack.iter().skip(start).take(count).cloned().collect())
    }

    fn register(&self, frame: FrameRef, register: Register) -> Option<u64> {
        self.registers.get(&(frame, register)).copied()
    }

    fn known_pc(&self, thread: ThreadId) -> Option<u64> {
        self.register(FrameRef::top(thread), self.platform.pc())
    }

    fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        self.register(FrameRef::top(thread), self.platform.thread_pointer()?)
    }

    fn activity(&self) -> Vec<ThreadActivity> {
        self.activity.clone()
    }

    fn is_reversing(&self) -> bool {
        self.is_reversing
    }

    fn debugger(&self) -> Option<&dyn Debugger> {
        self.debugger.as_deref()
    }
}
