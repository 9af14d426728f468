//! The frame to select at a stop: the user's own, unless they asked for the place where it stopped.

use super::judging::Claimed;
use crate::inspect::Inspector;
use crate::model::{Cause, FrameRef};
use crate::os;

const SEARCHED_THREADS: usize = 32;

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
        Cause::TestFailed(_) => return inspector.failing_frame(stop.thread).unwrap_or(top),
        Cause::Step | Cause::SteppedOut { .. } if shows_library => return top,
        // Which thread takes our signal is chance, so the one that the user was looking at is kept.
        Cause::Interrupted | Cause::Deadlock if earlier.thread != 0 => {
            if let Some(frame) = inspector.user_frame(earlier.thread) {
                return frame;
            }
        }
        _ => {}
    }
    let own = inspector.user_frame(stop.thread);
    // Windows stops a program by starting a thread in it.
    if own.is_none() && !os::PAUSES_BY_SIGNAL && matches!(stop.claim.cause, Cause::Interrupted | Cause::Attached) {
        let threads = inspector.threads().unwrap_or_default();
        return threads.iter().take(SEARCHED_THREADS).find_map(|thread| inspector.user_frame(thread.id)).unwrap_or(top);
    }
    own.unwrap_or(top)
}
