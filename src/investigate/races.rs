//! Which of a shuffled run's switches its failure needs, found by running it again without the others.

use super::stack::user_frame_at;
use super::surveys::{Patience, recorder_of};
use super::understudy::Understudy;
use super::wait::{self, Waited};
use crate::instance::{Instance, Registry};
use crate::model::{
    Cause, Exit, ForcedSwitch, Frame, Place, Result, RunSettings, SwitchPoint, ThreadAtPoint, ThreadOrder,
};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The failure is known by then, and its reply should not be kept waiting, unless the call has much time left.
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// What two runs that fail alike have in common.
#[derive(PartialEq, Eq)]
pub enum Symptom {
    Signal(String, Option<Place>),
    Deadlock,
    FailedTest(Option<Place>),
    Ended(Exit),
}

pub struct ThreadPlace {
    pub thread: usize,
    pub point: SwitchPoint,
    pub frame: Option<Frame>,
    pub text: Option<String>,
    /// A lock is often taken in a small method, and the mistake is in how that is used.
    pub caller: Option<Frame>,
}

pub struct NeededSwitch {
    pub held: ThreadPlace,
    pub other: Option<ThreadPlace>,
    pub is_same_object: bool,
}

pub struct Reduction {
    /// In the run that failed first.
    pub forced: usize,
    pub needed: Vec<NeededSwitch>,
    /// Each of them has been dropped in a run, which then did not fail alike.
    pub is_minimal: bool,
    /// `None` if no run with them could be made.
    pub has_repeated: Option<bool>,
}

struct Trials<'a> {
    understudy: Understudy,
    first: &'a Instance,
    seed: u64,
    fails_alike: &'a dyn Fn(&Instance) -> bool,
    patience: &'a Patience<'a>,
    deadline: Instant,
}

enum Trial {
    /// With the switches that it has had.
    Failed(Vec<ForcedSwitch>),
    Passed,
    OutOfTime,
}

impl Symptom {
    /// `None` for a stop that is no failure.
    pub fn of(instance: &Instance) -> Option<Self> {
        let status = instance.status();
        let place = || {
            let session = instance.session();
            session.paused().ok()?.frame(session.focus()).ok()?.place
        };
        match status.stop().map(|stop| &stop.cause) {
            Some(Cause::Signal { name, .. }) => Some(Self::Signal(name.clone(), place())),
            Some(Cause::Deadlock) => Some(Self::Deadlock),
            Some(Cause::TestFailed(_)) => Some(Self::FailedTest(place())),
            Some(_) => None,
            None => status.exit().cloned().map(Self::Ended),
        }
    }
}

impl Trials<'_> {
    fn run_with(&self, switches: &[ForcedSwitch]) -> Result<Trial> {
        let second = &self.understudy.instance;
        if Instant::now() >= self.deadline || !self.patience.lasts() {
            return Ok(Trial::OutOfTime);
        }
        let order = ThreadOrder { seed: self.seed, kept: Some(switches.iter().map(|switch| switch.id).collect()) };
        second.session().run(RunSettings { thread_order: Some(order), ..self.understudy.settings.clone() })?;
        let _interruptible = self.first.lend_interrupt(&second.shared);
        let waited = wait::wait(second, self.deadline.saturating_duration_since(Instant::now()), self.patience.client)?;
        if waited != Waited::Settled || second.status().stop().is_some_and(|stop| stop.cause == Cause::Interrupted) {
            return Ok(Trial::OutOfTime);
        }
        Ok(if (self.fails_alike)(second) {
            Trial::Failed(recorder_of(&second.session())?.switches()?)
        } else {
            Trial::Passed
        })
    }

    /// Drops ever smaller runs of them. Returns whether it came to the end, and whether any run has failed.
    fn reduce(&self, switches: &mut Vec<ForcedSwitch>) -> Result<(bool, Option<bool>)> {
        let mut has_repeated = None;
        let mut length = switches.len().div_ceil(2);
        while length > 0 {
            let mut start = 0;
            while start < switches.len() {
                let rest = [&switches[..start], &switches[switches.len().min(start + length)..]].concat();
                match self.run_with(&rest)? {
                    Trial::Failed(had) => (*switches, has_repeated) = (had, Some(true)),
                    Trial::Passed => start += length,
                    Trial::OutOfTime => return Ok((false, has_repeated)),
                }
            }
            length = if length == 1 { 0 } else { length.min(switches.len()).div_ceil(2) };
        }
        if has_repeated.is_none() {
            has_repeated = match self.run_with(switches)? {
                Trial::Failed(_) => Some(true),
                Trial::Passed => Some(false),
                Trial::OutOfTime => None,
            };
        }
        Ok((true, has_repeated))
    }
}

/// For an instance whose shuffled run has failed. It stays as it is.
pub fn reduce(
    registry: &Arc<Registry>,
    first: &Instance,
    seed: u64,
    fails_alike: &dyn Fn(&Instance) -> bool,
    patience: &Patience<'_>,
) -> Result<Reduction> {
    let mut switches = recorder_of(&first.session())?.switches()?;
    let forced = switches.len();
    let deadline = Instant::now() + TIME_LIMIT.max(patience.left() / 2).min(patience.left());
    let mut understudy = Understudy::of(registry, first, None)?;
    understudy.settings.stop_at_entry = false;
    let (is_minimal, has_repeated) =
        Trials { understudy, first, seed, fails_alike, patience, deadline }.reduce(&mut switches)?;

    let session = first.session();
    let modules = session.last_modules();
    let place_of = |at: &ThreadAtPoint| {
        let mut frames =
            at.stack.iter().filter_map(|address| user_frame_at(&modules, &session.source_finder(), *address));
        let frame = frames.next();
        let text = frame.as_ref().and_then(|frame| session.source_finder().text_at(frame.place.as_ref()?));
        ThreadPlace { thread: at.thread, point: at.point, frame, text, caller: frames.next() }
    };
    let needed = |ForcedSwitch { held, other, .. }: &ForcedSwitch| NeededSwitch {
        held: place_of(held),
        other: other.as_ref().map(place_of),
        is_same_object: held.object.is_some() && other.as_ref().is_some_and(|other| other.object == held.object),
    };
    Ok(Reduction { forced, needed: switches.iter().map(needed).collect(), is_minimal, has_repeated })
}
