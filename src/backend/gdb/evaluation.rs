//! Expressions and printers under GDB. Either can call into the program, and so hang or crash.

use super::client::{Gdb, at, checked, console, console_at};
use super::events::MiReply;
use super::mi::{MiValue, quote};
use crate::backend::{Evaluation, Inspection, Reason, TextValue};
use crate::model::text::tokens;
use crate::model::{BackendError, Error, FrameRef, Pid, Result, Shown, ThreadId, Variable, parse_address};
use crate::os;
use std::time::Duration;

const PRINT_LIMIT: Duration = Duration::from_secs(3);
/// What GDB says of any call that did not return.
const IN_A_CALL: &str = "while in a function called from GDB";

/// Whether a bracket follows a name or another bracket.
fn may_call(expression: &str) -> bool {
    expression
        .match_indices('(')
        .any(|(at, _)| expression[..at].trim_end().ends_with(|c: char| c.is_alphanumeric() || "_)]>".contains(c)))
}

impl Gdb {
    fn local_pid(&self) -> Option<Pid> {
        self.observed.lock().local_pid()
    }

    /// Sends a command that can hang. Also returns the signal, if one stopped the program meanwhile.
    fn request_or_abort(&self, command: &str, limit: Duration) -> (Result<MiReply>, Option<String>) {
        // A hung call ignores `-exec-interrupt`, and only a signal to the program ends it.
        let stop_call = || {
            if let Some(pid) = self.local_pid() {
                os::pause(pid);
            }
        };
        let stop_gdb = || self.wire.process.interrupt_debugger();
        let (result, halt) = self.without_stops(|| {
            let (reply, aborted) = self.wire.wait_or_abort(self.send(command), limit, &[&stop_call, &stop_gdb])?;
            if aborted && let Some(pid) = self.local_pid() {
                os::withdraw_pause(pid);
            }
            match checked(reply) {
                Err(_) if aborted => Err(BackendError::EvaluationTimedOut(limit).into()),
                result => result,
            }
        });
        match halt.map(|halt| halt.reason) {
            Some(Reason::Signal(name)) => (result, Some(name)),
            _ => (result, None),
        }
    }

    /// For a command that may run a printer.
    fn request_printing(&self, command: &str) -> Result<MiReply> {
        let (result, _) = self.request_or_abort(command, PRINT_LIMIT);
        result
    }

    /// For a command that may call a function. GDB unwinds a call that crashed, but not one that hit a breakpoint.
    pub(super) fn request_calling(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<MiReply> {
        let (result, signal) = self.request_or_abort(command, limit);
        let (place, words) = match result {
            Err(Error::Debugger(words)) if words.contains(IN_A_CALL) => (None, words),
            Err(Error::Backend(BackendError::ScriptFailed { place, cause, .. })) if cause.contains(IN_A_CALL) => {
                (Some(place), cause)
            }
            // On Windows our interrupt arrives in another thread, and then GDB leaves the call where it is.
            Err(late @ Error::Backend(BackendError::EvaluationTimedOut(_))) if cfg!(windows) => {
                let thread = frame.map_or(1, |frame| frame.thread);
                let is_blocked = self.frames(thread, 0, 1)?.iter().any(|top| top.name().starts_with("Nt"));
                self.unwind_call(thread)?;
                return Err(if is_blocked { BackendError::CallBlocked.into() } else { late });
            }
            result => return result,
        };
        if self.observed.lock().pid.is_none() {
            return Err(BackendError::CallEndedProgram.into());
        }
        self.unwind_call(frame.map_or(1, |frame| frame.thread))?;
        let cause = words.lines().next().unwrap_or_default().to_owned();
        Err(BackendError::CallUnwound { place, cause, signal }.into())
    }

    fn unwind_call(&self, thread: ThreadId) -> Result<()> {
        let frames = self.frames(thread, 0, 200)?;
        let Some(dummy) = frames.iter().find(|frame| frame.name() == "<function called from gdb>") else {
            return Ok(());
        };
        let callee = FrameRef { thread, index: dummy.index.saturating_sub(1) };
        let (returned, _) = self.without_stops(|| self.execute(&console_at(callee, "return")));
        returned
    }

    /// Keeps a called function from stopping at breakpoints, as LLDB does.
    fn without_breakpoints<T>(&self, work: impl FnOnce() -> T) -> T {
        let numbers: Vec<String> = self.observed.lock().bound_breakpoints().map(|number| number.to_string()).collect();
        let switch = |command: &str| {
            for some in numbers.chunks(500) {
                self.send(&format!("{command} {}", some.join(" ")));
            }
        };
        switch("-break-disable");
        scopeguard::defer! { switch("-break-enable"); }
        work()
    }

    fn type_of_last_value(&self) -> Option<String> {
        let reply = self.request(&console("whatis $")).ok()?;
        Some(reply.console.rsplit_once("type = ")?.1.trim().into())
    }
}

impl Evaluation for Gdb {
    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        let reply = self.request_printing(&format!("-stack-list-variables {} --all-values", at(frame)))?;
        let variable = |fields: &MiValue| {
            let value = fields.text("value").map(Shown::Leaf);
            Some(Variable {
                name: fields.text("name")?,
                type_name: None,
                value,
                is_argument: fields.text("arg").is_some(),
            })
        };
        Ok(reply.fields.get("variables").items().filter_map(variable).collect())
    }

    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue> {
        if expression.contains("$_shell") {
            return Err(BackendError::ShellInExpression.into());
        }
        let command = format!("print ({})", with_unsigned_sizes(expression));
        let print = || self.request_calling(frame, &console_at(frame, &command), limit);
        let printed = if may_call(expression) && frame.is_some() { self.without_breakpoints(print)? } else { print()? };
        let text = match printed.console.split_once(" = ") {
            Some((name, text)) if name.starts_with('$') => text,
            _ => return Ok(TextValue { text: "void".into(), ..TextValue::default() }),
        };
        // The value history has the result, so asking for its type and address does not evaluate it again.
        let type_name = self.type_of_last_value();
        let address = self.value_of(None, "(unsigned long long)&$").ok().and_then(|address| parse_address(&address));
        // GDB puts a pointer's type before its value.
        let text = type_name.as_ref().and_then(|name| text.strip_prefix(&format!("({name}) "))).unwrap_or(text);
        Ok(TextValue { text: text.trim().into(), type_name, address })
    }

    fn format_object(&self, type_name: &str, address: u64) -> Option<String> {
        for tag in ["", "struct "] {
            let object = quote(&format!("*({tag}{type_name}*){address:#x}"));
            let Ok(created) = self.request_printing(&format!("-var-create - * {object}")) else { continue };
            self.send(&format!("-var-delete {}", created.fields.text("name")?));
            // Only an object that has a printer has this field.
            created.fields.text("dynamic")?;
            return self.request_printing(&format!("-data-evaluate-expression {object}")).ok()?.fields.text("value");
        }
        None
    }
}

/// GDB takes the result of `sizeof` for an `int`, so that `sizeof(T) - 100 > 0` would be false.
fn with_unsigned_sizes(expression: &str) -> String {
    let cast = if cfg!(windows) { "(unsigned long long)sizeof" } else { "(unsigned long)sizeof" };
    tokens(expression).map(|token| if token == "sizeof" { cast } else { token }).collect()
}
