//! A walk forwards through the recording, beside the moment that the debugger is shown.

use super::past::{Encounter, Interests, Replayer};
use super::ranges::{Ranges, length_of};
use super::tape::Tape;
use super::timeline::{Mark, Timeline};
use super::waiter::Outcome;
use super::x86_64::registers::WORD;
use crate::model::ReplayFailure;
use crate::replay::messages::{Lap, LapEnd, LapPlan, MAX_LOG_WORDS, Sightseeing, SurveyPlan};
use std::rc::Rc;

/// A prologue has no more blocks than this.
const PROLOGUE_WORDS: u64 = 32;

/// A moment that is in no timeline, with the latest mark before it that is.
struct Bookmark {
    own: Rc<Mark>,
    previous: Rc<Mark>,
}

pub struct Tourist {
    pub replayer: Replayer,
    tape: Rc<Tape>,
    bookmark: Bookmark,
    /// How many of the survey's blocks have been told of.
    told: usize,
    /// It was stopped in translated code, or has failed.
    is_lost: bool,
    /// The words that the survey has logged.
    pub position: u64,
}

impl Tourist {
    pub fn new(start: &Rc<Mark>, tape: &Rc<Tape>) -> Outcome<Self> {
        let bookmark = Bookmark { own: start.clone(), previous: start.clone() };
        Ok(Self {
            replayer: Replayer::from(start, tape)?,
            tape: tape.clone(),
            bookmark,
            told: 0,
            is_lost: false,
            position: 0,
        })
    }

    pub fn survey(&mut self, plan: SurveyPlan) -> Outcome<()> {
        (self.told, self.position) = (0, 0);
        self.replayer.begin_survey(plan)
    }

    /// This and the next end the survey.
    pub fn keep(&mut self) -> Outcome<()> {
        let previous = self.replayer.previous.clone();
        self.bookmark = Bookmark { own: self.replayer.snapshot(Ranges::default(), previous.age)?, previous };
        Ok(())
    }

    pub fn go_to_bookmark(&mut self) -> Outcome<()> {
        self.replayer = Replayer::from(&self.bookmark.own, &self.tape)?;
        self.replayer.pass(self.bookmark.previous.clone());
        self.is_lost = false;
        Ok(())
    }

    /// It goes no further than `last`, or else than the end of the timeline.
    pub fn lap(&mut self, plan: &LapPlan, timeline: &Timeline, last: Option<&Rc<Mark>>) -> Outcome<Lap> {
        if std::mem::replace(&mut self.is_lost, true) {
            return Err(ReplayFailure::Interrupted);
        }
        let start = self.replayer.empty_log(plan.words)?;
        let thread = self.replayer.moment.current;
        let end = match self.run(plan, timeline, last) {
            Err(ReplayFailure::Interrupted) => LapEnd::Interrupted,
            outcome => outcome?,
        };
        self.is_lost = end == LapEnd::Interrupted;
        let blocks = self.replayer.blocks()[self.told..].iter().map(|code| (code.start, code.end)).collect();
        self.told = self.replayer.blocks().len();
        let (process, pc) = (self.replayer.fork.pid, self.replayer.registers().pc());
        let (log, unfinished) = (start..self.replayer.end_of_log()?, self.replayer.unfinished());
        let position = self.position;
        self.position += (length_of(&log) / WORD) as u64;
        Ok(Lap { process, thread, log, position, blocks, unfinished, current: self.replayer.moment.current, pc, end })
    }

    /// Returns false if it has gone past that moment, or never comes to it.
    pub fn go_to(
        &mut self,
        Sightseeing { position, address, thread }: Sightseeing,
        timeline: &Timeline,
    ) -> Outcome<bool> {
        let mut until = Vec::new();
        loop {
            // An instruction in a later block than the record's is at the end of a prologue.
            let limit = if until.is_empty() { position } else { position + PROLOGUE_WORDS };
            let Some(words) = limit.checked_sub(self.position) else {
                if !until.is_empty() || address.is_none() || self.position > position + 1 {
                    return Ok(false);
                }
                until.extend(address);
                continue;
            };
            let lap = self.lap(&LapPlan { words, until: until.clone(), ..LapPlan::default() }, timeline, None)?;
            match lap.end {
                LapEnd::Arrived if lap.current == thread => return Ok(true),
                LapEnd::Full if until.is_empty() && self.position == position => match address {
                    Some(address) if address != lap.pc => until.push(address),
                    _ => return Ok(true),
                },
                LapEnd::Full if words > MAX_LOG_WORDS => {}
                LapEnd::Arrived | LapEnd::Switched => {}
                LapEnd::Interrupted => return Err(ReplayFailure::Interrupted),
                LapEnd::Full | LapEnd::Over => return Ok(false),
            }
        }
    }

    fn run(&mut self, plan: &LapPlan, timeline: &Timeline, last: Option<&Rc<Mark>>) -> Outcome<LapEnd> {
        let replayer = &mut self.replayer;
        let mut interests = Interests { sees_switches: plan.words > 0, ..Interests::default() };
        let mut left = plan.skipped;
        if let ([only], 1..) = (&plan.until[..], left) {
            interests.counted = Some(*only);
            replayer.passes_left = std::mem::take(&mut left);
        } else {
            interests.breakpoints = plan.until.iter().copied().collect();
        }
        loop {
            let is_at_last = last.is_some_and(|last| Rc::ptr_eq(last, &replayer.previous));
            let Some(goal) = timeline.after(&replayer.previous).filter(|_| !is_at_last) else {
                return Ok(LapEnd::Over);
            };
            match replayer.run(&goal, &interests)? {
                Encounter::Goal => replayer.pass(goal),
                Encounter::Breakpoint if left > 0 => left -= 1,
                Encounter::Breakpoint | Encounter::Counted => {
                    replayer.looked_at.insert(replayer.moment.current);
                    return Ok(LapEnd::Arrived);
                }
                Encounter::FullLog => return Ok(LapEnd::Full),
                Encounter::Switched => return Ok(LapEnd::Switched),
                _ => {}
            }
        }
    }
}
