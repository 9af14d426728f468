//! Waiting for a running program, while looking out for the cases in which waiting is pointless.

use super::activity::Activity;
use super::blocking::{self, Waits};
use super::client::{CallProgress, ClientLink};
use super::idle::IdleWatch;
use super::standstill::{Standstill, standstill};
use super::{glance, hang, stuck};
use crate::instance::{Instance, Status};
use crate::model::{Cause, Error, Frame, FrameRef, InstanceId, News, Notice, Result, State};
use crate::os;
use std::sync::Arc;
use std::time::{Duration, Instant};

const FIRST_LOOK: Duration = Duration::from_millis(15);
const SLOWEST_LOOK: Duration = Duration::from_millis(100);
/// A step gets this long to finish before another instance's news ends its wait.
const NEWS_GRACE: Duration = Duration::from_millis(150);
/// The same, when a relative's stop went to a call of its own. Its client may be waiting for both replies.
const RELATIVE_GRACE: Duration = Duration::from_secs(1);
/// The system counts CPU time in steps of 10 ms, which is too coarse for less.
const SHORTEST_MEASURE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, PartialEq)]
pub enum Waited {
    /// The program stopped or ended.
    Settled,
    /// With what the program is doing, where that can be seen.
    TimedOut(Option<Activity>),
    NeedsInput,
    /// Another call ended or replaced the process.
    Replaced,
    /// Another instance stopped, and this one may be waiting for it.
    Elsewhere,
    /// A followed child stopped, and has become this instance.
    HandedOver(InstanceId),
}

/// An instance, and how things stood when a call began to wait for it.
struct OngoingWait<'a> {
    instance: &'a Instance,
    start: Instant,
    before: Status,
    cpu_before: Option<f64>,
}

/// Unless the program needs input, it is then not running.
pub fn wait_then_pause(instance: &Instance, limit: Duration, client: &ClientLink) -> Result<Waited> {
    let waited = wait(instance, limit, client);
    if matches!(waited, Ok(Waited::TimedOut(_)) | Err(Error::Cancelled)) {
        instance.pause()?;
    }
    waited
}

/// Waits until the instance is neither running nor waiting for a process. A cancelled wait leaves it running.
pub fn wait(instance: &Instance, limit: Duration, client: &ClientLink) -> Result<Waited> {
    let waiter = OngoingWait::new(instance);
    let stops_before = waiter.stops_of_relatives();
    let mut relative_stopped_at = None;
    let mut pause = FIRST_LOOK;
    let mut last_look = None;
    let mut last_standstill = None;
    let mut idleness = IdleWatch::default();
    loop {
        let time_left = limit.saturating_sub(waiter.start.elapsed());
        if let Some(waited) = instance.board().wait_for(pause.min(time_left), || waiter.outcome()) {
            return Ok(waited);
        }
        if client.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let status = instance.status();
        let looked_at = Instant::now();
        let look = status.local_pid().and_then(glance::at);
        if waiter.start.elapsed() >= limit {
            let by_processor_time = || Activity::busy(waiter.cpu_percent(&status)?);
            return Ok(Waited::TimedOut(look.map(|waits| waiter.activity(&status, waits)).or_else(by_processor_time)));
        }
        if waiter.stops_of_relatives().iter().any(|stop| !stops_before.contains(stop))
            && relative_stopped_at.get_or_insert(looked_at).elapsed() > RELATIVE_GRACE
        {
            return Ok(Waited::Elsewhere);
        }
        // Twice the same, since one look at a running program proves nothing.
        if let Some(waits) = &look
            && let Some(earlier) = &last_look
        {
            let stuck = blocking::deadlocked(waits);
            if !stuck.is_empty() && stuck == blocking::deadlocked(earlier) {
                pause_if_deadlocked(instance, Suspicion::Cycle(waits))?;
            } else if waits == earlier && needs_input(&status, waits) {
                return Ok(Waited::NeedsInput);
            } else if waits == earlier {
                let still = standstill_of(instance, waits);
                if still.is_some() && still == last_standstill {
                    pause_if_deadlocked(instance, Suspicion::Standstill)?;
                }
                last_standstill = still;
            }
        }
        if look.is_none()
            && idleness.has_lasted(&status)
            && !pause_if_deadlocked(instance, Suspicion::Unseen)?
            && needs_input(&status, &waits_from_stacks(instance))
        {
            return Ok(Waited::NeedsInput);
        }
        if status.passes > 0 {
            client.set_progress(CallProgress::Hits(status.passes));
        }
        last_look = look;
        pause = (pause * 3 / 2).min(SLOWEST_LOOK).max(looked_at.elapsed() * 10);
    }
}

impl<'a> OngoingWait<'a> {
    fn new(instance: &'a Instance) -> Self {
        let start = Instant::now();
        let before = instance.status();
        Self { instance, start, cpu_before: before.local_pid().and_then(os::cpu_seconds), before }
    }

    /// The other instances of the same process tree.
    fn relatives(&self) -> Vec<Status> {
        let mut others = self.instance.listed();
        others.retain(|other| other.id != self.before.id && Arc::ptr_eq(&other.family, &self.before.family));
        others
    }

    /// Each relative that is paused, and which of its stops that is.
    fn stops_of_relatives(&self) -> Vec<(Option<InstanceId>, u64)> {
        let paused = self.relatives().into_iter().filter(|other| other.state() == State::Paused);
        paused.map(|other| (other.id, other.stops)).collect()
    }

    /// A stop of another instance that no reply has told yet.
    fn news(&self) -> Option<Notice> {
        let own = self.before.id?;
        let is_stop = |notice: &Notice| matches!(notice.news, News::Stopped(..) | News::Caught(_));
        self.instance.board().notices().into_iter().find(|notice| notice.id != own && is_stop(notice))
    }

    /// `None` while the wait goes on.
    fn outcome(&self) -> Option<Waited> {
        let status = self.instance.status();
        let news = self.news();
        if status.generation != self.before.generation && self.before.state() != State::Waiting {
            return Some(Waited::Replaced);
        }
        if let Some(notice) = &news
            && notice.is_handover
            && self.relatives().iter().any(|other| other.id == Some(notice.id))
        {
            return Some(Waited::HandedOver(notice.id));
        }
        match status.state() {
            State::NotStarted => Some(Waited::Replaced),
            State::Running | State::Waiting if news.is_some() && self.start.elapsed() >= NEWS_GRACE => {
                Some(Waited::Elsewhere)
            }
            State::Running | State::Waiting => None,
            _ => Some(Waited::Settled),
        }
    }

    fn activity(&self, status: &Status, waits: Waits) -> Activity {
        if status.passes == 0 && !blocking::any_runs(&waits) && status.local_pid().is_some_and(os::is_held) {
            return Activity::Held;
        }
        let per_second = status.passes.saturating_sub(self.before.passes) as f64 / self.start.elapsed().as_secs_f64();
        Activity::judge(status.passes, per_second as u64, waits, self.cpu_percent(status))
    }

    /// The share of a core that the program has had during the wait.
    fn cpu_percent(&self, status: &Status) -> Option<f64> {
        let elapsed = self.start.elapsed();
        if elapsed < SHORTEST_MEASURE {
            return None;
        }
        let used = os::cpu_seconds(status.local_pid()?)? - self.cpu_before?;
        Some(used / elapsed.as_secs_f64() * 100.0)
    }
}

fn waits_from_stacks(instance: &Instance) -> Waits {
    let mut session = instance.session();
    session.hold().and_then(|()| session.paused()).map(|paused| hang::waits_by_any_means(&paused)).unwrap_or_default()
}

fn needs_input(status: &Status, waits: &Waits) -> bool {
    let Some(pid) = status.local_pid() else { return false };
    status.family.streams().is_some_and(|streams| hang::needs_input(pid, waits, streams))
}

fn standstill_of(instance: &Instance, waits: &Waits) -> Option<Standstill> {
    let pid = instance.status().local_pid()?;
    let still = standstill(pid, waits, false).ok()?;
    // Asked last, since it needs the session.
    if os::is_asleep(pid) && !instance.session().may_have_alarm() { Some(still) } else { None }
}

/// Pauses a program that looks deadlocked or stuck, also if that has been reported before. Others are not stopped.
pub fn pause_if_hopeless(instance: &Instance) -> Result<bool> {
    let look = || instance.status().local_pid().and_then(glance::at);
    let Some(waits) = look() else { return pause_if_deadlocked(instance, Suspicion::Unseen) };
    let still = standstill_of(instance, &waits);
    let has_stood_still =
        still.is_some() && look().is_some_and(|again| again == waits && standstill_of(instance, &again) == still);
    if has_stood_still {
        pause_if_deadlocked(instance, Suspicion::Standstill)
    } else if !blocking::deadlocked(&waits).is_empty() {
        pause_if_deadlocked(instance, Suspicion::AskedAbout)
    } else {
        Ok(false)
    }
}

/// What was seen of a running program.
#[derive(Clone, Copy, PartialEq)]
enum Suspicion<'a> {
    /// In these waits. One that was reported ends another wait only if nothing else can move.
    Cycle(&'a Waits),
    /// A cycle, in a program that the user is asking about.
    AskedAbout,
    /// Nothing, since the system does not show what threads wait for.
    Unseen,
    /// No thread has moved between two looks.
    Standstill,
}

/// Checks with the program stopped.
fn pause_if_deadlocked(instance: &Instance, suspicion: Suspicion<'_>) -> Result<bool> {
    let waits = if let Suspicion::Cycle(waits) = suspicion { Some(waits) } else { None };
    let has_stood_still = suspicion == Suspicion::Standstill;
    let mut session = instance.session();
    let is_old_news = waits
        .is_some_and(|waits| session.reported_deadlock() == blocking::deadlocked(waits) && !blocking::is_stuck(waits));
    if instance.state() != State::Running || is_old_news {
        return Ok(false);
    }
    session.hold()?;
    let verdict =
        |paused| hang::deadlock(&paused).or_else(|| stuck::verdict(&paused, session.may_have_alarm(), has_stood_still));
    let Some(deadlock) = session.paused().ok().and_then(verdict) else {
        session.set_reported_deadlock(waits.map(blocking::deadlocked).unwrap_or_default());
        return Ok(false);
    };
    session.set_reported_deadlock(deadlock.os_ids);
    session.select(FrameRef::top(deadlock.threads[0]));
    instance.request_pause(Cause::Deadlock);
    Ok(true)
}

/// Where a running program is reading its input.
pub fn input_reader(instance: &Instance) -> Option<Frame> {
    let mut session = instance.session();
    match session.hold().and_then(|()| session.paused()) {
        Ok(paused) => hang::input_reader(&paused),
        Err(error) => {
            tracing::debug!("cannot tell where the program reads: {error}");
            None
        }
    }
}
