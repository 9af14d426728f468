//! What only a PE file has.

use super::address::FileAddress;
use super::call_frames::HandlerTable;
use super::image::Image;
use object::read::pe::PeFile64;
use object::{LittleEndian, Object, pe, pod};

// In the first byte of the description of how a function is unwound.
const HAS_HANDLER: u8 = 1 << 3;
const IS_CHAINED: u8 = 4 << 3;
const MAX_CHAIN: usize = 32;

struct HandlerEntry {
    function: FileAddress,
    handler: FileAddress,
    /// What the handler is given to go by.
    data: FileAddress,
}

impl Image {
    fn directory(&self, index: usize) -> Option<&[u8]> {
        let file = PeFile64::parse(self.bytes()).ok()?;
        file.data_directory(index)?.data(self.bytes(), &file.section_table()).ok()
    }

    /// Where the loader writes which of a thread's slots is this module's, and where the first values are.
    pub(super) fn thread_local_index_and_start(&self) -> Option<(FileAddress, u64)> {
        let directory = self.directory(pe::IMAGE_DIRECTORY_ENTRY_TLS)?;
        let (directory, _) = pod::from_bytes::<pe::ImageTlsDirectory64>(directory).ok()?;
        Some((
            FileAddress(directory.address_of_index.get(LittleEndian)),
            directory.start_address_of_raw_data.get(LittleEndian),
        ))
    }

    pub(super) fn link_time(&self) -> Option<u32> {
        Some(PeFile64::parse(self.bytes()).ok()?.nt_headers().file_header.time_date_stamp.get(LittleEndian))
    }

    pub fn imports(&self, function: &str) -> bool {
        let Some(Ok(imports)) =
            self.object().map(|object| object.imports().map(|all| all.flatten().collect::<Vec<_>>()))
        else {
            return false;
        };
        imports.iter().any(|import| import.name() == object::read::NameOrOrdinal::Name(function.as_bytes()))
    }

    fn unwind_table(&self) -> Option<&[pe::ImageRuntimeFunctionEntry]> {
        pod::slice_from_all_bytes(self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION)?).ok()
    }

    /// Where each function begins, also those that have no symbol.
    pub(super) fn unwound_functions(&self) -> Vec<u64> {
        let address = |offset: u32| self.first_address().0.wrapping_add(offset.into());
        let mut starts = Vec::new();
        for entry in self.unwind_table().unwrap_or_default() {
            let flags = self.code(FileAddress(address(entry.unwind_info_address_or_data.get(LittleEndian))), 1);
            if matches!(flags, Some([flags]) if flags & IS_CHAINED == 0) {
                starts.push(address(entry.begin_address.get(LittleEndian)));
            }
        }
        starts
    }

    /// The function that Windows asks what to do with an exception that passes the code at `address`.
    pub(super) fn exception_handler(&self, address: FileAddress) -> Option<FileAddress> {
        Some(self.handler_entry(address)?.handler)
    }

    /// `None` if the handler is one whose tables we do not read, as MSVC's are.
    pub(super) fn portable_handler_table(&self, address: FileAddress) -> Option<HandlerTable> {
        let Some(entry) = self.handler_entry(address) else { return Some(HandlerTable::Absent) };
        let is_itaniums = self.symbol_at(entry.handler)?.mangled.contains("gxx_personality");
        is_itaniums.then_some(HandlerTable::At { function: entry.function, table: entry.data })
    }

    fn handler_entry(&self, address: FileAddress) -> Option<HandlerEntry> {
        let base = self.first_address().0;
        let number = |offset: u32| {
            let bytes = self.code(FileAddress(base.wrapping_add(offset.into())), size_of::<u32>() as u64)?;
            Some(u32::from_le_bytes(bytes.try_into().ok()?))
        };
        let table = self.unwind_table()?;
        let offset = u32::try_from(address.0.checked_sub(base)?).ok()?;
        let entry = table[..table.partition_point(|entry| entry.begin_address.get(LittleEndian) <= offset)].last()?;
        if entry.end_address.get(LittleEndian) <= offset {
            return None;
        }
        let mut description = entry.unwind_info_address_or_data.get(LittleEndian);
        for _ in 0..MAX_CHAIN {
            let [flags, _, codes, _] = number(description)?.to_le_bytes();
            let after_codes = description.checked_add(4 + 2 * u32::from(codes).next_multiple_of(2))?;
            if flags & IS_CHAINED == 0 {
                let handler = number(after_codes).filter(|_| flags & HAS_HANDLER != 0)?;
                let at = |offset: u32| FileAddress(base.wrapping_add(offset.into()));
                let data = at(after_codes.checked_add(size_of::<u32>() as u32)?);
                return Some(HandlerEntry {
                    function: at(entry.begin_address.get(LittleEndian)),
                    handler: at(handler),
                    data,
                });
            }
            description = number(after_codes.checked_add(8)?)?;
        }
        None
    }
}
