//! The functions into which GCC and Clang split a coroutine.
//!
//! Each has a *ramp*, which is what a call enters, a function that resumes it and one that destroys it. Its variables
//! are in a frame on the heap, with the number of the place at which it last suspended.

use super::image::Symbol;
use super::locals::{Local, is_gccs_frame};
use super::modules::Module;
use super::scope::Scope;
use super::tables::LineRow;
use super::types::Type;
use crate::model::Place;
use crate::platform::Flow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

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

/// It is Clang's, and only passes a call on.
fn is_suspend_wrapper(function: &Scope) -> bool {
    function.linkage_name().is_some_and(|name| name.contains(".__await_suspend_wrapper__"))
}

impl Symbol {
    pub fn is_coroutine_part(&self) -> bool {
        [".actor", ".resume", ".destroy", ".cleanup"].iter().any(|ending| self.mangled.ends_with(ending))
    }
}

impl Scope {
    pub fn coroutine_frame_type(&self) -> Option<Type> {
        coroutine_frame_among(&self.locals())
    }

    /// The function before it can have a last row at the same address.
    fn first_row(&self) -> Option<LineRow> {
        self.unit().row_at(self.ranges().first()?.start)
    }

    /// The rows of the statements of a coroutine. Compilers give their own code, all through the function, to its
    /// first and last lines.
    pub fn coroutine_rows(&self) -> Vec<&LineRow> {
        let Some(first) = self.first_row() else { return Vec::new() };
        let rows = self.rows().filter(|row| row.file == first.file && row.line != 0);
        let last_line = self.rows().filter(|row| row.file == first.file).map(|row| row.line).max();
        rows.filter(|row| row.line != first.line && Some(row.line) != last_line).collect()
    }
}

impl Module {
    /// The stretches of a coroutine's function that are each for one line of its body, with that line.
    pub fn coroutine_lines(&self, function: &Scope) -> Option<Vec<(Range<u64>, u32)>> {
        let body = self.in_file(self.start_of_body(function)?);
        let statements: HashSet<u32> = function.coroutine_rows().iter().map(|row| row.line).collect();
        let calls = self.calls_named(function, "");
        let mut last_awaits = HashMap::new();
        for (call, _) in self.calls_named(function, "::await_ready") {
            last_awaits.insert(self.place_at(call)?.line, call);
        }
        let own_file = function.first_row()?.file;
        let rows: Vec<&LineRow> = function.rows().filter(|row| row.address >= body && row.line != 0).collect();
        let runs: Vec<&LineRow> =
            rows.chunk_by(|a, b| (a.file, a.line) == (b.file, b.line)).map(|run| run[0]).collect();
        let mut stretches = Vec::new();
        for pair in runs.windows(2).filter(|pair| pair[0].file == own_file && statements.contains(&pair[0].line)) {
            let range = self.loaded(pair[0].address)..self.loaded(pair[1].address);
            let Some(last_await) = last_awaits.get(&pair[0].line) else {
                stretches.push((range, pair[0].line));
                continue;
            };
            // For AArch64, Clang gives the line of the first `co_await` to scraps of code all through the function.
            // They make no call, and are outside the block that has the variables.
            let Some((call, _)) = calls.iter().find(|(call, _)| range.contains(call) && call <= last_await) else {
                continue;
            };
            let variables = |pc: u64| self.scopes_at(pc).first().map(|scope| scope.locals().len());
            let mut starts =
                rows.iter().map(|row| self.loaded(row.address)).filter(|start| (range.start..*call).contains(start));
            let start = starts.find(|start| variables(*start) == variables(*call)).unwrap_or(*call);
            stretches.push((start..range.end, pair[0].line));
        }
        Some(stretches)
    }

    /// If `site` has the line of a coroutine's statement and is no part of that, the places in its function that are.
    pub fn true_coroutine_sites(&self, site: u64) -> Option<Vec<u64>> {
        let function = self.scopes_at(site).first().filter(|function| !function.is_optimised())?.clone();
        if is_suspend_wrapper(&function) {
            return Some(Vec::new());
        }
        function.coroutine_frame_type()?;
        let line = self.place_at(site)?.line;
        let mut stretches = self.coroutine_lines(&function)?;
        stretches.retain(|(_, own)| *own == line);
        if function.coroutine_rows().iter().all(|row| row.line != line)
            || stretches.iter().any(|(code, _)| code.contains(&site))
        {
            return None;
        }
        Some(stretches.into_iter().map(|(code, _)| code.start).collect())
    }

    /// Whether `pc` is in a function that has a coroutine's name, and that no call of it enters.
    pub fn is_coroutine_part(&self, pc: u64) -> bool {
        let [function] = &self.scopes_at(pc)[..] else { return false };
        // The symbols of a large program take long to read, and are needed only for a coroutine.
        is_suspend_wrapper(function)
            || (function.coroutine_frame_type().is_some() && self.symbol_at(pc).is_some_and(Symbol::is_coroutine_part))
    }

    /// Before it, Clang works out where each variable is, and gives that code to the lines that use them.
    fn start_of_body(&self, function: &Scope) -> Option<u64> {
        if let Some((call, _)) = self.calls_named(function, "::initial_suspend").first() {
            return Some(*call);
        }
        let processor = self.image()?.platform().processor()?;
        let range = self.ranges_of(function).into_iter().next()?;
        let code = self.code(range.start, range.end - range.start)?;
        processor.walk(code, range.start).find(|own| own.flow != Flow::Next).map(|jump| jump.end())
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
