//! Bounded reading of C and C++ values from raw memory, once for both debuggers.

mod access;
mod arithmetic;
mod bindings;
mod builtin;
mod casts;
mod classes;
mod conditional;
mod error;
mod evaluate;
mod exception;
pub mod expression;
mod floats;
mod frame;
mod limits;
mod literal;
mod lookup;
mod members;
mod microsoft;
mod path;
mod printers;
mod reader;
mod rewrite;
mod scalars;
mod show;
mod spelling;
#[cfg(test)]
mod tests;
mod thread_list;

pub use arithmetic::{Number, common_type, promoted};
pub use bindings::Bindings;
pub use builtin::builtin_type;
pub use classes::{MemberMeaning, may_move_pointer};
pub use error::EvalError;
pub use evaluate::Evaluator;
pub use frame::{FrameScope, FrameState, Readiness};
pub use limits::{Format, Limits};
pub use path::Sought;
pub use printers::{Bounds, bounds_of};
pub use reader::{Reader, Value};
