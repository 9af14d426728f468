//! The words for an investigation that has no answer.

use crate::model::InvestigationError;
use std::fmt;

impl fmt::Display for InvestigationError {
    fn fmt(&self, _out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
