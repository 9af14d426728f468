//! Why a request failed, as data. `render` has the words and the remedy for each.

mod backend;
mod input;
mod inspection;
mod investigation;
mod unfit;

pub use backend::{
    Alternative, BackendError, BridgeError, Death, RawRefusal, ScriptPlace, StartFailure, StartObstacle,
};
pub use input::InputError;
pub use inspection::{Damage, EvaluationFailure, InspectionError, Misspelling, NearbyLocal, Unreadable, ValueNote};
pub use investigation::InvestigationError;
pub use unfit::Unfit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The request cannot be met as it was made.
    Refused(String),
    /// The debugger turned a request down, in its own words.
    Debugger(String),
    /// The debugger is gone.
    Died(Death),
    Cancelled,
    Backend(BackendError),
    Input(InputError),
    Inspection(InspectionError),
    Investigation(InvestigationError),
}

macro_rules! error_from {
    ($($variant:ident($source:ty)),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self::$variant(source)
            }
        }
    )*};
}
error_from!(Backend(BackendError), Input(InputError), Inspection(InspectionError), Investigation(InvestigationError));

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
