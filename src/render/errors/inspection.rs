//! The words for a frame, value or expression that cannot be read.

use crate::model::InspectionError;
use std::fmt;

impl fmt::Display for InspectionError {
    fn fmt(&self, _out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}
