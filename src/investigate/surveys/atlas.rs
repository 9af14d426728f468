//! What the blocks of a survey are in the user's terms: functions and lines. Each is looked up when it first runs.

use crate::inspect::{SourceFinder, is_head_of_catch};
use crate::investigate::call_tree::is_upkeep;
use crate::model::Place;
use crate::platform::Flow;
use crate::symbols::source::is_in_return;
use crate::symbols::{LineRow, Module, Modules, Scope, is_library_source};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub type FunctionId = usize;
pub type LineId = usize;

pub struct KnownFunction {
    pub name: String,
    /// Overloads, and the instances of a template, have the same.
    pub name_id: usize,
    pub entry: u64,
    pub is_user: bool,
    pub is_optimised: bool,
    pub is_upkeep: bool,
    pub place: Option<Place>,
    pub scope: Scope,
    pub module: Arc<Module>,
}

pub struct KnownFile {
    pub path: PathBuf,
    /// Empty if it cannot be read.
    pub lines: Vec<Box<str>>,
    /// It was edited after the code was built.
    pub is_stale: bool,
}

pub struct KnownLine {
    pub file: usize,
    pub number: u32,
    /// That of the code by which it was first seen to run.
    pub function: FunctionId,
    pub address: u64,
}

/// Where a block comes to a piece of a line.
#[derive(Clone, Copy)]
pub struct LineSpot {
    pub address: u64,
    /// Where the piece begins, which may be in an earlier block.
    pub piece: u64,
    pub line: LineId,
    pub column: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockRole {
    Entry,
    Inner,
    Throw,
    Rethrow,
    Catch,
}

pub struct KnownBlock {
    pub function: Option<FunctionId>,
    pub role: BlockRole,
    /// Those in the user's files.
    pub spots: Vec<LineSpot>,
    /// The `return` statement that it is part of.
    pub returns_at: Option<LineId>,
    /// It ends with a jump that may lead to its function's first instruction.
    pub may_loop_to_entry: bool,
}

pub struct Atlas<'a> {
    pub modules: Modules,
    sources: SourceFinder<'a>,
    pub functions: Vec<KnownFunction>,
    pub files: Vec<KnownFile>,
    pub lines: Vec<KnownLine>,
    /// The runtime's functions for exceptions.
    pub roles: Vec<(u64, BlockRole)>,
    /// By their starts, with their ends.
    function_code: BTreeMap<u64, (u64, FunctionId)>,
    name_ids: HashMap<String, usize>,
    /// By a unit and its number for the file. `None` for a library's.
    unit_files: HashMap<(usize, u32), Option<usize>>,
    line_ids: HashMap<(usize, u32), LineId>,
}

impl KnownFunction {
    /// The first address at which its arguments can be read.
    pub fn body(&self) -> u64 {
        self.module.body_of(self.entry)
    }
}

impl KnownFile {
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(|line| &**line)
    }
}

impl<'a> Atlas<'a> {
    pub fn new(modules: Modules, sources: SourceFinder<'a>) -> Self {
        let runtime = [
            ("__cxa_throw", BlockRole::Throw),
            ("__cxa_rethrow", BlockRole::Rethrow),
            ("__cxa_begin_catch", BlockRole::Catch),
        ];
        let roles = runtime.iter().filter_map(|(name, role)| Some((modules.runtime_function(name)?, *role))).collect();
        Self {
            modules,
            sources,
            functions: Vec::new(),
            files: Vec::new(),
            lines: Vec::new(),
            roles,
            function_code: BTreeMap::new(),
            name_ids: HashMap::new(),
            unit_files: HashMap::new(),
            line_ids: HashMap::new(),
        }
    }

    pub fn place(&self, line: LineId) -> Place {
        Place { file: self.files[self.lines[line].file].path.clone(), line: self.lines[line].number }
    }

    pub fn text(&self, line: LineId) -> Option<&str> {
        self.files[self.lines[line].file].line(self.lines[line].number)
    }

    /// Of the function whose source has the line, also if that was inlined.
    pub fn function_name(&self, line: LineId) -> String {
        self.name_at(self.lines[line].function, self.lines[line].address)
    }

    /// A line of a macro can have code in several functions.
    pub fn name_at(&self, function: FunctionId, address: u64) -> String {
        let function = &self.functions[function];
        match function.module.scopes_at(address).last() {
            Some(inner) if inner.is_inlined() => inner.name(),
            _ => function.name.clone(),
        }
    }

    pub fn function_at(&mut self, address: u64) -> Option<FunctionId> {
        if let Some((_, (end, id))) = self.function_code.range(..=address).next_back()
            && address < *end
        {
            return Some(*id);
        }
        let module = self.modules.at(address).filter(|module| !module.is_system && !module.is_thunk(address))?.clone();
        let code = module.ranges_of(module.scopes_at(address).first()?);
        let entry = code.first()?.start;
        let scope = module.scopes_at(entry).first()?.clone();
        let name = self.sources.function_title(&scope);
        let place = scope.declared_at();
        let is_user = scope.is_users();
        let next_name = self.name_ids.len();
        let name_id = *self.name_ids.entry(name.clone()).or_insert(next_name);
        let id = self.functions.len();
        self.function_code.extend(code.iter().map(|piece| (piece.start, (piece.end, id))));
        let is_optimised = scope.is_optimised();
        self.functions.push(KnownFunction {
            is_upkeep: is_upkeep(&name),
            name,
            name_id,
            entry,
            is_user,
            is_optimised,
            place,
            scope,
            module,
        });
        Some(id)
    }

    pub fn declared_at(&self, function: FunctionId) -> Option<Place> {
        self.functions[function].place.as_ref().map(|place| self.sources.relocated(place))
    }

    fn read_file(&mut self, function: FunctionId, row: &LineRow) -> Option<usize> {
        let KnownFunction { scope, module, .. } = &self.functions[function];
        let place = scope.unit().place_of(row).filter(|place| !is_library_source(&place.file))?;
        let path = self.sources.relocated(&place).file;
        if let Some(known) = self.files.iter().position(|file| file.path == path) {
            return Some(known);
        }
        let source = self.sources.source(&place.file);
        let edited = source.as_ref().and_then(|source| source.modified);
        let is_stale = edited.zip(module.image()?.modified).is_some_and(|(edited, built)| edited > built);
        let lines = source.map(|source| source.lines().map(Box::from).collect()).unwrap_or_default();
        self.files.push(KnownFile { path, lines, is_stale });
        Some(self.files.len() - 1)
    }

    fn line_of(&mut self, function: FunctionId, row: &LineRow, address: u64) -> Option<LineId> {
        let key = (Arc::as_ptr(self.functions[function].scope.unit()) as usize, row.file);
        if !self.unit_files.contains_key(&key) {
            let file = self.read_file(function, row);
            self.unit_files.insert(key, file);
        }
        let file = self.unit_files[&key]?;
        Some(*self.line_ids.entry((file, row.line)).or_insert_with(|| {
            self.lines.push(KnownLine { file, number: row.line, function, address });
            self.lines.len() - 1
        }))
    }

    fn may_jump_to(&self, function: &KnownFunction, code: &Range<u64>) -> Option<bool> {
        let processor = self.modules.platform().processor()?;
        let bytes = function.module.code(code.start, code.end - code.start)?;
        let last = processor.walk(bytes, code.start).last().filter(|last| last.end() == code.end)?;
        Some(matches!(last.flow, Flow::To(target) | Flow::NextOr(target) if target == function.entry))
    }

    pub fn block(&mut self, code: Range<u64>) -> KnownBlock {
        let role = self.roles.iter().find(|(address, _)| *address == code.start).map(|(_, role)| *role);
        let function = if role.is_some() { None } else { self.function_at(code.start) };
        let role = role.unwrap_or(BlockRole::Inner);
        let mut block = KnownBlock { function, role, spots: Vec::new(), returns_at: None, may_loop_to_entry: false };
        let Some(id) = function else { return block };
        let function = &self.functions[id];
        if function.entry == code.start {
            block.role = BlockRole::Entry;
        }
        let (module, unit, is_optimised) =
            (function.module.clone(), function.scope.unit().clone(), function.is_optimised);
        block.may_loop_to_entry = is_optimised && self.may_jump_to(function, &code) == Some(true);

        let start = module.in_file(code.start);
        let inside = unit.rows_in(start..module.in_file(code.end));
        // The optimiser moves instructions among lines, and marks where a statement really begins.
        let begun = unit.row_at(start).filter(|row| !is_optimised && row.address < start);
        // Clang begins some blocks with code of no line, which lies behind that of a line that may not have run.
        let begun = begun.filter(|row| {
            let since = module.in_file(module.loaded(row.address) + 1)..module.in_file(code.start + 1);
            unit.rows_in(since).is_empty()
        });
        for row in begun.iter().chain(inside).filter(|row| row.line != 0 && (row.is_statement || !is_optimised)) {
            let piece = module.loaded(row.address);
            let address = piece.max(code.start);
            let Some(line) = self.line_of(id, row, address) else { continue };
            // Clang gives it the jump that leaves the `try` when nothing was thrown.
            if self.text(line).is_some_and(is_head_of_catch) {
                continue;
            }
            block.spots.push(LineSpot { address, piece, line, column: row.column });
            let file = &self.files[self.lines[line].file];
            let text = file.line(row.line).filter(|_| !is_optimised && !file.is_stale);
            if text.is_some_and(|text| is_in_return(text, row.column)) && !module.is_in_inlined_call(address) {
                block.returns_at.get_or_insert(line);
            }
        }
        block
    }
}
