//! The births and deaths of threads, and the children that are let go.

use super::state::{Doing, Front, LiveThread, OpenCall};
use crate::model::{Author, Pid, Syscall, Unrecordable};
use crate::os::{self, Leash, ProcessMemory, Tracee};
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::landmark::differences;
use crate::replay::engine::ranges::{Ranges, span};
use crate::replay::engine::timeline::ThreadAtMoment;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::{Extended, General};
use libc::{
    CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, CLONE_PARENT_SETTID, CLONE_PIDFD, CLONE_THREAD, CLONE_VFORK, CLONE_VM,
};

const THREAD_ID_SIZE: u64 = 4;

impl Front {
    /// `None` for a call that starts nothing.
    fn clone_flags(&self, call: &Syscall) -> Option<i32> {
        match call.number as i64 {
            libc::SYS_clone => Some(call.args[0] as i32),
            libc::SYS_clone3 if !self.is_recording() => Some(self.space.word(call.args[0])? as i32),
            libc::SYS_fork => Some(0),
            libc::SYS_vfork => Some(CLONE_VM | CLONE_VFORK),
            _ => None,
        }
    }

    pub(super) fn is_ending_process(&self, call: &Syscall) -> bool {
        call.number as i64 == libc::SYS_exit_group || (call.number as i64 == libc::SYS_exit && self.threads.len() == 1)
    }

    /// For a call that the current thread is entering. Returns whether its writes are to be found by comparing.
    pub(super) fn prepare_offspring(&mut self, call: &Syscall) -> Outcome<bool> {
        if self.is_ending_process(call) {
            self.checkpoint(true)?;
            return Ok(false);
        }
        if call.number as i64 == libc::SYS_exit {
            // The kernel marks the robust mutexes that it holds.
            let holds_any = os::robust_list(self.current)
                .is_some_and(|head| self.space.word(head).is_some_and(|first| first != head));
            if holds_any {
                self.checkpoint(true)?;
            }
            return Ok(holds_any);
        }
        let Some(flags) = self.clone_flags(call).filter(|flags| flags & CLONE_THREAD == 0) else { return Ok(false) };
        self.lift_breakpoints();
        if flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM | CLONE_VFORK {
            // Until its `exec`, the child runs in our memory, unseen.
            self.checkpoint(true)?;
            self.patches.undo_in(&self.space.memory);
            return Ok(true);
        }
        if flags & (CLONE_VM | libc::CLONE_FILES) != 0 || self.has_shared_memory()? {
            self.end_recording(Unrecordable::SharedMemory);
        }
        Ok(false)
    }

    /// For a thread that is stopped in the call by which it has started another.
    pub(super) fn on_spawn(&mut self, parent: Pid) -> Outcome<()> {
        let child = Tracee(Tracee(parent).other_thread()?);
        self.space.waiter.soon(child)?;
        let call = self.threads.get(&parent).and_then(|thread| thread.state.registers.call());
        let flags = call.and_then(|call| self.clone_flags(&call)).unwrap_or(0);
        if flags & CLONE_THREAD == 0 {
            if let Some(memory) = ProcessMemory::open(child.0) {
                self.patches.undo_in(&memory);
            }
            self.space.waiter.offer_child();
            child.resume(Leash::Off, 0)?;
        } else if let Some(LiveThread { doing: Doing::Calling(open), .. }) = self.threads.get_mut(&parent) {
            open.born = Some(child.0);
        }
        Ok(Tracee(parent).resume(Leash::ToCall, 0)?)
    }

    pub(super) fn record_offspring(&mut self, open: &OpenCall, result: i64) -> Outcome<()> {
        let call = open.plan.call;
        if open.is_compared {
            self.patches.redo_in(&self.space.memory);
            self.log_differences()?;
        }
        if call.number as i64 == libc::SYS_set_tid_address {
            self.thread().exit_word = call.args[0];
        }
        let Some(flags) = self.clone_flags(&call).filter(|_| result > 0) else { return Ok(()) };
        let [_, _, parents_word, childs_word, ..] = call.args;
        if flags & (CLONE_PARENT_SETTID | CLONE_PIDFD) != 0 {
            self.log_memory([span(parents_word, THREAD_ID_SIZE)], Author::Kernel);
        }
        let Some(child) = open.born else { return Ok(()) };
        if flags & CLONE_CHILD_SETTID != 0 {
            self.log_memory([span(childs_word, THREAD_ID_SIZE)], Author::Kernel);
        }
        let registers = General::of(Tracee(child))?.outside_call();
        self.births += 1;
        self.log(OutsideEffect::Spawn {
            id: child,
            number: self.births,
            registers,
            extended: Extended::of(Tracee(child))?,
        });
        let state = ThreadAtMoment { registers, number: self.births, ..ThreadAtMoment::default() };
        let exit_word = if flags & CLONE_CHILD_CLEARTID != 0 { childs_word } else { 0 };
        self.threads.insert(child, LiveThread { state, exit_word, is_unannounced: true, ..LiveThread::default() });
        Ok(())
    }

    fn log_differences(&self) -> Outcome<()> {
        if let Some(before) = self.timeline.latest_fork().filter(|_| self.is_recording()) {
            let unsettled: Ranges = self.threads.values().flat_map(|thread| thread.state.unsettled.iter()).collect();
            let written = self.space.written_pages(self.any_thread())?.without(&unsettled);
            self.log_memory(differences(&self.space, before, &written, 1), Author::Kernel);
        }
        Ok(())
    }

    /// For a thread that has ended, while the process may live on.
    pub(super) fn on_thread_gone(&mut self, id: Pid) -> Outcome<()> {
        let has_others = self.threads.len() > 1;
        let Some(thread) = self.threads.get_mut(&id) else { return Ok(()) };
        let Doing::Calling(open) = std::mem::replace(&mut thread.doing, Doing::Dying) else { return Ok(()) };
        if open.plan.call.number as i64 != libc::SYS_exit || !has_others {
            return Ok(());
        }
        let exit_word = thread.exit_word;
        if open.is_compared {
            self.log_differences()?;
        } else if exit_word != 0 {
            self.log_memory([span(exit_word, THREAD_ID_SIZE)], Author::Kernel);
        }
        self.log(OutsideEffect::Exit(id));
        self.threads.remove(&id);
        Ok(())
    }
}
