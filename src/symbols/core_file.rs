//! The notes of a Linux core file. They hold what `/proc` would tell of a live process.

use super::image::{Image, program_headers};
use crate::model::{Mapping, Pid, Process, SignalInfo, Syscall, linux_signal_name};
use crate::os::{self, ThreadActivity};
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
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
    entry: u64,
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.get(index * 8..index * 8 + 8)?.try_into().ok()?))
}

impl CoreFile {
    pub fn open(path: &Path) -> Option<Self> {
        let image = Image::open(path)?;
        let bytes = image.bytes();
        let header = FileHeader64::<LittleEndian>::parse(bytes)
            .ok()
            .filter(|header| header.e_type(LittleEndian) == elf::ET_CORE)?;
        let is_x86 = header.e_machine(LittleEndian) == elf::EM_X86_64;
        let (mappings, threads, thread_pointers) = Default::default();
        let mut core = Self {
            image: image.clone(),
            process: None,
            signal: None,
            signal_info: None,
            mappings,
            threads,
            thread_pointers,
            is_truncated: false,
            entry: 0,
        };
        for segment in program_headers(bytes)? {
            core.is_truncated |= segment.data(LittleEndian, bytes).is_err();
            let Ok(Some(mut notes)) = segment.notes(LittleEndian, bytes) else { continue };
            while let Ok(Some(note)) = notes.next() {
                match note.n_type(LittleEndian) {
                    _ if note.name() != b"CORE" => None,
                    elf::NT_PRSTATUS => core.read_thread(note.desc(), is_x86),
                    elf::NT_PRPSINFO => core.read_process(note.desc()),
                    elf::NT_FILE => core.read_mappings(note.desc()),
                    elf::NT_AUXV => core.read_entry(note.desc()),
                    elf::NT_SIGINFO => {
                        core.signal_info = core.signal_info.or(SignalInfo::from_bytes(note.desc()));
                        None
                    }
                    _ => None,
                };
            }
        }
        Some(core)
    }

    fn read_thread(&mut self, status: &[u8], is_x86: bool) -> Option<()> {
        const FIRST_REGISTER: usize = 14;
        const FS_BASE: usize = FIRST_REGISTER + 21;
        let signal = linux_signal_name(i32::from(*status.get(12)?));
        if self.threads.is_empty() && !matches!(signal.as_str(), "SIG0" | "SIGSTOP" | "SIGINT") {
            self.signal = Some(signal);
        }
        // In `user_regs_struct`: orig_rax, and then the six argument registers.
        let [number, args @ ..] =
            [15, 14, 13, 12, 7, 9, 8].map(|index| word(status, FIRST_REGISTER + index).unwrap_or(u64::MAX));
        let syscall = (is_x86 && number != u64::MAX).then_some(Syscall { number, args });
        let os_id = word(status, 4)? as Pid;
        self.thread_pointers.extend(word(status, FS_BASE).filter(|_| is_x86).map(|pointer| (os_id, pointer)));
        self.threads.push(ThreadActivity { os_id, syscall });
        Some(())
    }

    fn read_process(&mut self, info: &[u8]) -> Option<()> {
        let name = String::from_utf8_lossy(info.get(40..56)?.split(|byte| *byte == 0).next()?).into_owned();
        self.process = Some(Process { pid: word(info, 3)? as Pid, name });
        Some(())
    }

    fn read_mappings(&mut self, note: &[u8]) -> Option<()> {
        let (count, page) = (usize::try_from(word(note, 0)?).ok()?, word(note, 1)?);
        let paths = note.get(count.checked_mul(24)?.checked_add(16)?..)?.split(|byte| *byte == 0);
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
        self.entry = word(auxv.chunks(16).find(|pair| word(pair, 0) == Some(AT_ENTRY))?, 1)?;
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
