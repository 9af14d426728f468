//! Where an exception that passes a call lands, from the table that the Itanium C++ runtime goes by.

use super::address::FileAddress;
use super::bytes::little_endian;
use super::call_frames::HandlerTable;
use super::modules::Module;
use gimli::constants as dw;
use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader};
use std::ops::Range;

const HEADER_BYTES: u64 = 24;

#[derive(Default)]
pub struct CallSites {
    pub all: Vec<CallSite>,
    /// How the types of the `catch` blocks are written, and where they end.
    pub types: Option<(DwEhPe, u64)>,
}

pub struct CallSite {
    pub code: Range<u64>,
    pub landing: Option<u64>,
    /// The address of its first, unless it only cleans up.
    pub action: Option<u64>,
}

fn number(bytes: &mut EndianSlice<'_, LittleEndian>, encoding: DwEhPe) -> Option<u64> {
    match encoding {
        dw::DW_EH_PE_uleb128 => bytes.read_uleb128().ok(),
        dw::DW_EH_PE_udata4 | dw::DW_EH_PE_sdata4 => {
            Some(little_endian(bytes.split(size_of::<u32>()).ok()?.slice()) as u64)
        }
        _ => None,
    }
}

impl Module {
    /// Those of the function at `pc`. The inner `None` is for one that lets all exceptions pass.
    pub fn call_sites(&self, pc: u64) -> Option<Option<CallSites>> {
        let HandlerTable::At { function, table } = self.handler_table(pc)? else {
            return Some(None);
        };
        self.read_call_sites(self.loaded(function), table).map(Some)
    }

    fn read_call_sites(&self, function: u64, table: FileAddress) -> Option<CallSites> {
        let table = self.loaded(table);
        let whole = (1..=HEADER_BYTES).rev().find_map(|length| self.code(table, length))?;
        let mut header = EndianSlice::new(whole, LittleEndian);
        let position = |rest: &EndianSlice<'_, LittleEndian>| table + (whole.len() - rest.len()) as u64;
        // Only a function whose blocks are in sections of their own counts its landings from elsewhere.
        Some(DwEhPe(header.read_u8().ok()?)).filter(|base| base.is_absent())?;
        let mut sites = CallSites::default();
        let type_encoding = DwEhPe(header.read_u8().ok()?);
        if !type_encoding.is_absent() {
            let distance = header.read_uleb128().ok()?;
            sites.types = Some((type_encoding, position(&header).wrapping_add(distance)));
        }
        let (encoding, length) = (DwEhPe(header.read_u8().ok()?), header.read_uleb128().ok()?);
        let actions = position(&header).checked_add(length)?;
        let mut rest =
            EndianSlice::new(if length == 0 { &[] } else { self.code(position(&header), length)? }, LittleEndian);
        while !rest.is_empty() {
            let start = function.wrapping_add(number(&mut rest, encoding)?);
            let code = start..start.wrapping_add(number(&mut rest, encoding)?);
            let (landing, action) = (number(&mut rest, encoding)?, rest.read_uleb128().ok()?);
            let landing = (landing != 0).then(|| function.wrapping_add(landing));
            sites.all.push(CallSite {
                code,
                landing,
                action: action.checked_sub(1).map(|own| actions.wrapping_add(own)),
            });
        }
        Some(sites)
    }
}
