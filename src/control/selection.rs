//! The frame to select at a stop: the user's own, unless they asked for the place where it stopped.

use super::judging::Claimed;
use crate::inspect::Inspector;
use crate::model::{Cause, FrameRef};

/// `earlier` is the frame that was selected before.
pub fn frame_to_show(inspector: &Inspector<'_>, stop: &Claimed, earlier: FrameRef, shows_library: bool) -> FrameRef {
    let top = FrameRef::top(stop.thread);
    match stop.claim.cause {
        Cause::Breakpoint { .. } | Cause::ConditionFailed { .. } | Cause::Reached | Cause::TraceEnded { .. } => {
            if let Ok(frame) = inspector.frame(top)
                && frame.place.is_some()
            {
                return inspector.frame_of_hit(stop.thread, frame.pc, stop.claim.location.as_ref());
            }
        }
        Cause::Step | Cause::SteppedOut { .. } if shows_library => return top,
        // Which thread takes our signal is chance, so the one that the user was looking at is kept.
        Cause::Interrupted | Cause::Deadlock if earlier.thread != 0 => {
            if let Some(frame) = inspector.user_frame(earlier.thread) {
                return frame;
            }
        }
        _ => {}
    }
    inspector.user_frame(stop.thread).unwrap_or(top)
}
