//! A debugger with no process behind it, for tests of run control. It does at once what a test has told it to.

use super::data::{Event, EventSink, NativeBreakpoint, NativeId, TextValue};
use super::traits::{Breakpoints, Evaluation, Execution, Inspection, Recorder};
use crate::model::{
    Access, BreakpointSite, Death, Error, Frame, FrameRef, Location, Mapping, Motion, Place, Result, SignalInfo,
    Thread, ThreadId, Variable,
};
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub struct FakeDebugger {
    sink: EventSink,
    state: Mutex<FakeState>,
}

/// A test sets these, and reads them afterwards.
#[derive(Default)]
pub struct FakeState {
    /// Each resume is answered by the next of these, if there is one.
    pub after_resume: VecDeque<Event>,
    pub resumes: Vec<Motion>,
    pub interrupts: u32,
    pub signal_info: Option<SignalInfo>,
    pub sole_thread: Option<ThreadId>,
    pub breakpoints: BTreeMap<NativeId, NativeBreakpoint>,
    /// The same for every thread. One that was never set is 0.
    pub registers: BTreeMap<String, u64>,
    /// Every thread is in `main`, at this line.
    pub line: u32,
    pub is_detached: bool,
    pub has_discarded: bool,
    pub refuses_resumes: bool,
    pub is_dead: bool,
    last_number: u32,
}

fn cannot<T>() -> Result<T> {
    Err(Error::Debugger("the fake cannot do that".into()))
}

impl FakeDebugger {
    pub fn new(sink: EventSink) -> Self {
        Self { sink, state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, FakeState> {
        self.state.lock()
    }

    pub fn report(&self, event: Event) {
        (self.sink)(event);
    }

    pub fn die(&self) {
        self.state().is_dead = true;
        self.report(Event::Died(Death::Gone));
    }

    fn alive(&self) -> Result<MutexGuard<'_, FakeState>> {
        let state = self.state();
        if state.is_dead { Err(Error::Died(Death::Gone)) } else { Ok(state) }
    }
}

impl Execution for FakeDebugger {
    fn resume(&self, _frame: FrameRef, motion: Motion, _reverse: bool) -> Result<()> {
        let mut state = self.alive()?;
        if state.refuses_resumes {
            return cannot();
        }
        state.resumes.push(motion);
        if let Some(event) = state.after_resume.pop_front() {
            self.report(event);
        }
        Ok(())
    }

    fn interrupt(&self) {
        self.state().interrupts += 1;
    }

    fn discard_signal(&self, _thread: ThreadId, _signal: &str) -> Result<()> {
        self.alive().map(drop)
    }

    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()> {
        self.alive()?.sole_thread = thread;
        Ok(())
    }

    fn signal_info(&self, _thread: ThreadId) -> Option<SignalInfo> {
        self.state().signal_info
    }

    fn detach(&self) -> Result<()> {
        self.alive()?.is_detached = true;
        Ok(())
    }

    fn discard_process(&self) -> Result<()> {
        self.alive()?.has_discarded = true;
        Ok(())
    }

    fn recorder(&self) -> Result<&dyn Recorder> {
        cannot()
    }
}

impl Breakpoints for FakeDebugger {
    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint> {
        let mut state = self.alive()?;
        state.last_number += 1;
        let address = if let Location::Address(address) = location { *address } else { state.last_number.into() };
        let breakpoint = NativeBreakpoint {
            id: NativeId::Breakpoint(state.last_number),
            enabled: true,
            description: String::new(),
            condition: None,
            has_commands: false,
            sites: vec![BreakpointSite { address, function: None, place: None }],
        };
        state.breakpoints.insert(breakpoint.id, breakpoint.clone());
        Ok(breakpoint)
    }

    fn set_watchpoint(&self, _address: u64, _size: u64, _access: Access) -> Result<NativeId> {
        cannot()
    }

    fn enable(&self, id: NativeId, enabled: bool) -> Result<()> {
        let mut state = self.alive()?;
        let Some(breakpoint) = state.breakpoints.get_mut(&id) else { return cannot() };
        breakpoint.enabled = enabled;
        Ok(())
    }

    fn delete(&self, id: NativeId) -> Result<()> {
        if self.alive()?.breakpoints.remove(&id).is_some() { Ok(()) } else { cannot() }
    }

    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>> {
        Ok(self.alive()?.breakpoints.values().cloned().collect())
    }
}

impl Inspection for FakeDebugger {
    fn threads(&self) -> Result<Vec<Thread>> {
        self.alive().map(|_| vec![Thread { id: 1, os_id: None, name: None }])
    }

    fn frames(&self, _thread: ThreadId, start: usize, _count: usize) -> Result<Vec<Frame>> {
        let place = Some(Place { file: "main.cpp".into(), line: self.alive()?.line });
        let main = Frame { function: Some("main".into()), place, ..Frame::default() };
        Ok(if start == 0 { vec![main] } else { Vec::new() })
    }

    fn registers(&self, _frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>> {
        let state = self.alive()?;
        Ok(names.iter().map(|name| Some(state.registers.get(*name).copied().unwrap_or(0))).collect())
    }

    fn whole_register(&self, frame: FrameRef, name: &str) -> Result<Option<u128>> {
        Ok(self.registers(frame, &[name])?[0].map(u128::from))
    }

    fn set_registers(&self, _thread: ThreadId, values: &[(&str, u64)]) -> Result<()> {
        self.alive()?.registers.extend(values.iter().map(|(name, value)| ((*name).to_owned(), *value)));
        Ok(())
    }

    fn read_memory(&self, _address: u64, _length: usize) -> Result<Vec<u8>> {
        self.alive().map(|_| Vec::new())
    }

    fn write_memory(&self, _address: u64, _bytes: &[u8]) -> Result<()> {
        cannot()
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        self.alive().map(|_| Vec::new())
    }
}

impl Evaluation for FakeDebugger {
    fn variables(&self, _frame: FrameRef) -> Result<Vec<Variable>> {
        self.alive().map(|_| Vec::new())
    }

    fn evaluate(&self, _frame: Option<FrameRef>, _expression: &str, _limit: Duration) -> Result<TextValue> {
        self.alive().and_then(|_| cannot())
    }

    fn format_object(&self, _type_name: &str, _address: u64) -> Option<String> {
        None
    }
}
