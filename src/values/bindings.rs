//! What an expression needs of the place where it is evaluated.

use super::error::EvalError;
use super::reader::{Reader, Value};
use crate::symbols::Type;

pub trait Bindings {
    fn reader(&self) -> &Reader<'_>;
    fn value_named(&self, name: &str) -> Result<Value, EvalError>;
    fn type_named(&self, name: &str) -> Option<Type>;

    /// Whether a debugger can take the name for something else, or get its value wrong.
    fn debugger_misreads(&self, _name: &str) -> bool {
        false
    }
}
