//! The resumes of a run, from which a second run can reach the same stop.

use crate::control::Request;
use crate::model::Cause;
use crate::monitors::breakpoints::{BreakpointMonitor, Spec};
use std::time::SystemTime;

const MAX_ENTRIES: usize = 5000;

/// The default is that of a run which cannot be made again.
#[derive(Default)]
pub struct Journal {
    pub began: Option<SystemTime>,
    entries: Option<Vec<JournalEntry>>,
}

/// One resume.
#[derive(Clone)]
pub struct JournalEntry {
    /// The breakpoints, if they were changed since the resume before.
    pub breakpoints: Option<Vec<Spec>>,
    /// `None` for the launch, and for a raw command.
    pub request: Option<Request>,
    pub outcome: Option<Cause>,
}

impl Journal {
    pub fn of_launch(breakpoints: &mut BreakpointMonitor) -> Self {
        breakpoints.take_edited();
        let launch = JournalEntry { breakpoints: Some(breakpoints.replayable()), request: None, outcome: None };
        Self { began: Some(SystemTime::now()), entries: Some(vec![launch]) }
    }

    /// `None` if they were too many, or the process was not launched here.
    pub fn entries(&self) -> Option<&[JournalEntry]> {
        self.entries.as_deref()
    }

    pub fn note_resume(&mut self, request: Option<Request>, breakpoints: &mut BreakpointMonitor) {
        let Some(entries) = &mut self.entries else { return };
        if entries.len() == MAX_ENTRIES {
            self.entries = None;
            return;
        }
        let breakpoints = if breakpoints.take_edited() { Some(breakpoints.replayable()) } else { None };
        entries.push(JournalEntry { breakpoints, request, outcome: None });
    }

    pub fn note_stop(&mut self, cause: &Cause) {
        if let Some(last) = self.entries.as_mut().and_then(|entries| entries.last_mut()) {
            last.outcome = Some(cause.clone());
        }
    }
}
