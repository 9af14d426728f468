//! Which parts of a run need no watching.
//!
//! Each watched write is a stop, and only the last few matter. So where they come thick and fast, one run counts how
//! often the writing code is passed from there on, and the next lets all but the last of those passes go by.

use super::writes::Stretch;
use std::collections::BTreeMap;

/// This many writes more than are listed make a stretch worth another run.
pub const SPARE_WRITES: usize = 24;
const GROWTH: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Skip {
    pub address: u64,
    pub passes: u64,
}

struct Counted {
    address: u64,
    passes: u64,
    /// The last passes, which are watched.
    margin: u64,
}

/// A run is divided by its resumes, and each resume by the stops at which it was found to write too often.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub resume: usize,
    pub index: u32,
}

pub struct Skips {
    keep: usize,
    counted: BTreeMap<Part, Counted>,
}

impl Skips {
    /// For finding the last `keep` writes.
    pub fn new(keep: usize) -> Self {
        Self { keep, counted: BTreeMap::new() }
    }

    /// Each part of a resume may have more writes than the one before, so that there are never many.
    pub fn stretch(&self, part: Part) -> Stretch {
        let limit = (self.keep + SPARE_WRITES).saturating_mul((GROWTH as usize).saturating_pow(part.index));
        Stretch { limit: Some(limit), is_superseded: self.after(part).is_some_and(|skip| skip.passes > 0) }
    }

    /// `None` if what follows the part has not been counted.
    pub fn after(&self, part: Part) -> Option<Skip> {
        let Counted { address, passes, margin } = *self.counted.get(&part)?;
        Some(Skip { address, passes: passes.saturating_sub(margin) })
    }

    pub fn count(&mut self, part: Part, address: u64, passes: u64) {
        self.counted.insert(part, Counted { address, passes, margin: self.keep as u64 + 1 });
    }

    pub fn parts_counted(&self) -> usize {
        self.counted.len()
    }

    /// For when too few writes came after the last skip. Returns false if nothing is skipped any more.
    pub fn shorten_last(&mut self) -> bool {
        let mut skipped = self.counted.iter_mut().filter(|(_, counted)| counted.passes > counted.margin);
        let Some((&part, last)) = skipped.next_back() else { return false };
        last.margin = last.margin.saturating_mul(u64::from(GROWTH * GROWTH));
        // The later parts of that resume now begin elsewhere.
        self.counted.retain(|other, _| other.resume != part.resume || other.index <= part.index);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_skip_shrinks_until_nothing_is_skipped() {
        let [first, second] = [0, 3].map(|resume| Part { resume, index: 0 });
        let mut skips = Skips::new(9);
        assert_eq!(skips.after(first), None);
        skips.count(first, 0x10, 100);
        skips.count(second, 0x20, 1000);
        let mut passes = Vec::new();
        loop {
            passes.push([first, second].map(|part| skips.after(part).unwrap().passes));
            if !skips.shorten_last() {
                break;
            }
        }
        assert_eq!(passes, [[90, 990], [90, 840], [90, 0], [0, 0]]);
        assert!(!skips.stretch(first).is_superseded);
    }
}
