//! What is checked before a handler runs: the arguments, and the state of the instance.

use super::args::Args;
use super::failure::{ToolResult, refuse};
use super::tool::{Tool, Trait};
use crate::instance::Status;
use crate::model::text::{clip, nearest};
use crate::model::{CannotConfine, InvestigationError, Mode, State};
use crate::render::advice::ToolName::{Continue, Interrupt, Launch, Load, Run, SetWatchpoint, Start, Stop};
use crate::render::advice::WAIT_FOR_STOP;
use crate::render::words::suggestion;
use serde_json::{Map, Value};

impl Tool {
    pub(super) fn check_arguments(&self, given: Map<String, Value>) -> ToolResult<Args> {
        let params = self.params();
        let mut args = Map::new();
        for (name, value) in given {
            let Some(param) = params.iter().find(|param| param.name == name) else {
                if self.overlooks(&name, &value) {
                    continue;
                }
                let known: Vec<_> = params.iter().map(|param| param.name).collect();
                let listed = if known.is_empty() { "none".into() } else { known.join(", ") };
                let near = suggestion(&nearest(&name, &known));
                refuse!("{} has no parameter `{}`{near} (it takes: {listed})", self.name, clip(&name, 60));
            };
            match param.normalize(value) {
                Ok(Some(value)) => drop(args.insert(name, value)),
                Ok(None) => {}
                Err(problem) => refuse!("`{name}` {problem}"),
            }
        }
        if let Some(missing) = params.iter().find(|param| param.is_required && !args.contains_key(param.name)) {
            let colon = if missing.about.is_empty() { "" } else { ": " };
            refuse!("{} needs `{}`{colon}{}", self.name, missing.name, missing.about);
        }
        Ok(Args::new(args))
    }

    /// Whether an argument that the tool does not take is harmless.
    fn overlooks(&self, name: &str, value: &Value) -> bool {
        match name {
            _ if value.is_null() => true,
            // Gemini CLI adds this to every schema.
            "wait_for_previous" => true,
            // Agents pass this out of habit.
            "debugger_id" => value == 0 || value == "0" || self.has(Trait::IgnoresDebuggerId),
            _ => false,
        }
    }

    /// Refuses, with the way out, if the tool makes no sense for the instance as it is.
    pub(super) fn check_state(&self, status: &Status) -> ToolResult<()> {
        self.check_mode(status)?;
        let name = self.name;
        match status.state() {
            state if self.states.contains(&state) => Ok(()),
            State::Exited if self.has(Trait::UsesRecording) && status.recorder.is_some() => Ok(()),
            State::Running | State::Paused if self.has(Trait::StartsDebugger) => {
                refuse!("a program is being debugged; {Stop} ends it, and {Launch} replaces it")
            }
            State::NotStarted => refuse!("no debugger is started; call {Launch}, or {Start} and then {Load}"),
            State::Started => refuse!("no program is loaded; call {Load}"),
            State::Loaded => {
                refuse!("{name} needs a program that has started; call {Run}, with a breakpoint or stop_at_entry=true")
            }
            State::Running => {
                refuse!("{name} needs a paused program; pause it with {Interrupt}, or wait for a stop with {Continue}")
            }
            State::Exited => {
                let exit = status.exit().as_ref().map(ToString::to_string).unwrap_or_default();
                refuse!("{name} needs a live program, and this one is over ({exit}); set a breakpoint and call {Run}")
            }
            State::Waiting | State::Paused => {
                refuse!("the awaited process has not started; resume its parent, or wait with {WAIT_FOR_STOP}")
            }
        }
    }

    fn check_mode(&self, status: &Status) -> ToolResult<()> {
        let needs_own = self.has(Trait::OwnProgram);
        if self.has(Trait::Replays) && cfg!(target_os = "macos") {
            refuse!("{}", InvestigationError::CannotConfine(CannotConfine::OtherSystem));
        }
        if status.mode == Mode::Core && status.state() == State::Paused && (needs_own || self.has(Trait::Live)) {
            refuse!("a core file is a snapshot, in which nothing can run; inspect it, or use {Launch} for a live run");
        }
        if status.mode.is_attached()
            && status.state() != State::NotStarted
            && (needs_own || self.has(Trait::NotAttached))
        {
            let instead = if self.has(Trait::Replays) {
                format!("{SetWatchpoint} catches the next write")
            } else {
                format!("use {Launch} for a program of our own")
            };
            refuse!("{} needs a program that we launched, and this process was attached to; {instead}", self.name);
        }
        let is_gone = status.mode != Mode::Launch && status.state() == State::Exited && status.backend.is_none();
        if is_gone && !self.has(Trait::Global) && !self.has(Trait::Urgent) && !self.has(Trait::PostMortem) {
            refuse!("this instance's process is gone; attach or launch again");
        }
        Ok(())
    }
}
