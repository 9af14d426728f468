//! What a function does with an exception that passes it, from the table that the Itanium C++ runtime goes by.

use super::reader::Reader;
use crate::model::Exception;
use crate::symbols::little_endian;
use gimli::constants as dw;
use gimli::{DwEhPe, EndianSlice, LittleEndian};

const MAX_ACTIONS: usize = 256;
const LONGEST_NUMBER: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    Passes,
    Catches,
}

/// A position in a table.
struct TableCursor<'r> {
    reader: &'r Reader<'r>,
    address: u64,
}

impl TableCursor<'_> {
    fn fixed(&mut self, size: u64) -> Option<u64> {
        let bytes = self.reader.exactly(self.address, size as usize).ok()?;
        self.address += size;
        Some(little_endian(&bytes) as u64)
    }

    fn variable(&mut self, is_signed: bool) -> Option<u64> {
        let bytes = self.reader.up_to(self.address, LONGEST_NUMBER);
        let mut rest = EndianSlice::new(&bytes, LittleEndian);
        let number = if is_signed {
            gimli::leb128::read::signed(&mut rest).ok()? as u64
        } else {
            gimli::leb128::read::unsigned(&mut rest).ok()?
        };
        self.address += (bytes.len() - rest.len()) as u64;
        Some(number)
    }

    fn size_of(&self, encoding: DwEhPe) -> Option<u64> {
        match encoding.format() {
            dw::DW_EH_PE_absptr => Some(self.reader.word_size()),
            dw::DW_EH_PE_udata4 | dw::DW_EH_PE_sdata4 => Some(size_of::<u32>() as u64),
            dw::DW_EH_PE_udata8 | dw::DW_EH_PE_sdata8 => Some(size_of::<u64>() as u64),
            _ => None,
        }
    }

    fn encoded(&mut self, encoding: DwEhPe) -> Option<u64> {
        let start = self.address;
        let mut number = match encoding.format() {
            dw::DW_EH_PE_uleb128 => self.variable(false)?,
            dw::DW_EH_PE_sdata4 => self.fixed(self.size_of(encoding)?)? as i32 as u64,
            _ => self.fixed(self.size_of(encoding)?)?,
        };
        match encoding.application() {
            _ if number == 0 => return Some(0),
            dw::DW_EH_PE_absptr => {}
            dw::DW_EH_PE_pcrel => number = start.wrapping_add(number),
            _ => return None,
        }
        if encoding.is_indirect() { self.reader.word(number).ok() } else { Some(number) }
    }
}

impl Reader<'_> {
    /// For the call that returns to `pc`. `None` if we cannot be sure, and if the program is going to terminate.
    pub fn handling(&self, pc: u64, exception: &Exception) -> Option<Handling> {
        let in_call = pc.wrapping_sub(1);
        let Some(sites) = self.modules.at(in_call)?.call_sites(in_call)? else { return Some(Handling::Passes) };
        let site = sites.all.iter().find(|site| site.code.contains(&in_call))?;
        let Some(address) = site.landing.and(site.action) else { return Some(Handling::Passes) };
        let (encoding, types_end) = sites.types.unwrap_or((dw::DW_EH_PE_omit, 0));
        self.handling_by_actions(TableCursor { reader: self, address }, encoding, types_end, exception)
    }

    /// Each action is a clean-up or a `catch`, and the distance to the next. The types are counted back from their end.
    fn handling_by_actions(
        &self,
        mut cursor: TableCursor<'_>,
        encoding: DwEhPe,
        types_end: u64,
        exception: &Exception,
    ) -> Option<Handling> {
        for _ in 0..MAX_ACTIONS {
            // A negative one is an exception specification.
            let type_number = u64::try_from(cursor.variable(true)? as i64).ok()?;
            if type_number > 0 {
                let address = types_end.wrapping_sub(type_number.wrapping_mul(cursor.size_of(encoding)?));
                let type_info = TableCursor { reader: self, address }.encoded(encoding)?;
                if type_info == 0 || self.catches(type_info, exception)? {
                    return Some(Handling::Catches);
                }
            }
            let from = cursor.address;
            match cursor.variable(true)? {
                0 => return Some(Handling::Passes),
                distance => cursor.address = from.wrapping_add(distance),
            }
        }
        None
    }

    fn catches(&self, type_info: u64, exception: &Exception) -> Option<bool> {
        let caught = self.type_name_of(type_info)?;
        if caught == exception.type_name || exception.bases.contains(&caught) {
            return Some(true);
        }
        // One pointer may convert to another.
        let is_pointer = |name: &str| name.ends_with('*') || name.contains("nullptr");
        if is_pointer(&caught) && is_pointer(&exception.type_name) { None } else { Some(false) }
    }
}
