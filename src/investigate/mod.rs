//! Questions that take more than one look: why it crashed, why it hangs, what a whole run does. Each collects through
//! an instance, so it is written once for both debuggers.

mod abort;
pub mod compare;
mod crash;
pub mod hang;
pub mod history;
pub mod report;
pub mod sample;
pub mod sanitizer;
pub mod stack;
pub mod symbols;
pub mod trace;
pub mod wait;

use crate::model::Frame;
use serde::Serialize;

/// What is wrong with a program. What was seen is kept apart from what is only likely.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    pub summary: String,
    pub seen: Vec<Evidence>,
    pub likely: Option<String>,
}

/// One fact, and the frames of the user's code that go with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evidence {
    pub text: String,
    pub frames: Vec<Frame>,
}

/// The names are part of the `diagnose` subcommand's JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    NullPointer,
    BadAddress,
    BadJump,
    StackOverflow,
    DivisionByZero,
    Arithmetic,
    IllegalInstruction,
    UncaughtException,
    Terminate,
    Assertion,
    HeapCorruption,
    BufferOverflow,
    PureVirtualCall,
    Abort,
    Sanitizer,
    Leak,
    Deadlock,
    Signal,
}

impl Finding {
    fn new(kind: FindingKind, summary: impl Into<String>) -> Self {
        Self { kind, summary: summary.into(), seen: Vec::new(), likely: None }
    }

    /// Whether it stands for a long report on stderr.
    pub fn is_digest(&self) -> bool {
        matches!(self.kind, FindingKind::Sanitizer | FindingKind::Leak)
    }

    fn seeing(mut self, text: impl Into<String>, frames: impl IntoIterator<Item = Frame>) -> Self {
        self.seen.push(Evidence { text: text.into(), frames: frames.into_iter().collect() });
        self
    }

    fn likely(self, inference: &str) -> Self {
        Self { likely: Some(inference.to_owned()), ..self }
    }
}
