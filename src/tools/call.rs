//! One call in progress, and what the handlers share: its turn, its frame, and waiting for and reporting a stop.

use super::args::Args;
use super::{Server, Ticket, Tool};
use crate::instance::{Instance, Session, Status};
use crate::investigate::report;
use crate::investigate::wait::{self, Control, Waited};
use crate::model::*;
use crate::render::places::Places;
use crate::render::{self, Text};
use std::sync::Arc;
use std::time::Duration;

/// Some clients send a resume and an inspection at once. The second waits this long for the first to stop.
const PIPELINE_GRACE: Duration = Duration::from_secs(1);
const URGENT_GRACE: Duration = Duration::from_millis(100);
/// The most that gathering one stop's report may take.
const REPORT_LIMIT: Duration = Duration::from_secs(30);
/// For the state line, a notice or two, notes and `next`.
const ENVELOPE_BYTES: usize = 450;
const NEW_LINES: u64 = 12;

pub struct Call<'a> {
    pub server: &'a Server,
    pub args: Args,
    /// The instance that the reply is about.
    pub instance: Arc<Instance>,
    pub control: &'a Control,
    pub state_before: State,
    /// The status that the text describes, which the reply must show even if it has changed since.
    pub reported: Option<Status>,
    /// What `next` should offer, if not what is usual for the state.
    pub hints: Vec<&'static str>,
    /// The report repeats the output since the last resume's reply.
    pub repeats_output: bool,
    ticket: Option<Ticket>,
}

impl<'a> Call<'a> {
    pub fn new(server: &'a Server, instance: Arc<Instance>, control: &'a Control, ticket: Option<Ticket>) -> Self {
        Self {
            server,
            args: Args::default(),
            state_before: instance.state(),
            instance,
            control,
            reported: None,
            hints: Vec::new(),
            repeats_output: false,
            ticket,
        }
    }

    /// Waits for the call's turn, finds its instance and checks the state.
    pub fn begin(&mut self, tool: &Tool) -> Result<()> {
        while self.ticket.as_ref().is_some_and(|ticket| !ticket.wait(URGENT_GRACE)) && !tool.is_urgent() {
            if self.control.is_cancelled() {
                return Err(Error::Cancelled);
            }
        }
        let registry = &self.server.registry;
        self.instance = registry.get(self.args.instance_id())?;
        if !tool.is_urgent() && self.ticket.is_some() {
            let status = || self.instance.status();
            if !tool.states.contains(&State::Running) || tool.name == "debug_continue" {
                registry.wait_for(PIPELINE_GRACE, || {
                    (status().waiters == 0 || status().state != State::Running).then_some(())
                });
            }
            // A call that has seen its stop must describe it before the next one moves the program.
            registry.wait_for(REPORT_LIMIT, || {
                (status().waiters == 0 || matches!(status().state, State::Running | State::Waiting)).then_some(())
            });
        }
        let status = self.instance.status();
        self.state_before = status.state;
        tool.check(&status)
    }

    /// Lets later calls go ahead.
    pub fn end_turn(&mut self) {
        self.ticket = None;
    }

    /// The bytes that the text may take.
    pub fn room(&self) -> usize {
        self.server.max_reply_bytes - ENVELOPE_BYTES
    }

    pub fn timeout(&self) -> Duration {
        self.args.seconds("timeout").unwrap_or(self.server.registry.config.run_timeout)
    }

    /// The frame that `thread` and `frame` name, or else the selected one.
    pub fn frame(&self, session: &Session) -> Result<FrameRef> {
        let paused = session.paused()?;
        let mut at = match self.args.number("thread") {
            Some(thread) if thread as ThreadId != session.focus.thread => thread_frame(session, thread as ThreadId)?,
            _ => session.focus,
        };
        at.index = self.args.size("frame").unwrap_or(at.index);
        paused.frame(at).map(|_| at)
    }

    /// Sets the program going with `start`, waits, and reports. What `start` returns goes before the report.
    pub fn resume(&mut self, start: impl FnOnce(&mut Session) -> Result<Text>) -> Result<Text> {
        let instance = self.instance.clone();
        let _waiting = instance.waiting();
        let preamble = start(&mut instance.session())?;
        self.end_turn();
        let mut text = self.report(wait::wait(&instance, self.timeout(), self.control)?)?;
        text.prepend(preamble);
        Ok(text)
    }

    /// Describes the instance as it is now. `waited` says why, if it is still running.
    pub fn report(&mut self, waited: Waited) -> Result<Text> {
        let mut preamble = Text::default();
        if let Waited::Elsewhere(Some(notice)) = &waited {
            let parent = self.instance.status();
            self.instance = self.server.registry.get(notice.id)?;
            preamble.line(format!(
                "a followed child stopped: pass debugger_id={} for it. Its parent, #{}, is {}",
                notice.id,
                parent.id.unwrap_or(0),
                parent.state.name()
            ));
        }
        let instance = self.instance.clone();
        // A running program's session may be busy, and nothing in it is needed.
        let mut session = (!matches!(instance.state(), State::Running | State::Waiting) && waited != Waited::Replaced)
            .then(|| instance.session());
        let status = instance.status();
        let mut text = match (&mut session, &status.stop, &status.exit) {
            _ if waited == Waited::Replaced => {
                Text::new("another call ended or replaced the program that this one was waiting for")
            }
            (Some(session), Some(stop), _) => self.stop_text(session, stop.clone(), false)?,
            (Some(session), _, Some(exit)) => render::stop::exit(&report::exit_report(session, exit.clone())),
            // It stopped at this very moment.
            (None, Some(_), _) | (None, _, Some(_)) => return self.report(Waited::Settled),
            _ => self.running_text(&status, waited),
        };
        let printed = session.map(|session| session.take_printed()).unwrap_or_default();
        if !printed.trim().is_empty() {
            text.line("the debugger printed:");
            text.quote(text::clip(&printed, 1000));
        }
        text.prepend(preamble);
        self.add_output(&mut text, &status);
        self.settle_on(status);
        Ok(text)
    }

    /// Makes the reply show `status`, whose news is then no news to other calls.
    pub fn settle_on(&mut self, status: Status) {
        if !matches!(status.state, State::Running | State::Waiting) {
            self.server.registry.withdraw_notice(status.id);
        }
        self.reported = Some(status);
    }

    pub fn stop_text(&mut self, session: &mut Session, stop: Stop, with_deadlock: bool) -> Result<Text> {
        let is_step = matches!(stop.cause, Cause::Step | Cause::SteppedOut { .. });
        let known_file = session.seen.as_ref().and_then(|seen| seen.file.clone()).filter(|_| is_step);
        let report = report::stop_report(session, stop, with_deadlock)?;
        self.hints = match &report.finding {
            Some(finding) if finding.kind == crate::investigate::FindingKind::Deadlock => {
                vec!["debug_backtrace", "debug_evaluate", "debug_thread_list", "debug_stop"]
            }
            Some(finding) if finding.kind != crate::investigate::FindingKind::Signal => {
                vec!["debug_evaluate", "debug_value_history", "debug_backtrace", "debug_stop"]
            }
            _ if is_step => vec!["debug_step_over", "debug_step_into", "debug_continue"],
            _ => Vec::new(),
        };
        Ok(render::stop::stop(&report, Places::knowing(known_file.as_deref())))
    }

    fn running_text(&mut self, status: &Status, waited: Waited) -> Text {
        let others = self.server.registry.listed().into_iter().map(|other| other.status());
        let relatives =
            others.filter(|other| other.state == State::Paused && Arc::ptr_eq(&other.family, &status.family));
        let held: Vec<String> = relatives.filter_map(|other| Some(format!("#{}", other.id?))).collect();
        let mut text = match waited {
            _ if status.state == State::Waiting => {
                Text::new(format!("waiting for {} to start", status.awaited.as_deref().unwrap_or("the process")))
            }
            _ if status.state != State::Running => return Text::default(),
            Waited::NeedsInput => {
                self.hints = vec!["debug_send_input", "debug_interrupt", "debug_stop"];
                let reader = wait::input_reader(&self.instance)
                    .map(|frame| format!(" in {}", Places::default().function(&frame)));
                Text::new(format!("waiting for stdin{}", reader.unwrap_or_default()))
            }
            Waited::TimedOut(activity) => {
                let mut text =
                    Text::new(activity.map_or("still running".into(), |activity| format!("still running; {activity}")));
                text.is_timeout = !self.repeats_output || self.args.seconds("wait").is_some_and(|wait| !wait.is_zero());
                text
            }
            Waited::Elsewhere(_) => Text::new("still running; another instance stopped"),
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
        let is_step =
            status.stop.as_ref().is_some_and(|stop| matches!(stop.cause, Cause::Step | Cause::SteppedOut { .. }));
        let take = |output: &mut crate::instance::Output| {
            if self.repeats_output { output.take_again(NEW_LINES) } else { output.take_new(NEW_LINES) }
        };
        let mut news = take(&mut status.family.output.lock());
        let log = take(&mut status.family.log.lock());
        if text.finding.as_ref().is_some_and(|(finding, _)| finding.is_digest()) {
            news.retain(|new| new.stream == Stream::Stdout);
            text.line("the full report: debug_get_program_output(stream=\"stderr\")");
        }
        render::stop::output(text, &log, Some("log"), 700);
        let room = if is_step {
            480usize.saturating_sub(text.size()).max(120)
        } else if text.finding.is_some() {
            1700usize.saturating_sub(text.size()).clamp(160, 400)
        } else {
            900
        };
        render::stop::output(text, &news, None, room);
    }
}

/// The user's innermost frame in `thread`.
pub fn thread_frame(session: &Session, thread: ThreadId) -> Result<FrameRef> {
    let paused = session.paused()?;
    if paused.frame(FrameRef::top(thread)).is_err() {
        refuse!("there is no thread {thread}; the program has {}", render::places::threads(&paused.threads()?));
    }
    Ok(paused.user_frame(thread).unwrap_or(FrameRef::top(thread)))
}
