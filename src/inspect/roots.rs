//! The variables from which a search through the program's data begins.

use super::evaluation::Attempt;
use super::inspector::Inspector;
use crate::model::{FrameRef, Result, parse_address};
use crate::symbols::NameKind;
use crate::values::{EvalError, Evaluator, Reader, Readiness, Value};

impl Inspector<'_> {
    /// Those of a frame that have a value by now.
    pub fn local_roots(&self, reader: &Reader<'_>, at: FrameRef) -> Vec<(String, Value)> {
        let Some(frame) = self.frame_scope(reader, at) else { return Vec::new() };
        let mut roots = Vec::new();
        for local in frame.locals.iter().filter(|local| !local.is_hidden) {
            if frame.readiness(local, || self.source_line(at)) != Readiness::NotYet
                && let Ok(value) = frame.value_of(local)
            {
                roots.push((local.name.clone(), value));
            }
        }
        roots
    }

    /// The user's global or static variable that `address` lies in.
    pub fn global_holding(&self, address: u64) -> Option<(String, Value)> {
        let module =
            self.modules().all().iter().find(|module| !module.is_system && module.symbol_at(address).is_some())?;
        let symbol = module.symbol_at(address)?;
        let variable = module.image()?.debug_info()?.find(NameKind::Variable, &symbol.name())?;
        Some((symbol.name(), Value::at(variable.value_type(), module.start_of(symbol))))
    }

    /// Where the pointer, iterator or container that `text` names leads to, or where any other object is.
    pub fn pointee(&self, at: FrameRef, text: &str) -> Result<u64> {
        if let Some(address) = parse_address(text) {
            return Ok(address);
        }
        let attempt = self.attempt(at, text, |frame, parsed| {
            frame.reader.pointee(&Evaluator::new(frame).evaluate(parsed)?).ok_or(EvalError::Unsupported)
        })?;
        match attempt {
            Attempt::Done(address) => Ok(address),
            Attempt::LeftToDebugger(misspelling) => self.ask_for_number(at, text, misspelling),
        }
    }
}
