//! The instructions that a thread has run before a mark, the latest first. They are read from surveys of ever earlier
//! stretches.

use super::ranges::length_of;
use super::tape::Tape;
use super::timeline::{Mark, Timeline};
use super::tour::Tourist;
use super::waiter::Outcome;
use super::x86_64::dataflow::{Decoded, decode_all};
use super::x86_64::registers::WORD;
use crate::model::{Pid, ReplayFailure};
use crate::replay::messages::{LapEnd, LapPlan, MAX_LOG_WORDS, Sightseeing, SurveyKind, SurveyPlan};
use std::ops::Range;
use std::rc::Rc;

const FIRST_BLOCKS: u64 = 8000;
const MAX_INSTRUCTIONS: usize = 2_000_000;

#[derive(Clone, Copy)]
pub struct Executed {
    pub instruction: Decoded,
    /// Which of the stretches it is in, and the position of its block there.
    stretch: usize,
    position: u64,
}

pub struct Retrace {
    thread: Pid,
    tape: Rc<Tape>,
    /// The ends of the stretches, the latest first.
    marks: Vec<Rc<Mark>>,
    /// Of the earliest stretch, those that are yet to be decoded.
    blocks: Vec<(u64, Range<u64>)>,
    executed: Vec<Executed>,
}

impl Retrace {
    pub fn new(end: Rc<Mark>, thread: Pid, tape: &Rc<Tape>) -> Self {
        Self { thread, tape: tape.clone(), marks: vec![end], blocks: Vec::new(), executed: Vec::new() }
    }

    fn survey_from(&self, start: &Rc<Mark>) -> Outcome<Tourist> {
        let mut tourist = Tourist::new(start, &self.tape)?;
        tourist.survey(SurveyPlan {
            kind: SurveyKind::Blocks,
            code: std::iter::once(0..u64::MAX).collect(),
            calls: Default::default(),
        })?;
        Ok(tourist)
    }

    /// Returns how many blocks ran. Ours are kept if those are no more than `most`.
    fn read_stretch(&mut self, start: &Rc<Mark>, end: &Rc<Mark>, most: u64, timeline: &Timeline) -> Outcome<u64> {
        let mut tourist = self.survey_from(start)?;
        self.blocks.clear();
        loop {
            let first = tourist.position;
            let words = if first < most { most + 1 - first } else { MAX_LOG_WORDS };
            let lap = tourist.lap(&LapPlan { words, ..LapPlan::default() }, timeline, Some(end))?;
            if lap.thread == self.thread && tourist.position <= most {
                let log = tourist.replayer.fork.read(&lap.log);
                for (position, record) in (first..).zip(log.as_chunks::<WORD>().0) {
                    let code = tourist.replayer.blocks().get(u64::from_le_bytes(*record) as u32 as usize);
                    self.blocks.push((position, code.ok_or(ReplayFailure::Stuck)?.clone()));
                }
            }
            match lap.end {
                LapEnd::Interrupted => return Err(ReplayFailure::Interrupted),
                LapEnd::Over => {
                    for (_, rest) in lap.unfinished.iter().filter(|(thread, _)| *thread == self.thread) {
                        if let Some((_, last)) = self.blocks.last_mut().filter(|(_, last)| last.contains(&rest.start)) {
                            last.end = rest.start;
                        }
                    }
                    return Ok(tourist.position);
                }
                _ => {}
            }
        }
    }

    /// Returns false at the start of the recording.
    fn add_stretch(&mut self, timeline: &mut Timeline) -> Outcome<bool> {
        let end = self.marks[self.marks.len() - 1].clone();
        let Some(mut start) = timeline.before(&end) else { return Ok(false) };
        let most = FIRST_BLOCKS.max(4 * self.executed.len() as u64);
        loop {
            let blocks = self.read_stretch(&start, &end, most, timeline)?;
            if blocks <= most {
                self.marks.push(start);
                return Ok(true);
            }
            let mut tourist = self.survey_from(&start)?;
            let near = Sightseeing { position: blocks - most / 2, address: None, thread: self.thread };
            if !tourist.go_to(near, timeline)? {
                return Err(ReplayFailure::Stuck);
            }
            start = tourist.replayer.mark(timeline)?;
        }
    }

    /// The one that ran `back` instructions before the latest. `None` if that is too far.
    pub fn instruction(&mut self, back: usize, timeline: &mut Timeline) -> Outcome<Option<Executed>> {
        while back >= self.executed.len() && back < MAX_INSTRUCTIONS {
            let Some((position, code)) = self.blocks.pop() else {
                if self.add_stretch(timeline)? {
                    continue;
                }
                break;
            };
            let stretch = self.marks.len() - 1;
            let fork = self.marks[stretch - 1].fork.as_ref().ok_or(ReplayFailure::Stuck)?;
            let instructions = decode_all(&fork.memory.read(code.start, length_of(&code)), code.start);
            self.executed.extend(instructions.into_iter().rev().map(|instruction| Executed {
                instruction,
                stretch,
                position,
            }));
        }
        Ok(self.executed.get(back).copied())
    }

    /// A replay that is about to run it.
    pub fn before(&self, executed: &Executed, timeline: &Timeline) -> Outcome<Tourist> {
        let mut tourist = self.survey_from(&self.marks[executed.stretch])?;
        let address = executed.instruction.ip();
        if !tourist
            .go_to(Sightseeing { position: executed.position, address: Some(address), thread: self.thread }, timeline)?
        {
            return Err(ReplayFailure::Diverged(address));
        }
        Ok(tourist)
    }
}
