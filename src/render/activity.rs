//! The words for what threads wait for, what a running program does, and how far a call has got.

use super::words::count;
use crate::investigate::activity::Activity;
use crate::investigate::blocking::{Blocker, Wait, Waits};
use crate::investigate::client::CallProgress;
use crate::investigate::standstill::WayOut;
use crate::investigate::threads::{Peer, ThreadState};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

const TALLIED: usize = 4;

impl fmt::Display for Wait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => out.write_str("running"),
            Self::Mutex { owner, .. } => ThreadState::Locking(Peer::Tid(*owner)).fmt(out),
            Self::Join(thread) => ThreadState::Joining(Peer::Tid(*thread)).fmt(out),
            Self::Untimed => out.write_str("waiting on a condition variable or the like"),
            Self::Timed => out.write_str("sleeping or in a timed wait"),
            Self::Read(0) => out.write_str("reading stdin"),
            Self::Read(descriptor) => write!(out, "reading descriptor {descriptor}"),
            Self::Write(descriptor) => write!(out, "writing to descriptor {descriptor}"),
            Self::Child => out.write_str("waiting for a child process"),
            Self::Other(blocker) => blocker.fmt(out),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Futex => "waiting on a futex",
            Self::Poll => "in poll",
            Self::Descriptors => "in poll, select or epoll",
            Self::Accept => "in accept",
            Self::Connect => "in connect",
            Self::Signal => "waiting for a signal",
            Self::FileLock => "in fcntl or flock",
            Self::Open => "opening a file",
            Self::Unknown => "in a system call",
        })
    }
}

impl fmt::Display for ThreadState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => out.write_str("stopped"),
            Self::Joining(other) => write!(out, "joining {other}"),
            Self::Locking(owner) => write!(out, "waiting for a mutex that {owner} holds"),
            Self::Waiting(wait) => wait.fmt(out),
        }
    }
}

impl fmt::Display for WayOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OwnWait => out.write_str("a time limit or something outside may end a wait"),
            Self::Handlers(signals) => write!(out, "only a signal that it handles can wake it: {}", signals.join(", ")),
            Self::Timer => out.write_str("it may have set a timer or an alarm, which can end the waits"),
            Self::Process(pid) => write!(out, "process {pid} may end a wait"),
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread(id) => write!(out, "thread {id}"),
            Self::Tid(os_id) => write!(out, "tid {os_id}"),
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (busy, waits) = match self {
            Self::Held => return out.write_str("the debugger is holding it at this moment"),
            Self::PassingBreakpoints { passes, .. } => {
                return write!(out, "busy, and has passed breakpoints {}", count(*passes, "time"));
            }
            Self::Blocked(waits) => return write!(out, "blocked: {}", tally(waits)),
            Self::Busy { cpu_percent: Some(percent), waits } => (format!("busy ({percent:.0}% CPU)"), waits),
            Self::Busy { cpu_percent: None, waits } => ("busy".into(), waits),
            Self::SeldomBusy { cpu_percent, waits } => (
                format!("busy now, but it had only {cpu_percent:.0}% CPU: it mostly waits, or the machine is loaded"),
                waits,
            ),
        };
        if waits.len() <= 1 { out.write_str(&busy) } else { write!(out, "{busy}; {}", tally(waits)) }
    }
}

/// `2 threads running, 4 threads sleeping or in a timed wait`.
pub(super) fn tally(waits: &Waits) -> String {
    // Waits that read the same are counted together, whatever else tells them apart.
    let mut by_words: BTreeMap<String, Vec<&Wait>> = BTreeMap::new();
    for wait in waits.values() {
        by_words.entry(wait.to_string()).or_default().push(wait);
    }
    let mut groups: Vec<Vec<&Wait>> = by_words.into_values().collect();
    groups.sort_by_key(|group| (*group[0] != Wait::Running, Reverse(group.len())));
    let mut parts = Vec::new();
    for group in groups.iter().take(TALLIED) {
        if waits.len() == 1 {
            parts.push(group[0].to_string());
        } else {
            parts.push(format!("{} {}", count(group.len(), "thread"), group[0]));
        }
    }
    if groups.len() > TALLIED {
        parts.push("and others".into());
    }
    parts.join(", ")
}

impl fmt::Display for CallProgress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Waiting => out.write_str("waiting for the program"),
            Self::Hits(hits) => write!(out, "{} so far", count(hits, "hit")),
            Self::Writes(writes) => write!(out, "{} so far", count(writes, "write")),
            Self::EqualHits(hits) => write!(out, "{} agree", count(hits, "hit")),
            Self::Run { number, of } => write!(out, "run {number} of {of}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_activity(passes: u64, waits: &Waits, share: Option<f64>) -> String {
        Activity::judge(passes, 0, waits.clone(), share).to_string()
    }

    #[test]
    fn a_share_of_the_cpu_is_given_only_with_its_meaning() {
        let waits = Waits::from_iter([(1, Wait::Running)]);
        assert_eq!(describe_activity(0, &waits, None), "busy");
        assert_eq!(describe_activity(0, &waits, Some(103.0)), "busy (100% CPU)");
        assert!(
            describe_activity(0, &waits, Some(0.0)).contains("only 0% CPU: it mostly waits, or the machine is loaded")
        );
    }

    #[test]
    fn running_threads_come_first_and_then_the_commonest_wait() {
        let mutex = |address| Wait::Mutex { address, owner: 4, is_private: true };
        let waits = Waits::from([(1, Wait::Timed), (2, mutex(64)), (3, mutex(128)), (4, Wait::Running)]);
        assert_eq!(
            describe_activity(0, &waits, Some(150.0)),
            "busy (150% CPU); 1 thread running, 2 threads waiting for a mutex that tid 4 holds, 1 thread sleeping or in a timed wait"
        );
    }
}
