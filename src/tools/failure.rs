//! Why a call or a subcommand failed.

use crate::model::Error;
use std::fmt::{self, Display};

pub type ToolResult<T> = Result<T, Failure>;

/// Neither this nor [`Error`] implements `std::error::Error`. That keeps [`Context`] from them, so a dead debugger cannot
/// be turned into a refusal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// From the layers below. `render` has its words.
    Engine(Error),
    /// The request cannot be met as it was made.
    Refused(String),
}

impl Failure {
    /// Says where a refusal arose. Any other failure stays as it is.
    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(format!("{place}: {why}")),
            Self::Engine(error) => Self::Engine(error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine(error) => error.fmt(out),
            Self::Refused(why) => out.write_str(why),
        }
    }
}

/// Returns early with [`Failure::Refused`] and a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::tools::Failure::Refused(format!($($message)*))) };
}
pub(crate) use refuse;

/// Turns a missing value, or a library's error, into a refusal that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> ToolResult<T>;
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> ToolResult<T> {
        self.map_err(|cause| Failure::Refused(format!("{doing}: {cause}")))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, missing: impl Display) -> ToolResult<T> {
        self.ok_or_else(|| Failure::Refused(missing.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Death;

    /// Rust takes the inherent constant where its bound holds, and else the trait's.
    struct Asking<T>(T);

    impl<T: Context<()>> Asking<T> {
        const TAKES_CONTEXT: bool = true;
    }

    trait Otherwise {
        const TAKES_CONTEXT: bool = false;
    }

    impl<T> Otherwise for Asking<T> {}

    #[test]
    fn a_dead_debugger_cannot_be_turned_into_a_refusal() {
        let takes_context = [
            Asking::<std::io::Result<()>>::TAKES_CONTEXT,
            Asking::<Result<(), Error>>::TAKES_CONTEXT,
            Asking::<ToolResult<()>>::TAKES_CONTEXT,
        ];
        assert_eq!(takes_context, [true, false, false]);
        let died = Failure::Engine(Error::Died(Death::Gone));
        assert_eq!(died.clone().within("step 2"), died);
    }
}
