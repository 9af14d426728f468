//! What an ELF file's program headers say, for either size of word.

use super::address::FileAddress;
use super::image::Image;
use crate::platform::ThreadLocals;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{FileKind, LittleEndian};
use std::path::PathBuf;

const PAGE: u64 = 4096;

pub(super) struct Segment<'a> {
    pub kind: elf::ProgramType,
    pub is_code: bool,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub alignment: u64,
    /// `None` unless the file has them all.
    pub bytes: Option<&'a [u8]>,
    /// Those of a core file, by their types.
    pub notes: Vec<(elf::NoteType, &'a [u8])>,
}

pub struct CodeSegment<'a> {
    pub address: FileAddress,
    /// In the file.
    pub offset: u64,
    pub bytes: &'a [u8],
}

fn read<Header: FileHeader<Endian = LittleEndian>>(bytes: &[u8]) -> Option<Vec<Segment<'_>>> {
    let header = Header::parse(bytes).ok()?;
    let mut segments = Vec::new();
    for segment in header.program_headers(header.endian().ok()?, bytes).ok()? {
        let mut notes = Vec::new();
        if let Ok(Some(mut all)) = segment.notes(LittleEndian, bytes) {
            while let Ok(Some(note)) = all.next() {
                if note.name() == b"CORE" {
                    notes.push((note.n_type(LittleEndian), note.desc()));
                }
            }
        }
        segments.push(Segment {
            kind: segment.p_type(LittleEndian),
            is_code: segment.p_flags(LittleEndian).contains(elf::PF_X),
            address: segment.p_vaddr(LittleEndian).into(),
            offset: segment.p_offset(LittleEndian).into(),
            size: segment.p_memsz(LittleEndian).into(),
            alignment: segment.p_align(LittleEndian).into().max(1),
            bytes: segment.data(LittleEndian, bytes).ok(),
            notes,
        });
    }
    Some(segments)
}

impl Image {
    /// `None` unless the file is little-endian ELF, with its headers whole.
    pub(super) fn segments(&self) -> Option<Vec<Segment<'_>>> {
        match FileKind::parse(self.bytes()).ok()? {
            FileKind::Elf32 => read::<FileHeader32<LittleEndian>>(self.bytes()),
            FileKind::Elf64 => read::<FileHeader64<LittleEndian>>(self.bytes()),
            _ => None,
        }
    }

    pub fn code_segments(&self) -> Vec<CodeSegment<'_>> {
        let code = self.segments().into_iter().flatten().filter(|own| own.kind == elf::PT_LOAD && own.is_code);
        code.filter_map(|own| {
            Some(CodeSegment { address: FileAddress(own.address), offset: own.offset, bytes: own.bytes? })
        })
        .collect()
    }

    fn segment(&self, kind: elf::ProgramType) -> Option<Segment<'_>> {
        self.segments()?.into_iter().find(|segment| segment.kind == kind)
    }

    /// Whether the file ends before what would be loaded from it.
    pub fn is_cut_short(&self) -> bool {
        self.segments().unwrap_or_default().iter().any(|own| own.kind == elf::PT_LOAD && own.bytes.is_none())
    }

    /// The dynamic linker that the program asks for.
    pub fn loader(&self) -> Option<PathBuf> {
        let name = self.segment(elf::PT_INTERP)?.bytes?;
        Some(crate::os::path_from_bytes(name.split(|byte| *byte == 0).next()?))
    }

    /// The addresses of a program's own thread-locals in its file, and how far the first is from the thread pointer.
    pub(super) fn thread_locals(&self) -> Option<(std::ops::Range<u64>, i64)> {
        let Segment { address, size, alignment, .. } = self.segment(elf::PT_TLS)?;
        let end = address.checked_add(size)?.checked_next_multiple_of(alignment)?;
        let distance = match self.platform().thread_locals()? {
            ThreadLocals::BelowPointer => address.wrapping_sub(end),
            ThreadLocals::AbovePointer => (2 * self.platform().word_size()).checked_next_multiple_of(alignment)?,
            ThreadLocals::InSlots => return None,
        };
        Some((address..end, distance as i64))
    }

    /// The last `size` bytes of a page of code, if the file leaves them unused.
    pub(super) fn spare_code(&self, size: u64) -> Option<FileAddress> {
        let code = self.segments()?.into_iter().rfind(|segment| segment.kind == elf::PT_LOAD && segment.is_code)?;
        let end = code.address.checked_add(code.size)?;
        let start = end.checked_next_multiple_of(PAGE)?.checked_sub(size)?;
        if start >= end { Some(FileAddress(start)) } else { None }
    }
}
