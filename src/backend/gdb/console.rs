//! What GDB shows in its own notation: raw commands, instructions and registers.

use super::client::{Gdb, SCRIPT_NAME, console, console_at};
use super::mi::MiValue;
use super::raw::{self, GdbPlan};
use crate::backend::{Backend, Code, Console, Instruction, RawOutcome};
use crate::model::{BackendError, FrameRef, Result, ThreadId};
use std::time::Duration;

impl Gdb {
    fn selected_frame(&self) -> Option<FrameRef> {
        let thread = self.request("-thread-list-ids").ok()?.fields.number("current-thread-id")? as ThreadId;
        Some(FrameRef {
            thread,
            index: self.request("-stack-info-frame").ok()?.fields.get("frame").number("level")? as usize,
        })
    }
}

impl Console for Gdb {
    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome> {
        let line = match raw::plan(command).map_err(BackendError::Raw)? {
            GdbPlan::Delegate(outcome) => return Ok(outcome),
            GdbPlan::Line => command.trim().to_owned(),
            GdbPlan::Script => {
                let script = self.process().scratch().join(SCRIPT_NAME);
                std::fs::write(&script, format!("{command}\n"))
                    .map_err(|error| BackendError::CannotWriteScript(error.to_string()))?;
                format!("source {}", script.display())
            }
        };
        self.observed.lock().keep_printed |= raw::prints_later(command);
        if let Some(frame) = frame {
            self.execute(&format!("-thread-select {}", frame.thread))?;
            self.execute(&format!("-stack-select-frame {}", frame.index))?;
        }
        self.state.lock().is_in_foreground = true;
        let had_process = self.observed.lock().pid.is_some();
        let reply = self.request_calling(frame, &console(&line), limit)?;
        if reply.class == "running" {
            return Ok(RawOutcome::Resumed { output: String::new() });
        }
        let log = reply.log.strip_prefix(&format!("{line}\n")).unwrap_or(&reply.log);
        let selected = if had_process { self.selected_frame() } else { None };
        Ok(RawOutcome::Finished { output: format!("{}{log}", reply.console), selected })
    }

    fn take_printed(&self) -> String {
        std::mem::take(&mut self.observed.lock().printed)
    }

    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>> {
        let range = |range: String| self.request(&format!("-data-disassemble {range} -- 0"));
        let reply = match code {
            Code::At(pc) => range(format!("-s {pc:#x} -e {:#x}", pc.saturating_add(1)))?,
            Code::Around(pc) => range(format!("-a {pc:#x}"))
                .or_else(|_| range(format!("-s {pc:#x} -e {:#x}", pc.saturating_add(96))))?,
        };
        let instruction =
            |fields: &MiValue| Some(Instruction { address: fields.number("address")?, text: fields.text("inst")? });
        Ok(reply.fields.get("asm_insns").items().filter_map(instruction).collect())
    }

    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>> {
        let listing = self.request(&console_at(frame, "info registers"))?.console;
        let register = |line: &str| {
            let mut words = line.split_whitespace().map(str::to_owned);
            words.next().zip(words.next().filter(|value| value.starts_with("0x")))
        };
        Ok(listing.lines().filter_map(register).collect())
    }
}
