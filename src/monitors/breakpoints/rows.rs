//! The rows of a trace, in bounded memory.

use crate::model::ThreadId;
use std::collections::VecDeque;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// From 1.
    pub hit: u64,
    pub thread: ThreadId,
    pub values: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Rows {
    pub count: u64,
    pub first: Vec<Row>,
    pub last: VecDeque<Row>,
    /// For each column, its least and greatest number, with their text.
    pub ranges: Vec<Option<[(f64, String); 2]>>,
    pub has_several_threads: bool,
    /// The line of the log stream that holds the first row.
    pub first_log_line: u64,
    keep_first: usize,
    keep_last: usize,
    thread: Option<ThreadId>,
}

impl Rows {
    pub fn keeping(keep_first: usize, keep_last: usize) -> Self {
        Self { keep_first, keep_last, ..Self::default() }
    }

    pub fn push(&mut self, thread: ThreadId, values: Vec<String>) {
        self.push_as(self.count + 1, thread, values);
    }

    pub fn push_as(&mut self, hit: u64, thread: ThreadId, values: Vec<String>) {
        self.count += 1;
        self.has_several_threads |= *self.thread.get_or_insert(thread) != thread;
        self.widen_ranges(&values);
        let row = Row { hit, thread, values };
        if self.first.len() < self.keep_first {
            self.first.push(row);
            return;
        }
        self.last.push_back(row);
        if self.last.len() > self.keep_last {
            self.last.pop_front();
        }
    }

    fn widen_ranges(&mut self, values: &[String]) {
        self.ranges.resize(values.len(), None);
        for (range, text) in self.ranges.iter_mut().zip(values) {
            let Some(number) = text.parse::<f64>().ok().filter(|number| !number.is_nan()) else { continue };
            let [least, greatest] = range.get_or_insert_with(|| [(number, text.clone()), (number, text.clone())]);
            if number < least.0 {
                *least = (number, text.clone());
            }
            if number > greatest.0 {
                *greatest = (number, text.clone());
            }
        }
    }
}
