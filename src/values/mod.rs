//! Bounded reading of C and C++ values from raw memory, once for both debuggers.

mod arithmetic;
mod containers;
mod evaluate;
mod exception;
pub mod expression;
mod frame;
mod path;
mod reader;
mod rewrite;
mod sequence;
mod show;

pub use crate::snapshot::Snapshot as Memory;
pub use arithmetic::{Number, common_type, promoted};
pub use evaluate::{Evaluator, Failure, builtin_type};
pub use frame::{FrameScope, FrameState, Readiness};
pub use reader::{Reader, Value};
pub use show::{Format, Limits}; // TEMPORARY
