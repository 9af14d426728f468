//! What an expression needs of the place where it is evaluated.

use super::error::EvalError;
use super::reader::{Reader, Value};
use crate::symbols::Type;

pub trait Bindings {
    fn reader(&self) -> &Reader<'_>;
    fn value_named(&self, name: &str) -> Result<Value, EvalError>;
    fn type_named(&self, name: &str) -> Option<Type>;
}
