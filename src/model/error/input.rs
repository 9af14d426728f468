//! Mistakes in a location or a command line, as it was typed.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputError {
    /// It is empty, or has several lines.
    LocationNotOneLine,
    NotAnAddress(String),
    LineOutOfRange(String),
    NotALocation(String),
    /// With the operator.
    RedirectWithoutFile(&'static str),
    UnclosedQuote(char),
    NotAKey(String),
}
