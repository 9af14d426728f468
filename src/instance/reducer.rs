//! The run state. It changes here, on the debugger's events and on resumes that the debugger accepted, and never on
//! text that anything printed.

use super::breakpoints::{Role, Spec};
use super::{Notice, NoticeKind, Session};
use crate::backend::{Event, Halt, Motion, Reason};
use crate::model::*;
use crate::os;
use std::time::Duration;

const STEP_LIMIT: Duration = Duration::from_secs(4);
const MAX_JOURNAL: usize = 5000;

/// A wish to move the program.
#[derive(Debug, Clone)]
pub struct Request {
    pub motion: Motion,
    pub count: u64,
    pub reverse: bool,
    pub into_library: bool,
    pub until: Option<String>,
    /// The frame to step from, if not the selected one.
    pub from: Option<FrameRef>,
}

/// One resume of a run.
#[derive(Clone)]
pub struct Leg {
    /// The breakpoints, if they were changed since the leg before.
    pub breakpoints: Option<Vec<Spec>>,
    /// `None` for the launch, and for a raw command.
    pub request: Option<Request>,
    pub outcome: Option<Cause>,
}

impl Request {
    pub fn proceed() -> Self {
        Self { motion: Motion::Continue, count: 1, reverse: false, into_library: false, until: None, from: None }
    }

    pub fn is_plain_continue(&self) -> bool {
        self.motion == Motion::Continue && self.until.is_none()
    }
}

impl Session {
    pub(super) fn apply_events(&mut self) {
        // One at a time while the program runs: a hot breakpoint must not keep other calls from the session.
        while let Some(event) = self.shared.inbox.pop() {
            match event {
                Event::Stopped(halts) if self.shared.state() == State::Running => self.on_stopped(halts),
                Event::Resumed if self.shared.state() == State::Paused => self.mark_running(),
                Event::Exited(exit) if self.shared.status().is_live() => self.on_exited(exit),
                Event::Died(cause) => self.on_died(cause),
                _ => continue,
            }
            if self.shared.state() == State::Running {
                return;
            }
        }
        self.notice_unreported_end();
    }

    /// Resumes a paused program. The stop may be published before this returns.
    pub fn resume(&mut self, mut request: Request) -> Result<()> {
        let status = self.shared.status();
        if status.mode == Mode::Core {
            refuse!(
                "a core file is a snapshot, so nothing in it can run; inspect it, or use debug_launch for a live run"
            );
        }
        if request.reverse {
            self.backend()?.check_can_record()?;
            if !status.is_recording {
                refuse!("nothing is recorded; use debug_launch(record=true) or debug_continue(record=true) first");
            }
        }
        if let Some(until) = &request.until {
            let id = self.place(Spec::typed(until)?, Role::Until)?;
            if let Some(unbound) = self
                .breakpoint(id)
                .filter(|breakpoint| breakpoint.sites.is_empty())
                .map(|breakpoint| self.why_unbound(breakpoint))
            {
                self.remove(id)?;
                refuse!("cannot run until {until}: {unbound}");
            }
        }
        request.from.get_or_insert(self.focus);
        self.prepare_to_run()?;
        self.refresh_watched_values();
        self.reversing = request.reverse;
        let deadly_signal = self.deadly_signal_of(status.stop.as_ref()).filter(|_| !request.reverse);
        let further = self.further_stops.pop_front().filter(|_| request.motion == Motion::Continue && !request.reverse);
        let started = match (&further, request.motion) {
            (Some(_), _) => Ok(()),
            (None, Motion::Continue) => self
                .remove_where(|breakpoint| breakpoint.role == Role::Landing)
                .and_then(|()| self.go(self.focus, Motion::Continue)),
            (None, _) => self.begin_step(request.clone()),
        };
        if let Err(error) = started {
            self.clear_goal();
            return Err(match error {
                Error::Debugger(said) if said.contains("Cannot find bounds") => Error::Refused(
                    "the code here has no lines and no name to step by; use debug_step_out, or instruction=true".into(),
                ),
                error => error,
            });
        }
        self.deadly_signal = deadly_signal;
        self.write_journal(Some(request));
        self.mark_running();
        match further {
            Some(stop) => self.publish(stop),
            None => self.further_stops.clear(),
        }
        Ok(())
    }

    /// Sets what the user's breakpoints and settings need of our own.
    pub(super) fn prepare_to_run(&mut self) -> Result<()> {
        self.watch_library_changes()?;
        self.sync_following()
    }

    /// Starts to record a paused program, so that it can later be run backwards.
    pub fn start_recording(&mut self) -> Result<()> {
        if !self.shared.status().is_recording {
            self.backend()?.start_recording()?;
            self.shared.status.lock().is_recording = true;
            self.rearm_watchpoints(self.focus, false)?;
        }
        Ok(())
    }

    pub(super) fn write_journal(&mut self, request: Option<Request>) {
        let breakpoints = std::mem::take(&mut self.table.is_edited).then(|| self.table.replayable());
        self.journal = self.journal.take().filter(|journal| journal.len() < MAX_JOURNAL);
        self.journal.iter_mut().for_each(|journal| {
            journal.push(Leg { breakpoints: breakpoints.clone(), request: request.clone(), outcome: None })
        });
    }

    pub(super) fn mark_running(&mut self) {
        self.cache.take();
        self.shared.registry.withdraw_notice(self.shared.status().id);
        self.shared.update(|status| (status.state, status.stop) = (State::Running, None));
    }

    /// Hands the program to the debugger, with no change of the reported state.
    pub(super) fn go(&mut self, frame: FrameRef, motion: Motion) -> Result<()> {
        self.cache.take();
        self.is_raw_resume = false;
        self.backend()?.resume(frame, motion, self.reversing)
    }

    pub(super) fn step_and_wait(&mut self, thread: ThreadId, motion: Motion) -> Result<Vec<Halt>> {
        self.go(FrameRef::top(thread), motion)?;
        match self.shared.inbox.pop_within(STEP_LIMIT) {
            Some(Event::Stopped(halts)) => Ok(halts),
            other => {
                other.into_iter().for_each(|event| self.shared.inbox.put_back(event));
                Err(Error::Cancelled)
            }
        }
    }

    /// Steps one instruction, waits for it, and returns the new pc.
    pub(super) fn step_instruction(&mut self, thread: ThreadId, motion: Motion) -> Result<u64> {
        Ok(self.step_and_wait(thread, motion)?.iter().find(|halt| halt.thread == thread).map_or(0, |halt| halt.pc))
    }

    fn on_stopped(&mut self, halts: Vec<Halt>) {
        let thread = halts.first().map_or(self.focus.thread, |halt| halt.thread);
        self.cache.take();
        if halts.iter().filter(|halt| self.known_sites.len() > 1000 || self.known_sites.insert(halt.pc)).count() > 0 {
            self.refresh_modules();
        }
        let deciding = self.shared.deciding();
        let decided = self.decide(halts);
        drop(deciding);
        match decided {
            Ok(Some(stop)) => self.publish(stop),
            // The event that says what happened is next in the queue.
            Ok(None) | Err(Error::Died(_) | Error::Cancelled) => {}
            Err(_) if self.shared.status().local_pid().is_some_and(|pid| !os::is_alive(pid)) => {}
            Err(error) => self.publish(Stop { thread, cause: Cause::Other(Anomaly::CannotGoOn(error)) }),
        }
    }

    /// Those of the halts that the user is to see.
    fn stops_among(&mut self, halts: &[Halt]) -> Result<Vec<Stop>> {
        let mut stops = Vec::new();
        for halt in halts {
            self.cache.borrow_mut().note_pc(halt.thread, halt.pc);
            let last_hit = self.last_hits.remove(&halt.thread).filter(|(pc, _)| *pc == halt.pc);
            match &halt.reason {
                Reason::Hit(_) => self.last_hits.extend([(halt.thread, (halt.pc, false))]),
                Reason::Signal(name) => self
                    .last_hits
                    .extend(last_hit.map(|(pc, handled)| (halt.thread, (pc, handled || self.has_handler(name))))),
                _ => {}
            }
            let causes = match &halt.reason {
                // A signal came before the thread had left the breakpoint, and its handler has returned there.
                Reason::Hit(_) if last_hit.is_some_and(|(_, handled)| handled) => Vec::new(),
                Reason::Hit(natives) => {
                    let ids =
                        self.table.ids(|breakpoint| breakpoint.natives.iter().any(|native| natives.contains(native)));
                    ids.into_iter().map(|id| self.on_hit(id, halt)).collect::<Result<_>>()?
                }
                Reason::Signal(name) => vec![self.on_signal(name, halt.thread)?],
                Reason::Other(text) => vec![Some(Cause::Other(text.clone()))],
                Reason::Done { .. } if self.is_raw_resume => vec![Some(Cause::Step)],
                Reason::Done { .. } | Reason::Incidental => Vec::new(),
            };
            stops.extend(causes.into_iter().flatten().next().map(|cause| Stop { thread: halt.thread, cause }));
        }
        Ok(stops)
    }

    /// Returns the stop to report, or resumes the program.
    fn decide(&mut self, mut halts: Vec<Halt>) -> Result<Option<Stop>> {
        self.mend_faults(&mut halts)?;
        self.collect_from_probes();
        let mut stops = self.stops_among(&halts)?;
        let pause = self.shared.status.lock().pause_request.clone();
        if !stops.is_empty() || pause.is_some() {
            let hits = self.withdraw_probes(&mut halts)?;
            stops.extend(self.stops_among(&hits)?);
        }
        // A crash matters more than whatever else happened at the same moment.
        stops.sort_by_key(|stop| !matches!(stop.cause, Cause::Signal { .. }));
        if !stops.is_empty() {
            self.further_stops = stops.split_off(1).into();
            return Ok(stops.pop());
        }
        if self.is_released {
            return Ok(None);
        }
        let stepping = self.step.as_ref().map(|step| step.thread());
        let thread = stepping.or(halts.first().map(|halt| halt.thread)).unwrap_or(self.focus.thread);
        if let Some(cause) = pause {
            return Ok(Some(Stop { thread, cause }));
        }
        self.prepare_to_run()?;
        match stepping {
            Some(_) => Ok(self.advance_step(&halts)?.map(|cause| Stop { thread, cause })),
            None => {
                self.arm_probes(&halts).and_then(|()| self.go(FrameRef::top(thread), Motion::Continue)).map(|()| None)
            }
        }
    }

    fn clear_goal(&mut self) {
        self.step = None;
        let _ = self.remove_where(|breakpoint| matches!(breakpoint.role, Role::Until | Role::Waypoint));
    }

    pub(super) fn publish(&mut self, mut stop: Stop) {
        let wants_library = self.step.as_ref().is_some_and(|step| step.shows_library());
        self.clear_goal();
        self.refresh_modules();
        let _ = self.use_detached_if_loaded().and_then(|()| self.end_stale_watches());
        self.note_watched_values();
        let status = self.shared.status();
        status.withdraw_pause();
        status.family.drain();
        self.focus = self.inspect().frame_to_show(&mut stop, wants_library);
        self.journal
            .iter_mut()
            .filter_map(|journal| journal.last_mut())
            .for_each(|leg| leg.outcome = Some(stop.cause.clone()));
        let is_handover = status.id.is_none()
            && status.mode == Mode::Attach
            && status.family.follows_children()
            && stop.cause != Cause::Attached;
        if let Some(instance) = self.shared.instance.upgrade().filter(|_| is_handover) {
            self.shared.registry.list(&instance);
        }
        let (kind, text) = match status.mode == Mode::Waitfor && status.stops == 0 {
            true => (
                NoticeKind::WaitforTriggered,
                format!("caught {}", status.process.map(|process| process.to_string()).unwrap_or_default()),
            ),
            false => (NoticeKind::Stopped, self.inspect().summary(&stop)),
        };
        self.settle(kind, text, is_handover, |status| (status.state, status.stop) = (State::Paused, Some(stop)));
    }

    /// Ends a wait. If no call is waiting, the news is kept for the next reply.
    pub(super) fn settle(
        &self,
        kind: NoticeKind,
        text: String,
        is_handover: bool,
        change: impl FnOnce(&mut super::Status),
    ) {
        let mut status = self.shared.status.lock();
        if status.closed {
            return;
        }
        change(&mut status);
        (status.pause_request, status.pausing) = (None, false);
        status.stops += 1;
        let unheard = status.id.filter(|_| status.waiters == 0);
        drop(status);
        unheard
            .into_iter()
            .for_each(|id| self.shared.registry.announce(Notice { id, kind, text: text.clone(), is_handover }));
        self.shared.registry.ring();
    }
}
