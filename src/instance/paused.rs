//! Looking at a program that stands still: its threads, frames, registers and source.

use super::Session;
use crate::inspect::{Inspector, SourceFinder};
use crate::model::*;
use crate::platform::Register;
use crate::symbols::source::SourceFile;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Paused<'a> {
    pub session: &'a Session,
    inspector: Inspector<'a>,
}

impl<'a> std::ops::Deref for Paused<'a> {
    type Target = Inspector<'a>;

    fn deref(&self) -> &Inspector<'a> {
        &self.inspector
    }
}

impl Session {
    /// Fails unless the program is paused, or is being held by [`Session::halted`].
    pub fn paused(&self) -> Result<Paused<'_>> {
        match self.shared.state() {
            State::Paused => Ok(self.inspect()),
            State::Running if self.is_halted => Ok(self.inspect()),
            state => refuse!("the program is not paused; its state is {}", state.name()),
        }
    }

    pub(super) fn inspect(&self) -> Paused<'_> {
        Paused { session: self, inspector: Inspector::new(self, self.source_finder()) }
    }

    fn source_finder(&self) -> SourceFinder<'_> {
        let image =
            self.executable.as_ref().map(|(_, image)| image).or(self.program.as_ref().map(|program| &program.image));
        SourceFinder {
            sources: &self.shared.registry.sources,
            program: self.program.as_ref().map(|program| program.path.as_path()),
            executable: image.map(|image| image.path.as_path()),
        }
    }

    pub fn source(&self, file: &Path) -> Option<Arc<SourceFile>> {
        self.source_finder().source(file)
    }

    pub fn relocated(&self, place: &Place) -> Place {
        self.source_finder().relocated(place)
    }
}

impl Paused<'_> {
    pub fn register(&self, frame: FrameRef, name: &'static str) -> Option<u64> {
        self.inspector.register(frame, Register::named(name))
    }

    pub(super) fn frame_of_hit(&self, thread: ThreadId, pc: u64, target: &super::Target) -> FrameRef {
        let location = if let super::Target::Code(location) = target { Some(location) } else { None };
        self.inspector.frame_of_hit(thread, pc, location)
    }

    pub(super) fn cells(&self, at: FrameRef, expressions: &[String]) -> Vec<String> {
        let cell = |cell: Result<Shown>| match cell {
            Ok(value) => value.to_string(),
            Err(error) => format!("<{}>", text::clip(&error.to_string(), 100)),
        };
        self.inspector.cells(at, expressions).into_iter().map(cell).collect()
    }

    /// The frame to select at a stop: the user's own, unless they asked for the place where it stopped.
    pub(super) fn frame_to_show(&self, stop: &mut Stop, wants_library: bool) -> FrameRef {
        let top = FrameRef::top(stop.thread);
        let is_asked_for = match stop.cause {
            Cause::Breakpoint { .. } | Cause::ConditionFailed { .. } | Cause::Reached | Cause::TraceEnded { .. } => {
                self.frame(top).is_ok_and(|frame| frame.place.is_some())
            }
            Cause::Step | Cause::SteppedOut { .. } => wants_library,
            _ => false,
        };
        if is_asked_for {
            let hit = if let Cause::Breakpoint { id, .. } | Cause::ConditionFailed { id, .. } = stop.cause {
                self.session.breakpoint(id)
            } else {
                None
            };
            return hit
                .zip(self.raw_frame(top).ok())
                .map_or(top, |(hit, frame)| self.frame_of_hit(top.thread, frame.pc, &hit.spec.target));
        }
        // Which thread takes our signal is chance, so the one that the user was looking at is kept.
        let earlier = Some(self.session.focus.thread)
            .filter(|thread| *thread != 0 && matches!(stop.cause, Cause::Interrupted | Cause::Deadlock))
            .and_then(|thread| self.user_frame(thread));
        let shown = earlier.or_else(|| self.user_frame(stop.thread)).unwrap_or(top);
        stop.thread = shown.thread;
        shown
    }

    /// A stop in a few words, for a notice.
    pub(super) fn summary(&self, stop: &Stop) -> String {
        let what = match &stop.cause {
            Cause::Breakpoint { id, .. } | Cause::ConditionFailed { id, .. } | Cause::Exception { id, .. } => {
                format!("breakpoint {id}")
            }
            Cause::Watch { id, .. } => format!("watchpoint {id}"),
            Cause::Signal { name, .. } => name.clone(),
            Cause::Sanitizer => "sanitizer report".into(),
            Cause::Deadlock => "deadlock".into(),
            _ => "paused".into(),
        };
        let frame = self.frame(self.session.focus).unwrap_or_default();
        let place = frame
            .place
            .as_ref()
            .map(|place| format!(" at {}:{}", place.file.file_name().unwrap_or_default().display(), place.line));
        format!("{what} in {}{}", frame.name(), place.unwrap_or_default())
    }
}
