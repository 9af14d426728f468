//! Samples a running program, in a few brief stops that it does not notice.

use super::blocking::{self, Waits};
use super::client::ClientLink;
use super::glance;
use super::profile::{Idleness, Profile, Samples};
use super::standstill::standstill;
use crate::instance::Instance;
use crate::model::{Error, Result, State};
use crate::monitors::fragile_calls;
use crate::os;
use std::time::{Duration, Instant};

const SAMPLES: usize = 20;
/// This many are enough for a program in which nothing runs.
const IDLE_SAMPLES: usize = 4;
const INTERVAL: Duration = Duration::from_millis(20);
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Ends early if the program stops by itself.
pub fn profile(instance: &Instance, client: &ClientLink) -> Result<Profile> {
    let mut samples = Samples::default();
    // A thread that was just stopped looks as if it ran, until it is back in its wait.
    let mut last_idle_look = None;
    let start = Instant::now();
    while samples.count() < SAMPLES && start.elapsed() < TIME_LIMIT && instance.state() == State::Running {
        if client.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let look = instance.status().local_pid().and_then(glance::at);
        if look.as_ref().is_some_and(|waits| !blocking::any_runs(waits)) {
            last_idle_look.clone_from(&look);
        }
        take_sample(instance, &mut samples, look)?;
        if samples.found_no_work() && samples.count() >= IDLE_SAMPLES {
            break;
        }
        // Uneven, so as not to fall in step with a loop.
        let pause = INTERVAL.mul_f64(0.5 + (samples.count() * 7 % 10) as f64 / 10.0);
        instance.board().wait_for(pause, || (instance.state() != State::Running).then_some(()));
    }
    let mut profile = samples.into_profile();
    if profile.places.is_empty()
        && let Some(pid) = instance.status().local_pid()
        && let Some(waits) = last_idle_look.or_else(|| glance::at(pid))
    {
        let way_out = standstill(pid, &waits, instance.session().may_have_alarm()).err();
        profile.idle = Some(Idleness { waits, way_out });
    }
    Ok(profile)
}

/// A program in which nothing runs is stopped at most once, for its stacks, and only if no wait would notice.
fn take_sample(instance: &Instance, samples: &mut Samples, before: Option<Waits>) -> Result<()> {
    if let Some(pid) = instance.status().local_pid()
        && before.as_ref().is_some_and(|waits| !blocking::any_runs(waits))
    {
        let threads = os::thread_activity(pid).unwrap_or_default();
        if samples.count() > 0 || !fragile_calls(pid, glance::platform(pid), &threads).is_empty() {
            samples.count_idle();
            return Ok(());
        }
    }
    let mut session = instance.session();
    session.hold()?;
    // It may have ended instead.
    session.paused().map_or(Ok(()), |paused| samples.take(&paused, before))
}
