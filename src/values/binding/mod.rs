//! Binds an expression, for one place in the code, to a term with the meaning that the evaluator gives it.
//!
//! Wherever the evaluator would fail, the term gives up, so that the evaluator gets to say why.

mod binder;
mod calls;
mod columns;
mod containers;
mod conversions;
mod expressions;
mod interpreter;
mod keys;
mod objects;
mod operators;
mod text;

pub use columns::{BoundColumn, bind_column};
pub use expressions::bind_condition;
pub use interpreter::interpret;
