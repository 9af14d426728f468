//! Checkpoints and landmarks of the running program.

use super::state::Front;
use crate::os::{Leash, Tracee, Wakeup};
use crate::replay::engine::event::ThreadArrival;
use crate::replay::engine::landmark::{Landmark, MAX_WITNESSES, differences, hash_of, witnesses_among};
use crate::replay::engine::ranges::{PAGE, Ranges, length_of};
use crate::replay::engine::space::Fork;
use crate::replay::engine::timeline::Mark;
use crate::replay::engine::waiter::{Awoken, Outcome};
use crate::replay::engine::x86_64::registers::{Extended, General, WORD};
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE};
use std::time::{Duration, Instant};

const CHECKPOINT_EVERY: Duration = Duration::from_millis(40);
/// The program runs this many times as long as a checkpoint costs.
const CHECKPOINT_SHARE: u32 = 25;
const LANDMARK_SHARE: u32 = 4;
/// What the program pays when it first writes a page that it shares with a checkpoint.
const PAGE_COPY: Duration = Duration::from_micros(3);
const LOOK_AHEAD: Duration = Duration::from_micros(300);
const MAX_LOOKS: usize = 30;

impl Front {
    /// A fork that holds nothing of the outside world, and that nothing outside can change.
    fn freeze(&mut self, thread: Tracee, is_entering: bool) -> Outcome<Fork> {
        self.lift_breakpoints();
        let fork = self.borrowing(thread, is_entering, || self.space.fork(thread))?;
        fork.make(libc::SYS_close_range, &[0, u32::MAX.into()])?;
        fork.make(libc::SYS_setsid, &[])?;
        fork.write(fork.area.replay_switch(), &[1])?;
        for (range, access) in self.unforkable_mappings()? {
            let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
            fork.make(libc::SYS_mmap, &[range.start, length_of(&range) as u64, access, flags as u64, u64::MAX])?;
            for piece in Ranges::from_iter([range]).pieces() {
                fork.write(piece.start, &self.space.read(&piece))?;
            }
        }
        Ok(fork)
    }

    /// The current thread must be stopped.
    pub(super) fn checkpoint(&mut self, is_entering: bool) -> Outcome<()> {
        if !self.is_recording() {
            return Ok(());
        }
        let start = Instant::now();
        // If this one fails, the next is tried in its time.
        self.pacing.next_checkpoint = self.pacing.age + 10 * CHECKPOINT_EVERY;
        let written = self.space.written_pages(self.tracee())?;
        let fork = self.freeze(self.tracee(), is_entering)?;
        let copying = PAGE_COPY * (written.bytes() / PAGE) as u32;
        self.tape.tail.replace(self.space.buffered());
        self.timeline.push(Mark::new(self.moment(), Some(fork), written, self.pacing.age));
        let cost = start.elapsed() + copying;
        self.pacing.next_checkpoint = self.pacing.age + CHECKPOINT_EVERY.max(cost * CHECKPOINT_SHARE);
        Ok(())
    }

    pub(super) fn mark_without_fork(&mut self) {
        self.timeline.push(Mark::new(self.moment(), None, Ranges::default(), self.pacing.age));
    }

    /// Makes the present the timeline's last mark, unless the recording is over.
    pub fn mark_present(&mut self) -> Outcome<()> {
        if self.status.is_some() || !self.is_recording() {
            return Ok(());
        }
        if self.is_standing(self.current) {
            return self.checkpoint(false);
        }
        self.mark_without_fork();
        Ok(())
    }

    /// Records where the current thread is, so that something can be done to the program.
    pub(super) fn end_run_here(&mut self) -> Outcome<()> {
        if !self.has_run || !self.is_recording() {
            self.has_run = false;
            return Ok(());
        }
        let start = Instant::now();
        self.lift_breakpoints();
        let registers = self.registers();
        let numbers = Extended::of(self.tracee())?.numbers();
        let unsettled = self.threads.values().flat_map(|thread| thread.state.unsettled.iter()).collect();
        let memory = self.space.written_pages(self.tracee())?.without(&unsettled);
        let witnesses = self.witnesses(&registers, &memory, &unsettled)?;
        let hash = hash_of(&self.space, &memory);
        self.log_arrival(ThreadArrival::Landmark(Box::new(Landmark { registers, numbers, witnesses, memory, hash })))?;
        self.pacing.next_landmark = self.pacing.age + start.elapsed() * LANDMARK_SHARE;
        Ok(())
    }

    /// Words that tell this pass of the thread's instruction from the earlier ones. The first is the buffer's cursor.
    fn witnesses(&mut self, registers: &General, memory: &Ranges, unsettled: &Ranges) -> Outcome<Vec<(u64, u64)>> {
        let cursor = self.space.area.cursor();
        let mut witnesses = Vec::from([(cursor, self.space.word(cursor).unwrap_or(0))]);
        let changed = self.timeline.latest_fork().map(|fork| differences(&self.space, fork, memory, WORD));
        let changed = changed.unwrap_or_default();
        if changed.iter().map(length_of).sum::<usize>() > MAX_WITNESSES / 2 * WORD {
            // Those that are about to change are the likeliest to have changed just now.
            let copy = self.freeze(self.tracee(), false)?;
            look_ahead(&copy, registers)?;
            let written = copy.written_pages(copy.thread())?.without(unsettled);
            let changing = differences(&self.space, &copy, &written, WORD);
            witnesses.extend(witnesses_among(changing, &self.space, MAX_WITNESSES / 2));
        }
        witnesses.extend(witnesses_among(changed, &self.space, MAX_WITNESSES / 2));
        Ok(witnesses)
    }
}

/// Lets a fork run for a moment, or to its next event.
fn look_ahead(copy: &Fork, registers: &General) -> Outcome<()> {
    let thread = copy.thread();
    copy.write(copy.area.off_switch(), &[1])?;
    registers.give_to(thread)?;
    thread.resume(Leash::ToSkippedCall, 0)?;
    for _ in 0..MAX_LOOKS {
        if let Awoken::By(_, wakeup) = copy.waiter.next(&|other| other == thread.0, Some(Instant::now() + LOOK_AHEAD)) {
            if matches!(wakeup, Wakeup::Ended(_)) {
                copy.waiter.put_back(thread.0, wakeup);
            }
            return Ok(());
        }
        // On a busy machine it may not have had its turn.
        thread.interrupt()?;
        if copy.waiter.soon(thread)? != Wakeup::Interrupted || !General::of(thread)?.agrees_with(registers) {
            return Ok(());
        }
        thread.resume(Leash::ToSkippedCall, 0)?;
    }
    Ok(())
}
