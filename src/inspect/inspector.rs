//! The inspector, and what it reads straight from its snapshot.

use crate::model::{Frame, FrameRef, InspectionError, Place, Result, ThreadId};
use crate::platform::{Platform, Register};
use crate::snapshot::{Debugger, Snapshot};
use crate::symbols::source::{self, SourceFile, Sources};
use crate::symbols::{Modules, is_library_source};
use crate::values::{Reader, Visualisers};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    snapshot: &'a dyn Snapshot,
    sources: SourceFinder<'a>,
    visualisers: Option<&'a Visualisers>,
}

/// The source files of one program, which are also looked for near it. It needs no snapshot.
#[derive(Clone, Copy)]
pub struct SourceFinder<'a> {
    pub sources: &'a Sources,
    /// The program that was loaded.
    pub program: Option<&'a Path>,
    /// The file that runs now. After `exec` it is not `program`.
    pub executable: Option<&'a Path>,
}

impl<'a> SourceFinder<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Self { sources, program: None, executable: None }
    }

    pub fn source(&self, file: &Path) -> Option<Arc<SourceFile>> {
        self.sources.read(file, self.executable.or(self.program))
    }

    pub fn text_at(&self, place: &Place) -> Option<String> {
        Some(self.source(&place.file)?.line(place.line)?.to_owned())
    }

    /// The place with the path that its file has now.
    pub fn relocated(&self, place: &Place) -> Place {
        let found = if is_library_source(&place.file) { None } else { self.sources.find(&place.file, self.program) };
        Place { file: found.unwrap_or_else(|| source::normalize(&place.file)), line: place.line }
    }
}

impl<'a> Inspector<'a> {
    pub fn new(snapshot: &'a dyn Snapshot, sources: SourceFinder<'a>) -> Self {
        Self { snapshot, sources, visualisers: None }
    }

    pub fn with_visualisers(self, visualisers: &'a Visualisers) -> Self {
        Self { visualisers: Some(visualisers), ..self }
    }

    pub fn snapshot(&self) -> &'a dyn Snapshot {
        self.snapshot
    }

    pub fn platform(&self) -> Platform {
        self.snapshot.platform()
    }

    /// Whether this is a program whose values and code we read ourselves.
    pub fn is_readable(&self) -> bool {
        self.platform().is_known()
    }

    pub fn modules(&self) -> &'a Modules {
        self.snapshot.modules()
    }

    pub fn reader(&self) -> Reader<'a> {
        Reader::new(self.snapshot).with_visualisers(self.visualisers)
    }

    /// As many of the bytes as can be read.
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        self.snapshot.read(address, length)
    }

    /// The frame as it was unwound, which is cheaper than [`Self::frame`].
    pub fn raw_frame(&self, at: FrameRef) -> Result<Frame> {
        let frame = self.snapshot.frames(at.thread, at.index, 1)?.pop();
        Ok(frame.ok_or(InspectionError::NoFrame { thread: at.thread, index: at.index })?)
    }

    /// The same frame by the debugger's count, or else one with the same registers.
    pub fn frame_for_debugger(&self, frame: FrameRef) -> FrameRef {
        self.snapshot.debuggers_frame(frame).unwrap_or(FrameRef::top(frame.thread))
    }

    pub fn register(&self, frame: FrameRef, register: Register) -> Option<u64> {
        self.snapshot.register(frame, register)
    }

    pub fn pc(&self, frame: FrameRef) -> Option<u64> {
        self.register(frame, self.platform().pc())
    }

    pub fn sp(&self, frame: FrameRef) -> Option<u64> {
        self.register(frame, self.platform().sp())
    }

    pub fn thread_pointer(&self, thread: ThreadId) -> Option<u64> {
        self.snapshot.thread_pointer(thread)
    }

    pub(super) fn sources(&self) -> SourceFinder<'a> {
        self.sources
    }

    pub fn source(&self, file: &Path) -> Option<Arc<SourceFile>> {
        self.sources.source(file)
    }

    pub fn text_at(&self, place: &Place) -> Option<String> {
        self.sources.text_at(place)
    }

    pub fn relocated(&self, place: &Place) -> Place {
        self.sources.relocated(place)
    }

    pub(super) fn debugger(&self) -> Result<&'a dyn Debugger> {
        Ok(self.snapshot.debugger().ok_or(InspectionError::NoDebugger)?)
    }
}

/// For a failure that only makes an answer less complete.
pub(super) fn logged<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::debug!(?error, "left out of an inspection")).ok()
}
