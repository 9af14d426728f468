//! Runs two programs side by side, and finds the first hit at which they differ.

use super::report;
use super::trace::{Query, Tracer};
use super::wait::{self, Control, Waited};
use crate::backend::Kind;
use crate::instance::{Instance, Request, Row, Rows};
use crate::model::*;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Each run stops after this many rows until the other has caught up, which is what bounds the memory.
const BATCH: u64 = 20_000;
const ROWS_BEFORE: usize = 4;
const SLICE: Duration = Duration::from_millis(40);

pub struct Run {
    pub program: String,
    pub settings: RunSettings,
}

pub struct Comparison {
    /// The hits at which the runs agreed.
    pub equal: u64,
    pub before: VecDeque<Row>,
    /// What each run did next: a row, or the end that it came to. `None` if time ran out.
    pub next: Option<[Result<Row, String>; 2]>,
}

struct Side<'a> {
    instance: &'a Instance,
    tracer: Tracer<'a>,
    queue: VecDeque<Row>,
    end: Option<String>,
}

impl Side<'_> {
    /// Takes the rows that have come, and lets the run go on if all before them were compared.
    fn advance(&mut self, control: &Control) -> Result<()> {
        if self.end.is_some() || !self.queue.is_empty() {
            return Ok(());
        }
        let waited = wait::wait(self.instance, SLICE, control)?;
        let status = self.instance.status();
        self.queue.append(&mut self.tracer.rows.lock().last);
        self.end = match (status.stop, status.exit) {
            _ if waited == Waited::Replaced => refuse!("the comparison was ended by debug_stop"),
            (Some(Stop { cause: Cause::TraceEnded { .. }, .. }), _) => {
                self.instance.session().resume(Request::proceed()).map(|()| None)?
            }
            (Some(Stop { cause: Cause::Interrupted, .. }), _) => None,
            (Some(stop), _) => {
                let report = report::stop_report(&mut self.instance.session(), stop, false)?;
                let place = report.view.frame.place.as_ref().map(|place| {
                    format!(" at {}:{}", place.file.file_name().unwrap_or_default().display(), place.line)
                });
                Some(format!(
                    "{} in {}{}",
                    report.finding.map_or("stopped".into(), |finding| finding.summary),
                    report.view.frame.name(),
                    place.unwrap_or_default()
                ))
            }
            (_, Some(exit)) => Some(exit.to_string()),
            _ => None,
        };
        Ok(())
    }

    fn next(&self) -> Option<Result<Row, String>> {
        self.queue.front().cloned().map(Ok).or(self.end.clone().map(Err))
    }
}

/// An interrupt of `main` ends the comparison.
pub fn compare(
    main: &Instance,
    runs: [Run; 2],
    query: Query,
    kind: Option<Kind>,
    limit: Duration,
    control: &Control,
) -> Result<Comparison> {
    let (deadline, query) = (Instant::now() + limit, Query { max_hits: Some(BATCH), ..query });
    let instances = [main.registry.create()?, main.registry.create()?];
    let _interruptible = main.lend_interrupt(&instances[0]);
    let mut sides = Vec::new();
    for (instance, run) in instances.iter().zip(runs) {
        let mut session = instance.session();
        session.open(&run.program, &run.settings, kind, Environment::new())?;
        // Nobody can type into these runs.
        let stdin_text =
            run.settings.stdin_text.clone().or(run.settings.command_line.stdin.is_none().then(String::new));
        session.settings = RunSettings { stdin_text, ..run.settings };
        drop(session);
        let tracer = Tracer::start(instance, &query, Rows::keeping(0, usize::MAX), false)?;
        sides.push(Side { instance, tracer, queue: VecDeque::new(), end: None });
    }
    let mut comparison = Comparison { equal: 0, before: VecDeque::new(), next: None };
    while Instant::now() < deadline && comparison.next.is_none() && !instances[0].take_missed_interrupt() {
        sides.iter_mut().try_for_each(|side| side.advance(control))?;
        while let Some((first, second)) = sides[0].next().zip(sides[1].next()) {
            match (first, second) {
                (Ok(first), Ok(second)) if first.values == second.values => {
                    sides.iter_mut().for_each(|side| drop(side.queue.pop_front()));
                    comparison.equal += 1;
                    comparison.before.push_back(first);
                    comparison.before.drain(..comparison.before.len().saturating_sub(ROWS_BEFORE));
                }
                (first, second) => {
                    comparison.next = Some([first, second]);
                    break;
                }
            }
        }
        control.set_progress(format!("{} agree", text::count(comparison.equal, "hit")));
    }
    instances.iter().for_each(|instance| instance.end());
    Ok(comparison)
}
