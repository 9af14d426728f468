//! The dispatcher: takes a call in, gives it its turn, and makes the reply.

use super::args::Args;
use super::call::Call;
use super::failure::{Failure, ToolResult, refuse};
use super::instructions::tools_named_in;
use super::repetition::Repetitions;
use super::tool::{Tool, Trait};
use super::turn::{Lanes, Ticket};
use crate::instance::{Registry, Status};
use crate::investigate::client::ClientLink;
use crate::model::text::{clip, nearest};
use crate::model::{Death, Error, Mode, Note, State};
use crate::render::advice::GO_BACK_TO;
use crate::render::advice::ToolName::{
    self, Attach, Backtrace, Calls, Continue, Detach, Diagnose, Evaluate, GetPendingOutput, GetProgramOutput,
    Interrupt, Launch, ListDebuggers, Load, Run, SetBreakpoint, Start, StepOver, Stop, ThreadList, ValueHistory,
};
use crate::render::words::suggestion;
use crate::render::{Envelope, LineKind, Markers, Text};
use serde_json::{Map, Value};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

const NOTICES_PER_REPLY: usize = 16;
/// Some clients send a resume and an inspection at once. The second waits this long for the first to stop.
const PIPELINE_GRACE: Duration = Duration::from_secs(1);
const URGENT_GRACE: Duration = Duration::from_millis(100);
/// The most that gathering one stop's report may take.
const REPORT_LIMIT: Duration = Duration::from_secs(30);

pub struct Server {
    pub registry: Arc<Registry>,
    pub tools: Vec<&'static Tool>,
    pub markers: Markers,
    max_reply_bytes: usize,
    lanes: Lanes,
    repetitions: Repetitions,
}

pub struct Reply {
    pub text: String,
    pub is_error: bool,
    /// What the text was made from.
    pub content: Text,
    pub status: Status,
}

/// A call that has its place in line.
pub struct Admitted {
    tool: &'static Tool,
    args: ToolResult<Args>,
    ticket: Option<Ticket>,
}

impl Server {
    pub fn new(registry: Arc<Registry>, tools: Vec<&'static Tool>, markers: Markers, max_reply_bytes: usize) -> Self {
        Self { registry, tools, markers, max_reply_bytes, lanes: Lanes::default(), repetitions: Repetitions::default() }
    }

    /// Takes a call in. It does not block, and calls to one instance start in the order in which they were admitted.
    pub fn admit(&self, name: &str, arguments: Map<String, Value>) -> ToolResult<Admitted> {
        let Some(tool) = self.tools.iter().copied().find(|tool| tool.name.as_str() == name) else {
            if ToolName::ALL.iter().any(|tool| tool.as_str() == name) {
                refuse!("{name} is left out by the server's --tools, which only its user can change");
            }
            let near = nearest(name, self.tools.iter().map(|tool| tool.name.as_str()));
            refuse!("there is no tool {}{}", clip(name, 80), suggestion(&near));
        };
        let args = tool.check_arguments(arguments);
        let ticket = match &args {
            Ok(args) if !args.flag("new_instance") => Some(self.lanes.join(args.instance_id())),
            _ => None,
        };
        Ok(Admitted { tool, args, ticket })
    }

    /// Carries a call out, on the calling thread.
    pub fn run(&self, Admitted { tool, args, ticket }: Admitted, client: &ClientLink) -> Reply {
        let mut call = Call::new(&self.registry, self.max_reply_bytes, client, ticket);
        let work = AssertUnwindSafe(|| {
            call.args = args?;
            self.begin(tool, &mut call)?;
            (tool.handler)(&mut call)
        });
        let outcome = catch_unwind(work).unwrap_or_else(|_| {
            refuse!("the server hit a bug of its own in {}, which its log shows; the session goes on", tool.name)
        });
        self.finish(tool, call, outcome)
    }

    pub fn call(&self, name: &str, arguments: Map<String, Value>) -> ToolResult<Reply> {
        Ok(self.run(self.admit(name, arguments)?, &ClientLink::default()))
    }

    /// Ends every instance. What is not done in time, the keepers finish.
    pub fn shut_down(&self) {
        self.registry.end_all(Duration::from_millis(350));
    }

    /// Waits for the call's turn, finds its instance and checks the state.
    fn begin(&self, tool: &Tool, call: &mut Call<'_>) -> ToolResult<()> {
        let is_urgent = tool.has(Trait::Urgent);
        if let Some(ticket) = &call.ticket {
            while !ticket.wait(URGENT_GRACE) && !is_urgent {
                if call.client.is_cancelled() {
                    return Err(Error::Cancelled.into());
                }
            }
        }
        call.instance = self.registry.get(call.args.instance_id())?;
        if !is_urgent && call.ticket.is_some() {
            let wait_for_others = |limit: Duration, may_go_on: fn(State) -> bool| {
                self.registry.board().wait_for(limit, || {
                    let status = call.instance.status();
                    (status.waiters == 0 || may_go_on(status.state())).then_some(())
                });
            };
            if !tool.states.contains(&State::Running) || tool.has(Trait::PrefersPaused) {
                wait_for_others(PIPELINE_GRACE, |state| state != State::Running);
            }
            // A call that has seen its stop must describe it before the next one moves the program.
            wait_for_others(REPORT_LIMIT, |state| matches!(state, State::Running | State::Waiting));
        }
        let status = call.instance.status();
        call.state_before = status.state();
        tool.check_state(&status)
    }

    fn finish(&self, tool: &'static Tool, call: Call<'_>, mut outcome: ToolResult<Text>) -> Reply {
        // An answer that was gathered while the program or the debugger died may be wrong.
        if outcome.is_ok() && call.state_before == State::Paused && call.reported.is_none() && !tool.has(Trait::Urgent)
        {
            call.apply_events();
            if let Some(exit) = call.instance.status().exit() {
                outcome = Err(Failure::Refused(exit.to_string()));
            }
        }
        let is_error = outcome.is_err();
        let died = matches!(outcome, Err(Failure::Engine(Error::Died(_))));
        if died {
            // So that the state in the reply is the new one.
            call.apply_events();
            let status = call.instance.status();
            self.registry.board().withdraw_notice(status.id);
            // Only what was launched can be run again.
            if let Some(exit) = status.exit().filter(|_| status.mode != Mode::Launch) {
                outcome = Err(Failure::Refused(exit.to_string()));
            } else if matches!(outcome, Err(Failure::Engine(Error::Died(Death::ShutDown)))) {
                outcome = Err(Failure::Refused("another call ended the debugger that this one was using".into()));
            }
        }
        let lacks_name =
            matches!(&outcome, Err(Failure::Engine(Error::Inspection(error))) if error.unknown_name().is_some());
        let mut text = outcome.unwrap_or_else(failure_text);
        if lacks_name && call.instance.state() == State::Exited && call.instance.status().recorder.is_some() {
            let back = GO_BACK_TO.with("LOCATION");
            text.line_of(
                LineKind::Advice,
                format!("this is the end of the run; for a local, {back} goes back to where it is in scope"),
            );
        }
        text.keep_advice(|advice| self.can_follow(advice));
        let status = match &call.reported {
            Some(reported) if !is_error => reported.clone(),
            _ => call.instance.status(),
        };
        let resumes = tool.has(Trait::Resumes);
        let mut envelope =
            Envelope { instance: None, state: status.state(), is_error, notices: Vec::new(), next: None };
        if let Some(id) = status.id
            && status.state() != State::NotStarted
        {
            envelope.instance = Some((id, status.process.clone()));
        }
        // Nobody reads the reply to a cancelled call, so it must not use any news up.
        let is_read = !call.client.is_cancelled();
        if is_read {
            if resumes {
                self.repetitions.count(tool.name, &call.args, &status, is_error, &mut text);
            }
            add_notes(&mut text, &status, died);
        }
        let most_notices = if is_read { NOTICES_PER_REPLY.min(self.max_reply_bytes / 800) } else { 0 };
        envelope.notices = self.registry.board().take_notices(status.id, most_notices);
        if is_error
            || resumes
            || call.state_before != status.state()
            || call.reported.is_some()
            || !call.hints.is_empty()
        {
            envelope.next = Some(self.next(&status, call.hints));
        }
        Reply { text: self.markers.reply(&envelope, &text, self.max_reply_bytes), is_error, content: text, status }
    }

    /// Not if every tool that it names is left out.
    fn can_follow(&self, advice: &str) -> bool {
        // A name of the user's may begin as a tool's does.
        let is_tool = |name: &&str| ToolName::ALL.iter().any(|tool| tool.as_str() == *name);
        let mut named = tools_named_in(advice).filter(is_tool).peekable();
        named.peek().is_none() || named.any(|name| self.tools.iter().any(|tool| tool.name.as_str() == name))
    }

    /// The useful tools that are listed and valid now.
    fn next(&self, status: &Status, hints: &[ToolName]) -> Vec<ToolName> {
        let useful = if hints.is_empty() { usual_next(status) } else { hints };
        // A recording that is over takes a resume only with `reverse`.
        let is_plain = |tool: &Tool| tool.states.contains(&status.state()) && tool.check_state(status).is_ok();
        let is_valid = |name: &ToolName| self.tools.iter().any(|tool| tool.name == *name && is_plain(tool));
        useful.iter().copied().filter(is_valid).collect()
    }
}

fn usual_next(status: &Status) -> &'static [ToolName] {
    match status.state() {
        State::NotStarted => &[Launch, Start, Attach],
        State::Started => &[Load, Launch, Stop],
        State::Loaded => &[SetBreakpoint, Run, Stop],
        State::Running => &[GetPendingOutput, Diagnose, Interrupt, Stop],
        State::Paused if status.mode == Mode::Core => &[Evaluate, Backtrace, ThreadList, Stop],
        State::Paused if status.recorder.is_some() => &[ValueHistory, Calls, Evaluate, StepOver, Continue, Stop],
        State::Paused => &[StepOver, Continue, Evaluate, Backtrace, Stop],
        State::Exited if status.recorder.is_some() => &[Calls, ValueHistory, GetProgramOutput, Run, Stop],
        State::Exited => &[GetProgramOutput, SetBreakpoint, Run, Stop],
        State::Waiting => &[GetPendingOutput, ListDebuggers, Detach],
    }
}

/// With `died`, the text says already that the debugger died.
fn add_notes(text: &mut Text, status: &Status, died: bool) {
    for note in status.family.bulletin.take_notes() {
        if died && matches!(note, Note::DebuggerDied(_)) {
            continue;
        }
        text.line(format!("note: {}", clip(&note.to_string(), 500)));
    }
}

fn failure_text(failure: Failure) -> Text {
    let message = match failure {
        Failure::Engine(Error::Died(cause)) => {
            format!("the debugger died: {cause}. Its breakpoints are kept, and {Run} starts a new one")
        }
        other => other.to_string(),
    };
    let (first, rest) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
    let mut text = Text::new(first);
    text.quote_within(rest.lines().map(str::to_owned), 1500);
    text
}

#[cfg(test)]
mod tests {
    use super::super::tool::Effect;
    use super::*;
    use crate::backend::discovery::Finder;
    use crate::instance::Config;

    fn ask_a_dead_debugger(_: &mut Call<'_>) -> ToolResult<Text> {
        let answer: Result<String, Error> = Err(Error::Died(Death::LastWords("out of memory".into())));
        Ok(Text::new(answer?))
    }

    static DYING: Tool = Tool {
        name: Backtrace,
        about: "",
        effect: Effect::Reads,
        states: &[State::NotStarted],
        handler: ask_a_dead_debugger,
        own_params: &[],
        traits: &[],
    };

    #[test]
    fn a_death_that_passes_through_a_handler_is_told_as_one() {
        let config = Config {
            finder: Finder { search_path: Default::default(), lldb: None, gdb: None },
            backend: None,
            prefers_lldb: false,
            run_timeout: Duration::from_secs(1),
            source_map: Vec::new(),
            natvis: Vec::new(),
            init_file: None,
            max_instances: 1,
            cache: None,
            code_patching: false,
            recording_limit: 0,
            debugger_waits: false,
        };
        let server = Server::new(Registry::new(config), vec![&DYING], Markers::En, 8000);
        let reply = server.call("debug_backtrace", Map::new()).unwrap();
        assert!(reply.is_error);
        assert_eq!(
            reply.content.headline,
            "the debugger died: out of memory. Its breakpoints are kept, and debug_run starts a new one"
        );
    }

    #[test]
    fn only_a_refusal_is_given_a_place() {
        let died = Failure::Engine(Error::Died(Death::Gone));
        assert_eq!(died.clone().within("call 1"), died);
        assert_eq!(Failure::Refused("no".into()).within("call 1").to_string(), "call 1: no");
    }
}
