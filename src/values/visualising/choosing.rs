//! Finds the visualiser that fits a value.

use super::context::{Application, Setback};
use crate::model::NatvisMisfit;
use crate::values::evaluate::EvalResult;
use crate::values::natvis::{MatchingVisualiser, Rank};
use crate::values::printers::View;
use crate::values::reader::{Read, Reader, Value};

/// Whether a value is an object of its own, or the base of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Itself,
    Base,
}

fn candidates(reader: &Reader<'_>, value: &Value, rank: Rank, relation: Relation) -> Vec<MatchingVisualiser> {
    let (Some(visualisers), Some(record)) = (reader.visualisers, value.ty.record()) else { return Vec::new() };
    let is_loaded = |name: &String| reader.modules.all().iter().any(|module| module.name().eq_ignore_ascii_case(name));
    let mut found = visualisers.candidates(reader.modules, rank, || record.plain_name());
    found.retain(|own| {
        (own.is_inheritable || relation == Relation::Itself) && own.visualiser.module.as_ref().is_none_or(is_loaded)
    });
    found
}

pub fn visualised(
    reader: &Reader<'_>,
    value: &Value,
    rank: Rank,
    relation: Relation,
    view: &str,
) -> Read<Option<View>> {
    for candidate in candidates(reader, value, rank, relation) {
        match Application::new(candidate, value, view).with(reader).view(relation == Relation::Itself) {
            Ok(None) | Err(Setback::Misfit { .. }) => {}
            Ok(view) => return Ok(view),
            Err(Setback::Unreadable(cause)) => return Err(cause),
        }
    }
    Ok(None)
}

/// Why the first of the user's visualisers for the value's type was not used.
pub fn misfit(reader: &Reader<'_>, value: &Value) -> Option<NatvisMisfit> {
    for candidate in candidates(reader, value, Rank::Users, Relation::Itself) {
        let file = candidate.visualiser.file.to_path_buf();
        if let Err(Setback::Misfit { line, cause }) = Application::new(candidate, value, "").with(reader).view(true) {
            return Some(NatvisMisfit { file, line, cause });
        }
    }
    None
}

impl Reader<'_> {
    /// Calls an intrinsic of a visualiser for the object's class, or for one of its bases.
    pub(in crate::values) fn intrinsic(&self, object: &Value, name: &str, arguments: &[Value]) -> Option<EvalResult> {
        self.visualisers?;
        for (index, part) in self.subobjects(object).ok()?.iter().enumerate() {
            let relation = if index == 0 { Relation::Itself } else { Relation::Base };
            for rank in [Rank::Users, Rank::VisualStudios] {
                for candidate in candidates(self, &part.value, rank, relation) {
                    let application = Application::new(candidate, &part.value, "");
                    if let Some(result) = application.with(self).own_intrinsic(name, arguments) {
                        return Some(result);
                    }
                }
            }
        }
        None
    }
}
