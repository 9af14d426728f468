//! The coroutines behind a frame, which are on no stack.

use super::inspector::Inspector;
use crate::model::{Frame, FrameRef, ThreadId};

const MAX_AWAITERS: usize = 32;

impl Inspector<'_> {
    /// The address of the coroutine that the frame runs.
    pub fn coroutine_of(&self, at: FrameRef) -> Option<u64> {
        self.frame_scope(&self.reader(), at)?.coroutine_address()
    }

    /// Whether the frame is that of a coroutine which has suspended or finished, and has resumed the next in passing.
    pub fn is_passing_on(&self, thread: ThreadId, frame: &Frame) -> bool {
        let Some((_, scope)) = self.scope_of(FrameRef { thread, index: frame.index }) else { return false };
        let line = frame.place.as_ref().map(|place| place.line);
        scope.coroutine_frame_type().is_some() && scope.coroutine_rows().iter().all(|row| Some(row.line) != line)
    }

    /// The coroutine that awaits this frame's, the one that awaits that, and so on. Each is at its `co_await`.
    pub fn awaiters(&self, at: FrameRef) -> Vec<Frame> {
        let reader = self.reader();
        let mut awaiters = Vec::new();
        let Some(mut coroutine) = self.coroutine_of(at).and_then(|address| reader.coroutine_at(address)) else {
            return awaiters;
        };
        // One that has finished can still be on the stack, under the one that it has resumed.
        if coroutine.resume.is_none() {
            return awaiters;
        }
        let mut seen = vec![coroutine.address];
        while awaiters.len() < MAX_AWAITERS
            && let Some(awaiter) = reader.awaiter_of(&coroutine).filter(|awaiter| !seen.contains(&awaiter.address))
        {
            seen.push(awaiter.address);
            awaiters.push(Frame {
                function: Some(awaiter.name()),
                place: reader.suspension_of(&awaiter).map(|place| self.relocated(&place)),
                ..Frame::default()
            });
            coroutine = awaiter;
        }
        awaiters
    }
}
