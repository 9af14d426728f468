//! Failures in starting a debugger, or in speaking to it.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendError {}

/// Why a debugger is gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Death {
    /// It ended by itself, or someone else ended it. This is the last that it wrote.
    LastWords(String),
    /// We killed it, after it gave no answer for this long.
    Frozen(std::time::Duration),
    ShutDown,
    /// It went before this request was made.
    Gone,
}
