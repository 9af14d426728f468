//! What a Natvis file says of one type.

use super::formula::{Formula, Template};
use super::pattern::TypePattern;
use crate::values::expression::TypeName;
use std::path::Path;
use std::sync::Arc;

pub struct Visualiser {
    pub file: Arc<Path>,
    pub patterns: Vec<TypeAlternative>,
    pub guard: Guard,
    /// It is only for a type of the module with this name.
    pub module: Option<String>,
    /// Its own, and then the file's.
    pub intrinsics: Vec<Arc<Intrinsic>>,
    pub most_derived: Choices<TypeName>,
    pub smart_pointer: Choices<Formula>,
    pub presentation: Presentation,
}

pub struct TypeAlternative {
    pub pattern: TypePattern,
    /// The greatest is tried first.
    pub priority: usize,
    pub is_inheritable: bool,
}

#[derive(Default)]
pub struct Guard {
    pub condition: Option<Formula>,
    /// If it does not fit the type, it is left out and the rest is kept.
    pub is_optional: bool,
    pub only_in_views: Vec<String>,
    pub not_in_views: Vec<String>,
}

pub struct Guarded<T> {
    pub guard: Guard,
    pub inner: T,
}

/// The first whose guard holds is taken.
pub type Choices<T> = Vec<Guarded<T>>;

pub struct Intrinsic {
    pub name: String,
    /// Each one's name, and its type if we can spell it.
    pub parameters: Vec<(String, Option<TypeName>)>,
    pub result: Option<TypeName>,
    pub body: Formula,
    pub is_optional: bool,
}

pub struct Presentation {
    pub display: Choices<Template>,
    pub string: Choices<Formula>,
    pub expansion: Option<Vec<Guarded<Expansion>>>,
}

pub enum Expansion {
    Item(String, Formula),
    Expanded(Formula),
    Synthetic { name: String, value: Option<Formula>, presentation: Presentation },
    Array(ArrayItems),
    Indexed(Arc<IndexedItems>),
    Linked(Arc<LinkedItems>),
    Tree(Arc<TreeItems>),
    Custom(Arc<CustomList>),
}

pub struct ListedItem {
    pub name: Option<Template>,
    pub value: Formula,
}

pub struct ArrayItems {
    pub size: Choices<Formula>,
    pub first: Choices<Formula>,
    pub rank: Choices<Formula>,
    pub lower_bound: Choices<Formula>,
    /// Whether the first index is the one that moves by one element.
    pub is_backward: bool,
}

pub struct IndexedItems {
    pub size: Choices<Formula>,
    pub item: Choices<ListedItem>,
}

pub struct LinkedItems {
    pub size: Choices<Formula>,
    pub head: Choices<Formula>,
    pub next: Choices<Formula>,
    pub item: Choices<ListedItem>,
}

pub struct TreeItems {
    pub size: Choices<Formula>,
    pub head: Choices<Formula>,
    pub left: Choices<Formula>,
    pub right: Choices<Formula>,
    /// A node for which none holds ends its branch.
    pub item: Choices<ListedItem>,
}

pub struct CustomList {
    pub variables: Vec<(String, Formula)>,
    pub size: Choices<Formula>,
    pub program: Vec<ListStep>,
}

/// Loops and choices are jumps to an index of the program.
pub enum ListStep {
    Evaluate(Formula),
    Assign(String, Formula),
    Emit(ListedItem),
    JumpUnless(Formula, usize),
    Jump(usize),
}

impl Guard {
    pub fn allows(&self, view: &str) -> bool {
        let is_among = |views: &[String]| views.iter().any(|own| own == view);
        (self.only_in_views.is_empty() || is_among(&self.only_in_views)) && !is_among(&self.not_in_views)
    }
}
