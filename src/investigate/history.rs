//! "Who wrote this?", of a run that was not recorded. We run the program a second time, along the same stops.

use super::client::ClientLink;
use super::first_run::FirstRun;
use super::second_run::{History, HistoryError, SecondRun};
use super::{recorded_run, watched_run};
use crate::instance::{Instance, Opening, Registry};
use crate::model::{Confinement, Error, FrameRef, RunSettings, Sink};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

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
    let (kind, env, can_record) = (session.kind(), session.env.clone(), session.can_record());
    let settings = RunSettings { stop_at_entry: true, follow_children: false, ..session.settings.clone() };
    drop(session);

    let open_second = || -> Result<_, Error> {
        let second = scopeguard::guard(registry.create()?, |second| {
            second.end();
        });
        second.session().confinement = Some(Confinement { first_began: first_run.began });
        let opening = Opening { program: &program.to_string_lossy(), settings: &settings, kind, env: env.clone() };
        second.session().open(&opening)?;
        let settings = with_output_in(settings.clone(), second.session().backend()?.process().scratch());
        Ok((second, settings))
    };
    if can_record {
        let (second, settings) = open_second()?;
        let run = SecondRun { first: instance, second: &second, first_run: &first_run, deadline, client };
        if let Some(found) = recorded_run::history(&run, &settings, keep)? {
            return Ok(found);
        }
    }
    let (second, settings) = open_second()?;
    let run = SecondRun { first: instance, second: &second, first_run: &first_run, deadline, client };
    watched_run::history(&run, &settings, keep)
}

/// We open these files ourselves, and are not confined.
fn with_output_in(mut settings: RunSettings, scratch: &Path) -> RunSettings {
    for sink in [&mut settings.command_line.stdout, &mut settings.command_line.stderr] {
        if let Sink::File { path, .. } = sink {
            *path = scratch.join("diverted");
        }
    }
    settings
}
