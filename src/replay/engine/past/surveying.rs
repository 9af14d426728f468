//! Moving a replay that runs from a translation of its code.

use super::interests::{Encounter, Interests};
use super::moving::{Halting, Moved};
use super::replayer::Replayer;
use crate::model::{Pid, ReplayFailure};
use crate::os::Leash;
use crate::replay::engine::translation::{CacheLayout, CodeCache, Hooks, Pitfall};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::probes::{Filter, counter_in};
use crate::replay::engine::x86_64::registers::WORD;
use crate::replay::messages::{BlockCount, MAX_LOG_WORDS, SurveyPlan};
use std::ops::Range;

impl Replayer {
    /// From here on it runs translated, with blocks numbered from 0. It cannot watch memory.
    pub fn begin_survey(&mut self, plan: SurveyPlan) -> Outcome<()> {
        self.clear()?;
        self.end_survey()?;
        self.lookouts.post(&self.fork, &[])?;
        CacheLayout::map(&self.fork)?;
        self.survey = Some(Box::new(CodeCache::new(plan)));
        self.empty_log(0).map(drop)
    }

    /// Leaves room for so many words, and returns where they begin.
    pub fn empty_log(&mut self, words: u64) -> Outcome<u64> {
        let start = CacheLayout::LOG_END - words.min(MAX_LOG_WORDS) * WORD as u64;
        self.fork.write(CacheLayout::CURSOR, &start.to_le_bytes())?;
        Ok(start)
    }

    pub fn end_of_log(&self) -> Outcome<u64> {
        self.fork.word(CacheLayout::CURSOR).ok_or(ReplayFailure::Stuck)
    }

    /// The code of each block, by its number.
    pub fn blocks(&self) -> &[Range<u64>] {
        self.survey.as_ref().map_or(&[], |survey| &survey.blocks)
    }

    /// What is left to run of the blocks that threads are in the midst of.
    pub fn unfinished(&self) -> Vec<(Pid, Range<u64>)> {
        let rest = |(&(thread, pc), &block): (&(Pid, u64), &u32)| (thread, pc..self.blocks()[block as usize].end);
        self.begun_blocks.iter().map(rest).collect()
    }

    /// Those that have been begun, with how often.
    pub fn counts(&self) -> Vec<BlockCount> {
        let counters = self.fork.memory.read(CacheLayout::COUNTERS.start, self.blocks().len() * WORD);
        let count = |(code, word): (&Range<u64>, &[u8; WORD])| (code.start, code.end, u64::from_le_bytes(*word));
        self.blocks().iter().zip(counters.as_chunks().0).map(count).filter(|(.., count)| *count > 0).collect()
    }

    pub(super) fn notice_change(&mut self, memory: &Range<u64>) -> Outcome<()> {
        match &mut self.survey {
            Some(survey) => survey.notice_change(&self.fork, memory),
            None => Ok(()),
        }
    }

    /// If it is interrupted, only its counts and its log are of any use.
    pub(super) fn go_translated(&mut self, filter: Option<&Filter>, interests: &Interests) -> Outcome<Moved> {
        let (current, registers) = (self.moment.current, self.registers());
        let survey = self.survey.as_mut().ok_or(ReplayFailure::Stuck)?;
        let hooks = Hooks { traps: interests.breakpoints.clone(), filter: filter.cloned(), counted: interests.counted };
        survey.set_hooks(&self.fork, hooks)?;
        let within = self.begun_blocks.remove(&(current, registers.pc()));
        let Some(entry) = survey.entry_for(&self.fork, registers.pc(), within)? else { return self.step() };
        let counter = counter_in(CacheLayout::CHECKS);
        if interests.counted.is_some() {
            self.fork.write(counter, &self.passes_left.to_le_bytes())?;
        }
        self.set_registers(registers.at(entry));
        let fault = loop {
            match self.resume(Leash::ToSkippedCall, true)? {
                Halting::Fault(info) => break info,
                _ if self.fork.waiter.is_called() => return Err(ReplayFailure::Interrupted),
                Halting::Other | Halting::Debug(_) => {}
                Halting::Call => return Err(ReplayFailure::Stuck),
            }
        };
        if interests.counted.is_some() {
            self.passes_left = self.fork.word(counter).unwrap_or(0);
        }
        let mut registers = self.registers();
        let survey = self.survey.as_mut().ok_or(ReplayFailure::Stuck)?;
        let (pitfall, within) = survey.explain(&self.fork, &mut registers, fault)?;
        self.set_registers(registers);
        let moved = match pitfall {
            Pitfall::Trap => Moved::Between(None),
            Pitfall::FullLog => {
                self.looked_at.insert(current);
                Moved::Between(Some(Encounter::FullLog))
            }
            Pitfall::OwnInstruction => self.step()?,
        };
        if let Some(block) = within.filter(|_| self.registers().pc() == registers.pc()) {
            self.begun_blocks.insert((current, registers.pc()), block);
        }
        Ok(moved)
    }
}
