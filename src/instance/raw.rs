//! Raw debugger commands, after which our picture of the program must still be right.

use super::{Role, Session};
use crate::backend::RawOutcome;
use crate::model::*;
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
        let (backend, status) = (self.revive()?, self.shared.status());
        if status.state == State::Paused {
            // A stop at one of these would cut a raw step short.
            self.remove_where(|breakpoint| matches!(breakpoint.role, Role::Landing | Role::LibraryChange))?;
            self.sync_following()?;
            self.refresh_watched_values();
        }
        self.use_detached_debug_info()?;
        if !std::mem::replace(&mut self.used_raw_commands, true) {
            // What the debugger said so far is no answer to this command.
            backend.take_printed();
        }
        self.note_pitfalls(command);
        let outcome = backend.raw((status.state == State::Paused).then_some(self.focus), command, limit);
        self.cache.take();
        self.unformatted.take();
        self.table.is_edited = true;
        match outcome? {
            RawOutcome::Finished { output, selected } => {
                self.focus = selected.unwrap_or(self.focus);
                self.apply_events();
                self.sync_breakpoints()?;
                Ok(RawEffect::Output(output))
            }
            RawOutcome::Resumed { output } => {
                (self.reversing, self.is_raw_resume) = (false, true);
                self.write_journal(None);
                self.mark_running();
                Ok(RawEffect::Resumed(output))
            }
            RawOutcome::WantsRun { .. } if status.mode != Mode::Launch => {
                refuse!("this instance did not launch its process, so it cannot run it again; use debug_launch")
            }
            RawOutcome::WantsRun { args, stop_at_entry } => {
                let command_line = args.map_or(Ok(self.settings.command_line.clone()), |args| {
                    CommandLine::parse(&args, os::BACKSLASH_ESCAPES)
                })?;
                self.run(RunSettings { command_line, stop_at_entry, ..self.settings.clone() })?;
                Ok(RawEffect::Resumed(String::new()))
            }
        }
    }

    /// A command that has a breakpoint's number in it may not do what it seems to.
    fn note_pitfalls(&self, command: &str) {
        let numbers: Vec<BreakpointId> = command.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        for breakpoint in
            self.breakpoints().filter(|breakpoint| numbers.contains(&breakpoint.id)).take(MAX_NUMBER_NOTES)
        {
            if let Some(number) = breakpoint.other_raw_number() {
                self.note_once(format!("in raw commands, breakpoint {} is number {number}", breakpoint.id));
            }
        }
        let edits_condition = command.trim_start().starts_with("cond") || command.contains(" -c ");
        for breakpoint in self.breakpoints().filter(|breakpoint| {
            edits_condition && numbers.contains(&breakpoint.other_raw_number().unwrap_or(breakpoint.id))
        }) {
            if let Some(condition) = &breakpoint.spec.condition {
                self.note(format!("breakpoint {} still has the condition `{condition}`, which the debugger does not know of; to change that, delete it and set it again", breakpoint.id));
            }
        }
    }

    /// What breakpoint commands of the user's own have printed since the last call.
    pub fn take_printed(&self) -> String {
        self.backend().ok().filter(|_| self.used_raw_commands).map(|backend| backend.take_printed()).unwrap_or_default()
    }
}
