//! One call in progress, and what the handlers share: its turn, its frame, and waiting for and reporting a stop.

use super::args::Args;
use super::failure::{ToolResult, refuse};
use super::turn::Ticket;
use crate::instance::{Instance, Registry, Session, Status};
use crate::investigate::activity::Activity;
use crate::investigate::client::ClientLink;
use crate::investigate::surveys::Patience;
use crate::investigate::wait::{self, Waited};
use crate::investigate::{FindingKind, printing, report, stack};
use crate::model::text::clip;
use crate::model::{Cause, Error, FrameRef, Note, Output, State, Stop, Stream, ThreadId};
use crate::render::advice::ToolName::{
    self, Backtrace, Calls, Continue, Evaluate, Interrupt, SendInput, StepInto, StepOver, ThreadList, ValueHistory,
};
use crate::render::advice::{CONTINUE_BACKWARDS, LAUNCH_RECORDING, STDERR};
use crate::render::places::Places;
use crate::render::{self, LineKind, Text};
use std::sync::Arc;
use std::time::Duration;

/// For the state line, a notice or two, notes and `next`.
const ENVELOPE_BYTES: usize = 450;
/// Passes a second. No debugger stops as often as this.
const SLOW_RATE: u64 = 50_000;
const NEW_LINES: u64 = 12;

pub struct Call<'a> {
    pub registry: &'a Arc<Registry>,
    pub args: Args,
    /// The instance that the reply is about.
    pub instance: Arc<Instance>,
    pub client: &'a ClientLink,
    pub state_before: State,
    /// The status that the text describes, which the reply must show even if it has changed since.
    pub reported: Option<Status>,
    /// What `next` should offer, if not what is usual for the state.
    pub hints: &'static [ToolName],
    /// The report repeats the output since the last resume's reply.
    pub repeats_output: bool,
    /// The report says that the program waits for stdin.
    pub needs_input: bool,
    pub ticket: Option<Ticket>,
    max_reply_bytes: usize,
}

impl<'a> Call<'a> {
    pub fn new(
        registry: &'a Arc<Registry>,
        max_reply_bytes: usize,
        client: &'a ClientLink,
        ticket: Option<Ticket>,
    ) -> Self {
        let instance = registry.main();
        Self {
            registry,
            args: Args::default(),
            state_before: instance.state(),
            instance,
            client,
            reported: None,
            hints: &[],
            repeats_output: false,
            needs_input: false,
            ticket,
            max_reply_bytes,
        }
    }

    /// Brings the instance's status up to date with what its debugger has reported.
    pub fn apply_events(&self) {
        drop(self.instance.session());
    }

    /// Lets later calls go ahead.
    pub fn end_turn(&mut self) {
        self.ticket = None;
    }

    /// The bytes that the text may take.
    pub fn room(&self) -> usize {
        self.max_reply_bytes - ENVELOPE_BYTES
    }

    pub fn timeout(&self) -> Duration {
        self.args.seconds("timeout").unwrap_or(self.registry.config().run_timeout)
    }

    /// The frame that `thread` and `frame` name, or else the selected one.
    pub fn frame(&self, session: &Session) -> ToolResult<FrameRef> {
        let paused = session.paused()?;
        let mut at = match self.args.number("thread") {
            Some(thread) if thread as ThreadId != session.focus().thread => thread_frame(session, thread as ThreadId)?,
            _ => session.focus(),
        };
        if let Some(index) = self.args.size("frame") {
            at.index = index;
        }
        paused.frame(at)?;
        Ok(at)
    }

    /// The same, for a tool that also works on a program that is not paused.
    pub fn frame_if_paused(&self, session: &Session) -> ToolResult<Option<FrameRef>> {
        if self.instance.state() != State::Paused {
            return Ok(None);
        }
        Ok(Some(self.frame(session)?))
    }

    pub fn check_recording_can_be_read(&self) -> ToolResult<()> {
        if self.instance.status().recorder.is_none() {
            refuse!("this needs the recording of a whole run, which {LAUNCH_RECORDING} makes on x86-64 Linux");
        }
        if self.instance.state() == State::Running {
            refuse!("a recording is read while the program stands still; pause it with {Interrupt}");
        }
        Ok(())
    }

    /// Sets the program going with `start`, waits, and reports.
    pub fn resume(&mut self, start: impl FnOnce(&mut Session) -> Result<(), Error>) -> ToolResult<Text> {
        let instance = self.instance.clone();
        let _waiting = instance.waiting();
        start(&mut instance.session())?;
        self.end_turn();
        self.report(wait::wait(&instance, self.timeout(), self.client)?)
    }

    /// Describes the instance as it is now. `waited` says why, if it is still running.
    pub fn report(&mut self, waited: Waited) -> ToolResult<Text> {
        let mut preamble = Text::default();
        if let Waited::HandedOver(child) = waited {
            let parent = self.instance.status();
            self.instance = self.registry.get(child)?;
            preamble.line_of(
                LineKind::Advice,
                format!(
                    "a followed child stopped: pass debugger_id={child} for it. Its parent, #{}, is {}",
                    parent.id.unwrap_or(0),
                    parent.state().name()
                ),
            );
        }
        let instance = self.instance.clone();
        let printing = self.go_to_printing_statement()?;
        // A running program's session may be busy, and nothing in it is needed.
        let is_going = matches!(instance.state(), State::Running | State::Waiting);
        let mut session = if is_going || waited == Waited::Replaced { None } else { Some(instance.session()) };
        let status = instance.status();
        let mut text = match (&mut session, status.stop(), status.exit()) {
            _ if waited == Waited::Replaced => {
                Text::new("another call ended or replaced the program that this one was waiting for")
            }
            (Some(session), Some(stop), _) => {
                let cause = printing.filter(|_| stop.cause == Cause::Reached).unwrap_or(stop.cause.clone());
                self.stop_text(session, Stop { cause, ..*stop }, false)?
            }
            (Some(session), _, Some(exit)) => render::stop::exit(&report::exit_report(session, exit.clone())),
            // It stopped at this very moment.
            (None, Some(_), _) | (None, _, Some(_)) => return self.report(Waited::Settled),
            // Another call may have set it going since we looked.
            _ => {
                // What follows locks the session itself, where it needs it.
                session = None;
                self.running_text(&status, waited)
            }
        };
        if status.exit().is_some() && status.recorder.is_some() {
            text.line_of(
                LineKind::Advice,
                format!("the run is recorded: {ValueHistory}, {Evaluate} and {CONTINUE_BACKWARDS} still work"),
            );
        }
        let printed = session.map(|session| session.take_printed()).unwrap_or_default();
        if !printed.trim().is_empty() {
            text.line("the debugger printed:");
            text.quote(clip(&printed, 1000));
        }
        text.prepend(preamble);
        self.add_output(&mut text, &status);
        self.settle_on(status);
        Ok(text)
    }

    /// From a stop at the write of some text. Returns the cause to give for the stop that this leads to.
    fn go_to_printing_statement(&self) -> ToolResult<Option<Cause>> {
        let status = self.instance.status();
        let Some(Cause::Output { id, text, last_byte: Some(byte) }) = status.stop().map(|stop| stop.cause.clone())
        else {
            return Ok(None);
        };
        if status.recorder.is_none() {
            status.family.bulletin.note_once(Note::MayHaveBeenBuffered);
            return Ok(None);
        }
        let _waiting = self.instance.waiting();
        let patience = Patience::new(&self.instance, self.registry.config().run_timeout, self.client);
        let is_going =
            printing::go_to_statement(&mut self.instance.session(), byte, &patience).unwrap_or_else(|error| {
                tracing::debug!("the statement that printed some text was not found: {error:?}");
                status.family.bulletin.note_once(Note::MayHaveBeenBuffered);
                false
            });
        if is_going {
            wait::wait(&self.instance, self.registry.config().run_timeout, self.client)?;
        }
        Ok(is_going.then_some(Cause::Output { id, text, last_byte: None }))
    }

    /// Makes the reply show `status`, whose news is then no news to other calls.
    pub fn settle_on(&mut self, status: Status) {
        if !matches!(status.state(), State::Running | State::Waiting) {
            self.registry.board().withdraw_notice(status.id);
        }
        self.reported = Some(status);
    }

    pub fn stop_text(&mut self, session: &mut Session, stop: Stop, with_deadlock: bool) -> ToolResult<Text> {
        let is_step = stop.cause.is_step();
        let known_file = match session.seen() {
            Some(seen) if is_step => seen.file.clone(),
            _ => None,
        };
        let report = report::stop_report(session, stop, with_deadlock)?;
        self.hints = match report.finding.as_ref().map(|finding| finding.kind()) {
            Some(FindingKind::Deadlock) => &[Backtrace, Evaluate, ThreadList, ToolName::Stop],
            Some(FindingKind::Sanitizer | FindingKind::TestFailure) if session.settings.check_memory => {
                &[Evaluate, Backtrace, Continue, ToolName::Stop]
            }
            Some(FindingKind::TestFailure) if self.instance.status().recorder.is_some() => {
                &[Calls, ValueHistory, Evaluate, Continue, ToolName::Stop]
            }
            Some(FindingKind::TestFailure) => &[Evaluate, ValueHistory, Continue, ToolName::Stop],
            // GDB cannot step through a line where there is none.
            Some(FindingKind::Signal) | None if report.view.frame.place.is_none() => {
                &[Continue, Backtrace, Evaluate, ToolName::Stop]
            }
            Some(FindingKind::Signal) | None if is_step => &[StepOver, StepInto, Continue],
            Some(FindingKind::Signal) | None => &[],
            Some(_) if session.settings.check_memory => &[Evaluate, Backtrace, ToolName::Stop],
            Some(_) => &[Evaluate, ValueHistory, Backtrace, ToolName::Stop],
        };
        Ok(render::stop::stop(&report, Places::knowing(known_file.as_deref())))
    }

    fn running_text(&mut self, status: &Status, waited: Waited) -> Text {
        let mut held = Vec::new();
        for other in self.registry.listed() {
            let other = other.status();
            if let Some(id) = other.id
                && other.state() == State::Paused
                && Arc::ptr_eq(&other.family, &status.family)
            {
                held.push(format!("#{id}"));
            }
        }
        let mut text = match waited {
            _ if status.state() == State::Waiting => {
                Text::new(format!("waiting for {} to start", status.awaited.as_deref().unwrap_or("the process")))
            }
            _ if status.state() != State::Running => return Text::default(),
            Waited::NeedsInput => {
                self.needs_input = true;
                self.hints = &[SendInput, Interrupt, ToolName::Stop];
                match wait::input_reader(&self.instance) {
                    Some(frame) => Text::new(format!("waiting for stdin in {}", Places::default().function(&frame))),
                    None => Text::new("waiting for stdin"),
                }
            }
            Waited::TimedOut(activity) => {
                let mut text = Text::new("still running");
                if let Some(activity) = &activity {
                    text.headline += &format!("; {activity}");
                }
                if let Some(Activity::PassingBreakpoints { per_second: rate @ 1..SLOW_RATE, .. }) = activity {
                    render::breakpoints::slow(&mut text, &self.instance.session(), rate);
                }
                text.is_timeout = !self.repeats_output || self.args.seconds("wait").is_some_and(|wait| !wait.is_zero());
                text
            }
            Waited::Elsewhere | Waited::HandedOver(_) => Text::new("still running; another instance stopped"),
            Waited::Settled | Waited::Replaced => Text::new("another call has resumed it"),
        };
        if !held.is_empty() {
            text.line(format!(
                "paused in the same process tree: {}, which this process may be waiting for",
                held.join(", ")
            ));
        }
        text
    }

    pub fn add_output(&self, text: &mut Text, status: &Status) {
        status.family.drain();
        let take = |output: &mut Output| {
            if self.repeats_output { output.take_again(NEW_LINES) } else { output.take_new(NEW_LINES) }
        };
        let mut news = take(&mut status.family.output.lock());
        let log = take(&mut status.family.bulletin.log.lock());
        if text.finding.as_ref().is_some_and(|finding| finding.is_digest()) {
            news.retain(|new| new.stream == Stream::Stdout);
            text.line_of(LineKind::Advice, format!("the full report: {STDERR}"));
        }
        render::output::log(text, &log, 700);
        let room = if status.stop().is_some_and(|stop| stop.cause.is_step()) {
            480usize.saturating_sub(text.size()).max(120)
        } else if status.stop().is_some_and(|stop| matches!(stop.cause, Cause::TestFailed(_))) {
            1200usize.saturating_sub(text.size()).clamp(100, 400)
        } else if text.finding.is_some() {
            1700usize.saturating_sub(text.size()).clamp(160, 400)
        } else {
            900
        };
        match status.family.screen.as_ref().and_then(|screen| screen.lock().take_news()) {
            Some((picture, is_new)) if is_new || self.repeats_output => {
                render::screen::picture(text, &picture, if status.stop().is_some() { room } else { self.room() / 2 });
            }
            Some(_) if status.stop().is_none() => text.line("the screen has not changed"),
            Some(_) => {}
            None => render::output::streams(text, &news, room),
        }
    }
}

/// The line that says which debugger was taken.
pub fn debugger_line(session: &Session) -> ToolResult<Text> {
    let mut text = Text::default();
    text.line_of(LineKind::Debugger, format!("debugger: {}", session.backend()?.identity().label));
    Ok(text)
}

/// The user's innermost frame in `thread`.
pub fn thread_frame(session: &Session, thread: ThreadId) -> ToolResult<FrameRef> {
    let paused = session.paused()?;
    if paused.frame(FrameRef::top(thread)).is_err() {
        refuse!("there is no thread {thread}; the program has {}", render::places::threads(&paused.threads()?));
    }
    Ok(stack::frame_to_select(&paused, thread))
}
