//! "Who wrote this?", of a run that was not recorded. We run the program a second time, along the same stops.

use super::client::ClientLink;
use super::first_run::FirstRun;
use super::second_run::{History, HistoryError, SecondRun};
use super::understudy::Understudy;
use super::{recorded_run, watched_run};
use crate::instance::{Instance, Registry};
use crate::model::FrameRef;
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
    let first_run = FirstRun::examine(&instance.session(), at, expression)?;
    if instance.session().can_record() {
        let second = Understudy::confined(registry, instance, &first_run)?;
        let run = SecondRun { first: instance, second: &second.instance, first_run: &first_run, deadline, client };
        if let Some(found) = recorded_run::history(&run, &second.settings, keep)? {
            return Ok(found);
        }
    }
    let second = Understudy::confined(registry, instance, &first_run)?;
    let run = SecondRun { first: instance, second: &second.instance, first_run: &first_run, deadline, client };
    watched_run::history(&run, &second.settings, keep)
}
