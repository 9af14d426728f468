//! The words for a mistyped location or command line.

use crate::model::InputError;
use std::fmt;

impl fmt::Display for InputError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LocationNotOneLine => {
                out.write_str("a location is one line: FUNCTION, FILE:LINE, *ADDRESS, throw, throw TYPE or catch")
            }
            Self::NotAnAddress(text) => write!(out, "`{text}` is not an address; write it as *0x401136"),
            Self::LineOutOfRange(line) => write!(out, "there is no line {line}; lines count from 1"),
            Self::NotALocation(text) => write!(out, "`{text}` is neither a function name nor FILE:LINE"),
            Self::RedirectWithoutFile(operator) => {
                write!(out, "`{operator}` in args needs a file name after it; quote it to pass it to the program")
            }
            Self::NotAKey(key) => write!(
                out,
                "{key:?} is no key. Give one character, or Enter, Tab, Escape, Backspace, Space, Up, Down, Left, Right, Home, \
                 End, PageUp, PageDown, Insert, Delete or F1 to F12, after any of Ctrl-, Alt- and Shift-"
            ),
            Self::UnclosedQuote(quote) => {
                write!(out, "args has an unclosed {quote}; close it, or pass args as an array of strings")
            }
        }
    }
}
