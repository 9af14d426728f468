//! A copy of a PE file, with sections of DWARF and a symbol table added. It is to be read, not run.

use gimli::write::{Dwarf, EndianVec, Sections};
use object::read::pe::PeFile64;
use object::{LittleEndian as LE, U16, U32, pe, pod};
use pdb2::PdbInternalSectionOffset;
use std::collections::HashSet;

const FILE_ALIGNMENT: usize = 512;
const SECTION_ALIGNMENT: u32 = 4096;

pub struct LinkerName {
    pub name: String,
    pub place: PdbInternalSectionOffset,
    pub is_function: bool,
}

/// It begins with its own length.
struct LongNames(Vec<u8>);

impl LongNames {
    fn add(&mut self, name: &str) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend(name.bytes().chain([0]));
        let length = self.0.len() as u32;
        self.0[..size_of::<u32>()].copy_from_slice(&length.to_le_bytes());
        offset
    }
}

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> U32<LE> {
    let start = file.len().next_multiple_of(FILE_ALIGNMENT);
    file.resize(start, 0);
    file.extend(bytes);
    U32::new(LE, start as u32)
}

/// Of several names for one place, the first is kept.
fn symbol_table(mut names: Vec<LinkerName>, long_names: &mut LongNames) -> Vec<pe::ImageSymbol> {
    let mut places = HashSet::new();
    names.retain(|linked| places.insert(linked.place));
    let mut symbols = Vec::new();
    for LinkerName { name, place, is_function } in names {
        let kind = if is_function { pe::IMAGE_SYM_DTYPE_FUNCTION } else { pe::IMAGE_SYM_DTYPE_NULL };
        symbols.push(pe::ImageSymbol {
            name: (u64::from(long_names.add(&name)) << u32::BITS).to_le_bytes(),
            value: U32::new(LE, place.offset),
            section_number: U16::new(LE, place.section),
            typ: U16::new(LE, pe::SymbolType::new(pe::IMAGE_SYM_TYPE_NULL, kind)),
            storage_class: pe::IMAGE_SYM_CLASS_EXTERNAL,
            number_of_aux_symbols: 0,
        });
    }
    symbols
}

/// The headers have no room for more sections, so new ones go at the end.
pub fn assemble(
    program: &[u8],
    dwarf: &mut Dwarf,
    names: Vec<LinkerName>,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let original = PeFile64::parse(program)?;
    let mut headers = *original.nt_headers();
    let mut sections: Vec<_> = original.section_table().iter().copied().collect();
    let mut file = program.to_vec();
    let mut long_names = LongNames(vec![0; size_of::<u32>()]);
    // Their old table of long names is replaced.
    for section in sections.iter_mut().filter(|section| section.name.starts_with(b"/")) {
        section.name = *b".other\0\0";
    }

    let mut written = Sections::new(EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut written)?;
    let mut address = headers.optional_header.size_of_image.get(LE);
    written.for_each(|id, content| {
        let size = content.slice().len() as u32;
        if size > 0 {
            sections.push(pe::ImageSectionHeader {
                name: format!("/{:\0<7}", long_names.add(id.name())).as_bytes().try_into()?,
                virtual_size: U32::new(LE, size),
                virtual_address: U32::new(LE, address),
                size_of_raw_data: U32::new(LE, size),
                pointer_to_raw_data: append(&mut file, content.slice()),
                characteristics: U32::new(
                    LE,
                    pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_DISCARDABLE | pe::IMAGE_SCN_MEM_READ,
                ),
                ..Default::default()
            });
            address += size.next_multiple_of(SECTION_ALIGNMENT);
        }
        Ok::<_, std::array::TryFromSliceError>(())
    })?;

    let symbols = symbol_table(names, &mut long_names);
    headers.file_header.pointer_to_symbol_table = append(&mut file, pod::bytes_of_slice(&symbols));
    file.extend(long_names.0);
    headers.file_header.number_of_symbols.set(LE, symbols.len() as u32);
    headers.file_header.number_of_sections.set(LE, sections.len() as u16);
    headers.optional_header.size_of_image.set(LE, address);

    let mut first_header = *original.dos_header();
    first_header.e_lfanew = append(&mut file, pod::bytes_of(&headers));
    for directory in original.data_directories().iter() {
        file.extend(pod::bytes_of(directory));
    }
    file.extend(pod::bytes_of_slice(&sections));
    file[..size_of_val(&first_header)].copy_from_slice(pod::bytes_of(&first_header));
    Ok(file)
}
