//! The tables that are built from debug info when first needed, and kept with it.

use super::address::FileAddress;
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct LineTable {
    pub files: Vec<PathBuf>,
    /// By address.
    pub rows: Vec<LineRow>,
}

#[derive(Debug, Clone, Copy)]
pub struct LineRow {
    pub address: FileAddress,
    /// Zero for code that belongs to no line, and at the end of a stretch of code.
    pub line: u32,
    pub column: u32,
    pub file: u32,
    pub is_statement: bool,
    pub ends_prologue: bool,
    pub(super) ends_sequence: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKind {
    Type,
    Variable,
    /// Found as its enumeration.
    Enumerator,
}

#[derive(Default)]
pub(super) struct NameTable {
    pub entries: HashMap<(NameKind, String), NamedEntry>,
}

#[derive(Clone, Copy)]
pub(super) struct NamedEntry {
    pub unit: UnitKey,
    pub offset: usize,
    /// It gives way to another of its name: a typedef to its struct, and a declaration to its definition.
    pub is_weak: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum UnitKey {
    Offset(usize),
    Signature(u64),
}

impl NameTable {
    pub fn get(&self, kind: NameKind, name: &str) -> Option<NamedEntry> {
        self.entries.get(&(kind, name.to_owned())).copied()
    }

    pub fn names(&self, kind: NameKind) -> impl Iterator<Item = &str> {
        self.entries.keys().filter(move |(own, _)| *own == kind).map(|(_, name)| name.as_str())
    }
}
