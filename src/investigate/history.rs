//! "Who wrote this?" We run the program a second time, along the same stops, with a watchpoint on the address.

use super::client::{CallProgress, ClientLink};
use super::variation::{Variation, variations};
use super::wait::{self, Waited};
use super::writes::{StackOwner, WriteRecorder, Writes};
use crate::control::Request;
use crate::inspect::{Inspector, MemoryObject};
use crate::instance::{Instance, JournalEntry, Opening, Registry, Session};
use crate::model::{
    Access, Cause, Error, Exit, FrameRef, InvestigationError, Mode, Result, RunSettings, Stop, ThreadId,
};
use crate::monitors::breakpoints::{Action, Spec, Trigger, Watch};
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct History {
    pub address: u64,
    pub value: String,
    pub writes: Writes,
    /// False if time ran out before the second run reached the stop.
    pub is_complete: bool,
    pub variations: Vec<Variation>,
}

pub enum HistoryError {
    Failed(Error),
    Diverged(Divergence),
}

/// How a second run differed from the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Divergence {
    AskedForInput,
    Ended(Option<Exit>),
    StoppedElsewhere { function: String },
    OtherValue { found: String, expected: String },
}

impl From<Error> for HistoryError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What the first run looks like at its present stop, and how it got there.
struct FirstRun {
    object: MemoryObject,
    bytes: Vec<u8>,
    value: String,
    position: ThreadPosition,
    owner: Option<StackOwner>,
    journal: Vec<JournalEntry>,
    typed_input: Vec<u8>,
    is_input_closed: bool,
}

#[derive(PartialEq, Eq)]
struct ThreadPosition {
    pc: u64,
    sp: Option<u64>,
}

impl ThreadPosition {
    fn of(inspector: &Inspector<'_>, thread: ThreadId) -> Result<Self> {
        let top = FrameRef::top(thread);
        Ok(Self { pc: inspector.frame(top)?.pc, sp: inspector.sp(top) })
    }
}

impl FirstRun {
    /// Fails if a second run could not come to the same stop.
    fn examine(session: &Session, at: FrameRef, expression: &str) -> Result<Self> {
        let status = session.shared.status();
        if status.mode != Mode::Launch {
            return Err(InvestigationError::NotLaunchedHere.into());
        }
        if status.local_pid().and_then(crate::os::has_fixed_addresses) == Some(false) {
            return Err(InvestigationError::AddressesRandomised.into());
        }
        let paused = session.paused()?;
        let stop = status.stop().ok_or(InvestigationError::NotPaused)?;
        let journal = replayable(session.journal(), stop).ok_or(InvestigationError::StopNotRepeatable)?;
        let (typed_input, is_input_closed) = status.family.typed().ok_or(InvestigationError::TooMuchInput)?;
        let object = paused.locate(at, expression)?;
        let (bytes, value) = paused.read_object(&object);
        let position = ThreadPosition::of(&paused, stop.thread)?;
        let owner = StackOwner::of(&paused, at.thread, object.address);
        if !session.is_program_current() {
            return Err(InvestigationError::Rebuilt.into());
        }
        Ok(Self { object, bytes, value, position, owner, journal, typed_input, is_input_closed })
    }
}

/// The resumes that lead to the present stop. One that an interrupt ended is the same as the continue after it.
fn replayable(journal: Option<&[JournalEntry]>, stop: &Stop) -> Option<Vec<JournalEntry>> {
    let journal = journal?;
    match stop.cause {
        Cause::Signal { .. } | Cause::Sanitizer | Cause::Deadlock => return Some(continues_to(journal, &stop.cause)),
        Cause::Interrupted => return None,
        _ => {}
    }
    let mut resumes: Vec<JournalEntry> = Vec::new();
    for (index, resume) in journal.iter().enumerate() {
        // The first is the launch.
        let request = if index == 0 { Request::proceed() } else { resume.request.clone()? };
        if request.reverse {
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

pub fn history(
    registry: &Arc<Registry>,
    instance: &Instance,
    at: FrameRef,
    expression: &str,
    keep: usize,
    limit: Duration,
    client: &ClientLink,
) -> Result<History, HistoryError> {
    let deadline = Instant::now() + limit;
    let session = instance.session();
    let first_run = FirstRun::examine(&session, at, expression)?;
    let program = session.program_path().unwrap_or_default();
    let kind = session.kind();
    let variations = variations(&session.modules());
    let env = session.env.clone();
    let settings = RunSettings { stop_at_entry: true, follow_children: false, ..session.settings.clone() };
    drop(session);

    let second = scopeguard::guard(registry.create()?, |second| {
        second.end();
    });
    second.session().open(&Opening { program: &program.to_string_lossy(), settings: &settings, kind, env })?;
    second.session().run(settings)?;
    if second.family().streams().is_some_and(|streams| streams.accepts_input()) {
        second.family().send_input(&first_run.typed_input, first_run.is_input_closed)?;
    }
    let address = first_run.object.address;
    let recorder = Arc::new(WriteRecorder::new(address, first_run.owner.clone(), keep));
    let replay =
        Replay { first: instance, second: &second, first_run: &first_run, recorder: &recorder, deadline, client };
    let is_complete = replay.run(expression)?;
    drop(second);
    Ok(History { address, value: first_run.value, writes: recorder.writes(), is_complete, variations })
}

struct Replay<'a> {
    first: &'a Instance,
    second: &'a Instance,
    first_run: &'a FirstRun,
    recorder: &'a Arc<WriteRecorder>,
    deadline: Instant,
    client: &'a ClientLink,
}

impl Replay<'_> {
    /// Whether the second run came to the first one's stop in time.
    fn run(&self, expression: &str) -> Result<bool, HistoryError> {
        let Some(mut stop) = self.next_stop()? else { return Ok(false) };
        if stop.cause != Cause::Entry {
            return Err(HistoryError::Failed(InvestigationError::SecondRunStoppedBeforeMain.into()));
        }
        self.watch(expression)?;
        for (index, resume) in self.first_run.journal.iter().enumerate() {
            let mut session = self.second.session();
            if let Some(specs) = &resume.breakpoints {
                replace_breakpoints(&mut session, specs)?;
            }
            // The second run is at main already, where a breakpoint of the first may have stopped it.
            if resume.outcome == Some(Cause::Entry) || (index == 0 && session.take_hit_here()?) {
                continue;
            }
            session.resume(resume.request.clone().unwrap_or_else(Request::proceed))?;
            drop(session);
            let Some(next) = self.next_stop()? else { return Ok(false) };
            stop = next;
            self.client.set_progress(CallProgress::Writes(self.recorder.total()));
        }
        self.check_arrival(&stop)?;
        Ok(true)
    }

    fn watch(&self, expression: &str) -> Result<()> {
        let watch = Watch { object: Some(self.first_run.object.clone()), access: Access::Write, outlives_run: false };
        let recorder = self.recorder.clone();
        let action =
            Action::Observe(Arc::new(move |paused, thread, old, new| recorder.record(paused, thread, old, new)));
        self.second.session().add(Spec { action, ..Spec::new(expression.to_owned(), Trigger::Data(watch)) }, false)?;
        Ok(())
    }

    /// The second run's next stop. `None` if time ran out, or it was interrupted.
    fn next_stop(&self) -> Result<Option<Stop>, HistoryError> {
        let _interruptible = self.first.lend_interrupt(&self.second.shared);
        let waited = wait::wait(self.second, self.deadline.saturating_duration_since(Instant::now()), self.client)?;
        let status = self.second.status();
        match (waited, status.stop()) {
            (Waited::Settled, Some(Stop { cause: Cause::Interrupted, .. })) | (Waited::TimedOut(_), _) => Ok(None),
            (Waited::Settled, Some(stop)) => Ok(Some(stop.clone())),
            (Waited::NeedsInput, _) => Err(HistoryError::Diverged(Divergence::AskedForInput)),
            (Waited::Replaced, _) => Err(HistoryError::Failed(InvestigationError::SecondRunEnded.into())),
            _ => Err(HistoryError::Diverged(Divergence::Ended(status.exit().cloned()))),
        }
    }

    /// Fails unless the second run is where the first is, with the same value.
    fn check_arrival(&self, stop: &Stop) -> Result<(), HistoryError> {
        let session = self.second.session();
        let paused = session.paused()?;
        if stop.cause != Cause::Deadlock && ThreadPosition::of(&paused, stop.thread)? != self.first_run.position {
            let function = paused.frame(session.focus())?.name().to_owned();
            return Err(HistoryError::Diverged(Divergence::StoppedElsewhere { function }));
        }
        let (bytes, found) = paused.read_object(&self.first_run.object);
        if bytes != self.first_run.bytes {
            return Err(HistoryError::Diverged(Divergence::OtherValue {
                found,
                expected: self.first_run.value.clone(),
            }));
        }
        Ok(())
    }
}

fn replace_breakpoints(session: &mut Session, specs: &[Spec]) -> Result<()> {
    let old: Vec<_> = session.breakpoints().map(|breakpoint| breakpoint.id).collect();
    session.delete(&old)?;
    for spec in specs {
        session.add(spec.clone(), true)?;
    }
    Ok(())
}
