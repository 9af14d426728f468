//! One executable or shared library on disk.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::call_frames::{CallFrames, FrameRule};
use super::dwarf::DebugInfo;
use crate::frameworks::Framework;
use crate::model::names;
use crate::os::SharedBytes;
use crate::platform::{Platform, System};
use object::{BinaryFormat, Object, ObjectSection, ObjectSegment};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

pub struct Image {
    pub path: PathBuf,
    pub modified: Option<SystemTime>,
    bytes: SharedBytes,
    debug_file: OnceLock<Option<Arc<Image>>>,
    pub(super) debug_info: OnceLock<Option<Arc<DebugInfo>>>,
    pub(super) symbols: OnceLock<Vec<Symbol>>,
    pub(super) test_framework: OnceLock<Option<&'static Framework>>,
    pub(super) malloc: OnceLock<Option<Malloc>>,
    /// The symbols that have been asked for by name.
    pub(super) addresses: Mutex<HashMap<String, Option<FileAddress>>>,
    call_frames: OnceLock<CallFrames>,
    platform: OnceLock<Platform>,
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

/// Whose `malloc` a file defines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Malloc {
    Glibc { mixes_links: bool },
    Other,
}

static OPEN: Mutex<Vec<Weak<Image>>> = Mutex::new(Vec::new());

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
        let modified = file.metadata().and_then(|data| data.modified()).ok();
        let image = Self::with_bytes(path, modified, SharedBytes::map(&file).ok()?);
        open.push(Arc::downgrade(&image));
        Some(image)
    }

    pub(super) fn with_bytes(path: &Path, modified: Option<SystemTime>, bytes: SharedBytes) -> Arc<Self> {
        Arc::new(Self {
            path: path.to_owned(),
            modified,
            bytes,
            debug_file: OnceLock::new(),
            debug_info: OnceLock::new(),
            symbols: OnceLock::new(),
            test_framework: OnceLock::new(),
            malloc: OnceLock::new(),
            addresses: Mutex::default(),
            call_frames: OnceLock::new(),
            platform: OnceLock::new(),
        })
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

    pub(super) fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.bytes()).ok()
    }

    pub fn is_elf(&self) -> bool {
        self.bytes.starts_with(b"\x7fELF")
    }

    /// It has no processor unless we can read this file's values and code ourselves.
    pub fn platform(&self) -> Platform {
        *self.platform.get_or_init(|| self.read_platform().unwrap_or_default())
    }

    fn read_platform(&self) -> Option<Platform> {
        let object = self.object().filter(|object| object.is_little_endian())?;
        let system = match object.format() {
            BinaryFormat::Elf => System::Linux,
            BinaryFormat::Pe => System::Windows,
            BinaryFormat::MachO => System::Darwin,
            _ => return None,
        };
        let is_soft_float = matches!(object.flags(), object::FileFlags::Elf { e_flags, .. } if e_flags.0 & object::elf::EF_ARM_VFP_FLOAT.0 == 0);
        Some(Platform::of(system, object.architecture(), is_soft_float))
    }

    pub(super) fn frame_rule(&self, address: FileAddress) -> Option<FrameRule> {
        self.call_frames().rule(address.0)
    }

    /// The code of the function at `address`, by the table for exceptions.
    pub fn unwound_function_at(&self, address: FileAddress) -> Option<std::ops::Range<FileAddress>> {
        self.call_frames().function_at(address.0)
    }

    pub(super) fn call_frames(&self) -> &CallFrames {
        let read = || {
            let for_debuggers = self.debug_file().map_or(self, |file| file).section(".debug_frame");
            CallFrames::new(self.platform(), self.section(".eh_frame"), self.section(".eh_frame_hdr"), for_debuggers)
        };
        self.call_frames.get_or_init(read)
    }

    pub fn is_object_file(&self) -> bool {
        self.object().is_some_and(|object| object.kind() == object::ObjectKind::Relocatable)
    }

    pub fn is_core(&self) -> bool {
        self.is_minidump() || (self.is_elf() && self.bytes.get(16..18) == Some(&object::elf::ET_CORE.0.to_le_bytes()))
    }

    /// The address that the start of the file has before it is relocated.
    pub fn first_address(&self) -> FileAddress {
        let Some(object) = self.object() else { return FileAddress(0) };
        if object.format() == BinaryFormat::Pe {
            return FileAddress(object.relative_address_base());
        }
        // Mach-O begins with a segment that only keeps the lowest addresses empty.
        let is_loaded = |segment: &object::Segment<'_, '_>| segment.name() != Ok(Some("__PAGEZERO"));
        let Some(segment) = object.segments().find(is_loaded) else { return FileAddress(0) };
        let (file_offset, _) = segment.file_range();
        FileAddress(segment.address().wrapping_sub(file_offset))
    }

    pub fn build_id(&self) -> Option<Vec<u8>> {
        let object = self.object()?;
        if let Ok(Some(uuid)) = object.mach_uuid() {
            return Some(uuid.to_vec());
        }
        Some(object.build_id().ok()??.to_vec())
    }

    /// Every Linux program has GCC's start-up files in it, so this asks whether Clang had no part.
    pub fn is_built_by_gcc(&self) -> bool {
        let comment = self.section(".comment").map(|(_, bytes)| String::from_utf8_lossy(bytes.bytes()).into_owned());
        match comment {
            Some(comment) => comment.contains("GCC") && !comment.contains("clang"),
            None => {
                let mentions = |text: &[u8]| memchr::memmem::find(self.bytes(), text).is_some();
                mentions(b"GCC: (") && !mentions(b"clang version")
            }
        }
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

    /// As they are in the file, which may have them compressed.
    pub fn debug_bytes(&self) -> u64 {
        let Some(object) = self.object() else { return 0 };
        let is_debug = |section: &object::Section<'_, '_>| section.name().is_ok_and(|name| name.starts_with(".debug"));
        object.sections().filter(is_debug).map(|section| section.size()).fold(0, u64::saturating_add)
    }

    pub fn has_own_debug_info(&self) -> bool {
        self.object().is_some_and(|object| object.has_debug_symbols())
    }

    /// Whether it has any, in itself or beside it.
    pub fn has_debug_info(&self) -> bool {
        self.has_own_debug_info() || self.debug_file().is_some()
    }

    pub fn section_address(&self, name: &str) -> Option<FileAddress> {
        Some(FileAddress(self.object()?.section_by_name(name)?.address()))
    }

    /// The detached debug info, found as the debuggers find it.
    pub fn debug_file(&self) -> Option<&Arc<Self>> {
        self.debug_file.get_or_init(|| self.find_debug_file()).as_ref()
    }
}
