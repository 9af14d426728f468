//! Runs two programs side by side, and finds the first hit at which they differ, or the branch at which they part.

use super::client::{CallProgress, ClientLink};
use super::finding::Problem;
use super::report;
use super::surveys::Patience;
use super::surveys::partings::{self, PathComparison};
use super::test_plan::PlannedRun;
use super::trace::{ActiveTrace, Query};
use super::wait::{self, Waited};
use crate::control::Request;
use crate::instance::{Instance, Opening, Registry};
use crate::model::{Cause, DebuggerKind, Environment, Exit, InvestigationError, Place, Result, RunSettings, Stop};
use crate::monitors::breakpoints::{Row, Rows};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each run stops after this many rows until the other has caught up, which is what bounds the memory.
const BATCH: u64 = 20_000;
const ROWS_BEFORE: usize = 4;
const SLICE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Comparison {
    /// The hits at which the runs agreed.
    pub equal: u64,
    pub before: VecDeque<Row>,
    /// What each run did next. `None` if time ran out.
    pub next: Option<[Next; 2]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    Hit(Row),
    End(RunEnd),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunEnd {
    Exited(Exit),
    /// The place has only its file's name, so that two builds from different folders can end alike.
    Stopped {
        problem: Option<Problem>,
        function: String,
        place: Option<Place>,
    },
}

struct Side<'a> {
    instance: &'a Instance,
    tracer: ActiveTrace<'a>,
    queue: VecDeque<Row>,
    end: Option<RunEnd>,
}

fn open(instance: &Instance, run: PlannedRun, kind: Option<DebuggerKind>) -> Result<()> {
    let mut settings = run.settings;
    let mut session = instance.session();
    session.open(&Opening { program: &run.program, settings: &settings, kind, env: Environment::new() })?;
    // Nobody can type into these runs.
    if settings.stdin_text.is_none() && settings.command_line.stdin.is_none() {
        settings.stdin_text = Some(String::new());
    }
    session.settings = settings;
    Ok(())
}

fn end_at(instance: &Instance, stop: Stop) -> Result<RunEnd> {
    let report = report::stop_report(&mut instance.session(), stop, false)?;
    let frame = report.view.frame;
    let by_name = |place: Place| Place { file: place.file.file_name().unwrap_or_default().into(), ..place };
    Ok(RunEnd::Stopped {
        problem: report.finding.map(|finding| finding.problem),
        function: frame.name().to_owned(),
        place: frame.place.map(by_name),
    })
}

impl<'a> Side<'a> {
    fn start(instance: &'a Instance, run: PlannedRun, query: &Query, kind: Option<DebuggerKind>) -> Result<Self> {
        open(instance, run, kind)?;
        let tracer = ActiveTrace::start(instance, query, Rows::keeping(0, usize::MAX), false)?;
        Ok(Self { instance, tracer, queue: VecDeque::new(), end: None })
    }

    /// Takes the rows that have come, and lets the run go on if all before them were compared.
    fn advance(&mut self, client: &ClientLink) -> Result<()> {
        if self.end.is_some() || !self.queue.is_empty() {
            return Ok(());
        }
        if wait::wait(self.instance, SLICE, client)? == Waited::Replaced {
            return Err(InvestigationError::ComparisonEnded.into());
        }
        let status = self.instance.status();
        self.queue.append(&mut self.tracer.rows.lock().last);
        match status.stop() {
            Some(Stop { cause: Cause::TraceEnded { .. }, .. }) => self.instance.session().resume(Request::proceed())?,
            Some(Stop { cause: Cause::Interrupted, .. }) => {}
            Some(stop) => self.end = Some(end_at(self.instance, stop.clone())?),
            None => self.end = status.exit().cloned().map(RunEnd::Exited),
        }
        Ok(())
    }

    fn next(&self) -> Option<Next> {
        match self.queue.front() {
            Some(row) => Some(Next::Hit(row.clone())),
            None => self.end.clone().map(Next::End),
        }
    }
}

impl Comparison {
    /// Goes through the rows that both runs have, up to the first difference.
    fn take_in(&mut self, first: &mut Side<'_>, second: &mut Side<'_>) {
        while let Some(next) = first.next().zip(second.next()) {
            match next {
                (Next::Hit(row), Next::Hit(other)) if row.values == other.values => {
                    first.queue.pop_front();
                    second.queue.pop_front();
                    self.equal += 1;
                    self.before.push_back(row);
                    if self.before.len() > ROWS_BEFORE {
                        self.before.pop_front();
                    }
                }
                (one, other) => {
                    self.next = Some([one, other]);
                    return;
                }
            }
        }
    }
}

/// An interrupt of `main` ends the comparison.
pub fn compare(
    registry: &Arc<Registry>,
    main: &Instance,
    [first_run, second_run]: [PlannedRun; 2],
    query: Query,
    kind: Option<DebuggerKind>,
    limit: Duration,
    client: &ClientLink,
) -> Result<Comparison> {
    let deadline = Instant::now() + limit;
    let query = Query { max_hits: Some(BATCH), ..query };
    // If a start fails, dropping these hangs up on their debuggers.
    let instances = [registry.create()?, registry.create()?];
    let _interruptible = main.lend_interrupt(&instances[0].shared);
    let mut first = Side::start(&instances[0], first_run, &query, kind)?;
    let mut second = Side::start(&instances[1], second_run, &query, kind)?;
    scopeguard::defer! {
        for instance in &instances {
            instance.end();
        }
    }
    let mut comparison = Comparison::default();
    while Instant::now() < deadline && comparison.next.is_none() && !instances[0].take_missed_interrupt() {
        first.advance(client)?;
        second.advance(client)?;
        comparison.take_in(&mut first, &mut second);
        client.set_progress(CallProgress::EqualHits(comparison.equal));
    }
    Ok(comparison)
}

/// A run that is still going after `limit` is paused, and counts as far as it got.
fn await_end(instance: &Instance, limit: Duration, client: &ClientLink) -> Result<RunEnd> {
    if wait::wait(instance, limit, client)? != Waited::Replaced && instance.status().exit().is_none() {
        instance.pause()?;
    }
    let status = instance.status();
    match (status.stop(), status.exit()) {
        (Some(stop), _) => end_at(instance, stop.clone()),
        (_, Some(exit @ (Exit::Code(_) | Exit::Signal(_)))) => Ok(RunEnd::Exited(exit.clone())),
        _ => Err(InvestigationError::ComparisonEnded.into()),
    }
}

/// Records both runs, and compares their paths. An interrupt of `main` ends that.
pub fn paths(
    registry: &Arc<Registry>,
    main: &Instance,
    runs: [PlannedRun; 2],
    kind: Option<DebuggerKind>,
    limit: Duration,
    client: &ClientLink,
) -> Result<(PathComparison, [RunEnd; 2])> {
    let instances = [registry.create()?, registry.create()?];
    scopeguard::defer! {
        for instance in &instances {
            instance.end();
        }
    }
    let _interruptible = main.lend_interrupt(&instances[0].shared);
    let patience = Patience::new(&instances[0], limit, client);
    for (instance, run) in instances.iter().zip(runs) {
        open(instance, run, kind)?;
        if !instance.session().can_record() {
            return Err(InvestigationError::PathsNeedRecorder.into());
        }
    }
    // Going through a run takes several times as long as making it.
    let each = patience.left() / 6;
    let record = |instance: &Instance| {
        let settings = RunSettings { record: true, ..instance.session().settings.clone() };
        instance.session().run(settings)?;
        await_end(instance, if patience.lasts() { each } else { Duration::ZERO }, client)
    };
    // They may use the same files, and a run that stops keeps its locks. That is usually the first.
    let other_end = record(&instances[1])?;
    let ends = [record(&instances[0])?, other_end];
    let has_failed = ends.each_ref().map(|end| matches!(end, RunEnd::Stopped { .. }));
    Ok((partings::compare([&instances[0].session(), &instances[1].session()], has_failed, &patience)?, ends))
}
