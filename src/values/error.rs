//! Why we have no value for an expression, and whether the debugger might.

use crate::model::{Error, InspectionError, Misspelling, Unreadable};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EvalError {
    /// The debugger may be able to evaluate it.
    Unsupported,
    UnknownName(String),
    /// The debugger may still know it, as a method.
    UnknownMember(Misspelling),
    /// It has no value, whoever is asked.
    Failed(Error),
}

impl From<Error> for EvalError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<InspectionError> for EvalError {
    fn from(error: InspectionError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Unreadable> for EvalError {
    fn from(cause: Unreadable) -> Self {
        InspectionError::Unreadable(cause).into()
    }
}
