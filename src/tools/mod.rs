//! The tools: one table that declares them, one dispatcher, and a handler for each.

mod args;
mod breakpoints;
mod call;
mod inspect;
mod instructions;
mod output;
mod processes;
mod reference;
mod running;
mod table;
mod turn;
mod whole_run;

pub use instructions::{PROMPTS, Prompt, instructions};
pub use reference::reference;
pub use table::{Effect, TOOLS, Tool, select};
pub use turn::Ticket;

use crate::instance::{Instance, Registry, Status};
use crate::investigate::wait::Control;
use crate::model::*;
use crate::render::{Envelope, Markers, Text};
use args::Args;
use call::Call;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

const NOTICES_PER_REPLY: usize = 16;
const TRIES: u32 = 3;

pub struct Server {
    pub registry: Arc<Registry>,
    pub tools: Vec<&'static Tool>,
    pub markers: Markers,
    max_reply_bytes: usize,
    lanes: turn::Lanes,
    tries: Mutex<HashMap<Option<InstanceId>, Tries>>,
}

/// The last resuming tool, a hash of where it led, and how often in a row.
type Tries = (&'static str, u64, u32);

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
    args: Result<Args>,
    ticket: Option<Ticket>,
}

impl Server {
    pub fn new(registry: Arc<Registry>, tools: Vec<&'static Tool>, markers: Markers, max_reply_bytes: usize) -> Self {
        Self { registry, tools, markers, max_reply_bytes, lanes: turn::Lanes::default(), tries: Mutex::default() }
    }

    /// Takes a call in. It does not block, and calls to one instance start in the order in which they were admitted.
    pub fn admit(&self, name: &str, arguments: Map<String, Value>) -> Result<Admitted> {
        let Some(tool) = self.tools.iter().copied().find(|tool| tool.name == name) else {
            let near = text::nearest(name, self.tools.iter().map(|tool| tool.name));
            refuse!("there is no tool {}{}", text::clip(name, 80), text::suggestion(&near));
        };
        let args = Args::parse(tool, arguments);
        let ticket = args
            .as_ref()
            .ok()
            .filter(|args| !args.flag("new_instance"))
            .map(|args| self.lanes.join(args.instance_id()));
        Ok(Admitted { tool, args, ticket })
    }

    /// Carries a call out, on the calling thread.
    pub fn run(&self, Admitted { tool, args, ticket }: Admitted, control: &Control) -> Reply {
        let mut call = Call::new(self, self.registry.main(), control, ticket);
        let work = AssertUnwindSafe(|| {
            call.args = args?;
            call.begin(tool)?;
            (tool.handler)(&mut call)
        });
        let outcome = catch_unwind(work).unwrap_or_else(|_| {
            refuse!("the server hit a bug of its own in {}, which its log shows; the session goes on", tool.name)
        });
        self.finish(tool, call, outcome)
    }

    pub fn call(&self, name: &str, arguments: Map<String, Value>) -> Result<Reply> {
        Ok(self.run(self.admit(name, arguments)?, &Control::default()))
    }

    /// Ends every instance. What is not done in time, the keepers finish.
    pub fn shut_down(&self) {
        self.registry.end_all(Duration::from_millis(350));
    }

    fn finish(&self, tool: &'static Tool, call: Call<'_>, outcome: Result<Text>) -> Reply {
        // An answer that was gathered while the program or the debugger died may be wrong.
        let has_ended =
            call.state_before == State::Paused && call.reported.is_none() && !tool.is_urgent() && outcome.is_ok() && {
                drop(call.instance.session());
                call.instance.state() == State::Exited
            };
        let outcome = call.instance.status().exit.filter(|_| has_ended).map_or(outcome, |exit| refuse!("{exit}"));
        let is_error = outcome.is_err();
        let died = matches!(outcome, Err(Error::Died(_)));
        if died {
            // Applies the event, so that the state in the reply is the new one.
            drop(call.instance.session());
            self.registry.withdraw_notice(call.instance.status().id);
        }
        let mut text = outcome.unwrap_or_else(error_text);
        let status = call.reported.clone().filter(|_| !is_error).unwrap_or_else(|| call.instance.status());
        // Nobody reads the reply to a cancelled call, so it must not use any news up.
        let is_read = !call.control.is_cancelled();
        if is_read && tool.resumes() {
            self.count_try(tool, &status, is_error, &mut text);
        }
        for note in if is_read { status.family.take_notes() } else { Vec::new() }
            .into_iter()
            .filter(|note| !(died && note.starts_with("the debugger died")))
        {
            text.line(format!("note: {}", text::clip(&note, 500)));
        }
        let wants_next = is_error
            || tool.resumes()
            || call.state_before != status.state
            || call.reported.is_some()
            || !call.hints.is_empty();
        let envelope = Envelope {
            instance: status.id.filter(|_| status.state != State::NotStarted).map(|id| (id, status.process.clone())),
            state: status.state,
            is_error,
            notices: self
                .registry
                .take_notices(status.id, if is_read { NOTICES_PER_REPLY.min(self.max_reply_bytes / 800) } else { 0 }),
            next: wants_next.then(|| self.next(&status, &call.hints)),
        };
        Reply { text: self.markers.reply(&envelope, &text, self.max_reply_bytes), is_error, content: text, status }
    }

    /// The useful tools that are listed and valid now.
    fn next(&self, status: &Status, hints: &[&'static str]) -> Vec<&'static str> {
        let usual: &[&str] = match status.state {
            _ if !hints.is_empty() => &[],
            State::NotStarted => &["debug_launch", "debug_start", "debug_attach"],
            State::Started => &["debug_load", "debug_launch", "debug_stop"],
            State::Loaded => &["debug_set_breakpoint", "debug_run", "debug_stop"],
            State::Running => &["debug_get_pending_output", "debug_diagnose", "debug_interrupt", "debug_stop"],
            State::Paused if status.mode == Mode::Core => {
                &["debug_evaluate", "debug_backtrace", "debug_thread_list", "debug_stop"]
            }
            State::Paused => &["debug_step_over", "debug_continue", "debug_evaluate", "debug_backtrace", "debug_stop"],
            State::Exited => &["debug_get_program_output", "debug_set_breakpoint", "debug_run", "debug_stop"],
            State::Waiting => &["debug_get_pending_output", "debug_list_debuggers", "debug_detach"],
        };
        let is_valid = |name: &&str| self.tools.iter().any(|tool| tool.name == *name && tool.check(status).is_ok());
        hints.iter().chain(usual).copied().filter(is_valid).collect()
    }

    fn count_try(&self, tool: &'static Tool, status: &Status, is_error: bool, text: &mut Text) {
        let mut hasher = DefaultHasher::new();
        (status.state.name(), is_error, status.family.output.lock().total(None), status.passes).hash(&mut hasher);
        // A timeout's words have figures that vary, and a step through `for (;;);` shows its variables only once.
        if !text.is_timeout {
            (&text.headline, text.lines().iter().filter(|line| !line.starts_with("debugger:")).collect::<Vec<_>>())
                .hash(&mut hasher);
        }
        let mut tries = self.tries.lock();
        let (last_tool, last_result, count) = tries.entry(status.id).or_insert((tool.name, 0, 0));
        *count = if (*last_tool, *last_result) == (tool.name, hasher.finish()) { *count + 1 } else { 1 };
        (*last_tool, *last_result) = (tool.name, hasher.finish());
        if *count >= TRIES {
            let instead = match status.state {
                _ if is_error => "follow the remedy above",
                State::Running => "find out where it is, with debug_diagnose or debug_interrupt",
                State::Exited => "set a breakpoint on a line that does run, or change the input",
                _ => "inspect the values here, or stop earlier with a breakpoint or a watchpoint",
            };
            text.line(format!("no progress: {count} tries of {} in a row had the same result; {instead}", tool.name));
        }
    }
}

fn error_text(error: Error) -> Text {
    let message = match error {
        Error::Died(cause) => {
            format!("the debugger died: {cause}. Its breakpoints are kept, and debug_run starts a new one")
        }
        other => other.to_string(),
    };
    let (first, rest) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
    let mut text = Text::new(first);
    text.quote_within(rest.lines().map(str::to_owned), 1500);
    text
}

fn is_in_use(instance: &Instance) -> bool {
    matches!(instance.state(), State::Loaded | State::Running | State::Paused)
}
