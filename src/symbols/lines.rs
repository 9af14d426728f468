//! Line tables: from addresses to source, and the source files that a program was built from.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::dwarf::{DebugInfo, Die, Unit};
use super::source::normalize;
use super::tables::{LineRow, LineTable, UnitKey};
use crate::model::Place;
use crate::os;
use gimli::{AttributeValue, constants as dw};
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

impl Unit {
    fn with_lines(&self) -> (&gimli::Dwarf<Bytes>, &gimli::Unit<Bytes>) {
        self.skeleton.as_ref().map_or((&self.dwarf, &self.raw), |(dwarf, unit)| (dwarf, unit))
    }

    fn read_files(&self) -> Vec<PathBuf> {
        let (dwarf, unit) = self.with_lines();
        let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return Vec::new() };
        let path =
            |value| dwarf.attr_string(unit, value).map(|text| os::path_from_bytes(text.bytes())).unwrap_or_default();
        let build_folder = unit.comp_dir.as_ref().map(|text| os::path_from_bytes(text.bytes())).unwrap_or_default();
        let file = |index| {
            let file = header.file(index)?;
            // Folder 0 is the build folder itself.
            let folder = match file.directory(header) {
                Some(folder) if file.directory_index() != 0 => path(folder),
                _ => PathBuf::new(),
            };
            let whole = build_folder.join(folder).join(path(file.path_name()));
            // A program that was cross-compiled names no drive, and GDB takes the current one.
            let lacks_drive = whole.has_root() && !whole.is_absolute();
            Some(normalize(&if lacks_drive { std::path::absolute(whole).ok()? } else { whole }))
        };
        (0..=header.file_names().len() as u64).map(|index| file(index).unwrap_or_default()).collect()
    }

    fn lines(&self) -> &LineTable {
        self.lines.get_or_init(|| self.read_lines())
    }

    fn read_lines(&self) -> LineTable {
        let (_, unit) = self.with_lines();
        let Some(program) = unit.line_program.clone() else { return LineTable::default() };
        let mut rows = program.rows();
        let mut sequences = Vec::new();
        let mut sequence = Vec::new();
        while let Ok(Some((_, row))) = rows.next_row() {
            sequence.push(LineRow {
                address: FileAddress(row.address()),
                line: match row.line() {
                    Some(line) if !row.end_sequence() => line.get() as u32,
                    _ => 0,
                },
                column: if let gimli::ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
                file: row.file_index() as u32,
                is_statement: row.is_stmt(),
                ends_prologue: row.prologue_end(),
                ends_sequence: row.end_sequence(),
            });
            if row.end_sequence() {
                sequences.push(std::mem::take(&mut sequence));
            }
        }
        sequences.push(sequence);
        sequences.retain(|rows| rows.first().is_some_and(|row| !row.address.is_discarded()));
        sequences.sort_by_key(|rows| rows[0].address);
        LineTable { files: self.read_files(), rows: sequences.concat() }
    }

    pub fn row_at(&self, address: FileAddress) -> Option<LineRow> {
        let rows = &self.lines().rows;
        // Code that belongs to no line counts as part of the line before it.
        let before = &rows[..rows.partition_point(|row| row.address <= address)];
        before.iter().rev().take_while(|row| !row.ends_sequence).find(|row| row.line != 0).copied()
    }

    pub fn rows_in(&self, range: Range<FileAddress>) -> &[LineRow] {
        let rows = &self.lines().rows;
        let start = rows.partition_point(|row| row.address < range.start);
        let end = rows.partition_point(|row| row.address < range.end);
        rows.get(start..end).unwrap_or_default()
    }

    pub(super) fn producer(self: &Arc<Self>) -> String {
        let root = self.die(self.raw.header.root_offset().0);
        root.and_then(|root| self.string(root.own(dw::DW_AT_producer)?)).unwrap_or_default()
    }

    pub(super) fn is_from_gcc(self: &Arc<Self>) -> bool {
        self.producer().starts_with("GNU")
    }

    pub fn place_of(&self, row: &LineRow) -> Option<Place> {
        Some(Place { file: self.lines().files.get(row.file as usize)?.clone(), line: row.line })
    }
}

impl Die {
    fn file_in(&self, attribute: gimli::DwAt) -> Option<PathBuf> {
        let AttributeValue::FileIndex(index) = self.own(attribute)? else { return None };
        self.unit.lines().files.get(index as usize).cloned()
    }

    pub fn declared_at(&self) -> Option<Place> {
        let file = self.origins().find_map(|die| die.file_in(dw::DW_AT_decl_file))?;
        Some(Place { file, line: self.number(dw::DW_AT_decl_line)? as u32 })
    }

    /// GCC gives a lambda's place only to its class.
    pub(super) fn function_declared_at(&self) -> Option<Place> {
        self.declared_at().or_else(|| self.parent()?.declared_at())
    }

    /// For an inlined call.
    pub(super) fn called_at(&self) -> Option<Place> {
        Some(Place { line: self.own_number(dw::DW_AT_call_line)? as u32, file: self.file_in(dw::DW_AT_call_file)? })
    }
}

impl DebugInfo {
    /// Those that have a line.
    pub(super) fn rows_of_file(self: &Arc<Self>, file: &Path) -> Vec<LineRow> {
        let mut found = Vec::new();
        for key in self.unit_offsets.iter().map(|offset| UnitKey::Offset(*offset)) {
            let has_file = self.parse_unit(key).is_some_and(|unit| unit.read_files().iter().any(|own| own == file));
            let Some(unit) = has_file.then(|| self.unit(key)).flatten() else { continue };
            let LineTable { files, rows } = unit.lines();
            let is_file: Vec<bool> = files.iter().map(|own| own == file).collect();
            found.extend(rows.iter().filter(|row| row.line != 0 && is_file.get(row.file as usize) == Some(&true)));
        }
        found
    }

    /// Where the statements begin of the first line from `line` on that has any, in the order of their addresses.
    pub(super) fn statements_from(self: &Arc<Self>, file: &Path, line: u32) -> Vec<FileAddress> {
        let later = self.rows_of_file(file).into_iter().filter(|row| row.is_statement && row.line >= line);
        let mut found: Vec<_> = later.map(|row| (row.line, row.address)).collect();
        found.sort();
        found.iter().take_while(|(own, _)| *own == found[0].0).map(|(_, address)| *address).collect()
    }

    pub fn files(self: &Arc<Self>) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let units = self.unit_offsets.iter().filter_map(|offset| self.parse_unit(UnitKey::Offset(*offset)));
            let mut files = BTreeSet::new();
            for unit in units {
                files.extend(unit.read_files());
            }
            files.into_iter().filter(|file| file.file_name().is_some_and(|name| name != "<built-in>")).collect()
        })
    }
}
