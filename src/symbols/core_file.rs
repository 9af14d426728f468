//! The notes of a Linux core file. They hold what `/proc` would tell of a live process.

use super::bytes::little_endian;
use super::image::Image;
use crate::model::{Mapping, Pid, Process, SignalInfo, linux_signal_name};
use crate::os::{self, ThreadActivity};
use crate::platform::Platform;
use object::elf;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct CoreFile {
    image: Arc<Image>,
    pub process: Option<Process>,
    /// The signal that ended the process. A core from `gcore` has none.
    pub signal: Option<String>,
    pub signal_info: Option<SignalInfo>,
    pub mappings: Vec<Mapping>,
    pub threads: Vec<ThreadActivity>,
    pub thread_pointers: HashMap<Pid, u64>,
    pub is_truncated: bool,
    pub has_whole_notes: bool,
    /// In a minidump, where it is not the first.
    pub signalled_thread: Option<Pid>,
    /// An address in the program.
    pub(super) entry: u64,
    /// What a minidump knows the program's build by.
    pub(super) link_time: Option<u32>,
    layout: NoteLayout,
}

/// In `elf_prstatus`.
const SIGNAL_BYTE: usize = 12;
const NAME_BYTES: usize = 16;
const FIRST_PAGE: usize = 4096;

/// Offsets in the notes, which depend on the size of a word.
#[derive(Clone, Copy)]
struct NoteLayout {
    word_size: usize,
    /// In `elf_prstatus`.
    thread_id: usize,
    registers: usize,
    /// In `elf_prpsinfo`.
    pid: usize,
    name: usize,
}

impl NoteLayout {
    const WIDE: Self = Self { word_size: 8, thread_id: 32, registers: 112, pid: 24, name: 40 };
    const NARROW: Self = Self { word_size: 4, thread_id: 24, registers: 72, pid: 12, name: 28 };

    fn word(self, bytes: &[u8], index: usize) -> Option<u64> {
        Some(little_endian(bytes.chunks_exact(self.word_size).nth(index)?) as u64)
    }
}

fn id_at(bytes: &[u8], offset: usize) -> Option<Pid> {
    Some(Pid::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

impl CoreFile {
    pub fn open(path: &Path) -> Option<Self> {
        let image = Image::open(path)?;
        let is_narrow = object::FileKind::parse(image.bytes()) == Ok(object::FileKind::Elf32);
        if !image.is_core() {
            return None;
        }
        let mut core = Self {
            image: image.clone(),
            process: None,
            signal: None,
            signal_info: None,
            mappings: Vec::new(),
            threads: Vec::new(),
            thread_pointers: HashMap::new(),
            is_truncated: false,
            has_whole_notes: true,
            signalled_thread: None,
            entry: 0,
            link_time: None,
            layout: if is_narrow { NoteLayout::NARROW } else { NoteLayout::WIDE },
        };
        if image.is_minidump() {
            return core.read_minidump(image.bytes()).map(|()| core);
        }
        for segment in image.segments()? {
            if segment.bytes.is_none() {
                core.is_truncated = true;
                core.has_whole_notes &= segment.kind != elf::PT_NOTE;
            }
            for (kind, note) in segment.notes {
                let outcome = match kind {
                    elf::NT_PRSTATUS => core.read_thread(note, image.platform()),
                    elf::NT_PRPSINFO => core.read_process(note),
                    elf::NT_FILE => core.read_mappings(note),
                    elf::NT_AUXV => core.read_entry(note),
                    elf::NT_SIGINFO if core.signal_info.is_none() => core.read_signal_info(note),
                    _ => continue,
                };
                if outcome.is_none() {
                    tracing::debug!(?path, "a note of the core file is damaged");
                }
            }
        }
        Some(core)
    }

    pub fn writable_memory(&self) -> Option<Vec<Range<u64>>> {
        let segments = self.image.segments().filter(|_| !self.is_truncated)?;
        // The kernel saves what has been written, whether or not it still can be.
        let is_saved = |bytes: &[u8]| !bytes.is_empty();
        let writable = segments.iter().filter(|own| own.kind == elf::PT_LOAD && own.bytes.is_some_and(is_saved));
        Some(writable.map(|segment| segment.address..segment.address.saturating_add(segment.size)).collect())
    }

    fn read_signal_info(&mut self, info: &[u8]) -> Option<()> {
        self.signal_info = Some(SignalInfo::from_bytes(info, self.layout.word_size)?);
        Some(())
    }

    fn read_thread(&mut self, status: &[u8], platform: Platform) -> Option<()> {
        let signal = linux_signal_name(i32::from(*status.get(SIGNAL_BYTE)?));
        if self.threads.is_empty() && !matches!(signal.as_str(), "SIG0" | "SIGSTOP" | "SIGINT") {
            self.signal = Some(signal);
        }
        let os_id = id_at(status, self.layout.thread_id)?;
        let registers = status.get(self.layout.registers..).unwrap_or_default();
        let saved = platform.processor().map(|processor| processor.saved_thread(registers)).unwrap_or_default();
        if let Some(pointer) = saved.thread_pointer {
            self.thread_pointers.insert(os_id, pointer);
        }
        self.threads.push(ThreadActivity { os_id, syscall: saved.syscall });
        Some(())
    }

    fn read_process(&mut self, info: &[u8]) -> Option<()> {
        let name =
            String::from_utf8_lossy(info.get(self.layout.name..)?.get(..NAME_BYTES)?.split(|byte| *byte == 0).next()?)
                .into_owned();
        self.process = Some(Process { pid: id_at(info, self.layout.pid)?, name });
        Some(())
    }

    fn read_mappings(&mut self, note: &[u8]) -> Option<()> {
        let layout = self.layout;
        // A count and the page size, three words for each mapping, and then the paths.
        let count = usize::try_from(layout.word(note, 0)?).ok()?;
        let page = layout.word(note, 1)?;
        let paths = note
            .get(count.checked_mul(3 * layout.word_size)?.checked_add(2 * layout.word_size)?..)?
            .split(|byte| *byte == 0);
        for (index, path) in paths.take(count).enumerate() {
            let field = |at| layout.word(note, 2 + index * 3 + at);
            self.mappings.push(Mapping {
                start: field(0)?,
                end: field(1)?,
                file_offset: field(2)?.wrapping_mul(page),
                path: os::path_from_bytes(path),
            });
        }
        Some(())
    }

    fn read_entry(&mut self, auxv: &[u8]) -> Option<()> {
        const AT_ENTRY: u64 = 9;
        let mut pairs = auxv.chunks(2 * self.layout.word_size);
        self.entry = self.layout.word(pairs.find(|pair| self.layout.word(pair, 0) == Some(AT_ENTRY))?, 1)?;
        Some(())
    }

    /// The path that the program had when it ran.
    pub fn program(&self) -> Option<&PathBuf> {
        self.mappings
            .iter()
            .find(|mapping| (mapping.start..mapping.end).contains(&self.entry))
            .map(|mapping| &mapping.path)
    }

    pub fn is_minidump(&self) -> bool {
        self.image.is_minidump()
    }

    /// Compares the program's first page, which has its build id, with the copy in the core file.
    pub fn matches(&self, program: &Image) -> Option<bool> {
        if self.link_time.is_some() {
            return Some(self.link_time == program.link_time());
        }
        let start = self.mappings.iter().find(|mapping| Some(&mapping.path) == self.program())?.start;
        let segments = self.image.segments()?;
        let page = segments.iter().find(|segment| segment.address == start)?.bytes?.get(..FIRST_PAGE)?;
        Some(match program.build_id() {
            Some(id) => memchr::memmem::find(page, &id).is_some(),
            None => program.bytes().get(..1024) == page.get(..1024),
        })
    }
}
