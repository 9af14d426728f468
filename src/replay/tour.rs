//! The server's end of a walk through a recording. The program stays where it is.

use super::link::{Answered, RecorderLink};
use super::messages::{
    BlockCount, ENTRY_RECORD_WORDS, FIRST_ENTRY_RECORD, Lap, LapPlan, RETURN_RECORD, RETURN_RECORD_WORDS,
    RecorderAnswer, RecorderRequest, Sight, Sightseeing, SurveyPlan, TourRequest,
};
use crate::model::{Pid, ReplayFailure};
use crate::os::ProcessMemory;

const WORD: usize = size_of::<u64>();

/// One record of a survey's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    /// In words, from the survey's start.
    pub position: u64,
    /// Its low half.
    pub sp: u32,
    pub kind: FootprintKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FootprintKind {
    Block(u32),
    /// With the registers that hold an integer's and a floating-point result.
    Return([u64; 2]),
    /// One of the plan's entries, by its index, with the first arguments.
    Entry(usize, [u64; 3]),
}

/// Dropping it ends the walk.
pub struct Tour<'a> {
    link: &'a RecorderLink,
    current: Pid,
}

impl<'a> Tour<'a> {
    /// At the start of the recording, which is also its first bookmark.
    pub fn begin(link: &'a RecorderLink) -> Answered<Self> {
        let tour = Self { link, current: 0 };
        tour.tell(TourRequest::Begin)?;
        Ok(tour)
    }

    fn tell(&self, request: TourRequest) -> Answered<RecorderAnswer> {
        self.link.ask_briefly(&RecorderRequest::Tour(request))
    }

    pub fn survey(&self, plan: SurveyPlan) -> Answered<()> {
        self.tell(TourRequest::Survey(plan)).map(drop)
    }

    /// Makes this moment the bookmark, and ends the survey.
    pub fn keep(&self) -> Answered<()> {
        self.tell(TourRequest::Keep).map(drop)
    }

    pub fn go_to_bookmark(&self) -> Answered<()> {
        self.tell(TourRequest::GoToBookmark).map(drop)
    }

    pub fn look(&self) -> Answered<Sight> {
        let RecorderAnswer::Sight(sight) = self.tell(TourRequest::Look)? else { return Err(ReplayFailure::Stuck) };
        Ok(sight)
    }

    pub fn counts(&self) -> Answered<Vec<BlockCount>> {
        let RecorderAnswer::Counts(counts) = self.tell(TourRequest::Counts)? else { return Err(ReplayFailure::Stuck) };
        Ok(counts)
    }

    /// The thread that runs next, as of the latest lap.
    pub fn current(&self) -> Pid {
        self.current
    }

    /// The next journey leads to this moment.
    pub fn make_destination(&self) -> Answered<()> {
        self.tell(TourRequest::MakeDestination).map(drop)
    }

    pub fn lap(&mut self, plan: LapPlan, is_wanted: &dyn Fn() -> bool) -> Answered<Lap> {
        let request = RecorderRequest::Tour(TourRequest::Lap(plan));
        let RecorderAnswer::Lap(lap) = self.link.ask(&request, is_wanted)? else { return Err(ReplayFailure::Stuck) };
        self.current = lap.current;
        Ok(lap)
    }

    /// Gives `take` the records of the latest lap.
    pub fn read_log(&self, lap: &Lap, mut take: impl FnMut(Footprint)) -> Answered<()> {
        let length = (lap.log.end - lap.log.start) as usize;
        let bytes = ProcessMemory::open(lap.process).map(|memory| memory.read(lap.log.start, length));
        let bytes = bytes.filter(|bytes| bytes.len() == length).ok_or(ReplayFailure::Stuck)?;
        let words: &[[u8; WORD]] = bytes.as_chunks().0;
        let word = |index: usize| words.get(index).map_or(0, |word| u64::from_le_bytes(*word));
        let mut index = 0;
        while index < words.len() {
            let (position, number, sp) = (lap.position + index as u64, word(index) as u32, (word(index) >> 32) as u32);
            if number == RETURN_RECORD {
                take(Footprint { position, sp, kind: FootprintKind::Return([word(index + 1), word(index + 2)]) });
                index += RETURN_RECORD_WORDS;
            } else if let Some(entry) = number.checked_sub(FIRST_ENTRY_RECORD) {
                let arguments = [1, 2, 3].map(|offset| word(index + offset));
                take(Footprint { position, sp, kind: FootprintKind::Entry(entry as usize, arguments) });
                index += ENTRY_RECORD_WORDS;
            } else {
                take(Footprint { position, sp, kind: FootprintKind::Block(number) });
                index += 1;
            }
        }
        Ok(())
    }

    /// Returns false if the survey has gone past that moment, or never comes to it.
    pub fn go_to(&self, moment: Sightseeing, is_wanted: &dyn Fn() -> bool) -> Answered<bool> {
        match self.link.ask(&RecorderRequest::Tour(TourRequest::GoTo(moment)), is_wanted)? {
            RecorderAnswer::Arrived(has_arrived) => Ok(has_arrived),
            _ => Err(ReplayFailure::Stuck),
        }
    }
}

impl Drop for Tour<'_> {
    fn drop(&mut self) {
        // A recorder that has gone has taken the walk along.
        let _ = self.tell(TourRequest::End);
    }
}
