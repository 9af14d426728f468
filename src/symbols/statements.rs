//! Where the lines and the calls of a function begin.

use super::modules::Module;
use super::scope::Scope;
use super::source::is_library_source;
use super::types::Type;
use crate::platform::Flow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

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

    /// The type of the function's result, unless the optimiser may have changed how that comes back.
    pub fn usual_result(&self, function: &Scope) -> Option<Type> {
        // GCC names a copy with changed arguments or no result `f.isra.0`. What resumes a coroutine has no result either.
        let is_copy = self.symbol_at(self.loaded(function.address)).is_some_and(|symbol| {
            symbol.mangled.contains(".isra") || symbol.mangled.contains(".constprop") || symbol.is_coroutine_part()
        });
        (!function.is_inlined() && !is_copy && function.keeps_calling_convention()).then(|| function.return_type())
    }

    /// Where a line begins, or else the next that has code, in each function and each inlined copy of one.
    pub fn sites_of_line(&self, file: &Path, line: u32) -> Vec<u64> {
        let Some(info) = self.image().and_then(|image| image.debug_info()) else { return Vec::new() };
        let mut sites = BTreeMap::new();
        for address in info.statements_from(file, line).into_iter().map(|address| self.loaded(address)) {
            let copy: Vec<_> = self.scopes_at(address).iter().map(Scope::identity).collect();
            sites.entry(copy).or_insert_with(|| self.true_closing_brace(address).unwrap_or(address));
        }
        let firsts = sites.into_values().collect();
        let optimised = self.starts_of_optimised_line(file, line, &firsts);
        Vec::from_iter(if optimised.is_empty() { firsts } else { optimised })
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
            let code = self.code(piece.start, piece.end.wrapping_sub(piece.start)).unwrap_or_default();
            for own in processor.walk(code, piece.start) {
                if own.flow == Flow::Next && !processor.branches(own.bytes, own.at).is_empty() {
                    calls.push(own.at..own.end());
                }
            }
        }
        calls
    }
}
