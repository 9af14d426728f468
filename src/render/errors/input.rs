//! The words for a mistyped location or command line.

use crate::model::InputError;
use std::fmt;

impl fmt::Display for InputError {
    fn fmt(&self, _out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
