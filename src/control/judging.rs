//! Which of the threads' reasons for a stop the user is to see.

use super::goal::Goal;
use super::halted::Halted;
use super::monitor::{Claim, Monitors, Verdict};
use crate::backend::{Halt, Reason};
use crate::model::{Cause, Result, ThreadId};
use std::collections::HashMap;

/// One thread's reason to stop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claimed {
    pub thread: ThreadId,
    pub claim: Claim,
}

#[derive(Default)]
pub struct Judgement {
    pub stops: Vec<Claimed>,
    pub releases: bool,
}

#[derive(Default)]
pub struct Judge {
    /// Each thread's latest stop, if that was a hit.
    last_hits: HashMap<ThreadId, LastHit>,
}

struct LastHit {
    pc: u64,
    unseen_passes: u64,
    has_run_handler: bool,
}

impl Claimed {
    pub fn new(thread: ThreadId, cause: Cause) -> Self {
        Self { thread, claim: cause.into() }
    }
}

impl Judge {
    /// Adds to `judgement`. Every monitor sees each hit, and the first that wants a stop names it.
    pub fn judge(
        &mut self,
        program: &mut Halted<'_>,
        halts: &[Halt],
        goal: &Goal,
        monitors: Monitors<'_, '_>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        for halt in halts {
            program.note_pc(halt);
            if self.is_repeated_hit(program, halt) {
                continue;
            }
            let mut claims = Vec::new();
            match &halt.reason {
                Reason::Signal(name) if program.target.pauser.explains(name, halt.thread) => {}
                Reason::Hit(_) | Reason::Signal(_) => {
                    let is_new = !program.target.is_seen_again();
                    for monitor in monitors.iter_mut().filter(|monitor| is_new || monitor.judges_again()) {
                        match monitor.judge(program, halt)? {
                            Verdict::GoOn => {}
                            Verdict::Stop(claim) => claims.push(claim),
                            Verdict::Release => judgement.releases = true,
                        }
                    }
                }
                Reason::Other(anomaly) => claims.push(Cause::Other(anomaly.clone()).into()),
                Reason::Done { .. } if matches!(goal, Goal::Raw) => claims.push(Cause::Step.into()),
                Reason::Done { .. } | Reason::WentBack { .. } | Reason::Incidental => {}
            }
            if let Some(claim) = claims.into_iter().next() {
                judgement.stops.push(Claimed { thread: halt.thread, claim });
            }
        }
        Ok(())
    }

    /// Whether a signal came before the thread had left a breakpoint, and its handler has returned there.
    fn is_repeated_hit(&mut self, program: &Halted<'_>, halt: &Halt) -> bool {
        let unseen_passes = program.target.unseen_passes;
        let last = self
            .last_hits
            .remove(&halt.thread)
            .filter(|last| (last.pc, last.unseen_passes) == (halt.pc, unseen_passes));
        match (&halt.reason, last) {
            (Reason::Hit(_), last) => {
                self.last_hits.insert(halt.thread, LastHit { pc: halt.pc, unseen_passes, has_run_handler: false });
                last.is_some_and(|last| last.has_run_handler)
            }
            (Reason::Signal(name), Some(mut last)) => {
                last.has_run_handler = last.has_run_handler || program.target.has_handler(name);
                self.last_hits.insert(halt.thread, last);
                false
            }
            _ => false,
        }
    }
}
