//! The macros that `-g3` records.

use super::dwarf::Unit;
use gimli::{AttributeValue, DebugMacinfoOffset, DebugMacroOffset, MacroEntry, constants as dw};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

impl Unit {
    /// What follows the name in its `#define`. `None` if there are several, since it would depend on the line.
    pub fn macro_definition(self: &Arc<Self>, name: &str) -> Option<&str> {
        self.macros.get_or_init(|| self.read_macros().unwrap_or_default()).get(name)?.as_deref()
    }

    fn read_macros(self: &Arc<Self>) -> Option<HashMap<String, Option<String>>> {
        let root = self.die(self.raw.header.root_offset().0)?;
        let offset_in = |attribute| match root.entry.attr(attribute)?.raw_value() {
            AttributeValue::SecOffset(offset) => Some(offset),
            _ => None,
        };
        let first = match offset_in(dw::DW_AT_macros).or_else(|| offset_in(dw::DW_AT_GNU_macros)) {
            Some(offset) => self.dwarf.macros(DebugMacroOffset(offset)),
            None => self.dwarf.macinfo(DebugMacinfoOffset(offset_in(dw::DW_AT_macro_info)?)),
        };
        let mut lists = vec![first.ok()?];
        let mut imported = HashSet::new();
        let mut macros = HashMap::new();
        while let Some(mut list) = lists.pop() {
            while let Some(entry) = list.next().ok()? {
                match entry {
                    MacroEntry::Import { offset } if imported.insert(offset.0) => {
                        lists.extend(self.dwarf.macros(offset))
                    }
                    MacroEntry::Define { text, .. } => {
                        let text = text.string(self.raw.unit_ref(&self.dwarf)).ok()?;
                        let text = String::from_utf8_lossy(text.bytes());
                        let (name, rest) = text.split_at(text.find([' ', '(']).unwrap_or(text.len()));
                        let known = macros.entry(name.to_owned()).or_insert(Some(rest.to_owned()));
                        known.take_if(|known| known != rest);
                    }
                    _ => {}
                }
            }
        }
        Some(macros)
    }
}
