//! Line tables. A PDB has one for each function and one for each inlined call, where DWARF has only the innermost line.

use super::program::{CodeRange, ENCODING, ProgramTables};
use gimli::write::{Address, FileId, LineProgram, LineString};
use pdb2::{FallibleIterator, FileIndex, LineInfo, PdbInternalSectionOffset};
use std::collections::{BTreeMap, HashMap};

/// MSVC's marks for code that belongs to no line.
const NO_LINE: [u32; 2] = [0xfeefee, 0xf00f00];
const SOURCE_ENDINGS: [&str; 5] = [".c", ".cc", ".cpp", ".cxx", ".c++"];

#[derive(Clone, Copy)]
pub struct SourceLine {
    pub file: FileId,
    pub line: u64,
}

/// Those of one function, by the address at which each begins.
#[derive(Default)]
pub struct FunctionLines(BTreeMap<u64, SourceLine>);

pub struct SourceLines<'a> {
    tables: &'a ProgramTables<'a>,
    read: pdb2::LineProgram<'a>,
    written: LineProgram,
    files: HashMap<FileIndex, FileId>,
    main_name: String,
}

impl FunctionLines {
    pub fn at(&self, address: u64) -> Option<SourceLine> {
        self.0.range(..=address).next_back().map(|(_, line)| *line)
    }

    /// The code around keeps the lines that it had.
    pub fn overwrite(&mut self, code: &CodeRange, line: SourceLine) {
        let mut after = self.0.split_off(&code.end);
        if let Some(resumed) = self.at(code.end) {
            after.entry(code.end).or_insert(resumed);
        }
        self.0.split_off(&code.start);
        self.0.insert(code.start, line);
        self.0.extend(after);
    }
}

fn text(name: &str) -> LineString {
    LineString::String(if name.is_empty() { "?".into() } else { name.replace('\\', "/").into() })
}

impl<'a> SourceLines<'a> {
    pub fn new(tables: &'a ProgramTables<'a>, read: pdb2::LineProgram<'a>) -> Self {
        let names = read.files().map(|file| file.name.to_string_lossy(&tables.strings));
        let is_source = |name: &str| SOURCE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
        let main_name = names.iterator().map_while(Result::ok).find(|name| is_source(name));
        let main_name = main_name.unwrap_or("<built-in>".into()).replace('\\', "/");
        let written = LineProgram::new(ENCODING, Default::default(), text("."), None, text(&main_name), None);
        Self { tables, read, written, files: HashMap::new(), main_name }
    }

    pub fn finish(self) -> LineProgram {
        self.written
    }

    pub fn main_name(&self) -> &str {
        &self.main_name
    }

    pub fn main_file(&mut self) -> FileId {
        self.written.add_file(text(&self.main_name), self.written.default_directory(), None)
    }

    pub fn line_of(&mut self, info: &LineInfo) -> SourceLine {
        let file = *self.files.entry(info.file_index).or_insert_with(|| {
            let file = self.read.get_file_info(info.file_index);
            let name = file.and_then(|file| file.name.to_string_lossy(&self.tables.strings)).unwrap_or_default();
            self.written.add_file(text(&name), self.written.default_directory(), None)
        });
        SourceLine { file, line: if NO_LINE.contains(&info.line_start) { 0 } else { info.line_start.into() } }
    }

    pub fn of_function(&mut self, start: PdbInternalSectionOffset) -> FunctionLines {
        let mut lines = FunctionLines::default();
        for info in self.read.lines_for_symbol(start).collect::<Vec<_>>().unwrap_or_default() {
            if let Some(address) = self.tables.addresses.of(info.offset) {
                lines.0.insert(address, self.line_of(&info));
            }
        }
        lines
    }

    /// `body` is the first address after the prologue, if that is known.
    pub fn add_function(&mut self, code: &CodeRange, body: Option<u64>, mut lines: FunctionLines) {
        if let Some(body) = body
            && let Some(line) = lines.at(body)
        {
            lines.0.insert(body, line);
        }
        self.written.begin_sequence(Some(Address::Constant(code.start)));
        for (address, SourceLine { file, line }) in lines.0.range(code.clone()) {
            let row = self.written.row();
            row.address_offset = address - code.start;
            row.file = *file;
            row.line = *line;
            row.prologue_end = Some(*address) == body;
            self.written.generate_row();
        }
        self.written.end_sequence(code.end - code.start);
    }
}
