//! Expressions and memory, where that takes more than a snapshot.

use super::session::Session;
use crate::inspect::Evaluated;
use crate::model::{
    Error, Frame, FrameRef, InspectionError, Note, Result, RunError, Shown, State, ValueNote, names, text,
};
use crate::symbols::Modules;
use crate::values::{Limits, expression};
use std::time::Duration;

const PAGE: u64 = 4096;
/// How many inlined frames may have come to stand above one.
const MAX_NEW_FRAMES: usize = 32;

impl Session {
    /// Evaluates in a frame. A name that nothing is known of may be a library's, whose debug info can give the frame
    /// another number.
    pub fn evaluate(&mut self, at: &mut FrameRef, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        let outcome = match self.paused()?.evaluate(*at, text, limits, limit) {
            Err(Error::Inspection(error)) if !self.has_read_detached_debug_info() && self.may_be_of_library(&error) => {
                let before = self.paused()?.frame(*at)?;
                self.read_detached_debug_info()?;
                *at = self.renumbered(*at, &before);
                self.paused()?.evaluate(*at, text, limits, limit)
            }
            outcome => outcome,
        };
        self.leave_no_trace()?;
        outcome
    }

    fn may_be_of_library(&self, error: &InspectionError) -> bool {
        let Some((name, similar)) = error.unknown_name() else { return false };
        let modules = self.modules();
        let mut debug_files = modules.all().iter().filter_map(|module| module.image()?.debug_file());
        similar.is_empty() || debug_files.any(|file| file.address_of(name).is_some())
    }

    /// With no process, the debugger can still tell sizes, constants and the first values of globals.
    pub fn evaluate_static(&mut self, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        if let Some(link) = self.recorder().filter(|link| link.status().is_ok_and(|now| now.unrecordable.is_none())) {
            let snapshot = self.recorded_snapshot(link.look()?);
            let (inspector, (thread, _)) = (self.inspect_recorded(&snapshot), snapshot.current());
            match inspector.evaluate(inspector.user_frame(thread).unwrap_or(FrameRef::top(thread)), text, limits, limit)
            {
                Err(Error::Inspection(InspectionError::NoDebugger)) => {}
                outcome => return outcome,
            }
        }
        let answer = match self.revive()?.evaluate(None, text, limit) {
            Err(Error::Debugger(words)) => return Err(RunError::NeedsProcess(words).into()),
            outcome => outcome?,
        };
        let is_constant = answer.address.is_none()
            && (text.trim_start().starts_with("sizeof")
                || expression::parse(text).is_ok_and(|parsed| parsed.names().is_empty()));
        Ok(Evaluated {
            value: Shown::leaf(text::clip(&answer.text, limits.bytes)),
            type_name: answer.type_name.as_deref().map(names::tidy_type),
            is_pageable: false,
            note: if is_constant { None } else { Some(ValueNote::FromFile) },
        })
    }

    /// As much of the memory as is mapped. It is read page by page, since LLDB gives all or nothing.
    pub fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let backend = self.backend()?;
        let mut bytes = Vec::new();
        while bytes.len() < length
            && let Some(next) = address.checked_add(bytes.len() as u64)
        {
            let wanted = ((PAGE - next % PAGE) as usize).min(length - bytes.len());
            let page = backend.read_memory(next, wanted)?;
            bytes.extend(&page);
            if page.len() < wanted {
                break;
            }
        }
        Ok(bytes)
    }

    pub(super) fn has_read_detached_debug_info(&self) -> bool {
        self.debugger.as_ref().is_some_and(|debugger| debugger.monitors.debug_info.is_read())
    }

    /// Lets the debugger read detached debug info from now on. The selected frame stays, under its new number.
    pub(super) fn read_detached_debug_info(&mut self) -> Result<()> {
        if self.has_read_detached_debug_info() {
            return Ok(());
        }
        let focus = self.focus();
        let selected = if self.shared.state() == State::Paused { self.paused()?.frame(focus).ok() } else { None };
        let loaded = if self.current_run().is_some() { self.process_modules().clone() } else { Modules::default() };
        if let (Some(mut program), _) = self.halted() {
            program.look_again();
        }
        self.active_debugger()?.monitors.debug_info.read(&loaded)?;
        if let Some(frame) = selected {
            let renumbered = self.renumbered(focus, &frame);
            if renumbered != focus {
                self.note(Note::FrameRenumbered(renumbered.index));
                self.select(renumbered);
            }
        }
        Ok(())
    }

    /// Where `frame`, which was at `at`, is now that a library's inlined calls are frames too.
    fn renumbered(&self, at: FrameRef, frame: &Frame) -> FrameRef {
        let frames = self.paused().and_then(|inspector| inspector.frames(at.thread, at.index, MAX_NEW_FRAMES));
        match frames.unwrap_or_default().iter().find(|now| now.pc == frame.pc && now.function == frame.function) {
            Some(now) => FrameRef { index: now.index, ..at },
            None => at,
        }
    }
}
