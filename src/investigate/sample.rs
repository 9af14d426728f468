//! Samples a running program, in a few brief stops that it does not notice.

use super::client::ClientLink;
use super::profile::{Profile, Samples};
use crate::instance::Instance;
use crate::model::{Error, Result, State};
use std::time::{Duration, Instant};

const SAMPLES: usize = 20;
/// This many are enough for a program in which nothing runs.
const IDLE_SAMPLES: usize = 4;
const INTERVAL: Duration = Duration::from_millis(20);
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Ends early if the program stops by itself.
pub fn profile(instance: &Instance, client: &ClientLink) -> Result<Profile> {
    let mut samples = Samples::default();
    let start = Instant::now();
    while samples.count() < SAMPLES && start.elapsed() < TIME_LIMIT && instance.state() == State::Running {
        if client.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let mut session = instance.session();
        session.hold()?;
        // It may have ended instead.
        if let Ok(paused) = session.paused() {
            samples.take(&paused)?;
        }
        drop(session);
        if samples.found_no_work() && samples.count() >= IDLE_SAMPLES {
            break;
        }
        // Uneven, so as not to fall in step with a loop.
        let pause = INTERVAL.mul_f64(0.5 + (samples.count() * 7 % 10) as f64 / 10.0);
        instance.board().wait_for(pause, || (instance.state() != State::Running).then_some(()));
    }
    Ok(samples.into_profile())
}
