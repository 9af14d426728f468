//! What is true of one process, and is forgotten with it.

use super::journal::Journal;
use crate::control::{Controller, Monitor};
use crate::model::{Pid, ThreadId, Variable};
use crate::monitors::breakpoints::BreakpointMonitor;
use crate::monitors::{
    Aborts, Alarms, CallWatch, Children, CutCalls, DetachedDebugInfo, EntryStop, FirstChances, MemoryErrors, Recording,
    Restarts, Sanitizers, Signals, TestMonitor, Throws, Trespasses, Unloads, Usage,
};
use std::path::PathBuf;

pub struct Run {
    pub controller: Controller,
    pub monitors: RunMonitors,
    pub journal: Journal,
    /// The variables last shown, against which a step reports changes.
    pub seen: Option<Seen>,
    /// The deadlock that was last reported, which need not end another wait.
    pub reported_deadlock: Vec<Pid>,
    /// The execution whose name the status has.
    pub named_execution: u64,
}

/// One activation of a function, and its variables.
#[derive(Debug, Clone)]
pub struct Seen {
    pub activation: (ThreadId, String, Option<u64>),
    pub file: Option<PathBuf>,
    /// The source of the line that it was at.
    pub line: String,
    pub variables: Vec<Variable>,
}

/// The monitors that last as long as a process.
#[derive(Default)]
pub struct RunMonitors {
    pub sanitizers: Option<Sanitizers>,
    pub memory_errors: Option<MemoryErrors>,
    pub tests: Option<TestMonitor>,
    pub recording: Recording,
    pub entry: EntryStop,
    pub throws: Throws,
    pub unloads: Unloads,
    pub aborts: Aborts,
    pub first_chances: Option<FirstChances>,
    pub signals: Signals,
    pub alarms: Alarms,
    pub restarts: Restarts,
    pub cut_calls: CutCalls,
    pub call: Option<CallWatch>,
}

/// The monitors that last as long as a debugger.
pub struct DebuggerMonitors {
    pub children: Children,
    pub debug_info: DetachedDebugInfo,
    /// This and the next are the latest run's, and are asked for after its end too.
    pub usage: Usage,
    pub trespasses: Trespasses,
}

impl Run {
    pub fn new(controller: Controller, monitors: RunMonitors, journal: Journal) -> Self {
        Self { controller, monitors, journal, seen: None, reported_deadlock: Vec::new(), named_execution: 0 }
    }
}

impl RunMonitors {
    /// Every monitor, in the order in which run control asks them. A recording starts before watchpoints are armed,
    /// and of several reasons to stop at one place, the user's breakpoint is the one that is named.
    pub fn all<'a>(
        &'a mut self,
        debugger: &'a mut DebuggerMonitors,
        breakpoints: &'a mut BreakpointMonitor,
    ) -> Vec<&'a mut dyn Monitor> {
        let mut all: Vec<&mut dyn Monitor> = vec![
            &mut debugger.debug_info,
            &mut self.recording,
            breakpoints,
            &mut self.entry,
            &mut self.throws,
            &mut self.unloads,
            &mut self.aborts,
            &mut debugger.children,
            &mut self.signals,
            &mut self.alarms,
            &mut self.restarts,
            &mut self.cut_calls,
            &mut debugger.usage,
            &mut debugger.trespasses,
        ];
        if let Some(memory_errors) = &mut self.memory_errors {
            all.insert(0, memory_errors);
        }
        if let Some(first_chances) = &mut self.first_chances {
            all.push(first_chances);
        }
        if let Some(call) = &mut self.call {
            all.push(call);
        }
        if let Some(tests) = &mut self.tests {
            all.push(tests);
        }
        if let Some(sanitizers) = &mut self.sanitizers {
            all.push(sanitizers);
        }
        all
    }
}
