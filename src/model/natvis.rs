//! What can be wrong with a Natvis file, or with one of its visualisers for a type.

use super::error::Error;
use std::path::PathBuf;

/// The first mistake in a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NatvisProblem {
    pub file: PathBuf,
    pub line: Option<u32>,
    pub mistake: NatvisMistake,
    pub others: usize,
    /// How many of its types are in use all the same.
    pub kept: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NatvisMistake {
    NoFile,
    /// With the system's words.
    Unreadable(String),
    /// With the parser's words.
    Xml(String),
    CutShort,
    UnexpectedElement(String),
    Missing {
        element: String,
        part: String,
    },
    Attribute(String),
    Expression(String),
}

/// Why a visualiser whose pattern matches a type was not used for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NatvisMisfit {
    pub file: PathBuf,
    pub line: u32,
    pub cause: MisfitCause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MisfitCause {
    UnknownName(String),
    Unsupported,
    Failed(Error),
}
