//! Mistakes in a location or a command line, as it was typed.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputError {}
