//! Sets of addresses.

use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const PAGE: u64 = 4096;

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> Option<Range<u64>> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|shared| !shared.is_empty())
}

pub fn span(address: u64, length: u64) -> Range<u64> {
    address..address.saturating_add(length)
}

pub fn pages_of(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.saturating_add(PAGE - 1) / PAGE * PAGE
}

pub fn length_of(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// In order, and apart from one another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ranges(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Ranges {
    fn from_iter<All: IntoIterator<Item = Range<u64>>>(all: All) -> Self {
        let mut all: Vec<_> = all.into_iter().filter(|range| !range.is_empty()).collect();
        all.sort_by_key(|range| range.start);
        let mut merged: Vec<Range<u64>> = Vec::new();
        for range in all {
            match merged.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => merged.push(range),
            }
        }
        Self(merged)
    }
}

impl Ranges {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn bytes(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    pub fn with(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for mut range in self.iter() {
            let first = other.0.partition_point(|hole| hole.end <= range.start);
            for hole in other.0[first..].iter().take_while(|hole| hole.start < range.end) {
                left.push(range.start..hole.start);
                range.start = hole.end;
            }
            left.push(range);
        }
        left.into_iter().collect()
    }

    /// In pieces that are small enough to read at once.
    pub fn pieces(&self) -> impl Iterator<Item = Range<u64>> {
        const PIECE: u64 = 256 << 10;
        self.iter().flat_map(|range| range.clone().step_by(PIECE as usize).map(move |at| at..range.end.min(at + PIECE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_merge_and_lose_their_holes() {
        let all = Ranges::from_iter([20..30, 0..5, 5..10, 7..8, 40..40]);
        assert_eq!(all.0, [0..10, 20..30]);
        assert_eq!(all.without(&Ranges::from_iter([2..3, 8..22, 29..50])).0, [0..2, 3..8, 22..29]);
    }
}
