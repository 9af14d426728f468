//! What a probe does at one site.

use crate::model::Term;
use crate::values::BoundColumn;
use std::collections::BTreeSet;

/// One that has none of these only counts.
#[derive(Default, Clone)]
pub struct ProbeJob {
    pub condition: Option<Term>,
    pub until: Option<Term>,
    /// With any of these, the code reads the thread's id from the C library's thread block. Check that it is there.
    pub columns: Vec<BoundColumn>,
}

impl ProbeJob {
    pub(super) fn terms(&self) -> impl Iterator<Item = &Term> {
        self.condition.iter().chain(&self.until).chain(self.columns.iter().map(|column| &column.term))
    }

    /// Those of the program that it calls.
    pub fn functions(&self) -> BTreeSet<u64> {
        let called = |term: &Term| if let Term::Call(call) = term { Some(call.function) } else { None };
        self.terms().flat_map(Term::all).filter_map(called).collect()
    }

    pub(super) fn keeps_text(&self) -> bool {
        self.columns.iter().any(BoundColumn::is_text)
    }
}
