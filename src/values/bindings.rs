//! What an expression needs of the place where it is evaluated.

use super::failure::Failure;
use super::reader::{Reader, Value};
use crate::symbols::Type;

pub trait Bindings {
    fn reader(&self) -> &Reader<'_>;
    fn value_named(&self, name: &str) -> Result<Value, Failure>;
    fn type_named(&self, name: &str) -> Option<Type>;
}
