//! Where a running program spends its time, from a few brief stops that it does not notice.

use super::hang::{self, Wait};
use super::stack::{self, Group};
use super::wait::Control;
use crate::instance::{Instance, Paused};
use crate::model::*;
use crate::values::Limits;
use std::time::{Duration, Instant};

const SAMPLES: usize = 20;
const INTERVAL: Duration = Duration::from_millis(20);
const TIME_LIMIT: Duration = Duration::from_secs(3);
const BUSY_THREADS: usize = 4;

#[derive(Default)]
pub struct Profile {
    pub samples: usize,
    /// Each place in the user's code at which a thread was running, the library function it was in, and how often.
    pub places: Vec<(Frame, Option<String>, usize)>,
    /// The function whose variables were compared, those that changed, and those that did not.
    pub variables: Option<(String, Vec<Change>, Vec<Variable>)>,
    pub blocked: Vec<(Group, String)>,
}

/// The variables of one call of a function, at each sample that found it.
struct Watched {
    activation: (ThreadId, String, Option<u64>),
    looks: Vec<Vec<Variable>>,
}

/// Threads that wait, grouped by where and for what.
pub fn blocked_threads(paused: &Paused<'_>, include_running: bool) -> Vec<(Group, String)> {
    let waits = hang::waits(paused);
    let threads = paused.threads().unwrap_or_default();
    let wait = |thread: &Thread| thread.os_id.and_then(|os_id| waits.get(&os_id)).unwrap_or(&Wait::Running);
    let number = |os_id: &Pid| threads.iter().find(|thread| thread.os_id == Some(*os_id)).map(|thread| thread.id);
    let describe = |thread: &Thread| match wait(thread) {
        Wait::Running => "stopped".to_owned(),
        own @ Wait::Join(other) => number(other).map_or(own.describe(), |other| format!("joining thread {other}")),
        own @ Wait::Mutex { owner, .. } => {
            number(owner).map_or(own.describe(), |owner| format!("waiting for a mutex that thread {owner} holds"))
        }
        other => other.describe(),
    };
    let wanted = threads.iter().filter(|thread| include_running || *wait(thread) != Wait::Running).cloned().collect();
    let groups = stack::group_threads(paused, wanted, |thread, frames| (describe(thread), stack::pcs(frames)));
    groups.into_iter().map(|group| (describe(&group.threads[0]), group)).map(|(state, group)| (group, state)).collect()
}

/// Ends early if the program stops by itself.
pub fn profile(instance: &Instance, control: &Control) -> Result<Profile> {
    let (mut profile, mut watched, start) = (Profile::default(), Vec::<Watched>::new(), Instant::now());
    while profile.samples < SAMPLES && start.elapsed() < TIME_LIMIT && instance.state() == State::Running {
        if control.is_cancelled() {
            return Err(Error::Cancelled);
        }
        instance.session().halted(|session| {
            session.paused().map_or(Ok(()), |paused| take_sample(&paused, &mut profile, &mut watched))
        })?;
        if profile.places.is_empty() && profile.samples >= 4 {
            break;
        }
        // Uneven, so as not to fall in step with a loop.
        let pause = INTERVAL.mul_f64(0.5 + (profile.samples * 7 % 10) as f64 / 10.0);
        instance.registry.wait_for(pause, || (instance.state() != State::Running).then_some(()));
    }
    profile.places.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
    profile.variables = watched
        .iter()
        .filter(|watched| watched.looks.len() > 1)
        .rev()
        .max_by_key(|watched| watched.looks.len())
        .map(compare_looks);
    Ok(profile)
}

fn take_sample(paused: &Paused<'_>, profile: &mut Profile, watched: &mut Vec<Watched>) -> Result<()> {
    let waits = hang::waits(paused);
    let is_running =
        |thread: &Thread| thread.os_id.and_then(|os_id| waits.get(&os_id)).is_none_or(|wait| *wait == Wait::Running);
    for thread in paused.threads()?.into_iter().filter(is_running).take(BUSY_THREADS) {
        let frames = paused.frames(thread.id, 0, 32)?;
        let Some(frame) = frames.iter().find(|frame| frame.is_user).or(frames.first()) else { continue };
        let callee = frame.index.checked_sub(1).map(|index| frames[index].name().to_owned());
        match profile
            .places
            .iter_mut()
            .find(|(known, ..)| known.place == frame.place && known.function == frame.function)
        {
            Some((_, known_callee, count)) => {
                (*known_callee, *count) = (callee.filter(|callee| Some(callee) == known_callee.as_ref()), *count + 1)
            }
            None => profile.places.push((frame.clone(), callee, 1)),
        }
        // The loop that matters may be in a caller, so the innermost two of the user's frames are followed.
        for frame in frames.iter().filter(|frame| frame.is_user).take(2) {
            let at = FrameRef { thread: thread.id, index: frame.index };
            let (activation, look) = (
                (thread.id, frame.name().to_owned(), paused.frame_address(at)),
                paused.variables(at, Limits::within(60, 2))?,
            );
            match watched.iter_mut().find(|known| known.activation == activation) {
                Some(known) => known.looks.push(look),
                None => watched.push(Watched { activation, looks: vec![look] }),
            }
        }
    }
    if profile.samples == 0 {
        profile.blocked = blocked_threads(paused, false);
    }
    profile.samples += 1;
    Ok(())
}

fn compare_looks(watched: &Watched) -> (String, Vec<Change>, Vec<Variable>) {
    let (mut changed, mut same) = (Vec::new(), Vec::new());
    for variable in watched.looks.last().into_iter().flatten() {
        let values: Vec<&Shown> = watched
            .looks
            .iter()
            .flatten()
            .filter(|look| look.name == variable.name)
            .filter_map(|look| look.value.as_ref())
            .collect();
        match values.last().zip(values.iter().find(|value| Some(*value) != values.last())) {
            Some((last, earlier)) => last.changes_since(earlier, &variable.name, &mut changed),
            None if values.len() > 1 => same.push(variable.clone()),
            None => {}
        }
    }
    (watched.activation.1.clone(), changed, same)
}
