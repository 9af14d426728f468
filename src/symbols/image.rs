//! One executable or shared library on disk.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::dwarf::DebugInfo;
use crate::model::names;
use crate::os::SharedBytes;
use crate::platform::Platform;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, SymbolKind};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct Image {
    pub path: PathBuf,
    pub modified: Option<SystemTime>,
    bytes: SharedBytes,
    debug_file: OnceLock<Option<Arc<Image>>>,
    pub(super) debug_info: OnceLock<Option<Arc<DebugInfo>>>,
    symbols: OnceLock<Vec<Symbol>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    pub address: FileAddress,
    pub size: u64,
    pub is_function: bool,
    pub mangled: Box<str>,
}

impl Symbol {
    pub fn name(&self) -> String {
        names::tidy_function(&names::demangle(&self.mangled))
    }
}

static OPEN: Mutex<Vec<Weak<Image>>> = Mutex::new(Vec::new());

/// `None` unless the bytes are little-endian, 64-bit ELF.
pub(super) fn program_headers(bytes: &[u8]) -> Option<&[object::elf::ProgramHeader64<LittleEndian>]> {
    let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    header.program_headers(header.endian().ok()?, bytes).ok()
}

impl Image {
    /// Instances that debug the same file share what has been read of it.
    pub fn open(path: &Path) -> Option<Arc<Self>> {
        let mut open = OPEN.lock();
        open.retain(|image| image.strong_count() > 0);
        if let Some(known) =
            open.iter().filter_map(Weak::upgrade).find(|image| image.path == path && image.is_current())
        {
            return Some(known);
        }
        // Opening a FIFO would block.
        if !path.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        let image = Arc::new(Self {
            path: path.to_owned(),
            modified: file.metadata().and_then(|data| data.modified()).ok(),
            bytes: SharedBytes::map(&file).ok()?,
            debug_file: OnceLock::new(),
            debug_info: OnceLock::new(),
            symbols: OnceLock::new(),
        });
        open.push(Arc::downgrade(&image));
        Some(image)
    }

    /// False once the file has been rebuilt or removed.
    pub fn is_current(&self) -> bool {
        self.path
            .metadata()
            .is_ok_and(|data| data.modified().ok() == self.modified && data.len() == self.bytes.len() as u64)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.bytes()).ok()
    }

    pub fn is_elf(&self) -> bool {
        self.bytes.starts_with(b"\x7fELF")
    }

    /// It has no processor unless we can read this file's values and code ourselves.
    pub fn platform(&self) -> Platform {
        // After the magic number come the class, which gives the size of an address, and the byte order.
        let word_size = match self.bytes.strip_prefix(b"\x7fELF") {
            Some([1, 1, ..]) => size_of::<u32>(),
            Some([2, 1, ..]) => size_of::<u64>(),
            _ => return Platform::default(),
        };
        let Some(&[low, high]) = self.bytes.get(18..20) else { return Platform::default() };
        Platform::of_elf(u16::from_le_bytes([low, high]), word_size as u64)
    }

    pub fn is_object_file(&self) -> bool {
        self.object().is_some_and(|object| object.kind() == object::ObjectKind::Relocatable)
    }

    pub fn is_core(&self) -> bool {
        self.is_elf() && self.bytes.get(16..18) == Some(&object::elf::ET_CORE.0.to_le_bytes())
    }

    /// Each segment's type and, if the file has them all, its bytes. Empty unless the file is 64-bit ELF.
    fn segments(&self) -> impl Iterator<Item = (object::elf::ProgramType, Option<&[u8]>)> {
        program_headers(self.bytes())
            .into_iter()
            .flatten()
            .map(|segment| (segment.p_type(LittleEndian), segment.data(LittleEndian, self.bytes()).ok()))
    }

    /// Whether the file ends before what would be loaded from it.
    pub fn is_cut_short(&self) -> bool {
        self.segments().any(|(kind, bytes)| kind == object::elf::PT_LOAD && bytes.is_none())
    }

    /// The dynamic linker that the program asks for.
    pub fn loader(&self) -> Option<PathBuf> {
        let name = self.segments().find(|(kind, _)| *kind == object::elf::PT_INTERP)?.1?;
        Some(crate::os::path_from_bytes(name.split(|byte| *byte == 0).next()?))
    }

    /// The address that the start of the file has before it is relocated.
    pub fn first_address(&self) -> FileAddress {
        let Some(object) = self.object() else { return FileAddress(0) };
        let Some(segment) = object.segments().next() else { return FileAddress(0) };
        let (file_offset, _) = segment.file_range();
        FileAddress(segment.address().wrapping_sub(file_offset))
    }

    /// The addresses of a program's own thread-locals in its file. In a thread, the end is at the thread pointer.
    pub(super) fn thread_locals(&self) -> Option<std::ops::Range<FileAddress>> {
        let segment =
            program_headers(self.bytes())?.iter().find(|own| own.p_type(LittleEndian) == object::elf::PT_TLS)?;
        let start = segment.p_vaddr(LittleEndian);
        let end = start.checked_add(segment.p_memsz(LittleEndian))?;
        Some(FileAddress(start)..FileAddress(end.checked_next_multiple_of(segment.p_align(LittleEndian).max(1))?))
    }

    pub fn build_id(&self) -> Option<Vec<u8>> {
        Some(self.object()?.build_id().ok()??.to_vec())
    }

    /// Every Linux program has GCC's start-up files in it, so this asks whether Clang had no part.
    pub fn is_built_by_gcc(&self) -> bool {
        let comment = self.section(".comment").map(|(_, bytes)| String::from_utf8_lossy(bytes.bytes()).into_owned());
        match comment {
            Some(comment) => comment.contains("GCC") && !comment.contains("clang"),
            None => self.section(".eh_frame").is_some() && memchr::memmem::find(self.bytes(), b"GCC: (").is_some(),
        }
    }

    /// The last `size` bytes of a page of code, if the file leaves them unused.
    pub(super) fn spare_code(&self, size: u64) -> Option<FileAddress> {
        const PAGE: u64 = 4096;
        let is_code = |segment: &&object::elf::ProgramHeader64<LittleEndian>| {
            segment.p_type(LittleEndian) == object::elf::PT_LOAD
                && segment.p_flags(LittleEndian).contains(object::elf::PF_X)
        };
        let segment = program_headers(self.bytes())?.iter().rfind(is_code)?;
        let end = segment.p_vaddr(LittleEndian).checked_add(segment.p_memsz(LittleEndian))?;
        let start = end.checked_next_multiple_of(PAGE)?.checked_sub(size)?;
        if start >= end { Some(FileAddress(start)) } else { None }
    }

    /// The file's own bytes.
    pub fn code(&self, address: FileAddress, size: u64) -> Option<&[u8]> {
        self.object()?.segments().find_map(|segment| segment.data_range(address.0, size).ok()?)
    }

    pub(super) fn section(&self, name: &str) -> Option<(u64, Bytes)> {
        let object = self.object()?;
        let section = object.section_by_name(name)?;
        let range = section.compressed_file_range().ok()?;
        let bytes = if range.format == object::CompressionFormat::None {
            let start = range.offset as usize;
            let end = range.offset.checked_add(range.compressed_size)? as usize;
            self.bytes.get(start..end)?;
            Bytes::new(self.bytes.clone(), gimli::LittleEndian).range(start..end)
        } else {
            Bytes::new(section.uncompressed_data().ok()?.into_owned().into(), gimli::LittleEndian)
        };
        Some((section.address(), bytes))
    }

    pub fn has_own_debug_info(&self) -> bool {
        self.object().is_some_and(|object| object.has_debug_symbols())
    }

    /// The detached debug info, found as the debuggers find it.
    pub fn debug_file(&self) -> Option<&Arc<Self>> {
        self.debug_file.get_or_init(|| self.find_debug_file()).as_ref()
    }

    fn find_debug_file(&self) -> Option<Arc<Self>> {
        if self.has_own_debug_info() {
            return None;
        }
        let id = self.build_id();
        let folder = self.path.parent()?;
        let mut candidates = Vec::new();
        if let Some(path) = id.as_deref().and_then(by_build_id) {
            candidates.push(path);
        }
        if let Ok(Some((name, _))) = self.object()?.gnu_debuglink() {
            let mirror = PathBuf::from(format!("{DEBUG_FOLDER}{}", folder.display()));
            for folder in [folder, &folder.join(".debug"), &mirror] {
                candidates.push(folder.join(crate::os::path_from_bytes(name)));
            }
        }
        candidates
            .iter()
            .filter_map(|path| Self::open(path))
            .find(|file| file.build_id() == id && file.has_own_debug_info())
    }

    /// The file that `dwz` moved shared debug info to.
    pub(super) fn supplement(&self) -> Option<Arc<Self>> {
        let (name, id) = self.object()?.gnu_debugaltlink().ok()??;
        Self::open(&self.path.parent()?.join(crate::os::path_from_bytes(name)))
            .or_else(|| Self::open(&by_build_id(id)?))
    }

    /// Functions and variables, by address.
    pub fn symbols(&self) -> &[Symbol] {
        self.symbols.get_or_init(|| self.read_symbols())
    }

    fn read_symbols(&self) -> Vec<Symbol> {
        let is_stripped = self.object().is_some_and(|object| object.symbol_table().is_none());
        let source = if is_stripped { self.debug_file().map_or(self, |file| file) } else { self };
        let Some(object) = source.object() else { return Vec::new() };
        let mut symbols = Vec::new();
        for symbol in object.symbols().chain(object.dynamic_symbols()) {
            let is_function = symbol.kind() == SymbolKind::Text;
            if !symbol.is_undefined()
                && (is_function || symbol.kind() == SymbolKind::Data)
                && let Ok(mangled) = symbol.name()
            {
                let address = FileAddress(symbol.address());
                symbols.push(Symbol { address, size: symbol.size(), is_function, mangled: mangled.into() });
            }
        }
        // Of several names for one address, the plainest goes last, where a look-up finds it.
        symbols.sort_by(|a, b| {
            (a.address, a.size, b.mangled.len(), &a.mangled).cmp(&(b.address, b.size, a.mangled.len(), &b.mangled))
        });
        symbols.dedup();
        symbols
    }

    pub fn symbol_at(&self, address: FileAddress) -> Option<&Symbol> {
        let symbols = self.symbols();
        let nearest = symbols.get(symbols.partition_point(|symbol| symbol.address <= address).checked_sub(1)?)?;
        (address.0 - nearest.address.0 < nearest.size.max(1)).then_some(nearest)
    }

    /// The function of this file that the dynamic linker would put in the table entry at `slot`.
    pub(super) fn own_function_for(&self, slot: FileAddress) -> Option<FileAddress> {
        let object = self.object()?;
        let (_, relocation) = object.dynamic_relocations()?.find(|(address, _)| *address == slot.0)?;
        let object::RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let address = object.dynamic_symbol_table()?.symbol_by_index(index).ok()?.address();
        (address != 0).then_some(FileAddress(address))
    }

    /// The address of a symbol, by its exact name. Cheaper than [`Self::symbols`] for one look-up.
    pub fn address_of(&self, mangled: &str) -> Option<FileAddress> {
        let object = self.object()?;
        let is_wanted =
            |symbol: &object::Symbol<'_, '_>| !symbol.is_undefined() && symbol.name_bytes() == Ok(mangled.as_bytes());
        Some(FileAddress(object.dynamic_symbols().chain(object.symbols()).find(is_wanted)?.address()))
    }

    /// Those of `names` that the file defines or imports, in any version.
    pub fn which_mentioned<'n>(&self, names: &[&'n str]) -> BTreeSet<&'n str> {
        let mut found = BTreeSet::new();
        let Some(object) = self.object() else { return found };
        for symbol in object.dynamic_symbols().chain(object.symbols()) {
            let name = symbol.name_bytes().unwrap_or_default().split(|byte| *byte == b'@').next();
            found.extend(names.iter().find(|wanted| name == Some(wanted.as_bytes())));
        }
        found
    }

    /// Whether the file defines or imports a symbol that `matches`.
    pub fn mentions(&self, matches: impl Fn(&[u8]) -> bool) -> bool {
        self.object().is_some_and(|object| {
            object.dynamic_symbols().chain(object.symbols()).any(|symbol| symbol.name_bytes().is_ok_and(&matches))
        })
    }
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}
