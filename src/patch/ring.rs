//! The counters and rows that probes share with us. They are in a file, so we can still read them after the exit.

use super::layout::{CELL_BYTES, FIRST_ROW, HIT_LIMIT, HITS, PASSES, ROW_BYTES, ROW_CAPACITY, RowHeader};
use crate::model::Pid;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use tempfile::{NamedTempFile, TempPath};

pub const MAX_PROBES: u32 = 63;
/// Each probe's counters have a cache line to themselves.
pub const COUNTER_BYTES: u64 = 64;
pub const RING_BYTES: u64 = (Ring::ROWS_OFFSET + FIRST_ROW + ROW_CAPACITY * ROW_BYTES).next_multiple_of(4096);

pub struct Ring {
    file: File,
    /// In the file.
    start: u64,
    rows_taken: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub passes: u64,
    pub hits: u64,
}

pub struct RecordedRow<'a> {
    pub probe: u32,
    pub os_id: Pid,
    pub values: &'a [u64],
}

impl Ring {
    pub(super) const ROWS_OFFSET: u64 = COUNTER_BYTES * MAX_PROBES as u64;

    /// The file has a name only until the path is dropped.
    pub(super) fn create(folder: &Path) -> io::Result<(Self, TempPath)> {
        let (mut file, path) = NamedTempFile::new_in(folder)?.into_parts();
        // Written out, since a mapped hole that the disk has no room for would crash the program.
        file.write_all(&vec![0; RING_BYTES as usize])?;
        Ok((Self { file, start: 0, rows_taken: 0 }, path))
    }

    /// For a recorded process, which can share no memory.
    pub fn in_process(pid: Pid, start: u64) -> io::Result<Self> {
        Ok(Self {
            file: File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?,
            start,
            rows_taken: 0,
        })
    }

    /// To a fork of that process.
    pub fn move_to_process(&mut self, pid: Pid) -> io::Result<()> {
        self.file = Self::in_process(pid, self.start)?.file;
        Ok(())
    }

    pub(super) fn counters_offset(probe: u32) -> u64 {
        COUNTER_BYTES * u64::from(probe)
    }

    fn read(&self, offset: u64, cells: u64) -> Vec<u64> {
        let mut bytes = vec![0; (cells * CELL_BYTES) as usize];
        let mut file = &self.file;
        if let Err(error) = file.seek(SeekFrom::Start(self.start + offset)).and_then(|_| file.read_exact(&mut bytes)) {
            tracing::debug!("the probes' file was not read: {error}");
        }
        bytes.as_chunks().0.iter().map(|cell| u64::from_le_bytes(*cell)).collect()
    }

    fn write(&self, offset: u64, cells: &[u64]) {
        let bytes: Vec<u8> = cells.iter().flat_map(|cell| cell.to_le_bytes()).collect();
        let mut file = &self.file;
        if let Err(error) = file.seek(SeekFrom::Start(self.start + offset)).and_then(|_| file.write_all(&bytes)) {
            tracing::debug!("the probes' file was not written: {error}");
        }
    }

    pub fn counts(&self, probe: u32) -> Counts {
        let counters = Self::counters_offset(probe);
        Counts { passes: self.read(counters + PASSES, 1)[0], hits: self.read(counters + HITS, 1)[0] }
    }

    /// Lets the probe deal with this many more hits by itself.
    pub fn allow(&self, probe: u32, hits: u64) {
        self.write(Self::counters_offset(probe) + HIT_LIMIT, &[self.counts(probe).hits.saturating_add(hits)]);
    }

    /// Hands over each new row. One that a stopped thread is still writing is left for the next time, and keeps the
    /// buffer from being reused.
    pub fn take_rows(&mut self, mut take: impl FnMut(RecordedRow<'_>)) {
        const ROW_CELLS: u64 = ROW_BYTES / CELL_BYTES;
        let claimed = self.read(Self::ROWS_OFFSET, 1)[0].min(ROW_CAPACITY);
        let mut cells = self.read(Self::ROWS_OFFSET + FIRST_ROW, claimed * ROW_CELLS);
        for row in cells.chunks_mut(ROW_CELLS as usize) {
            let Some(header) = RowHeader::decode(row[0]) else { continue };
            take(RecordedRow { probe: header.probe, os_id: header.thread, values: &row[1..] });
            row[0] = 0;
            self.rows_taken += 1;
        }
        self.write(Self::ROWS_OFFSET + FIRST_ROW, &cells);
        if self.rows_taken == claimed {
            self.rows_taken = 0;
            self.write(Self::ROWS_OFFSET, &[0]);
        }
    }
}
