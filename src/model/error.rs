//! The one error type. Every message names the cause and, where there is one, the remedy.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request cannot be met as it was made.
    #[error("{0}")]
    Refused(String),
    /// The debugger turned a request down, in its own words.
    #[error("{0}")]
    Debugger(String),
    /// The debugger is gone.
    #[error("{0}")]
    Died(String),
    #[error("the call was cancelled")]
    Cancelled,
}

/// Returns early with [`Error::Refused`] and a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::model::Error::Refused(format!($($message)*))) };
}
pub(crate) use refuse;

/// Turns any failure into a refusal that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Context<T> for std::result::Result<T, E> {
    fn context(self, doing: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::Refused(format!("{doing}: {cause}")))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, missing: impl std::fmt::Display) -> Result<T> {
        self.ok_or_else(|| Error::Refused(missing.to_string()))
    }
}
