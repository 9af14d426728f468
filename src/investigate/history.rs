//! "Who wrote this?" We run the program a second time, along the same stops, with a watchpoint on the address.

use super::client::ClientLink;
use super::first_run::FirstRun;
use super::second_run::{Divergence, SecondRun, Shortfall};
use super::skips::Skips;
use super::writes::{WriteRecorder, Writes};
use crate::instance::{Instance, Opening, Registry};
use crate::model::{ConfinedRun, Confinement, Error, FrameRef, InvestigationError, RunSettings, Sink};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct History {
    pub address: u64,
    pub value: String,
    pub writes: Writes,
    /// False if time ran out before any second run reached the stop.
    pub is_complete: bool,
    pub second_run: ConfinedRun,
}

pub enum HistoryError {
    Failed(Error),
    Diverged(Box<Diverged>),
}

pub struct Diverged {
    pub how: Divergence,
    pub second_run: ConfinedRun,
}

impl From<Error> for HistoryError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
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
    let env = session.env.clone();
    let mut settings = RunSettings { stop_at_entry: true, follow_children: false, ..session.settings.clone() };
    drop(session);

    let second = scopeguard::guard(registry.create()?, |second| {
        second.end();
    });
    second.session().confinement = Some(Confinement { first_began: first_run.began });
    second.session().open(&Opening { program: &program.to_string_lossy(), settings: &settings, kind, env })?;
    divert_output(&mut settings, second.session().backend()?.process().scratch());

    let address = first_run.object.address;
    let mut skips = Skips::new(keep);
    let mut best: Option<History> = None;
    loop {
        let recorder = Arc::new(WriteRecorder::new(address, first_run.owner.clone(), keep));
        let run = SecondRun { first: instance, second: &second, first_run: &first_run, recorder, deadline, client };
        let counted_before = skips.parts_counted();
        let outcome = run.run(settings.clone(), &mut skips);
        let mut second_run = second.session().confined_run();
        if let Some(trespass) = second_run.ended_before.take() {
            return Err(Error::from(InvestigationError::SecondRunTrespassed(trespass)).into());
        }
        note_changed_input(&mut second_run, &settings, &first_run);
        let is_complete = match outcome {
            Ok(()) => true,
            Err(Shortfall::OutOfTime) => false,
            Err(Shortfall::Diverged(how)) => return Err(HistoryError::Diverged(Diverged { how, second_run }.into())),
            Err(Shortfall::Failed(error)) => return Err(error.into()),
        };
        let writes = run.recorder.writes();
        let has_all = !writes.has_gap || writes.last.len() >= keep;
        let mut found = History { address, value: first_run.value.clone(), writes, is_complete, second_run };
        if let Some(earlier) = best.take()
            && (!is_complete || (!has_all && earlier.writes.last.len() > found.writes.last.len()))
        {
            found = earlier;
        }
        if !is_complete || has_all || (skips.parts_counted() == counted_before && !skips.shorten_last()) {
            return Ok(found);
        }
        best = Some(found);
    }
}

/// We open these files ourselves, and are not confined.
fn divert_output(settings: &mut RunSettings, scratch: &Path) {
    for sink in [&mut settings.command_line.stdout, &mut settings.command_line.stderr] {
        if let Sink::File { path, .. } = sink {
            *path = scratch.join("diverted");
        }
    }
}

/// The debugger opens this file, and is not watched.
fn note_changed_input(run: &mut ConfinedRun, settings: &RunSettings, first_run: &FirstRun) {
    let Some(input) = &settings.command_line.stdin else { return };
    let path = settings.cwd.clone().unwrap_or_default().join(input);
    if path.metadata().and_then(|data| data.modified()).is_ok_and(|changed| changed >= first_run.began) {
        run.changed_files.push(path);
    }
}
