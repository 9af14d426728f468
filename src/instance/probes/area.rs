//! The memory that probes need inside the program: code near theirs, and counters and rows that we share with it.
//!
//! The shared part is a file, so that we can still read it after the program has exited.

use crate::backend::{Halt, Motion, Reason};
use crate::instance::Session;
use crate::model::*;
use crate::os;
use crate::patch::Addresses;
use crate::patch::layout::{ROW_BYTES, ROW_CAPACITY};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

const SETUP_LIMIT: Duration = Duration::from_secs(20);
const PAGE: u64 = 4096;
const CODE_BYTES: u64 = 256 << 10;
pub const MAX_PROBES: u32 = 63;
/// A cache line for each probe's counters, and then the rows.
const ROWS_OFFSET: u64 = 64 * MAX_PROBES as u64;
const SHARED_BYTES: u64 = (ROWS_OFFSET + 8 + ROW_CAPACITY * ROW_BYTES).next_multiple_of(PAGE);
const ARGUMENTS: [&str; 7] = ["rax", "rdi", "rsi", "rdx", "r10", "r8", "r9"];

pub struct Area {
    /// The first page holds the flag that enables the probes.
    pub code: std::ops::Range<u64>,
    pub code_used: u64,
    shared: u64,
    file: File,
    rows_taken: u64,
}

impl Area {
    pub fn addresses(&self, probe: u32) -> Addresses {
        Addresses {
            code: self.code_used,
            enabled: self.code.start,
            counters: self.shared + 64 * u64::from(probe),
            rows: self.shared + ROWS_OFFSET,
        }
    }

    fn read(&self, offset: u64, words: u64) -> Vec<u64> {
        let mut bytes = vec![0; words as usize * 8];
        let _ = (&self.file).seek(SeekFrom::Start(offset)).and_then(|_| (&self.file).read_exact(&mut bytes));
        bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    }

    fn write(&self, offset: u64, words: &[u64]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let _ = (&self.file).seek(SeekFrom::Start(offset)).and_then(|_| (&self.file).write_all(&bytes));
    }

    /// The probe's passes and hits so far.
    pub fn counters(&self, probe: u32) -> [u64; 2] {
        let words = self.read(64 * u64::from(probe), 2);
        [words[0], words[1]]
    }

    /// Lets the probe deal with this many more hits by itself.
    pub fn allow(&self, probe: u32, hits: u64) {
        self.write(64 * u64::from(probe) + 16, &[self.counters(probe)[1].saturating_add(hits)]);
    }

    /// Hands over each new row: its probe, its thread's id in the system, and its values. A row that a stopped thread
    /// is still writing is left for the next time, and keeps the buffer from being reused.
    pub fn take_rows(&mut self, mut take: impl FnMut(u32, Pid, &[u64])) {
        let claimed = self.read(ROWS_OFFSET, 1)[0].min(ROW_CAPACITY);
        let mut words = self.read(ROWS_OFFSET + 8, claimed * ROW_BYTES / 8);
        for row in words.chunks_mut(ROW_BYTES as usize / 8).filter(|row| row[0] != 0) {
            take((row[0] >> 32) as u32 - 1, row[0] as Pid, &row[1..]);
            row[0] = 0;
            self.rows_taken += 1;
        }
        self.write(ROWS_OFFSET + 8, &words);
        if self.rows_taken == claimed {
            self.rows_taken = 0;
            self.write(ROWS_OFFSET, &[0]);
        }
    }
}

impl Session {
    /// Has `thread` make the system calls that map the area, near the code at `near`.
    pub(super) fn map_area(&mut self, thread: ThreadId, near: u64) -> Result<Area> {
        let (backend, pid) = (self.backend()?, self.shared.status().local_pid().context("the process is not local")?);
        let start = os::room_for_code(pid, near, CODE_BYTES)
            .context("the program has a seccomp filter of its own, or no memory is free near its code")?;
        let getpid = self.modules.libc_symbol("getpid").context("the C library was not found")?;
        let instruction = getpid
            + memchr::memmem::find(&backend.read_memory(getpid, 32)?, &[0x0f, 0x05])
                .context("the C library is unusual")? as u64;
        let (file, path) =
            tempfile::NamedTempFile::new_in(backend.process().scratch()).context("cannot make a file")?.into_parts();
        // Written out, since a mapped hole that the disk has no room for would crash the program.
        (&file).write_all(&vec![0; SHARED_BYTES as usize]).context("cannot make a file")?;

        let saved_names = [&ARGUMENTS[..], &["rcx", "r11", "rip"]].concat();
        let saved = backend
            .registers(FrameRef::top(thread), &saved_names)?
            .into_iter()
            .collect::<Option<Vec<u64>>>()
            .context("the registers cannot be read")?;
        let start_time = Instant::now();
        let call = |session: &mut Self, arguments: &[u64]| {
            let registers: Vec<_> =
                ARGUMENTS.into_iter().zip(arguments.iter().copied()).chain([("rip", instruction)]).collect();
            backend.set_registers(thread, &registers)?;
            // A continue, not a step, so that a signal handler that comes first runs to its end.
            let is_back = |halt: &Halt| {
                halt.thread == thread && halt.pc == instruction + 2 && matches!(halt.reason, Reason::Hit(_))
            };
            while !session.step_and_wait(thread, Motion::Continue)?.iter().any(is_back) {
                (start_time.elapsed() < SETUP_LIMIT)
                    .then_some(())
                    .context("signals kept the program from a system call")?;
            }
            let result = session.inspect().register(FrameRef::top(thread), "rax");
            result
                .filter(|result| *result < -4096i64 as u64)
                .context(format!("system call {} failed in the program", arguments[0]))
        };
        let landing = backend.set_breakpoint(&Location::Address(instruction + 2))?.id;
        backend.run_one_thread(Some(thread))?;
        let mapped = (|| {
            const PRIVATE_ANONYMOUS_NOREPLACE: u64 = 0x10_0022;
            const WIPE_ON_FORK: u64 = 18;
            const READ_WRITE_CLOEXEC: u64 = 0x8_0002;
            let [open, close, mmap, madvise] = [2, 3, 9, 28];
            let code = call(self, &[mmap, start, CODE_BYTES, 5, PRIVATE_ANONYMOUS_NOREPLACE, u64::MAX, 0])?;
            call(self, &[madvise, code, PAGE, WIPE_ON_FORK])?;
            let first_page = [&[1], path.as_os_str().as_encoded_bytes(), &[0]].concat();
            self.memory
                .as_ref()
                .context("its memory cannot be opened")?
                .write(code, &first_page)
                .context("its code cannot be written")?;
            let descriptor = call(self, &[open, code + 1, READ_WRITE_CLOEXEC])?;
            let shared = call(self, &[mmap, start.saturating_sub(SHARED_BYTES), SHARED_BYTES, 3, 1, descriptor, 0]);
            call(self, &[close, descriptor])?;
            Ok(Area { code: code..code + CODE_BYTES, code_used: code + PAGE, shared: shared?, file, rows_taken: 0 })
        })();
        backend.run_one_thread(None)?;
        backend.delete(landing)?;
        backend.set_registers(thread, &saved_names.into_iter().zip(saved).collect::<Vec<_>>())?;
        self.cache.take();
        mapped
    }
}
