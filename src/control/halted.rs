//! A program that stands still. Only run control can make one, and what moves the program renews what is known of it.

use super::live::LiveSnapshot;
use super::target::Target;
use super::traps::Trap;
use crate::backend::{Event, Halt, Reason};
use crate::inspect::Inspector;
use crate::model::{Error, FrameRef, Location, Motion, Result, RunError, ThreadId};
use crate::patch::Injectee;
use crate::platform::Register;
use crate::replay::Journey;
use std::time::Duration;

const STEP_LIMIT: Duration = Duration::from_secs(4);
const MAX_PROLOGUE_STEPS: usize = 100;

pub struct Halted<'a> {
    pub target: &'a mut Target,
    snapshot: &'a mut LiveSnapshot,
}

impl<'a> Halted<'a> {
    pub(super) fn new(target: &'a mut Target, snapshot: &'a mut LiveSnapshot) -> Self {
        Self { target, snapshot }
    }

    pub fn inspect(&self) -> Inspector<'_> {
        self.snapshot.inspect()
    }

    /// For after a change that the debugger made, such as by a raw command.
    pub fn look_again(&mut self) {
        *self.snapshot = self.target.snapshot();
    }

    pub fn refresh_modules(&mut self) {
        self.target.refresh_modules();
        self.snapshot.set_space(self.target.space.clone());
    }

    pub(super) fn note_pc(&self, halt: &Halt) {
        self.snapshot.note_pc(halt.thread, halt.pc);
    }

    pub fn pc(&self, thread: ThreadId) -> Option<u64> {
        let inspector = self.inspect();
        inspector.register(FrameRef::top(thread), inspector.platform().pc())
    }

    pub fn set_registers(&mut self, thread: ThreadId, values: &[(Register, u64)]) -> Result<()> {
        self.look_again();
        let named: Vec<_> = values.iter().map(|(register, value)| (register.name(), *value)).collect();
        self.target.debugger().set_registers(thread, &named)
    }

    pub fn set_pc(&mut self, thread: ThreadId, pc: u64) -> Result<()> {
        self.set_registers(thread, &[(self.inspect().platform().pc(), pc)])
    }

    /// Hands the program to the debugger. Its stop is an event, and until then nothing may look at it.
    pub(super) fn start(&mut self, frame: FrameRef, motion: Motion) -> Result<()> {
        let (frame, motion) = match motion {
            // Where the debugger sees nothing of a call, the next line is past it.
            Motion::Out => {
                self.inspect().snapshot().debuggers_frame(frame).map_or((frame, Motion::Over), |own| (own, motion))
            }
            _ => (frame, motion),
        };
        self.look_again();
        if let Some(recorded) = self.target.recorded.as_ref().filter(|recorded| recorded.link.is_past()) {
            recorded.link.restore()?;
        }
        self.target.debugger().resume(frame, motion, self.target.is_reversing)
    }

    /// As [`Self::start`], for a journey in our own recording.
    pub(super) fn go_back(&mut self, thread: ThreadId, journey: Journey) -> Result<()> {
        self.look_again();
        self.target.recorded.as_ref().ok_or(RunError::NothingRecorded)?.prepare_journey(journey)?;
        self.target.debugger().resume(FrameRef::top(thread), Motion::Continue, false)
    }

    /// Moves the program a short way, and waits for it to stand still again.
    pub fn advance(&mut self, thread: ThreadId, motion: Motion) -> Result<Vec<Halt>> {
        self.start(FrameRef::top(thread), motion)?;
        let inbox = self.target.surroundings.inbox.clone();
        match inbox.pop_within(STEP_LIMIT) {
            Some(Event::Stopped(mut halts)) => {
                if self.target.observe(&mut halts) {
                    self.look_again();
                }
                Ok(halts)
            }
            Some(other) => {
                inbox.put_back(other);
                Err(Error::Cancelled)
            }
            None => Err(Error::Cancelled),
        }
    }

    /// Until the guard is dropped, resumes leave the other threads stopped.
    pub fn run_alone(&self, thread: ThreadId) -> Result<impl Drop + use<>> {
        let guard = scopeguard::guard(self.target.debugger().clone(), |debugger| {
            if let Err(error) = debugger.run_one_thread(None) {
                tracing::debug!("the other threads were not let go: {error:?}");
            }
        });
        self.target.debugger().run_one_thread(Some(thread))?;
        Ok(guard)
    }

    /// LLDB stops a one-line function from GCC before its arguments are in their places.
    pub fn finish_prologue(&mut self, halt: &Halt) -> Result<()> {
        let Some(module) = self.target.modules().at(halt.pc) else { return Ok(()) };
        if module.is_system || self.target.is_reversing {
            return Ok(());
        }
        let Some(prologue) = module.prologue_from(halt.pc).filter(|rest| !rest.is_empty()) else { return Ok(()) };
        // Another thread's hit would be lost. On Windows, GDB cannot hold them.
        let _alone = self.run_alone(halt.thread).ok();
        let mut pc = halt.pc;
        for _ in 0..MAX_PROLOGUE_STEPS {
            if !prologue.contains(&pc) {
                break;
            }
            let halts = self.advance(halt.thread, Motion::InstructionOver)?;
            pc = halts.iter().find(|own| own.thread == halt.thread).map_or(0, |own| own.pc);
        }
        Ok(())
    }

    /// LLDB ends a step in the stub that adjusts `this` before a virtual method. Returns where the thread is now.
    pub fn leave_thunk(&mut self, halt: &Halt) -> Result<Halt> {
        let mut now = halt.clone();
        for _ in 0..MAX_PROLOGUE_STEPS {
            let is_in_thunk = self.target.modules().at(now.pc).is_some_and(|module| module.is_thunk(now.pc));
            if !is_in_thunk || self.target.is_reversing {
                break;
            }
            let _alone = self.run_alone(halt.thread).ok();
            let halts = self.advance(halt.thread, Motion::InstructionInto)?;
            let Some(own) = halts.into_iter().find(|own| own.thread == halt.thread) else { break };
            now = own;
        }
        Ok(now)
    }

    /// Lends one thread out for system calls that return to `landing`.
    pub fn lend<'h>(&'h mut self, thread: ThreadId, landing: u64) -> Result<impl Injectee + use<'h, 'a>> {
        let trap = self.target.plant(Location::Address(landing))?;
        let alone = self.run_alone(thread)?;
        Ok(LentThread { program: self, thread, landing, _alone: alone, _trap: trap })
    }
}

struct LentThread<'h, 'a, Guard> {
    program: &'h mut Halted<'a>,
    thread: ThreadId,
    landing: u64,
    _alone: Guard,
    _trap: Trap,
}

impl<Guard> Injectee for LentThread<'_, '_, Guard> {
    fn registers(&self, registers: &[Register]) -> Result<Vec<Option<u64>>> {
        let names: Vec<_> = registers.iter().map(|register| register.name()).collect();
        self.program.target.debugger().registers(FrameRef::top(self.thread), &names)
    }

    fn set_registers(&mut self, values: &[(Register, u64)]) -> Result<()> {
        self.program.set_registers(self.thread, values)
    }

    fn run(&mut self) -> Result<bool> {
        let halts = self.program.advance(self.thread, Motion::Continue)?;
        let has_landed = |halt: &Halt| {
            halt.thread == self.thread && halt.pc == self.landing && matches!(halt.reason, Reason::Hit(_))
        };
        Ok(halts.iter().any(has_landed))
    }
}
