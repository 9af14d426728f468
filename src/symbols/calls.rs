//! Where library code can call back into the user's. With breakpoints there, a step passes through `std::sort` at
//! full speed and still lands in the comparator.

use super::address::FileAddress;
use super::image::{Image, Symbol};
use super::modules::Module;
use super::scope::Scope;
use super::source::is_library_source;
use super::tables::LineRow;
use crate::platform::{Branch, Flow, Processor, WalkedInstruction};
use std::collections::{BTreeSet, HashSet};

const MAX_FUNCTIONS: usize = 1500;
const MAX_INLINED_LINES: usize = 8;
const STUB_BYTES: u64 = 16;

#[derive(Debug, Default)]
pub struct Exits {
    /// The first line of each user function that can be reached by direct calls.
    pub user_code: BTreeSet<u64>,
    /// Calls whose target is known only when they are made.
    pub indirect_calls: BTreeSet<u64>,
}

/// A stub that adjusts `this` on the way to a virtual method.
fn is_thunk(symbol: &Symbol) -> bool {
    symbol.mangled.starts_with("_ZTh") || symbol.mangled.starts_with("_ZTv")
}

impl Module {
    pub fn is_thunk(&self, pc: u64) -> bool {
        // The symbols are read only for code that is not plainly a function of the source.
        let has_lines = |scope: &Scope| scope.rows().any(|row| row.line != 0);
        !self.is_system
            && !self.scopes_at(pc).first().is_some_and(has_lines)
            && self.symbol_at(pc).is_some_and(is_thunk)
    }

    /// The linker's name for the function that a stub of the linkage table leads to.
    pub fn import_of_stub(&self, stub: u64) -> Option<String> {
        let image = self.image()?;
        Some(import_of(image, image.platform().processor()?, self.in_file(stub))?.0)
    }

    /// Clang's belong to no line, and LLDB steps over whatever is called through one.
    pub fn has_thunks_without_lines(&self) -> bool {
        let Some(image) = self.image() else { return false };
        let Some(thunk) = image.symbols().iter().find(|symbol| is_thunk(symbol)) else { return false };
        image.scopes_at(thunk.address).first().is_some_and(|scope| scope.rows().all(|row| row.line == 0))
    }

    /// The calls through a pointer that the line at `pc` makes.
    pub fn indirect_calls_of_line(&self, pc: u64) -> Vec<u64> {
        let scopes = self.scopes_at(pc);
        let (Some(scope), Some(image)) = (scopes.first(), self.image()) else { return Vec::new() };
        let Some(processor) = image.platform().processor() else { return Vec::new() };
        let line = self.place_at(pc);
        let mut calls = Vec::new();
        for range in self.ranges_of(scope) {
            let code = self.code(range.start, range.end.wrapping_sub(range.start)).unwrap_or_default();
            for branch in processor.branches(code, range.start) {
                if let Branch::Indirect { at } = branch
                    && self.place_at(at) == line
                {
                    calls.push(at);
                }
            }
        }
        calls
    }

    /// The direct calls in `function` to those of this module whose names end so: where each is, and where it leads.
    pub fn calls_named(&self, function: &Scope, ending: &str) -> Vec<(u64, u64)> {
        let mut calls = Vec::new();
        let Some(image) = self.image() else { return calls };
        let Some(processor) = image.platform().processor() else { return calls };
        for range in function.ranges() {
            let code = image.code(range.start, range.end.0.wrapping_sub(range.start.0)).unwrap_or_default();
            for WalkedInstruction { at, bytes, flow } in processor.walk(code, range.start.0) {
                if flow == Flow::Next
                    && let [Branch::Direct { target }] = processor.branches(bytes, at)[..]
                    && let target = FileAddress(target)
                    && let Some(callee) =
                        image.symbol_at(target).or_else(|| image.symbol_at(stub_target(image, processor, target)?))
                    && callee.name().ends_with(ending)
                {
                    calls.push((self.loaded(FileAddress(at)), self.start_of(callee)));
                }
            }
        }
        calls
    }

    /// The ways out of the function at `pc` and of the library functions that it calls.
    pub fn exits_from(&self, pc: u64) -> Exits {
        let mut exits = Exits::default();
        if self.is_system {
            return exits;
        }
        let Some(image) = self.image() else { return exits };
        let Some(processor) = image.platform().processor() else { return exits };
        let mut seen = HashSet::new();
        let mut open = vec![self.in_file(pc)];
        while seen.len() < MAX_FUNCTIONS
            && let Some(address) = open.pop()
        {
            let function = image.symbol_at(address);
            if !seen.insert(function.map_or(address, |function| function.address)) {
                continue;
            }
            if let Some(function) = function {
                open.extend(self.search_function(image, processor, function, &mut exits));
            } else if let Some(target) = stub_target(image, processor, address) {
                open.push(target);
            }
        }
        exits
    }

    /// Adds the function's own exits, and returns the places that it calls.
    fn search_function(
        &self,
        image: &Image,
        processor: &dyn Processor,
        function: &Symbol,
        exits: &mut Exits,
    ) -> Vec<FileAddress> {
        let start = function.address;
        let extent = start..FileAddress(start.0.saturating_add(function.size));
        if let Some(unit) = image.debug_info().and_then(|info| info.unit_at(start)) {
            let rows = unit.rows_in(extent.clone());
            let is_users = |row: &LineRow| {
                row.line != 0 && unit.place_of(row).is_some_and(|place| !is_library_source(&place.file))
            };
            if rows.first().is_some_and(is_users) {
                let body = image.scopes_at(start).first().and_then(Scope::after_prologue);
                exits.user_code.insert(self.loaded(body.unwrap_or(start)));
                return Vec::new();
            }
            // The optimiser may have inlined the user's lambda here.
            for row in rows.iter().filter(|row| row.is_statement && is_users(row)).take(MAX_INLINED_LINES) {
                exits.user_code.insert(self.loaded(row.address));
            }
        }
        let mut callees = Vec::new();
        for branch in processor.branches(image.code(start, function.size).unwrap_or_default(), start.0) {
            match branch {
                Branch::Direct { target } if extent.contains(&FileAddress(target)) => {}
                Branch::Direct { target } => callees.push(FileAddress(target)),
                Branch::Indirect { at } => {
                    exits.indirect_calls.insert(self.loaded(FileAddress(at)));
                }
            }
        }
        callees
    }
}

fn import_of(image: &Image, processor: &dyn Processor, stub: FileAddress) -> Option<(String, Option<FileAddress>)> {
    image.import_at(FileAddress(processor.linkage_slot(image.code(stub, STUB_BYTES)?, stub.0)?))
}

/// In a shared library, even its own templates are called through the linkage table.
fn stub_target(image: &Image, processor: &dyn Processor, stub: FileAddress) -> Option<FileAddress> {
    import_of(image, processor, stub)?.1
}
