//! At a breakpoint in optimised code, the frames of its line take the place of those that the debugger finds at its
//! address. They have the same registers.

use crate::model::Frame;
use crate::symbols::{Scope, Statement};

pub(super) struct StatementFrames {
    /// Innermost first, each with the index of the debugger's frame for the same call, if it has one.
    own: Vec<(Frame, Option<usize>)>,
    /// How many of the debugger's they replace.
    replaced: usize,
}

impl StatementFrames {
    /// `unwound` are the debugger's innermost, and `scopes` those at their address. A debugger may hide the last ones.
    pub fn of(statement: &Statement, unwound: &[Frame], scopes: &[Scope]) -> Option<Self> {
        let top = unwound.first()?;
        let replaced = unwound.iter().take(scopes.len()).take_while(|frame| frame.pc == top.pc).count();
        let mut own = Vec::new();
        for (depth, (scope, place)) in statement.frames.iter().enumerate().rev() {
            let is_same = depth < replaced && scopes[depth].entry_offset() == scope.entry_offset();
            let frame =
                Frame { index: own.len(), function: Some(scope.name()), place: Some(place.clone()), ..top.clone() };
            own.push((frame, is_same.then(|| replaced - 1 - depth)));
        }
        Some(Self { own, replaced })
    }

    pub fn own(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.own.iter().map(|(frame, _)| frame)
    }

    /// `None` for a call that the debugger does not see.
    pub fn debuggers_index(&self, index: usize) -> Option<usize> {
        match self.own.get(index) {
            Some((_, twin)) => *twin,
            None => Some(index - self.own.len() + self.replaced),
        }
    }
}
