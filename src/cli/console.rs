//! Writing to standard output.

use std::io::Write;

/// Unlike `println`, this does not panic when the reader has gone.
pub fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
