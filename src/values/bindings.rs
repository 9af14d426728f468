//! What an expression needs of the place where it is evaluated.

use super::error::EvalError;
use super::reader::{Reader, Value};
use crate::symbols::Type;

pub trait Bindings {
    fn reader(&self) -> &Reader<'_>;
    fn value_named(&self, name: &str) -> Result<Value, EvalError>;
    fn type_named(&self, name: &str) -> Option<Type>;

    /// A function that only this place knows, and that runs no code of the program's.
    fn call_named(&self, _name: &str, _arguments: &[Value]) -> Option<Result<Value, EvalError>> {
        None
    }

    /// Whether the program has a function of its own by this name, which the standard's must not be taken for.
    fn defines_function(&self, _name: &str) -> bool {
        false
    }

    /// What follows the name in its `#define`.
    fn macro_named(&self, _name: &str) -> Option<&str> {
        None
    }

    /// A visualiser means the real members of its type, and cannot leave anything to the debugger.
    fn is_visualiser(&self) -> bool {
        false
    }

    /// Whether a debugger can take the name for something else, or get its value wrong.
    fn debugger_misreads(&self, _name: &str) -> bool {
        false
    }
}
