//! Raw debugger commands, after which our picture of the program must still be right.

use super::session::Session;
use crate::backend::RawOutcome;
use crate::control::{Monitor, Request};
use crate::model::{BreakpointId, CommandLine, Mode, Note, Result, RunError, RunSettings, State};
use crate::os;
use std::time::Duration;

const MAX_NUMBER_NOTES: usize = 3;

pub enum RawEffect {
    Output(String),
    /// The program is running.
    Resumed(String),
}

impl Session {
    pub fn raw(&mut self, command: &str, limit: Duration) -> Result<RawEffect> {
        let backend = self.revive()?;
        self.prepare_for_raw_command()?;
        self.note_pitfalls(command);
        let frame = (self.shared.state() == State::Paused).then(|| self.focus());
        let frame = frame.map(|focus| self.paused().map_or(focus, |paused| paused.frame_for_debugger(focus)));
        if let (Some(mut program), _) = self.halted() {
            program.look_again();
        }
        if let Some(frame) = frame {
            self.select(frame);
        }
        match backend.raw(frame, command, limit)? {
            RawOutcome::Finished { output, selected } => {
                if let Some(selected) = selected {
                    self.select(selected);
                }
                self.leave_no_trace()?;
                self.apply_events();
                self.sync_breakpoints()?;
                Ok(RawEffect::Output(output))
            }
            RawOutcome::Resumed { output } => {
                if let Some(run) = self.current_run_mut() {
                    run.controller.resumed_by_raw_command();
                }
                self.note_resume(None);
                Ok(RawEffect::Resumed(output))
            }
            RawOutcome::WantsRun { args, stop_at_entry } => {
                if self.shared.status().mode != Mode::Launch {
                    return Err(RunError::NotOursToRerun.into());
                }
                let mut settings = RunSettings { stop_at_entry, ..self.settings.clone() };
                if let Some(args) = args {
                    settings.command_line = CommandLine::parse(&args, os::BACKSLASH_ESCAPES)?;
                }
                self.run(settings)?;
                Ok(RawEffect::Resumed(String::new()))
            }
        }
    }

    /// The command may resume the program, or add anything to the debugger.
    fn prepare_for_raw_command(&mut self) -> Result<()> {
        self.breakpoints.prepare_for_raw_command();
        self.share_breakpoints();
        if let (Some(mut program), breakpoints) = self.halted() {
            breakpoints.on_resume(&mut program, &Request::proceed())?;
        }
        let debugger = self.active_debugger()?;
        if let Some(run) = &mut debugger.run {
            run.controller.prepare_for_raw_command();
            debugger.monitors.children.prepare(&mut run.controller.target)?;
        }
        self.read_detached_debug_info()?;
        let debugger = self.active_debugger()?;
        debugger.formatters.expect_users_own();
        if !debugger.has_had_raw_commands {
            debugger.has_had_raw_commands = true;
            // What the debugger said so far is no answer to this command.
            debugger.backend.take_printed();
        }
        Ok(())
    }

    /// A command that has a breakpoint's number in it may not do what it seems to.
    fn note_pitfalls(&self, command: &str) {
        let numbers: Vec<BreakpointId> = command.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let named = self.breakpoints().filter(|breakpoint| numbers.contains(&breakpoint.id));
        for breakpoint in named.take(MAX_NUMBER_NOTES) {
            if let Some(number) = breakpoint.other_raw_number() {
                self.note_once(Note::RawNumber { id: breakpoint.id, number });
            }
        }
        if !command.trim_start().starts_with("cond") && !command.contains(" -c ") {
            return;
        }
        for breakpoint in self.breakpoints() {
            if numbers.contains(&breakpoint.other_raw_number().unwrap_or(breakpoint.id))
                && let Some(condition) = &breakpoint.spec.condition
            {
                self.note(Note::ConditionKept { id: breakpoint.id, condition: condition.clone() });
            }
        }
    }

    /// What breakpoint commands of the user's own have printed since the last call.
    pub fn take_printed(&self) -> String {
        match &self.debugger {
            Some(debugger) if debugger.has_had_raw_commands => debugger.backend.take_printed(),
            _ => String::new(),
        }
    }
}
