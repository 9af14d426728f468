//! The server's end of following a value back in a recording. The program stays where it is.

use super::link::{Answered, RecorderLink};
use super::messages::{Clue, RecorderAnswer, RecorderRequest};
use crate::model::ReplayFailure;
use std::ops::Range;

/// Dropping it ends the pursuit.
pub struct PursuitLink<'a>(&'a RecorderLink);

impl RecorderLink {
    pub fn pursue(&self, memory: Range<u64>) -> Answered<PursuitLink<'_>> {
        self.ask_briefly(&RecorderRequest::Pursue(memory))?;
        Ok(PursuitLink(self))
    }
}

impl PursuitLink<'_> {
    /// A write to `fence` means that the memory was another object's before.
    pub fn next(&self, fence: Option<Range<u64>>, is_wanted: &dyn Fn() -> bool) -> Answered<Clue> {
        match self.0.ask(&RecorderRequest::NextClue(fence), is_wanted)? {
            RecorderAnswer::Clue(clue) => Ok(clue),
            _ => Err(ReplayFailure::Stuck),
        }
    }

    /// One of the latest computation's.
    pub fn follow_operand(&self, index: usize) -> Answered<()> {
        self.0.ask_briefly(&RecorderRequest::FollowOperand(index)).map(drop)
    }
}

impl Drop for PursuitLink<'_> {
    fn drop(&mut self) {
        // A recorder that has gone has taken the pursuit along.
        let _ = self.0.ask_briefly(&RecorderRequest::EndSearch);
    }
}
