//! Which of the lines that a call ran to show. Of a loop, that is its first rounds, its last, and whatever is rare.

use super::call_tree::ShownCall;
use crate::model::{Change, Place};
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// A line that runs no more often than this is shown every time.
const RARE: usize = 3;

pub enum PathStretch {
    Line {
        place: Place,
        text: Option<String>,
    },
    /// So many lines, from the least to the greatest number.
    Folded {
        lines: usize,
        least: u32,
        greatest: u32,
    },
}

impl PathStretch {
    pub fn of_numbers(numbers: impl ExactSizeIterator<Item = u32> + Clone) -> Self {
        Self::Folded {
            lines: numbers.len(),
            least: numbers.clone().min().unwrap_or(0),
            greatest: numbers.max().unwrap_or(0),
        }
    }
}

pub struct PathRow {
    pub stretch: PathStretch,
    /// `None` if they were not read.
    pub changes: Option<Vec<Change>>,
}

pub struct LinePath {
    pub call: ShownCall,
    pub rows: Vec<PathRow>,
    pub lines: usize,
    pub is_optimised: bool,
}

fn stretches(shown: &[bool]) -> Vec<Range<usize>> {
    let mut all: Vec<Range<usize>> = Vec::new();
    for index in 0..shown.len() {
        match all.last_mut() {
            Some(last) if !shown[index] && !shown[index - 1] => last.end += 1,
            _ => all.push(index..index + 1),
        }
    }
    all
}

/// Divides `path` into at most `most` stretches. One of several lines is folded.
pub fn fold<Line: Copy + Eq + Hash>(path: &[Line], most: usize) -> Vec<Range<usize>> {
    let mut totals: HashMap<Line, usize> = HashMap::new();
    for line in path {
        *totals.entry(*line).or_default() += 1;
    }
    let mut all = Vec::new();
    for (first_rounds, last_rounds) in [(RARE, 1), (2, 1), (1, 1), (1, 0)] {
        let mut passes: HashMap<Line, usize> = HashMap::new();
        let mut shown = vec![false; path.len()];
        for (index, line) in path.iter().enumerate() {
            let pass = passes.entry(*line).or_default();
            *pass += 1;
            let is_rare = last_rounds > 0 && totals[line] <= RARE;
            shown[index] = is_rare || *pass <= first_rounds.min(2) || totals[line] - *pass < last_rounds;
            // The line before a new one has decided on it.
            if index > 0 && (is_rare || *pass == 1) {
                shown[index - 1] = true;
            }
        }
        all = stretches(&shown);
        if all.len() <= most {
            return all;
        }
    }
    let middle = most / 2..all.len() - (most - 1) / 2;
    let joined = all[middle.start].start..all[middle.end - 1].end;
    all.splice(middle, [joined]);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_keeps_its_ends_and_its_rare_round() {
        let mut path = vec![1];
        for round in 0..1000 {
            path.extend(if round == 500 { &[2, 3, 4][..] } else { &[2, 3] });
        }
        path.extend([2, 6]);
        let shown: Vec<_> =
            fold(&path, 60).into_iter().map(|own| if own.len() == 1 { path[own.start] } else { 0 }).collect();
        assert_eq!(shown, [1, 2, 3, 2, 3, 0, 3, 4, 0, 3, 2, 6]);
    }

    proptest::proptest! {
        #[test]
        fn every_line_is_in_one_stretch(path in proptest::collection::vec(0..40u8, 0..300), most in 3..30usize) {
            let all = fold(&path, most);
            assert!(all.len() <= most);
            assert!(all.into_iter().flatten().eq(0..path.len()));
        }
    }
}
