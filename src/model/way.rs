//! The lines that a step with a count has passed.

use super::program::Place;
use std::collections::VecDeque;

const FIRST: usize = 20;
const LAST: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Way {
    pub first: Vec<Place>,
    pub left_out: u64,
    pub last: VecDeque<Place>,
}

impl Way {
    pub fn add(&mut self, place: Place) {
        if self.first.len() < FIRST {
            self.first.push(place);
            return;
        }
        self.last.push_back(place);
        if self.last.len() > LAST {
            self.last.pop_front();
            self.left_out += 1;
        }
    }
}
