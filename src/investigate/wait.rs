//! Waiting for a running program, while looking out for the cases in which waiting is pointless.

use super::hang::{self, Waits};
use crate::instance::{Instance, Notice, NoticeKind, Status};
use crate::model::*;
use crate::os;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const FIRST_LOOK: Duration = Duration::from_millis(15);
const SLOWEST_LOOK: Duration = Duration::from_millis(100);
/// A step gets this long to finish before another instance's news ends its wait.
const NEWS_GRACE: Duration = Duration::from_millis(150);
/// The same, when a relative's stop went to a call of its own. Its client may be waiting for both replies.
const RELATIVE_GRACE: Duration = Duration::from_secs(1);
/// The system counts CPU time in steps of 10 ms, which is too coarse for less.
const SHORTEST_MEASURE: Duration = Duration::from_millis(100);
const BUSY_SHARE: f64 = 20.0;

/// A call's link to its client.
#[derive(Default)]
pub struct Control {
    cancelled: AtomicBool,
    progress: Mutex<String>,
}

impl Control {
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn set_progress(&self, message: String) {
        *self.progress.lock() = message;
    }

    pub fn progress(&self) -> String {
        self.progress.lock().clone()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Waited {
    /// The program stopped or ended.
    Settled,
    /// With what the program is doing, where that can be seen.
    TimedOut(Option<String>),
    NeedsInput,
    /// Another call ended or replaced the process.
    Replaced,
    /// Another instance stopped, and this one may be waiting for it.
    Elsewhere(Option<Notice>),
}

/// Waits until the instance is neither running nor waiting for a process. A cancelled wait leaves it running.
pub fn wait(instance: &Instance, limit: Duration, control: &Control) -> Result<Waited> {
    let (start, before, registry) = (Instant::now(), instance.status(), &instance.registry);
    let cpu_before = before.local_pid().and_then(os::cpu_seconds);
    let relatives = || {
        registry
            .listed()
            .into_iter()
            .map(|other| other.status())
            .filter(|other| other.id != before.id && std::sync::Arc::ptr_eq(&other.family, &before.family))
    };
    let relative_stops = || {
        relatives()
            .filter(|other| other.state == State::Paused)
            .map(|other| (other.id, other.stops))
            .collect::<Vec<_>>()
    };
    let (stops_before, mut relative_stopped) = (relative_stops(), None);
    let (mut pause, mut last_look) = (FIRST_LOOK, None::<Waits>);
    loop {
        let settled = || {
            let status = instance.status();
            let news = registry
                .notices()
                .into_iter()
                .find(|notice| before.id.is_some() && Some(notice.id) != before.id && ends_a_wait(notice));
            match news {
                _ if status.generation != before.generation && before.state != State::Waiting => Some(Waited::Replaced),
                Some(notice) if notice.is_handover && relatives().any(|other| other.id == Some(notice.id)) => {
                    Some(Waited::Elsewhere(Some(notice)))
                }
                _ if status.state == State::NotStarted => Some(Waited::Replaced),
                _ if !matches!(status.state, State::Running | State::Waiting) => Some(Waited::Settled),
                Some(_) if start.elapsed() >= NEWS_GRACE => Some(Waited::Elsewhere(None)),
                _ => None,
            }
        };
        if let Some(waited) = registry.wait_for(pause.min(limit.saturating_sub(start.elapsed())), settled) {
            return Ok(waited);
        }
        if control.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let (status, looked_at) = (instance.status(), Instant::now());
        let look = status.local_pid().and_then(hang::glance);
        if start.elapsed() >= limit {
            return Ok(Waited::TimedOut(look.map(|waits| activity(&status, &waits, cpu_before, start.elapsed()))));
        }
        if relative_stops().iter().any(|stop| !stops_before.contains(stop))
            && relative_stopped.get_or_insert(looked_at).elapsed() > RELATIVE_GRACE
        {
            return Ok(Waited::Elsewhere(None));
        }
        // Twice the same, since one look at a running program proves nothing.
        if let (Some(pid), Some(waits), Some(earlier)) = (status.local_pid(), &look, &last_look) {
            let stuck = hang::deadlocked(waits);
            if !stuck.is_empty() && stuck == hang::deadlocked(earlier) {
                pause_if_deadlocked(instance, Some(waits))?;
            } else if waits == earlier
                && status.family.streams().is_some_and(|streams| hang::needs_input(pid, waits, streams))
            {
                return Ok(Waited::NeedsInput);
            }
        }
        if status.passes > 0 {
            control.set_progress(format!("{} so far", text::count(status.passes, "hit")));
        }
        last_look = look;
        pause = (pause * 3 / 2).min(SLOWEST_LOOK).max(looked_at.elapsed() * 10);
    }
}

fn ends_a_wait(notice: &Notice) -> bool {
    matches!(notice.kind, NoticeKind::Stopped | NoticeKind::WaitforTriggered)
}

/// Checks with the program stopped. A deadlock that was reported ends another wait only if nothing else can move.
pub fn pause_if_deadlocked(instance: &Instance, waits: Option<&Waits>) -> Result<bool> {
    let mut session = instance.session();
    if instance.state() != State::Running
        || waits.is_some_and(|waits| session.reported_deadlock == hang::deadlocked(waits) && !hang::is_stuck(waits))
    {
        return Ok(false);
    }
    session.halted(|session| {
        let Some(deadlock) = session.paused().ok().and_then(|paused| hang::deadlock(&paused)) else {
            session.reported_deadlock = waits.map(hang::deadlocked).unwrap_or_default();
            return Ok(false);
        };
        (session.reported_deadlock, session.focus) = (deadlock.os_ids, FrameRef::top(deadlock.threads[0]));
        session.shared.request_pause(Cause::Deadlock);
        Ok(true)
    })
}

/// Where a running program is reading its input.
pub fn input_reader(instance: &Instance) -> Option<Frame> {
    let find = |paused: crate::instance::Paused<'_>| {
        let waits = hang::waits(&paused);
        let is_reading =
            |thread: &Thread| matches!(thread.os_id.and_then(|os_id| waits.get(&os_id)), Some(hang::Wait::Read(_)));
        paused.frame(paused.user_frame(paused.threads().ok()?.into_iter().find(is_reading)?.id)?).ok()
    };
    instance.session().halted(|session| Ok(find(session.paused()?))).ok()?
}

fn activity(status: &Status, waits: &Waits, cpu_before: Option<f64>, elapsed: Duration) -> String {
    if status.passes == 0
        && !waits.values().any(|wait| *wait == hang::Wait::Running)
        && status.local_pid().is_some_and(os::is_held)
    {
        return "the debugger is holding it at this moment".into();
    }
    let used = status.local_pid().and_then(os::cpu_seconds).zip(cpu_before).map(|(now, before)| now - before);
    let share = used.filter(|_| elapsed >= SHORTEST_MEASURE).map(|used| used / elapsed.as_secs_f64() * 100.0);
    describe_activity(status.passes, waits, share)
}

/// `share` is the percentage of a core that the program got, if that is known.
fn describe_activity(passes: u64, waits: &Waits, share: Option<f64>) -> String {
    let is_running = waits.values().any(|wait| *wait == hang::Wait::Running);
    let is_alone = waits.len() == 1;
    let busy = match share {
        _ if is_running && passes > 0 => {
            return format!("busy, and has passed breakpoints {}", text::count(passes, "time"));
        }
        Some(share) if share > BUSY_SHARE => {
            format!("busy ({:.0}% CPU)", if is_alone { share.min(100.0) } else { share })
        }
        _ if !is_running => return format!("blocked: {}", hang::tally(waits)),
        Some(share) => format!("busy now, but it had only {share:.0}% CPU: it mostly waits, or the machine is loaded"),
        None => "busy".into(),
    };
    if is_alone { busy } else { format!("{busy}; {}", hang::tally(waits)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_of_the_cpu_is_given_only_with_its_meaning() {
        let waits = Waits::from_iter([(1, hang::Wait::Running)]);
        assert_eq!(describe_activity(0, &waits, None), "busy");
        assert_eq!(describe_activity(0, &waits, Some(103.0)), "busy (100% CPU)");
        assert!(
            describe_activity(0, &waits, Some(0.0)).contains("only 0% CPU: it mostly waits, or the machine is loaded")
        );
    }
}
