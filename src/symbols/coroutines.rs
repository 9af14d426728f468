//! The functions into which GCC and Clang split a coroutine.
//!
//! Each has a *ramp*, which is what a call enters, a function that resumes it and one that destroys it. Its variables
//! are in a frame on the heap, with the number of the place at which it last suspended.

use super::locals::{Local, is_gccs_frame};
use super::modules::Module;
use super::scope::Scope;
use super::tables::LineRow;
use super::types::Type;
use crate::model::Place;
use crate::platform::Flow;

/// Clang's variable, which is the frame.
pub const FRAME_VARIABLE: &str = "__coro_frame";
/// GCC's number for the suspension before the body.
const FIRST_OF_GCC: u64 = 2;

/// The type of the frame, if these are the variables of a coroutine that has one.
pub fn coroutine_frame_among(locals: &[Local]) -> Option<Type> {
    if let Some(pointer) = locals.first().filter(|first| is_gccs_frame(first)) {
        return pointer.die.value_type().target();
    }
    Some(locals.iter().find(|local| local.name == FRAME_VARIABLE)?.die.value_type())
}

impl Scope {
    pub fn coroutine_frame_type(&self) -> Option<Type> {
        coroutine_frame_among(&self.locals())
    }

    /// The rows of the statements of a coroutine. Compilers give their own code, all through the function, to its
    /// first and last lines.
    pub fn coroutine_rows(&self) -> Vec<&LineRow> {
        let Some(first) = self.rows().next() else { return Vec::new() };
        let rows = self.rows().filter(|row| row.file == first.file && row.line != 0);
        let last_line = self.rows().filter(|row| row.file == first.file).map(|row| row.line).max();
        rows.filter(|row| row.line != first.line && Some(row.line) != last_line).collect()
    }
}

impl Module {
    /// Where each stretch of a coroutine's function begins that is for one line of its body, and that line.
    pub fn coroutine_lines(&self, function: &Scope) -> Option<Vec<(u64, u32)>> {
        let body = self.in_file(self.start_of_body(function)?);
        let mut starts = Vec::new();
        let mut last_line = 0;
        let statements = function.coroutine_rows();
        for row in function.rows().filter(|row| row.is_statement && row.address >= body) {
            if row.line != last_line && statements.iter().any(|own| std::ptr::eq(*own, row)) {
                starts.push((self.loaded(row.address), row.line));
            }
            last_line = row.line;
        }
        Some(starts)
    }

    /// If `site` has the line of a coroutine's statement and is no part of that, the places in its function that are.
    pub fn true_coroutine_sites(&self, site: u64) -> Option<Vec<u64>> {
        let function = self.scopes_at(site).first().filter(|function| !function.is_optimised())?.clone();
        // It is Clang's, and only passes a call on.
        if function.linkage_name().is_some_and(|name| name.contains(".__await_suspend_wrapper__")) {
            return Some(Vec::new());
        }
        function.coroutine_frame_type()?;
        let line = self.place_at(site)?.line;
        if site >= self.start_of_body(&function)? || function.coroutine_rows().iter().all(|row| row.line != line) {
            return None;
        }
        Some(self.coroutine_lines(&function)?.into_iter().filter(|(_, own)| *own == line).map(|(pc, _)| pc).collect())
    }

    /// Before it, Clang works out where each variable is, and gives that code to the lines that use them.
    fn start_of_body(&self, function: &Scope) -> Option<u64> {
        if let Some((call, _)) = self.calls_named(function, "::initial_suspend").first() {
            return Some(*call);
        }
        let processor = self.image()?.platform().processor()?;
        let range = self.ranges_of(function).into_iter().next()?;
        let code = self.code(range.start, range.end - range.start)?;
        let mut at = range.start;
        loop {
            let (length, flow) = processor.flow(code.get((at - range.start) as usize..)?, at)?;
            at += length;
            if flow != Flow::Next {
                return Some(at);
            }
        }
    }

    /// Clang's ramp has a copy of the body, up to the first suspension.
    pub fn ramp_of(&self, resume: u64) -> Option<Scope> {
        let name = self.symbol_at(resume)?.mangled.strip_suffix(".resume")?;
        self.scopes_at(self.loaded(self.image()?.address_of(name)?)).first().cloned()
    }

    /// The line whose code writes `index` into the member at `offset`. `None` if there are several such.
    pub fn suspension_place(&self, resume: u64, offset: u64, size: u64, index: u64) -> Option<Place> {
        let processor = self.image()?.platform().processor()?;
        let body = self.scopes_at(resume).first()?.clone();
        let is_gccs = body.locals().first().is_some_and(is_gccs_frame);
        if is_gccs && index == FIRST_OF_GCC {
            return self.place_at(resume);
        }
        let mut places = Vec::new();
        for function in [body].into_iter().chain(self.ramp_of(resume)) {
            for range in self.ranges_of(&function) {
                let stores = processor.constant_stores(self.code(range.start, range.end - range.start)?, range.start);
                for store in
                    stores.iter().filter(|store| (store.offset, store.size, store.value) == (offset, size, index))
                {
                    places.push(if is_gccs {
                        self.statement_from(&function, store.at)?
                    } else {
                        self.place_at(store.at)?
                    });
                }
            }
        }
        places.dedup();
        if places.len() == 1 { places.pop() } else { None }
    }

    /// The statement at `pc`, or the one that goes on right after it.
    fn statement_from(&self, function: &Scope, pc: u64) -> Option<Place> {
        let statements = function.coroutine_rows();
        if statements.is_empty() {
            return self.place_at(pc);
        }
        let own = function.unit().row_at(self.in_file(pc))?;
        let mut rows = function.rows().filter(|row| row.address >= own.address).take(2);
        function.unit().place_of(rows.find(|row| statements.iter().any(|statement| statement.address == row.address))?)
    }
}
