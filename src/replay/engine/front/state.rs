//! What the recorder knows of the running program.

use super::shuffler::Shuffler;
use crate::model::{Author, Pid, Unrecordable};
use crate::os::{Leash, Tracee, Wakeup};
use crate::replay::engine::calls::PlannedCall;
use crate::replay::engine::event::{OutsideEffect, Recorded, ThreadArrival};
use crate::replay::engine::orders::Siginfo;
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::ranges::Ranges;
use crate::replay::engine::space::Space;
use crate::replay::engine::tape::Tape;
use crate::replay::engine::timeline::{Moment, ThreadAtMoment, Timeline};
use crate::replay::engine::traps::PlantedTraps;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};
use crate::replay::engine::x86_64::watches::HardwareWatch;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub struct Front {
    pub space: Space,
    pub tape: Rc<Tape>,
    pub timeline: Timeline,
    /// Why nothing more is recorded.
    pub unrecordable: Option<Unrecordable>,
    /// The process's wait status, once it has ended.
    pub status: Option<i32>,
    /// What stays in the program's code: traps for unrepeatable instructions, and jumps to routines.
    pub patches: CodeOverlay,
    pub traps: PlantedTraps,
    pub(super) threads: BTreeMap<Pid, LiveThread>,
    pub(super) current: Pid,
    /// The current thread has been resumed since the last event.
    pub(super) has_run: bool,
    pub(super) pacing: Pacing,
    pub(super) shortcuts: Shortcuts,
    pub(super) memory: MemoryKinds,
    pub(super) births: usize,
    /// Without it, threads take turns by the clock.
    pub(super) shuffler: Option<Shuffler>,
}

/// All in the time that the program has run.
#[derive(Default)]
pub(super) struct Pacing {
    pub age: Duration,
    pub slice_began: Duration,
    pub next_checkpoint: Duration,
    /// Before this, a thread is not stopped between two events for a signal or for another thread.
    pub next_landmark: Duration,
}

/// The calls on files that are recorded in the process.
#[derive(Default)]
pub(super) struct Shortcuts {
    /// How many calls on each descriptor have stopped the program.
    pub stops: BTreeMap<u64, u32>,
    /// The calls whose functions have been hooked, or cannot be.
    pub tried: BTreeSet<u64>,
    /// The current thread is in a routine's call, and is likely to make more.
    pub is_hot: bool,
}

/// Whether the program has memory that a fork does not keep as it is.
#[derive(Default)]
pub(super) struct MemoryKinds {
    /// It is shared, or shows a file that may change.
    pub has_loose: bool,
    /// The program has asked that a fork lose it.
    pub has_unforked: bool,
}

#[derive(Default)]
pub(super) struct LiveThread {
    /// As recorded. The extended registers hold only while it is in a call.
    pub state: ThreadAtMoment,
    pub doing: Doing,
    /// The signal that it is stopped at.
    pub offered: Option<Offer>,
    /// Signals that came between two events, and wait for the next.
    pub held: Vec<Offer>,
    /// Those that we have sent it again.
    pub raised: Vec<Offer>,
    pub is_unannounced: bool,
    pub watches: Vec<HardwareWatch>,
    /// The word that the kernel clears when it exits.
    pub exit_word: u64,
    /// The call that `restart_syscall` would go on with.
    pub cut_call: Option<PlannedCall>,
    /// Whether the kernel can tell its routines' calls from others. `None` until that has been tried.
    pub can_dispatch: Option<bool>,
    /// The debugger has taken it out of a call: what the debugger saw, and how the call really ended.
    pub evicted: Option<(General, General)>,
}

#[derive(Default)]
pub(super) enum Doing {
    #[default]
    Standing,
    Calling(Box<OpenCall>),
    /// It is stopped on its way out, which is not recorded yet.
    Returning(Box<OpenCall>),
    Dying,
}

pub(super) struct OpenCall {
    pub plan: PlannedCall,
    pub since: Instant,
    /// The thread that it has started.
    pub born: Option<Pid>,
    /// What it writes is found by comparing memory with a checkpoint from just before it.
    pub is_compared: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub info: Siginfo,
    /// The debugger lets it through.
    pub is_passed: bool,
}

impl Front {
    pub(super) fn tracee(&self) -> Tracee {
        Tracee(self.current)
    }

    pub(super) fn thread(&mut self) -> &mut LiveThread {
        self.threads.entry(self.current).or_default()
    }

    pub(super) fn registers(&mut self) -> General {
        self.thread().state.registers
    }

    pub(super) fn is_recording(&self) -> bool {
        self.unrecordable.is_none()
    }

    pub(super) fn log(&self, effect: OutsideEffect) {
        if self.is_recording() {
            self.tape.append(&Recorded::Effect(effect));
        }
    }

    pub(super) fn log_arrival(&mut self, until: ThreadArrival) -> Outcome<()> {
        self.has_run = false;
        if self.is_recording() {
            let buffered = self.space.buffered();
            if !buffered.is_empty() {
                self.space.empty_buffer()?;
            }
            self.tape.append(&Recorded::Run { until, buffered });
        }
        Ok(())
    }

    /// Records what the memory holds now.
    pub(super) fn log_memory(&self, ranges: impl IntoIterator<Item = Range<u64>>, by: Author) {
        if self.is_recording() {
            for piece in Ranges::from_iter(ranges).pieces() {
                self.log(OutsideEffect::Write { address: piece.start, bytes: self.space.read(&piece), by });
            }
        }
    }

    pub(super) fn log_registers(&mut self, registers: General) {
        let state = &mut self.thread().state;
        state.registers = registers;
        state.unsettled = Ranges::default();
        self.log(OutsideEffect::Registers(registers));
    }

    pub(super) fn lift_breakpoints(&mut self) {
        self.traps.lift(&self.space);
    }

    /// For before the program's code changes.
    pub(super) fn discard_breakpoints(&mut self) {
        // The front's pages stay, so it makes no call.
        let _ = self.traps.discard(&self.space, &|_, _| Ok(0));
    }

    pub fn thread_ids(&self) -> Vec<Pid> {
        let mut ids: Vec<Pid> = self.threads.keys().copied().collect();
        ids.sort_by_key(|id| self.threads[id].state.number);
        ids
    }

    pub fn state_of(&self, id: Pid) -> Option<ThreadAtMoment> {
        let thread = self.threads.get(&id)?;
        let mut state = thread.state.clone();
        if matches!(thread.doing, Doing::Standing) {
            state.extended = Rc::new(Extended::of(Tracee(id)).ok()?);
        }
        Some(state)
    }

    pub fn is_standing(&self, id: Pid) -> bool {
        self.threads.get(&id).is_some_and(|thread| matches!(thread.doing, Doing::Standing))
    }

    /// Whether it is sure to be at that moment.
    pub fn is_at(&self, moment: &Moment) -> bool {
        moment.offset == self.tape.end() && !moment.has_run && !self.has_run
    }

    pub fn moment(&self) -> Moment {
        let threads = self.threads.keys().filter_map(|id| Some((*id, self.state_of(*id)?))).collect();
        Moment { offset: self.tape.end(), has_run: self.has_run, current: self.current, threads }
    }

    /// A thread that lives, since `/proc` shows nothing of a main thread that has ended.
    pub(super) fn any_thread(&self) -> Tracee {
        let lives = |id: &&Pid| !matches!(self.threads[id].doing, Doing::Dying);
        Tracee(self.threads.keys().find(lives).copied().unwrap_or(self.space.pid))
    }

    /// Lets `work` make calls in the name of a stopped thread, which then stands as it did.
    pub(super) fn borrowing<T>(
        &self,
        thread: Tracee,
        is_entering: bool,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let registers = General::of(thread)?;
        let blocked = thread.blocked_signals()?;
        thread.block_signals(!(1 << (libc::SIGTRAP - 1)))?;
        let outcome = work();
        if is_entering {
            registers.before_call().give_to(thread)?;
            self.run_to_call(thread)?;
        } else {
            registers.give_to(thread)?;
        }
        thread.block_signals(blocked)?;
        outcome
    }

    /// For a thread that is at a call's instruction, or in a call that returns at once.
    pub(super) fn run_to_call(&self, thread: Tracee) -> Outcome<()> {
        while self.space.waiter.resume_briefly(thread, Leash::ToCall)? != Wakeup::Call {}
        Ok(())
    }
}
