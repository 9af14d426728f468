//! The values of some expressions at every hit of a place.

use super::client::ClientLink;
use super::wait::{self, Waited};
use crate::control::Request;
use crate::instance::{Instance, Session};
use crate::model::{BreakpointId, InvestigationError, KernelEvent, Note, Result, RunSettings, State};
use crate::monitors::breakpoints::{Action, Rows, Spec, Trace};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

pub struct Query {
    pub location: String,
    pub expressions: Vec<String>,
    pub condition: Option<String>,
    pub until: Option<String>,
    pub max_hits: Option<u64>,
}

impl Query {
    /// What the cells of a row are.
    pub fn headings(&self) -> Vec<String> {
        let is_of_calls = matches!(KernelEvent::parse(&self.location), Some(KernelEvent::Call(_)));
        let own = ["call", "from"].map(String::from).into_iter().filter(|_| is_of_calls);
        own.chain(self.expressions.iter().cloned()).collect()
    }
}

/// A trace point, and the user's breakpoints set aside. Dropping it puts all that back.
pub struct ActiveTrace<'a> {
    instance: &'a Instance,
    id: BreakpointId,
    pub rows: Arc<Mutex<Rows>>,
    pub suspended: usize,
}

impl<'a> ActiveTrace<'a> {
    /// Sets the trace point, and sets the program going if it is not.
    pub fn start(instance: &'a Instance, query: &Query, rows: Rows, is_logged: bool) -> Result<Self> {
        let rows = Arc::new(Mutex::new(rows));
        let trace = Trace {
            expressions: query.expressions.clone(),
            until: query.until.clone(),
            batch: query.max_hits.unwrap_or(u64::MAX),
            rows: rows.clone(),
            is_logged,
        };
        let spec =
            Spec { condition: query.condition.clone(), action: Action::Trace(trace), ..Spec::typed(&query.location)? };
        let id = instance.session().place_unlisted(spec)?;
        let mut tracer = Self { instance, id, rows, suspended: 0 };
        tracer.suspended = tracer.set_going(&mut instance.session(), &query.location)?;
        Ok(tracer)
    }

    fn set_going(&self, session: &mut Session, location: &str) -> Result<usize> {
        if let Some(why) = session.why_unbound(self.id) {
            if why.looks_misspelt() {
                return Err(InvestigationError::Untraceable { location: location.to_owned(), why }.into());
            }
            session.note(Note::TraceBeganUnbound(why));
        }
        if session.breakpoint(self.id).is_some_and(|own| session.is_in_optimised_code(own)) {
            session.note(Note::TraceMayMissHits);
        }
        let suspended = session.suspend_breakpoints(true)?;
        match self.instance.state() {
            State::Running => {}
            State::Paused => session.resume(Request::proceed())?,
            _ => session.run(RunSettings { stop_at_entry: false, ..session.settings.clone() })?,
        }
        Ok(suspended)
    }

    /// Waits for the trace to end. Unless the program needs input, it is then not running.
    pub fn finish(&self, limit: Duration, client: &ClientLink) -> Result<Waited> {
        wait::wait_then_pause(self.instance, limit, client)
    }
}

impl Drop for ActiveTrace<'_> {
    fn drop(&mut self) {
        let mut session = self.instance.session();
        // These fail only if the debugger is gone, and its breakpoints with it.
        if let Err(error) = session.delete(&[self.id]) {
            tracing::debug!("cannot delete a trace point: {error}");
        }
        if let Err(error) = session.suspend_breakpoints(false) {
            tracing::debug!("cannot restore the breakpoints after a trace: {error}");
        }
    }
}
