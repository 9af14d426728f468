//! Where the lines and the calls of a function begin.

use super::modules::Module;
use super::source::is_library_source;
use crate::platform::Flow;
use std::ops::Range;

impl Module {
    /// After its prologue. Those of the library code that is inlined there count only `with_library`.
    pub fn line_starts_of_function_at(&self, pc: u64, with_library: bool) -> Vec<u64> {
        let scopes = self.scopes_at(pc);
        let Some(scope) = scopes.first() else { return Vec::new() };
        let prologue = scope.ranges().first().map(|code| code.start).zip(scope.after_prologue());
        let mut starts = Vec::new();
        let mut last = None;
        for row in scope.rows().filter(|row| row.is_statement && row.line != 0 && !row.ends_sequence) {
            if prologue.is_some_and(|(entry, body)| (entry..body).contains(&row.address)) {
                continue;
            }
            let is_new = last.replace((row.file, row.line)) != Some((row.file, row.line));
            if is_new
                && (with_library || scope.unit().place_of(row).is_some_and(|place| !is_library_source(&place.file)))
            {
                starts.push(self.loaded(row.address));
            }
        }
        starts.dedup();
        starts
    }

    /// The bytes of each call instruction.
    pub fn calls_of_function_at(&self, pc: u64) -> Vec<Range<u64>> {
        let Some(processor) = self.image().and_then(|image| image.platform().processor()) else { return Vec::new() };
        let pieces = match self.scopes_at(pc).first() {
            Some(scope) => self.ranges_of(scope),
            None => Vec::from_iter(self.unwound_function_at(pc)),
        };
        let mut calls = Vec::new();
        for piece in pieces {
            let mut at = piece.start;
            let mut code = self.code(at, piece.end.wrapping_sub(at)).unwrap_or_default();
            while let Some((length, flow)) = processor.flow(code, at)
                && let Some((instruction, rest)) = code.split_at_checked(length as usize)
            {
                if flow == Flow::Next && !processor.branches(instruction, at).is_empty() {
                    calls.push(at..at + length);
                }
                code = rest;
                at += length;
            }
        }
        calls
    }
}
