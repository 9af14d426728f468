//! What all surveys do: finding a call, following the run from there, and coming back to look at chosen moments.

use super::atlas::Atlas;
use super::walker::{PathListener, Walker};
use crate::inspect::Inspector;
use crate::instance::{Instance, Session};
use crate::investigate::client::ClientLink;
use crate::model::{FrameRef, InvestigationError, Note, Pid, ReplayFailure, Result, RunError, Unrecordable};
use crate::os;
use crate::replay::{
    LapEnd, LapPlan, LoggedCalls, MAX_LOG_WORDS, RecordedSnapshot, RecorderLink, Sightseeing, SurveyKind, SurveyPlan,
    Tour,
};
use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

/// How long a question may take, and who can call it off.
pub struct Patience<'a> {
    asker: &'a Instance,
    pub client: &'a ClientLink,
    deadline: Instant,
    is_interrupted: Cell<bool>,
}

/// How much of what was asked about an answer covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Time ran out, it was interrupted, or there was too much to keep.
    Cut,
    Unrecorded(Unrecordable),
}

pub struct Surveyor<'a> {
    pub session: &'a Session,
    pub tour: Tour<'a>,
    pub atlas: Atlas<'a>,
    pub patience: &'a Patience<'a>,
    /// What it covers if nothing cuts it short.
    pub whole: Extent,
    /// What threads had yet to run of their blocks where it last followed the run to.
    pub unfinished: Vec<(Pid, Range<u64>)>,
}

impl<'a> Patience<'a> {
    /// An interrupt of `asker` ends it.
    pub fn new(asker: &'a Instance, limit: Duration, client: &'a ClientLink) -> Self {
        asker.take_missed_interrupt();
        Self { asker, client, deadline: Instant::now() + limit, is_interrupted: Cell::new(false) }
    }

    fn lasts_until(&self, deadline: Instant) -> bool {
        self.is_interrupted.set(self.is_interrupted.get() || self.asker.take_missed_interrupt());
        Instant::now() < deadline && !self.client.is_cancelled() && !self.is_interrupted.get()
    }

    pub fn lasts(&self) -> bool {
        self.lasts_until(self.deadline)
    }

    pub fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

pub fn recorder_of(session: &Session) -> Result<std::sync::Arc<RecorderLink>> {
    Ok(session.recorder().ok_or(RunError::NothingRecorded)?)
}

impl<'a> Surveyor<'a> {
    pub fn new(session: &'a Session, link: &'a RecorderLink, patience: &'a Patience<'a>) -> Result<Self> {
        let tour = Tour::begin(link)?;
        let status = link.status()?;
        let modules = RecordedSnapshot::modules_of(status.last_checkpoint.unwrap_or(0), &session.last_modules());
        // A dead process has no mappings, and every function would seem to be missing.
        if status.last_checkpoint.is_some_and(os::is_dying) {
            return Err(ReplayFailure::Killed.into());
        }
        let whole = status.unrecordable.map_or(Extent::Whole, Extent::Unrecorded);
        let atlas = Atlas::new(modules, session.source_finder());
        Ok(Self { session, tour, atlas, patience, whole, unfinished: Vec::new() })
    }

    /// Begins a survey at the bookmark. With no kind, it only stops where it is asked to.
    pub fn survey(&mut self, kind: Option<SurveyKind>) -> Result<()> {
        let mut code = Vec::new();
        if kind.is_some() {
            let own = self.atlas.modules.own().filter(|(_, image)| image.has_debug_info());
            code.extend(own.map(|(module, _)| module.range.clone()));
            if code.is_empty() {
                return Err(InvestigationError::NoCodeOfYours.into());
            }
            code.extend(self.atlas.roles.iter().map(|(address, _)| *address..address + 1));
        }
        self.tour.go_to_bookmark()?;
        Ok(self.tour.survey(SurveyPlan {
            kind: kind.unwrap_or(SurveyKind::Counts),
            code,
            calls: LoggedCalls::default(),
        })?)
    }

    /// Returns the pc, or `None` at the end of the recording.
    pub fn run_to(&mut self, until: Vec<u64>, skipped: u64) -> Result<Option<u64>> {
        if !self.patience.lasts() {
            return Err(ReplayFailure::Interrupted.into());
        }
        let lap = self.tour.lap(LapPlan { words: 0, until, skipped, last: None }, &|| self.patience.lasts())?;
        self.unfinished = lap.unfinished;
        match lap.end {
            LapEnd::Arrived => Ok(Some(lap.pc)),
            LapEnd::Over => Ok(None),
            _ => Err(ReplayFailure::Interrupted.into()),
        }
    }

    /// `look` gets the innermost frame of the thread that runs, and the frame of its machine function.
    pub fn look<T>(&self, look: impl FnOnce(&Inspector<'_>, FrameRef, FrameRef) -> T) -> Result<T> {
        let snapshot = RecordedSnapshot::with_modules(self.tour.look()?, self.atlas.modules.clone());
        let inspector = self.session.inspect_recorded(&snapshot);
        let top = FrameRef::top(snapshot.current().0);
        let pc = inspector.pc(top).unwrap_or(0);
        let module = self.atlas.modules.at(pc).filter(|module| !module.is_system);
        let inlined = module.map_or(0, |module| module.scopes_at(pc).len().saturating_sub(1));
        Ok(look(&inspector, top, FrameRef { index: inlined, ..top }))
    }

    /// From the bookmark, until the listener has enough. It takes at most `share` of the time that is left.
    pub fn follow<Listener: PathListener>(&mut self, listener: Listener, share: f64) -> Result<(Listener, Extent)> {
        let patience = self.patience;
        let deadline = Instant::now() + patience.left().mul_f64(share);
        self.survey(Some(SurveyKind::BlocksAndResults))?;
        let mut walker = Walker::new(listener);
        let mut log = Vec::new();
        // What a short call needs is soon logged.
        let mut words = MAX_LOG_WORDS / 64;
        let extent = loop {
            let lap = self.tour.lap(LapPlan { words, ..LapPlan::default() }, &|| patience.lasts_until(deadline))?;
            words = MAX_LOG_WORDS.min(words * 2);
            log.clear();
            self.tour.read_log(&lap, |footprint| log.push(footprint))?;
            walker.take_in(&mut self.atlas, &lap, &log);
            self.unfinished = lap.unfinished;
            match lap.end {
                _ if walker.listener.has_enough() => break Extent::Whole,
                LapEnd::Over => break self.whole.clone(),
                LapEnd::Interrupted => break Extent::Cut,
                _ if !patience.lasts_until(deadline) => break Extent::Cut,
                _ => {}
            }
        };
        self.note_stale_source();
        Ok((walker.finish(), extent))
    }

    pub fn note_stale_source(&self) {
        if let Some(file) = self.atlas.files.iter().find(|file| file.is_stale) {
            let file = file.path.file_name().unwrap_or_default().display().to_string();
            self.session.note_once(Note::SourceIsNewer { file, is_rebuilt: !self.session.is_program_current() });
        }
    }

    /// Comes to moments of the latest [`Self::follow`] again, in the order of the run. `look` gets the index of each,
    /// and what [`Self::look`] gives. Returns false if time ran out first.
    pub fn visit(
        &mut self,
        moments: &[Sightseeing],
        look: impl FnMut(usize, &Inspector<'_>, FrameRef, FrameRef),
    ) -> Result<bool> {
        self.survey(Some(SurveyKind::BlocksAndResults))?;
        self.pass_through(moments, look)
    }

    /// The same in a survey that has just been begun, for moments of an equal one.
    pub fn pass_through(
        &mut self,
        moments: &[Sightseeing],
        mut look: impl FnMut(usize, &Inspector<'_>, FrameRef, FrameRef),
    ) -> Result<bool> {
        let mut order: Vec<usize> = (0..moments.len()).collect();
        order.sort_by_key(|index| moments[*index]);
        for same in order.chunk_by(|one, other| moments[*one] == moments[*other]) {
            if !self.patience.lasts() {
                return Ok(false);
            }
            match self.tour.go_to(moments[same[0]], &|| self.patience.lasts()) {
                Ok(true) => {
                    self.look(|inspector, top, own| same.iter().for_each(|index| look(*index, inspector, top, own)))?
                }
                Ok(false) => {}
                Err(ReplayFailure::Interrupted) => return Ok(false),
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(true)
    }
}
