//! The words for what is wrong with a Natvis file.

use super::words::count;
use crate::model::text::clip;
use crate::model::{MisfitCause, NatvisMisfit, NatvisMistake, NatvisProblem};
use std::fmt;

impl fmt::Display for NatvisProblem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}", self.file.display(), clip(&self.mistake.to_string(), 200))?;
        if self.others > 0 {
            write!(out, ", and {}", count(self.others, "more mistake"))?;
        }
        match self.kept {
            0 => out.write_str("; nothing of it is used"),
            kept => write!(out, "; {} of it in use", count(kept, "type")),
        }
    }
}

impl fmt::Display for NatvisMistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFile => out.write_str("no .natvis file is there"),
            Self::Unreadable(words) => write!(out, "it cannot be read: {words}"),
            Self::Xml(words) => write!(out, "this is not XML: {words}"),
            Self::CutShort => out.write_str("the file ends before its last element does"),
            Self::UnexpectedElement(name) => write!(out, "Natvis has no <{name}> here"),
            Self::Missing { element, part } => write!(out, "<{element}> needs {part}"),
            Self::Attribute(name) => write!(out, "{name} cannot have this value"),
            Self::Expression(text) => write!(out, "cannot read `{text}`"),
        }
    }
}

impl fmt::Display for NatvisMisfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{} does not fit: ", self.file.file_name().unwrap_or_default().display(), self.line)?;
        match &self.cause {
            MisfitCause::UnknownName(name) => write!(out, "there is no `{name}`"),
            MisfitCause::Unsupported => out.write_str("it names an unknown type, or would run code"),
            MisfitCause::Failed(error) => out.write_str(&clip(&error.to_string(), 100)),
        }
    }
}
