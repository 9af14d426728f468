//! One fuzz target for each parser. `scripts/fuzz` runs them.

#[path = "../../../tests/support/parsers.rs"]
pub mod parsers;
