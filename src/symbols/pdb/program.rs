//! What every unit of a PDB is written with.

use crate::platform::Platform;
use gimli::write::{AttributeValue, Unit, UnitEntryId};
use gimli::{DwTag, Encoding, constants as dw};
use pdb2::{AddressMap, IdData, IdIndex, PdbInternalSectionOffset, StringTable};
use std::collections::HashMap;

pub const ENCODING: Encoding = Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };

pub type CodeRange = std::ops::Range<u64>;

pub struct SectionAddresses {
    pub map: AddressMap<'static>,
    pub base: u64,
}

pub struct ProgramTables<'s> {
    pub addresses: SectionAddresses,
    pub strings: StringTable<'static>,
    pub ids: HashMap<IdIndex, IdData<'s>>,
    pub file: object::File<'s>,
    pub platform: Platform,
}

impl SectionAddresses {
    pub fn of(&self, place: PdbInternalSectionOffset) -> Option<u64> {
        Some(self.base + u64::from(place.to_rva(&self.map)?.0))
    }

    pub fn range(&self, start: PdbInternalSectionOffset, length: u32) -> Option<CodeRange> {
        let start = self.of(start)?;
        Some(start..start + u64::from(length))
    }
}

pub fn add_entry(unit: &mut Unit, parent: UnitEntryId, tag: DwTag, name: Option<&str>) -> UnitEntryId {
    let entry = unit.add(parent, tag);
    if let Some(name) = name {
        unit.get_mut(entry).set(dw::DW_AT_name, AttributeValue::String(name.into()));
    }
    entry
}
