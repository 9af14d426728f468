//! What can be read with no frame.

use super::{Evaluated, Session};
use crate::model::*;
use crate::values::{Limits, expression};
use std::time::Duration;

impl Session {
    /// With no process, the debugger can still tell sizes, constants and the first values of globals.
    pub fn evaluate_static(&mut self, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        let answer = self.revive()?.evaluate(None, text, limit).map_err(|error| match error {
            Error::Debugger(said) => Error::Refused(format!("the program is not running, so only sizes, constants and globals can be evaluated; call debug_run with a breakpoint. The debugger said: {said}")),
            other => other,
        })?;
        let is_constant = answer.address.is_none()
            && (text.trim_start().starts_with("sizeof")
                || expression::parse(text).is_ok_and(|parsed| parsed.names().is_empty()));
        let note = (!is_constant).then_some(ValueNote::FromFile);
        Ok(Evaluated {
            value: Shown::leaf(text::clip(&answer.text, limits.bytes)),
            type_name: answer.type_name.as_deref().map(names::tidy_type),
            is_pageable: false,
            note,
        })
    }

    /// As much of the memory as is mapped. It is read page by page, since LLDB gives all or nothing.
    pub fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let (backend, mut bytes) = (self.backend()?, Vec::new());
        while let Some(next) = address.checked_add(bytes.len() as u64).filter(|_| bytes.len() < length) {
            let wanted = (4096 - next as usize % 4096).min(length - bytes.len());
            let page = backend.read_memory(next, wanted)?;
            bytes.extend(&page);
            if page.len() < wanted {
                break;
            }
        }
        Ok(bytes)
    }
}
