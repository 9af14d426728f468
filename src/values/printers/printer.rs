//! One printer: the types that it is for, and how it reads them.

use super::recipe::Recipe;
use super::subject::{Miss, Reading, Subject};
use super::view::View;
use crate::symbols::RecordType;

pub struct Printer {
    /// Without template arguments. A standard type is `std::` and its bare name, whatever inner namespace it is in.
    pub names: &'static [&'static str],
    pub condition: fn(&RecordType) -> bool,
    pub view: fn(&Subject<'_>) -> Reading<View>,
    pub recipe: fn(&Subject<'_>) -> Reading<Recipe>,
}

/// The paths of the two pointers between which a container has its elements.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub begin: &'static str,
    pub end: &'static str,
}

impl Printer {
    pub const fn new(names: &'static [&'static str], view: fn(&Subject<'_>) -> Reading<View>) -> Self {
        Self { names, condition: |_| true, view, recipe: |_| Err(Miss::UnknownLayout) }
    }

    pub const fn only_if(self, condition: fn(&RecordType) -> bool) -> Self {
        Self { condition, ..self }
    }

    pub const fn with_recipe(self, recipe: fn(&Subject<'_>) -> Reading<Recipe>) -> Self {
        Self { recipe, ..self }
    }
}
