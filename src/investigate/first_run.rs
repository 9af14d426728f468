//! What a second run has to repeat, and what it has to arrive at.

use super::writes::StackOwner;
use crate::control::Request;
use crate::inspect::{Inspector, MemoryObject};
use crate::instance::{JournalEntry, Session};
use crate::model::{CannotConfine, Cause, FrameRef, InvestigationError, Mode, Result, Stop, ThreadId};
use std::mem::discriminant;
use std::time::SystemTime;

/// What the first run looks like at its present stop, and how it got there.
pub struct FirstRun {
    pub expression: String,
    pub object: MemoryObject,
    pub bytes: Vec<u8>,
    pub value: String,
    pub position: ThreadPosition,
    pub owner: Option<StackOwner>,
    pub journal: Vec<JournalEntry>,
    pub began: SystemTime,
    pub typed_input: Vec<u8>,
    pub is_input_closed: bool,
}

#[derive(PartialEq, Eq)]
pub struct ThreadPosition {
    pc: u64,
    sp: Option<u64>,
}

impl ThreadPosition {
    pub fn of(inspector: &Inspector<'_>, thread: ThreadId) -> Result<Self> {
        let top = FrameRef::top(thread);
        Ok(Self { pc: inspector.frame(top)?.pc, sp: inspector.sp(top) })
    }
}

impl FirstRun {
    /// Fails if a second run could not come to the same stop.
    pub fn examine(session: &Session, at: FrameRef, expression: &str) -> Result<Self> {
        let status = session.shared.status();
        if status.mode != Mode::Launch {
            return Err(InvestigationError::NotLaunchedHere.into());
        }
        if session.settings.check_memory {
            return Err(InvestigationError::UnderValgrind.into());
        }
        if status.local_pid().and_then(crate::os::has_fixed_addresses) == Some(false) {
            return Err(InvestigationError::AddressesRandomised.into());
        }
        let paused = session.paused()?;
        let can_confine =
            if paused.is_readable() { crate::os::check_can_confine() } else { Err(CannotConfine::OtherSystem) };
        can_confine.map_err(InvestigationError::CannotConfine)?;
        let stop = status.stop().ok_or(InvestigationError::NotPaused)?;
        let record = session.journal().ok_or(InvestigationError::NotPaused)?;
        let began = record.began.ok_or(InvestigationError::NotLaunchedHere)?;
        let journal = replayable(record.entries(), stop).ok_or(InvestigationError::StopNotRepeatable)?;
        let (typed_input, is_input_closed) = status.family.typed().ok_or(InvestigationError::TooMuchInput)?;
        let object = paused.locate(at, expression)?;
        let (bytes, value) = paused.read_object(&object);
        let position = ThreadPosition::of(&paused, stop.thread)?;
        let owner = StackOwner::of(&paused, at.thread, object.address);
        if !session.is_program_current() {
            return Err(InvestigationError::Rebuilt.into());
        }
        Ok(Self {
            expression: expression.to_owned(),
            object,
            bytes,
            value,
            position,
            owner,
            journal,
            began,
            typed_input,
            is_input_closed,
        })
    }
}

/// The resumes that lead to the present stop. One that an interrupt ended is the same as the continue after it.
fn replayable(journal: Option<&[JournalEntry]>, stop: &Stop) -> Option<Vec<JournalEntry>> {
    let journal = journal?;
    match stop.cause {
        Cause::Signal { .. } | Cause::Sanitizer | Cause::Deadlock => return Some(continues_to(journal, &stop.cause)),
        Cause::Interrupted | Cause::CallFollowed { .. } => return None,
        _ => {}
    }
    let mut resumes: Vec<JournalEntry> = Vec::new();
    for (index, resume) in journal.iter().enumerate() {
        // The first is the launch.
        let request = if index == 0 { Request::proceed() } else { resume.request.clone()? };
        if request.reverse || matches!(resume.outcome, Some(Cause::CallFollowed { .. })) {
            return None;
        }
        match resumes.last_mut() {
            Some(last) if last.outcome == Some(Cause::Interrupted) => {
                let both_continue =
                    request.is_plain_continue() && last.request.as_ref().is_some_and(Request::is_plain_continue);
                if !both_continue || resume.breakpoints.is_some() {
                    return None;
                }
                last.outcome = resume.outcome.clone();
            }
            _ => resumes.push(JournalEntry { request: Some(request), ..resume.clone() }),
        }
    }
    Some(resumes)
}

/// A stop that comes by itself needs no breakpoints, only a continue for each one of its kind.
fn continues_to(journal: &[JournalEntry], cause: &Cause) -> Vec<JournalEntry> {
    let mut resumes = Vec::new();
    for resume in journal {
        if resume.outcome.as_ref().map(discriminant) == Some(discriminant(cause)) {
            resumes.push(JournalEntry {
                breakpoints: None,
                request: Some(Request::proceed()),
                outcome: resume.outcome.clone(),
            });
        }
    }
    resumes
}
