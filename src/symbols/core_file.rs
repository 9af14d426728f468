//! The notes of a Linux core file. They hold what `/proc` would tell of a live process.

use super::image::{Image, program_headers};
use crate::model::{Mapping, Pid, Process, SignalInfo, linux_signal_name};
use crate::os::{self, ThreadActivity};
use crate::platform::Platform;
use object::elf;
use object::read::elf::ProgramHeader;
use object::{LittleEndian, ReadRef};
use std::collections::HashMap;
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
    entry: u64,
}

// Only 64-bit core files are read, and these are their layouts.
const WORD: usize = size_of::<u64>();
/// In `elf_prstatus`.
const SIGNAL_BYTE: usize = 12;
const THREAD_ID_WORD: usize = 4;
const FIRST_REGISTER_WORD: usize = 14;
/// In `elf_prpsinfo`.
const PID_WORD: usize = 3;
const NAME_BYTES: std::ops::Range<usize> = 40..56;

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(index * WORD..)?.first_chunk()?))
}

impl CoreFile {
    pub fn open(path: &Path) -> Option<Self> {
        let image = Image::open(path)?;
        let bytes = image.bytes();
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
            entry: 0,
        };
        for segment in program_headers(bytes)? {
            if segment.data(LittleEndian, bytes).is_err() {
                core.is_truncated = true;
                core.has_whole_notes &= segment.p_type(LittleEndian) != elf::PT_NOTE;
            }
            let Ok(Some(mut notes)) = segment.notes(LittleEndian, bytes) else { continue };
            while let Ok(Some(note)) = notes.next() {
                if note.name() != b"CORE" {
                    continue;
                }
                let outcome = match note.n_type(LittleEndian) {
                    elf::NT_PRSTATUS => core.read_thread(note.desc(), image.platform()),
                    elf::NT_PRPSINFO => core.read_process(note.desc()),
                    elf::NT_FILE => core.read_mappings(note.desc()),
                    elf::NT_AUXV => core.read_entry(note.desc()),
                    elf::NT_SIGINFO if core.signal_info.is_none() => core.read_signal_info(note.desc()),
                    _ => continue,
                };
                if outcome.is_none() {
                    tracing::debug!(?path, "a note of the core file is damaged");
                }
            }
        }
        Some(core)
    }

    fn read_signal_info(&mut self, info: &[u8]) -> Option<()> {
        self.signal_info = Some(SignalInfo::from_bytes(info)?);
        Some(())
    }

    fn read_thread(&mut self, status: &[u8], platform: Platform) -> Option<()> {
        let signal = linux_signal_name(i32::from(*status.get(SIGNAL_BYTE)?));
        if self.threads.is_empty() && !matches!(signal.as_str(), "SIG0" | "SIGSTOP" | "SIGINT") {
            self.signal = Some(signal);
        }
        let os_id = word(status, THREAD_ID_WORD)? as Pid;
        let registers = status.get(FIRST_REGISTER_WORD * WORD..).unwrap_or_default();
        let saved = platform.processor().map(|processor| processor.saved_thread(registers)).unwrap_or_default();
        if let Some(pointer) = saved.thread_pointer {
            self.thread_pointers.insert(os_id, pointer);
        }
        self.threads.push(ThreadActivity { os_id, syscall: saved.syscall });
        Some(())
    }

    fn read_process(&mut self, info: &[u8]) -> Option<()> {
        let name = String::from_utf8_lossy(info.get(NAME_BYTES)?.split(|byte| *byte == 0).next()?).into_owned();
        self.process = Some(Process { pid: word(info, PID_WORD)? as Pid, name });
        Some(())
    }

    fn read_mappings(&mut self, note: &[u8]) -> Option<()> {
        // A count and the page size, three words for each mapping, and then the paths.
        let count = usize::try_from(word(note, 0)?).ok()?;
        let page = word(note, 1)?;
        let paths = note.get(count.checked_mul(3 * WORD)?.checked_add(2 * WORD)?..)?.split(|byte| *byte == 0);
        for (index, path) in paths.take(count).enumerate() {
            let field = |at| word(note, 2 + index * 3 + at);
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
        self.entry = word(auxv.chunks(2 * WORD).find(|pair| word(pair, 0) == Some(AT_ENTRY))?, 1)?;
        Some(())
    }

    /// The path that the program had when it ran.
    pub fn program(&self) -> Option<&PathBuf> {
        self.mappings
            .iter()
            .find(|mapping| (mapping.start..mapping.end).contains(&self.entry))
            .map(|mapping| &mapping.path)
    }

    /// Compares the program's first page, which has its build id, with the copy in the core file.
    pub fn matches(&self, program: &Image) -> Option<bool> {
        let start = self.mappings.iter().find(|mapping| Some(&mapping.path) == self.program())?.start;
        let bytes = self.image.bytes();
        let first = program_headers(bytes)?
            .iter()
            .find(|segment| segment.p_vaddr(LittleEndian) == start && segment.p_filesz(LittleEndian) >= 4096)?;
        let page = bytes.read_bytes_at(first.p_offset(LittleEndian), 4096).ok()?;
        Some(match program.build_id() {
            Some(id) => memchr::memmem::find(page, &id).is_some(),
            None => program.bytes().get(..1024) == page.get(..1024),
        })
    }
}
