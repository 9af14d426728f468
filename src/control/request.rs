//! A wish to move the program.

use crate::model::{FrameRef, Motion};

#[derive(Debug, Clone)]
pub struct Request {
    pub motion: Motion,
    pub count: u64,
    pub reverse: bool,
    pub into_library: bool,
    pub until: Option<String>,
    /// The frame to step from, if not the selected one.
    pub from: Option<FrameRef>,
}

impl Request {
    pub fn proceed() -> Self {
        Self { motion: Motion::Continue, count: 1, reverse: false, into_library: false, until: None, from: None }
    }

    pub fn is_plain_continue(&self) -> bool {
        self.motion == Motion::Continue && self.until.is_none()
    }

    pub(super) fn is_by_instruction(&self) -> bool {
        matches!(self.motion, Motion::InstructionInto | Motion::InstructionOver)
    }
}
