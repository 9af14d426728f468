//! Line tables: from addresses to source, and the source files that a program was built from.

use super::dwarf::{DebugInfo, Die, Unit};
use super::source::normalize;
use crate::model::Place;
use crate::os;
use gimli::{AttributeValue, constants as dw};
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Default)]
pub struct Lines {
    files: Vec<PathBuf>,
    rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub address: u64,
    /// Zero for code that belongs to no line, and at the end of a stretch of code.
    pub line: u32,
    pub column: u32,
    pub file: u32,
    pub is_statement: bool,
    pub ends_prologue: bool,
    ends_sequence: bool,
}

impl Unit {
    fn with_lines(&self) -> (&gimli::Dwarf<super::dwarf::Bytes>, &gimli::Unit<super::dwarf::Bytes>) {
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
            let folder = file.directory(header).filter(|_| file.directory_index() != 0).map(path).unwrap_or_default();
            Some(normalize(&build_folder.join(folder).join(path(file.path_name()))))
        };
        (0..=header.file_names().len() as u64).map(|index| file(index).unwrap_or_default()).collect()
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| {
            let Some(mut program) = self.with_lines().1.line_program.clone().map(|program| program.rows()) else {
                return Lines::default();
            };
            let mut sequences: Vec<Vec<Row>> = vec![Vec::new()];
            while let (Ok(Some((_, row))), Some(sequence)) = (program.next_row(), sequences.last_mut()) {
                sequence.push(Row {
                    address: row.address(),
                    line: row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32),
                    column: if let gimli::ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
                    file: row.file_index() as u32,
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                    ends_sequence: row.end_sequence(),
                });
                sequences.extend(row.end_sequence().then(Vec::new));
            }
            sequences.retain(|rows| rows.first().is_some_and(|row| row.address > 1));
            sequences.sort_by_key(|rows| rows[0].address);
            Lines { files: self.read_files(), rows: sequences.concat() }
        })
    }

    pub fn row_at(&self, address: u64) -> Option<Row> {
        let rows = &self.lines().rows;
        // Code that belongs to no line counts as part of the line before it.
        let before = &rows[..rows.partition_point(|row| row.address <= address)];
        before.iter().rev().take_while(|row| !row.ends_sequence).find(|row| row.line != 0).copied()
    }

    pub fn rows_in(&self, range: Range<u64>) -> &[Row] {
        let rows = &self.lines().rows;
        let [start, end] = [range.start, range.end].map(|address| rows.partition_point(|row| row.address < address));
        rows.get(start..end).unwrap_or_default()
    }

    pub fn place_of(&self, row: &Row) -> Option<Place> {
        Some(Place { file: self.lines().files.get(row.file as usize)?.clone(), line: row.line })
    }
}

impl Die {
    pub fn declared_at(&self) -> Option<Place> {
        let file = self.origins().find_map(|die| match die.own(dw::DW_AT_decl_file)? {
            AttributeValue::FileIndex(index) => die.unit.lines().files.get(index as usize).cloned(),
            _ => None,
        });
        Some(Place { file: file?, line: self.number(dw::DW_AT_decl_line)? as u32 })
    }
}

impl DebugInfo {
    pub fn files(self: &Arc<Self>) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let units = self.unit_offsets.iter().filter_map(|offset| self.parse_unit(*offset));
            let mut files = BTreeSet::new();
            units.for_each(|unit| files.extend(unit.read_files()));
            files.into_iter().filter(|file| file.file_name().is_some_and(|name| name != "<built-in>")).collect()
        })
    }
}
