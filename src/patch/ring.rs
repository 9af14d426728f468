//! The counters and rows that probes share with us. They are in a file, so we can still read them after the exit.

use super::layout::{
    CELL_BYTES, FIRST_SLOT, HIT_LIMIT, HITS, PASSES, RING_BYTES, ROWS, RowHeader, SLOT_BYTES, SLOT_CAPACITY,
    counters_of,
};
use crate::model::Pid;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use tempfile::{NamedTempFile, TempPath};

pub struct Ring {
    file: File,
    /// In the file.
    start: u64,
    slots_taken: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub passes: u64,
    pub hits: u64,
}

pub struct RecordedRow {
    pub probe: u32,
    pub os_id: Pid,
    pub cells: Vec<u64>,
}

impl RecordedRow {
    /// The memory that was kept with it, after so many columns.
    pub fn blocks(&self, columns: usize) -> Vec<(u64, Vec<u8>)> {
        let mut blocks = Vec::new();
        let mut rest = self.cells.get(columns..).unwrap_or_default();
        while let [address @ (1..), length, more @ ..] = rest
            && let Some((own, after)) = more.split_at_checked(length.div_ceil(CELL_BYTES) as usize)
        {
            blocks.push((*address, own.iter().flat_map(|cell| cell.to_le_bytes()).take(*length as usize).collect()));
            rest = after;
        }
        blocks
    }
}

impl Ring {
    /// The file has a name only until the path is dropped.
    pub(super) fn create(folder: &Path) -> io::Result<(Self, TempPath)> {
        let (mut file, path) = NamedTempFile::new_in(folder)?.into_parts();
        // Written out, since a mapped hole that the disk has no room for would crash the program.
        file.write_all(&vec![0; RING_BYTES as usize])?;
        Ok((Self { file, start: 0, slots_taken: 0 }, path))
    }

    /// For a recorded process, which can share no memory.
    pub fn in_process(pid: Pid, start: u64) -> io::Result<Self> {
        Ok(Self {
            file: File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?,
            start,
            slots_taken: 0,
        })
    }

    /// To a fork of that process.
    pub fn move_to_process(&mut self, pid: Pid) -> io::Result<()> {
        self.file = Self::in_process(pid, self.start)?.file;
        Ok(())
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
        let counters = counters_of(probe);
        Counts { passes: self.read(counters + PASSES, 1)[0], hits: self.read(counters + HITS, 1)[0] }
    }

    /// Lets the probe deal with this many more hits by itself.
    pub fn allow(&self, probe: u32, hits: u64) {
        self.write(counters_of(probe) + HIT_LIMIT, &[self.counts(probe).hits.saturating_add(hits)]);
    }

    /// Hands over each new row. One that a stopped thread is still writing is left for the next time, and keeps the
    /// buffer from being reused.
    pub fn take_rows(&mut self, mut take: impl FnMut(RecordedRow)) {
        const SLOT_CELLS: usize = (SLOT_BYTES / CELL_BYTES) as usize;
        let claimed = self.read(ROWS, 1)[0].min(SLOT_CAPACITY);
        if claimed == 0 {
            return;
        }
        let mut cells = self.read(ROWS + FIRST_SLOT, claimed * SLOT_CELLS as u64);
        for start in (0..cells.len()).step_by(SLOT_CELLS) {
            let Some(header) = RowHeader::decode(std::mem::take(&mut cells[start])) else { continue };
            let slots = cells[start..].chunks(SLOT_CELLS).take(header.slots.into());
            let cells = slots.flat_map(|slot| &slot[1..]).copied().collect();
            take(RecordedRow { probe: header.probe, os_id: header.thread, cells });
            self.slots_taken += u64::from(header.slots);
        }
        self.write(ROWS + FIRST_SLOT, &cells);
        if self.slots_taken == claimed {
            self.slots_taken = 0;
            self.write(ROWS, &[0]);
        }
    }
}
