//! Naming a moment between two events, with no counter to name it by.
//!
//! It is named by the program's state. Two moments with the same registers and the same memory, and no event between
//! them, are the same for all that follows. A replay finds the state with a [`Filter`], and makes sure of it with all the
//! memory that has been written.

use super::ranges::Ranges;
use super::space::Space;
use super::x86_64::probes::Filter;
use super::x86_64::registers::{General, Numbers, WORD};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use xxhash_rust::xxh3::Xxh3Default;

pub const MAX_WITNESSES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmark {
    pub registers: General,
    pub numbers: Numbers,
    /// Words that were changing at the time, with their values.
    pub witnesses: Vec<(u64, u64)>,
    pub memory: Ranges,
    pub hash: u64,
}

impl Landmark {
    pub fn filter(&self) -> Filter {
        Filter { registers: self.registers, numbers: self.numbers.clone(), witnesses: self.witnesses.clone() }
    }
}

/// Memory that cannot be read counts as zeros: a stack that has yet to grow, or the end of a mapped file.
fn contents(space: &Space, range: &Range<u64>) -> Vec<u8> {
    let mut bytes = space.read(range);
    bytes.resize((range.end - range.start) as usize, 0);
    bytes
}

pub fn hash_of(space: &Space, memory: &Ranges) -> u64 {
    let mut hash = Xxh3Default::new();
    for piece in memory.pieces() {
        hash.update(&contents(space, &piece));
    }
    hash.digest()
}

/// The runs of bytes in which two blocks at `address` differ, in steps of `unit`.
pub fn differing_runs(address: u64, one: &[u8], other: &[u8], unit: usize) -> Vec<Range<u64>> {
    const BLOCK: usize = 512;
    let mut runs: Vec<Range<u64>> = Vec::new();
    for (block, (one, other)) in one.chunks(BLOCK).zip(other.chunks(BLOCK)).enumerate() {
        if one == other {
            continue;
        }
        for (index, (one, other)) in one.chunks(unit).zip(other.chunks(unit)).enumerate() {
            let start = address + (block * BLOCK + index * unit) as u64;
            match runs.last_mut() {
                _ if one == other => {}
                Some(last) if last.end == start => last.end += one.len() as u64,
                _ => runs.push(start..start + one.len() as u64),
            }
        }
    }
    runs
}

pub fn differences(one: &Space, other: &Space, memory: &Ranges, unit: usize) -> Vec<Range<u64>> {
    let mut runs = Vec::new();
    for piece in memory.pieces() {
        runs.extend(differing_runs(piece.start, &contents(one, &piece), &contents(other, &piece), unit));
    }
    runs
}

/// Words from `runs`, with the values that they have in `truth`. A loop's counter stands alone, so short runs come first.
pub fn witnesses_among(mut runs: Vec<Range<u64>>, truth: &Space, limit: usize) -> Vec<(u64, u64)> {
    const WORDS_OF_A_RUN: usize = 8;
    // Stacks lie highest, and have most of the counters.
    runs.sort_by_key(|run| ((run.end - run.start) / (WORDS_OF_A_RUN * WORD) as u64, std::cmp::Reverse(run.start)));
    let whole_words =
        |run: Range<u64>| (run.start..=run.end.saturating_sub(WORD as u64)).step_by(WORD).take(WORDS_OF_A_RUN);
    runs.into_iter()
        .flat_map(whole_words)
        .filter_map(|address| Some((address, truth.word(address)?)))
        .take(limit)
        .collect()
}
